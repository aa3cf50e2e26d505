// SPDX-License-Identifier: GPL-2.0
/* Printing of text, such as paths and process names, that may hold any bytes. */
#include "lib/text.h"

#define NOT_UTF8	(-1)

/* Returns the character at @s and sets @len to its bytes. */
static int32_t decode_utf8(const unsigned char *s, int *len)
{
	static const int32_t shortest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	int n = s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : 2;
	int32_t c = s[0] & (0x7f >> n);

	*len = 1;
	if (s[0] < 0x80)
		return s[0];
	if (s[0] < 0xc0 || s[0] >= 0xf8)
		return NOT_UTF8;
	for (int i = 1; i < n; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return NOT_UTF8;
		c = c << 6 | (s[i] & 0x3f);
	}
	if (c < shortest[n] || c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff))
		return NOT_UTF8;
	*len = n;
	return c;
}

/* Control characters, and those that break a line or turn its direction. */
static bool is_control(int32_t c)
{
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static void print_escaped(FILE *out, const char *text, bool json)
{
	const unsigned char *s = (const unsigned char *)text;
	int len;

	for (; *s; s += len) {
		int32_t c = decode_utf8(s, &len);

		/* json-c has escaped the newlines within strings. */
		if (!is_control(c) || (json && c == '\n'))
			fwrite(s, 1, len, out);
		else if (json)
			fprintf(out, "\\u%04x", c == NOT_UTF8 ? 0xfffd : c);
		else
			for (int i = 0; i < len; i++)
				fprintf(out, "\\x%02x", s[i]);
	}
	fputc('\n', out);
	fflush(out);
}

void print_line(FILE *out, const char *fmt, ...)
{
	char *line __autofree = format_rest(fmt);

	print_escaped(out, line, false);
}

void print_json(FILE *out, json_object *json)
{
	int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
		    JSON_C_TO_STRING_NOSLASHESCAPE;

	print_escaped(out, must((char *)json_object_to_json_string_ext(json, flags)), true);
}

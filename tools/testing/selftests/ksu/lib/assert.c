// SPDX-License-Identifier: GPL-2.0
/* The log, and the assertions. */
#include <limits.h>
#include <stdarg.h>

#include "internal.h"

#define LINE_SIZE 4096

const char *ksu_case_dir;
bool ksu_control;

static int case_open(const char *name)
{
	char path[PATH_MAX];

	if (!ksu_case_dir)
		return -1;
	snprintf(path, sizeof(path), "%s/%s", ksu_case_dir, name);
	return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

/* Goes by path, since the case may have put something else on stderr. */
void ksu_log(const char *format, ...)
{
	int saved_errno = errno;
	int fd = ksu_control ? -1 : case_open(CASE_LOG);
	char line[LINE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	dprintf(fd < 0 ? STDERR_FILENO : fd, "%s\n", line);
	if (fd >= 0)
		close(fd);
	errno = saved_errno;
}

void ksu_fail(const char *file, int line, const char *format, ...)
{
	const char *error = errno ? strerrorname_np(errno) : "0";
	char message[LINE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	ksu_log("%s:%d: %s (errno %s, pid %d, tid %d)", file, line, message,
		error ?: "unknown", getpid(), gettid());
	case_open(CASE_FAILED);
	_exit(EXIT_FAILURE);
}

void ksu_assert_errno(const char *file, int line, const char *call, long result, int error)
{
	if (result != -1 || errno != error)
		ksu_fail(file, line, "expected %s to fail with %s, got %ld", call,
			 strerrorname_np(error), result);
}

void ksu_assert_streq(const char *file, int line, const char *a, const char *b)
{
	if (!a || !b || strcmp(a, b))
		ksu_fail(file, line, "\"%s\" is not \"%s\"", a ?: "(null)", b ?: "(null)");
}

void ksu_assert_contains(const char *file, int line, const char *text, const char *part)
{
	if (!text || !strstr(text, part))
		ksu_fail(file, line, "no \"%s\" in \"%s\"", part, text ?: "(null)");
}

void ksu_assert_memeq(const char *file, int line, const void *a, const void *b, size_t size)
{
	const unsigned char *left = a, *right = b;

	for (size_t i = 0; i < size; i++)
		if (left[i] != right[i])
			ksu_fail(file, line, "byte %zu of %zu differs: %#x and %#x", i, size,
				 left[i], right[i]);
}

static uint64_t pattern_word(uint64_t seed, uint64_t index)
{
	uint64_t word = (index + 1) * 0x9e3779b97f4a7c15 + seed * 0xd1342543de82ef95;

	return word ^ word >> 29;
}

/* A word at a time where it can be, because the guest's CPU may be emulated. */
void ksu_fill_at(void *buf, size_t size, uint64_t seed, uint64_t offset)
{
	for (char *at = buf, *end = at + size; at < end;) {
		uint64_t word = pattern_word(seed, offset / sizeof(word));
		size_t skip = offset % sizeof(word), step = 1;

		if (!skip && end - at >= sizeof(word)) {
			step = sizeof(word);
			memcpy(at, &word, sizeof(word));
		} else {
			*at = ((char *)&word)[skip];
		}
		at += step;
		offset += step;
	}
}

void ksu_assert_pattern(const char *file, int line, const void *buf, size_t size,
			uint64_t seed, uint64_t offset)
{
	unsigned char expected[1024];

	for (size_t done = 0; done < size; done += sizeof(expected)) {
		size_t step = size - done < sizeof(expected) ? size - done : sizeof(expected);
		const unsigned char *found = buf + done;
		size_t i = 0;

		ksu_fill_at(expected, step, seed, offset + done);
		if (!memcmp(found, expected, step))
			continue;
		while (i < step - 1 && found[i] == expected[i])
			i++;
		ksu_fail(file, line, "byte %zu of %zu at %p is %#x, not %#x", done + i, size, buf,
			 found[i], expected[i]);
	}
}

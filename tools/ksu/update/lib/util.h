/* SPDX-License-Identifier: GPL-2.0 */
/* Strings, files and programs. A failure is -1 or NULL, with errno set. */
#ifndef KSU_UTIL_H
#define KSU_UTIL_H

#include <glob.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define __attr(x)	__attribute__((x))
#define __printf(a, b)	__attr(format(printf, a, b))
#define __autofree	__attr(cleanup(free_indirect))
#define __autoglob	__attr(cleanup(globfree))
#define __autofd	__attr(cleanup(close_indirect))

static inline void free_indirect(void *p)
{
	free(*(void **)p);
}

/* Formats the calling function's variable arguments into a new string. */
#define format_rest(fmt) ({			\
	va_list args_;				\
	char *text_;				\
						\
	va_start(args_, fmt);			\
	text_ = vformat(fmt, args_);		\
	va_end(args_);				\
	text_;					\
})

void close_indirect(int *fd);
void *must(void *allocated);
long unless_out_of_memory(long result);
char *vformat(const char *fmt, va_list args) __printf(1, 0);
char *format(const char *fmt, ...) __printf(1, 2);
void append(char **text, const char *fmt, ...) __printf(2, 3);
char *shell_quote(const char *word);
bool ends_with(const char *text, const char *suffix);
bool lies_in(const char *path, const char *dir);
bool matches_any_of(const char *patterns, const char *name);
bool file_exists(const char *fmt, ...) __printf(1, 2);
char *real_path(const char *fmt, ...) __printf(1, 2);
glob_t glob_paths(const char *fmt, ...) __printf(1, 2);
char *read_file(const char *path);
char *read_attribute(const char *dir, const char *name);
int write_file(const char *path, const char *text);
int sync_directory_of(const char *path);
int replace_file(const char *path, const char *text);
int replace_link(const char *path, const char *target);
int run_program(char **output, const char *const argv[]);
#define run(output, ...) run_program(output, (const char *const[]){ __VA_ARGS__, NULL })
int64_t monotonic_us(void);

#endif /* KSU_UTIL_H */

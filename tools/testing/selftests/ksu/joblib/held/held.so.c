// SPDX-License-Identifier: GPL-2.0
/*
 * ksujob/faults.py preloads this into the worker, since a traced process blocks an update of
 * the whole system. In the pause nothing runs but the saver, so that has to do the harm itself.
 * Each order is a file.
 */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/reboot.h>

#include "harness.h"

#define ORDERS		"/run/held/"
#define FAIL_NTH	"/proc/self/fail-nth"
#define ALARM_SECONDS	3

#define original(function)	((typeof(function) *)dlsym(RTLD_NEXT, #function))

static pid_t worker;

static __attribute__((constructor)) void begin(void)
{
	worker = getpid();
	unsetenv("LD_PRELOAD");
}

static bool is_ordered(const char *path)
{
	return !access(path, F_OK);
}

static void write_to(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_APPEND);

	if (write(fd, text, strlen(text)) < 0)
		abort();
	close(fd);
}

/* The worker records each phase with a rename. Each stop adds a byte to the order. */
int rename(const char *from, const char *to)
{
	int ret = original(rename)(from, to);

	if (!ret && getpid() == worker && is_ordered(ORDERS "stop")) {
		write_to(ORDERS "stop", ".");
		raise(SIGSTOP);
	}
	return ret;
}

/* The order is a symbolic link, whose text says which allocation is to fail. */
static void fail_allocation(void)
{
	char nth[16] = "";

	if (readlink(ORDERS "fail-nth", nth, sizeof(nth) - 1) > 0)
		write_to(FAIL_NTH, nth);
}

long syscall(long nr, ...)
{
	long args[6], ret;
	va_list list;
	bool pauses;

	va_start(list, nr);
	for (size_t i = 0; i < ARRAY_SIZE(args); i++)
		args[i] = va_arg(list, long);
	va_end(list);

	pauses = nr == KSU_NR_enable_save_state && (__u32)args[2] == KSU_SAVE_PAUSE;
	if (pauses && is_ordered(ORDERS "alarm"))
		alarm(ALARM_SECONDS);
	ret = original(syscall)(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
	if (pauses && ret >= 0)
		fail_allocation();
	return ret;
}

int reboot(int command)
{
	if (is_ordered(ORDERS "kill-saver"))
		raise(SIGKILL);
	if (is_ordered(ORDERS "kill-worker")) {
		kill(worker, SIGKILL);
		pause();
	}
	return original(reboot)(command);
}

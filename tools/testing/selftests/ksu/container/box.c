// SPDX-License-Identifier: GPL-2.0
#include "box.h"

char *namespace(const char *name)
{
	char target[64] = "none";

	(void)!readlink(ksu_format("/proc/thread-self/ns/%s", name), target, sizeof(target) - 1);
	return ksu_format("%s", target);
}

static char *identity(void)
{
	char *status = ksu_read_file("/proc/thread-self/status");

	return ksu_format("%d %d %d %d %d | %s | %s | %s | %s | %s | %s %s", getpid(), gettid(),
			  getppid(), getpgrp(), getsid(0), ksu_field(status, "PPid"),
			  ksu_field(status, "NStgid"), ksu_field(status, "NSpid"),
			  ksu_field(status, "NSpgid"), ksu_field(status, "NSsid"), namespace("pid"),
			  namespace("pid_for_children"));
}

void hold(const char *name)
{
	char *before = identity();

	ksu_post(name);
	ksu_await("updated");
	ASSERT_STREQ(identity(), before);
}

void update_with_all(const char *const *names)
{
	while (*names)
		ksu_await(*names++);
	ksu_update();
	ksu_update();
	ksu_post("updated");
}

void set_next_pid(pid_t pid)
{
	ksu_write_file("/proc/sys/kernel/ns_last_pid", "%d", pid - 1);
}

int status_of(pid_t pid)
{
	int status;

	ASSERT_EQ(waitpid(pid, &status, 0), pid);
	return status;
}

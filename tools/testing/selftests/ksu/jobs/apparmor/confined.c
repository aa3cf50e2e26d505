// SPDX-License-Identifier: GPL-2.0
/* Waits for open/go in the state that its argument names, and then tries that state. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CHECK(cond) ((cond) ? (void)0 : err(1, "line %d", __LINE__))

static void tell(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0600);

	CHECK(fd >= 0);
	CHECK(write(fd, text, strlen(text)) == strlen(text));
	close(fd);
}

static void hold(const char *ready)
{
	tell(ready, "ready");
	while (access("open/go", F_OK))
		usleep(100000);
}

static void expect_denied(const char *path)
{
	CHECK(open(path, O_RDONLY) < 0 && errno == EACCES);
}

static void hold_hat(void)
{
	int unlinked = open("open/unlinked", O_RDWR | O_CREAT, 0600);

	CHECK(unlinked >= 0 && !unlink("open/unlinked"));
	tell("/proc/self/attr/apparmor/current", "changehat 0000000000001234^hat");
	hold("open/hat-ready");

	expect_denied("outer");
	tell("/proc/self/attr/apparmor/current", "changehat 0000000000001234^");
	CHECK(open("outer", O_RDONLY) >= 0);
	CHECK(write(unlinked, "x", 1) == 1);
	expect_denied("/etc/passwd");
	tell("open/hat-done", "done");
}

/* The next profile may not inherit a file that this one has opened. */
static void hold_exec(void)
{
	CHECK(dup2(open("outer", O_WRONLY | O_APPEND), 9) == 9);
	tell("/proc/self/attr/apparmor/exec", "exec ksu-test-next");
	hold("open/exec-ready");

	execl("/bin/sh", "sh", "-c",
	      "echo leak >&9; read -r label </proc/self/attr/apparmor/current; echo $label >open/exec-done",
	      NULL);
	err(1, "sh");
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	tell("/proc/self/attr/apparmor/current", "changeprofile ksu-test");
	if (!strcmp(argv[1], "hat"))
		hold_hat();
	else
		hold_exec();
	return 0;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * ksu-init, the whole boot of the next kernel. It makes the disks appear, and starts the
 * loader. The restore then turns this process into the old PID 1.
 */
#include <linux/ksu.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "machine/attachment.h"

#define LOADER	"/usr/libexec/ksu/ksu-loader"

static __attr(noreturn) void become_loader(void)
{
	if (syscall(KSU_NR_load_saved_state, NULL, 0, KSU_LOAD_MOUNTS))
		give_up("cannot restore the mounts: %m");
	execl(LOADER, LOADER, NULL);
	give_up("cannot run " LOADER ": %m");
}

int main(void)
{
	int status;
	pid_t pid;

	if (getpid() != 1) {
		fputs("ksu-init is for an update to run: see ksu-update --help\n", stderr);
		return 2;
	}
	mkdir("/dev", 0755);
	if (mount("devtmpfs", "/dev", "devtmpfs", 0, NULL))
		give_up("cannot mount /dev: %m");

	pid = fork();
	if (!pid)
		become_loader();
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		give_up("cannot start the loader: %m");
	give_up("the loader has died, with the status %#x", status);
}

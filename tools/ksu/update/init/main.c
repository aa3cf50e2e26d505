// SPDX-License-Identifier: GPL-2.0
/*
 * ksu-init, the whole boot of the next kernel. It makes the disks appear, and starts the
 * loader. The restore then turns this process into the old PID 1.
 */
#include <ftw.h>
#include <linux/ksu.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init/modules.h"
#include "machine/attachment.h"
#include "machine/disks/disks.h"

#define OPEN_DIRECTORIES	16

static void mount_at(const char *dir, const char *type)
{
	mkdir(dir, 0755);
	if (mount(type, dir, type, 0, NULL))
		give_up("cannot mount %s: %m", dir);
}

static int remove_file(const char *path, const struct stat *st __attr(unused),
		       int type __attr(unused), struct FTW *where __attr(unused))
{
	remove(path);
	return 0;
}

/* The rootfs stays beneath the root for good, and so would the memory of its files. */
static void remove_initrd(void)
{
	static const char *const trees[] = { "/init", "/kernel", "/lib" };

	for (size_t i = 0; i < ARRAY_SIZE(trees); i++)
		nftw(trees[i], remove_file, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

/* The kernel finds the disks to mount by their nodes, so /dev stays until it has done that. */
static void set_up_disks(void)
{
	struct items attachment;

	mount_at("/dev", "devtmpfs");
	mount_at("/sys", "sysfs");
	attachment = attachment_read();
	drives_listen();
	load_modules();
	disks_set_up(attachment);

	/* It may hold keys. */
	explicit_bzero(attachment.data, attachment.len);
	items_free(&attachment);
	umount("/sys");
	remove_initrd();
}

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
	set_up_disks();

	pid = fork();
	if (!pid)
		become_loader();
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		give_up("cannot start the loader: %m");
	give_up("the loader has died, with the status %#x", status);
}

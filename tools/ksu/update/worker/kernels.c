// SPDX-License-Identifier: GPL-2.0
/* The next kernel and the fallback. What the check has opened is what is loaded. */
#include <errno.h>
#include <fcntl.h>
#include <linux/kexec.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/bzimage.h"
#include "lib/cmdline.h"
#include "record/blocker.h"
#include "save/save.h"
#include "system/system.h"
#include "worker/kernels.h"

static struct kernel_files next = { -1, -1 }, fallback = { -1, -1 };

static int open_file(struct record *rec, const char *path, int *fd)
{
	*fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	return path && *fd < 0 ? reject_or_fail(rec, "%s: %m", path) : 0;
}

static int open_files(struct record *rec, const struct boot_files *names,
		      struct kernel_files *files)
{
	if (open_file(rec, names->kernel, &files->kernel))
		return -1;
	if (files->kernel < 0 || !rec->whole_system)
		return open_file(rec, names->initrd, &files->initrd);
	files->initrd = system_initrd(rec, names);
	return files->initrd < 0 ? -1 : 0;
}

int kernels_open(struct record *rec)
{
	return open_files(rec, &rec->next, &next) ?: open_files(rec, &rec->fallback, &fallback);
}

struct kernel_files kernels_next(void)
{
	return next;
}

static void close_files(struct kernel_files *files)
{
	close(files->kernel);
	close(files->initrd);
	*files = (struct kernel_files){ -1, -1 };
}

void kernels_close(void)
{
	close_files(&next);
	close_files(&fallback);
}

/* One that cannot unpack itself halts, before it could fall back. */
static void check_sum(struct record *rec, const char *path)
{
	if (path && kernel_image_is_damaged(path))
		record_block(rec, BLOCKER_TARGET, "the kernel %s is damaged: its checksum is wrong",
			     path);
}

void kernels_check_sums(struct record *rec)
{
	check_sum(rec, rec->next.kernel);
	check_sum(rec, rec->fallback.kernel);
}

static void check_command_line(struct record *rec, const char *line, const char *whose)
{
	char *noinitrd __autofree = cmdline_value(line, "noinitrd");
	char *rdinit __autofree = cmdline_value(line, "rdinit");

	if (noinitrd || (rdinit && strcmp(rdinit, "/init")))
		record_block(rec, BLOCKER_TARGET,
			     "the command line of %s has %s%s, but the update must run /init from an initrd of its own",
			     whose, noinitrd ? "noinitrd" : "rdinit=", noinitrd ? "" : rdinit);
}

/* For the whole system. */
void kernels_check_command_lines(struct record *rec)
{
	check_command_line(rec, rec->next.command_line, "the next kernel");
	if (rec->fallback.kernel)
		check_command_line(rec, rec->fallback.command_line, "the fallback");
}

static int load_next(struct record *rec)
{
	const char *line = rec->next.command_line;

	if (syscall(SYS_kexec_file_load, next.kernel, next.initrd, strlen(line) + 1, line,
		    next.initrd < 0 ? KEXEC_FILE_NO_INITRAMFS : 0UL))
		return fail(rec, "cannot load the kernel: %m");
	return 0;
}

static int load_fallback(struct record *rec)
{
	if (!ksu_load_fallback(rec, fallback.kernel, fallback.initrd))
		return 0;
	if (errno == ENOEXEC)
		return fail(rec, "the fallback does not fit in the reserved region (ksu_region=)");
	if (errno == EPERM || errno == EKEYREJECTED || errno == ENOKEY || errno == ENODATA)
		return fail(rec, "the fallback lacks a trusted signature");
	return fail(rec, "cannot load the fallback: %m");
}

int kernels_load(struct record *rec)
{
	return load_next(rec) ?: load_fallback(rec);
}

void kernels_unload(struct record *rec)
{
	if (syscall(SYS_kexec_file_load, -1, -1, 0UL, NULL, (unsigned long)KEXEC_FILE_UNLOAD))
		record_warn(rec, "cannot unload the next kernel: %m");
	ksu_load_fallback(rec, -1, -1);
}

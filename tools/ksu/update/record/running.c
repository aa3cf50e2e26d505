// SPDX-License-Identifier: GPL-2.0
/* Tells the running kernel from the others that a record names. */
#include <err.h>
#include <sys/utsname.h>

#include "lib/syscalls.h"
#include "record/running.h"

struct kernel_run running_kernel(void)
{
	char *kernel_id __autofree = ksu_kernel_id();
	char *boot_id __autofree = read_file("/proc/sys/kernel/random/boot_id");
	struct utsname uts;

	if (!boot_id)
		err(EXIT_FAILURE, "cannot read the boot id");
	uname(&uts);
	return (struct kernel_run){ intern(uts.release), intern(boot_id), intern(kernel_id) };
}

/* The boot id stays if the whole system is carried. The first release had no other id. */
bool is_this_kernel(const struct kernel_run *kernel)
{
	struct kernel_run running = running_kernel();

	if (kernel->kernel_id && running.kernel_id)
		return same_text(kernel->kernel_id, running.kernel_id);
	return same_text(kernel->boot_id, running.boot_id);
}

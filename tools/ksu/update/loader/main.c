// SPDX-License-Identifier: GPL-2.0
/*
 * ksu-loader, which ksu-init starts once the mounts are back. It replays the state of
 * the machine, and then has the kernel restore the processes.
 */
#include <linux/ksu.h>
#include <unistd.h>

#include "machine/attachment.h"
#include "machine/machine.h"

int main(void)
{
	/* It would otherwise reboot a machine on which someone has run it by hand. */
	if (getppid() != 1 || syscall(KSU_NR_is_state_present, NULL, 0, 0) != 1) {
		fputs("ksu-loader is for an update to run: see ksu-update --help\n", stderr);
		return 2;
	}
	machine_replay(attachment_read());
	if (syscall(KSU_NR_load_saved_state, NULL, 0, 0))
		give_up("cannot restore the processes: %m");
	return EXIT_SUCCESS;
}

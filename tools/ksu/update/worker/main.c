// SPDX-License-Identifier: GPL-2.0
/* ksu-worker, which systemd runs on behalf of ksu-update, and the packages' scripts too. */
#include <string.h>

#include "boot/boot.h"
#include "lib/syscalls.h"
#include "worker/automatic.h"
#include "worker/phases.h"

int main(int argc, char **argv)
{
	const char *verb = argc == 2 ? argv[1] : "";

	if (argc == 3 && !strcmp(argv[1], "terminal"))
		return !!terminal_release(argv[2]);
	if (!strcmp(verb, "update"))
		return phases_run();
	if (!strcmp(verb, "finish"))
		return phases_finish();
	if (!strcmp(verb, "restore"))
		return restore_at_boot();
	if (!strcmp(verb, "automatic"))
		return automatic_update();
	if (!strcmp(verb, "is-automatic"))
		return automatic_is_on();
	if (!strcmp(verb, "kernel-is-too-old"))
		return !ksu_is_too_old();
	fputs("ksu-worker is for systemd to run: see ksu-update --help\n", stderr);
	return 2;
}

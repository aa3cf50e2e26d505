// SPDX-License-Identifier: GPL-2.0
/*
 * A crash kernel stays loaded until the jump, and ends with the kernel that has loaded it.
 * kdump-tools then loads the one that goes with the next kernel, as it would in a boot.
 */
#include <string.h>
#include <unistd.h>

#include "lib/paths.h"
#include "lib/systemd.h"
#include "record/blocker.h"
#include "record/losses.h"
#include "worker/crash_kernel.h"

#define WAS_LOADED	RUN_DIR "/crash-kernel"

static bool is_loaded(void)
{
	char *loaded __autofree = read_file("/sys/kernel/kexec_crash_loaded");

	return loaded && !strcmp(loaded, "1");
}

void crash_kernel_check(struct record *rec)
{
	if (is_loaded() && !systemd_text_is("kdump-tools.service", "Unit.ActiveState", "active"))
		record_block(rec, BLOCKER_SYSTEM,
			     "a crash kernel is loaded, and kdump-tools.service is not there to load it again. Unload it with kexec -p -u, and load it again after the update");
}

int crash_kernel_remember(struct record *rec)
{
	unlink(WAS_LOADED);
	if (is_loaded() && replace_file(WAS_LOADED, ""))
		return fail(rec, "cannot write " WAS_LOADED ": %m");
	return 0;
}

/* To restart the service would not do, as that never fails. */
void crash_kernel_reload(struct record *rec)
{
	char *output __autofree = NULL, *reason __autofree = NULL;

	if (!file_exists(WAS_LOADED) || is_loaded())
		return;
	run(&output, "/usr/sbin/kdump-config", "load");
	if (is_loaded())
		return;
	reason = format("the crash kernel, which kdump-config could not load: %s", output);
	losses_add(rec, 0, NULL, reason);
}

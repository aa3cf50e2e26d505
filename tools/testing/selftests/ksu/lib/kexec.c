// SPDX-License-Identifier: GPL-2.0
/* The kexec itself, for the runner and for jobs that do without it. */
#include <sys/reboot.h>

#include "internal.h"

/* The initrd that goes with /boot/vmlinuz-<release>, as an option; or NULL. */
static char *initrd_option(const char *kernel)
{
	const char *release = strstr(kernel, "vmlinuz-");
	char *path;

	if (!release)
		return NULL;
	path = ksu_format("%.*sinitrd.img-%s", (int)(release - kernel), kernel,
			  release + strlen("vmlinuz-"));
	return access(path, R_OK) ? NULL : ksu_format("--initrd=%s", path);
}

void ksu_load_next(const char *parameters)
{
	char *kernel = getenv("KSU_NEXT");
	char *line = ksu_read_file("/proc/cmdline");
	char *option;

	ASSERT_NE(kernel, NULL);
	line[strcspn(line, "\n")] = '\0';
	option = ksu_format("--command-line=%s%s%s", line, parameters ? " " : "", parameters ?: "");
	ksu_join(CHILD(ASSERT_OK(execlp("kexec", "kexec", "-s", "-l", kernel, option,
					initrd_option(kernel), NULL))));
}

int ksu_reboot(void)
{
	/* Only a guest of ksu-vm may lose its kernel. */
	ASSERT_NE(getenv("KSU_BOOT"), NULL);
	sync();
	return reboot(RB_KEXEC);
}

long ksu_refusal(struct ksu_blocker *blockers, size_t max)
{
	struct ksu_save_attr attr = {
		.blockers = (uintptr_t)blockers,
		.nr_blockers = max,
		.blocker_size = sizeof(*blockers),
	};

	return enable_save_state(&attr, sizeof(attr), KSU_SAVE_REFUSAL);
}

// SPDX-License-Identifier: GPL-2.0
/* The attachment, and the ways of a program in the next kernel's boot to report a failure. */
#include <fcntl.h>
#include <linux/ksu.h>
#include <string.h>
#include <sys/reboot.h>
#include <unistd.h>

#include "machine/attachment.h"

enum { PART_NAME, PART_ITEMS };

void attachment_add(struct items *attachment, const char *name, struct items *items)
{
	items_add_text(attachment, PART_NAME, name);
	items_add_list(attachment, PART_ITEMS, items);
}

struct items attachment_part(struct items attachment, const char *name)
{
	items_for_each(item, attachment)
		if (item->type == PART_NAME && !strcmp(item->data, name))
			return item_children(items_next(attachment, item));
	return (struct items){};
}

struct items attachment_read(void)
{
	long len = syscall(KSU_NR_is_state_present, NULL, 0, KSU_STATE_ATTACHMENT);
	char *data = len > 0 ? must(malloc(len)) : NULL;

	if (!len)
		give_up("the image does not describe the machine");
	if (!data || syscall(KSU_NR_is_state_present, data, len, KSU_STATE_ATTACHMENT) != len)
		give_up("cannot read the description of the machine: %m");
	return (struct items){ .data = data, .len = len };
}

bool is_fallback(void)
{
	struct ksu_failure failure;

	return syscall(KSU_NR_is_state_present, &failure, sizeof(failure), KSU_STATE_FAILURE) > 0;
}

/*
 * The kernel limits the rate of each open file, so each line has one of its own. dprintf() will
 * not do: in glibc 2.36 it seeks first, and writes nothing when /dev/kmsg refuses that.
 */
void log_to_kernel(const char *fmt, ...)
{
	char *text __autofree = format_rest(fmt);
	char *line __autofree = format("<3>ksu: %.800s\n", text);
	int fd __autofd = open("/dev/kmsg", O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, line, strlen(line)) < 0)
		fputs(line, stderr);
}

void give_up(const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);
	struct ksu_load_attr attr = {};

	snprintf(attr.reason, sizeof(attr.reason), "%s", reason);
	syscall(KSU_NR_load_saved_state, &attr, sizeof(attr), KSU_LOAD_FAIL);

	/* No image waits, so there is nothing left to save. */
	log_to_kernel("%s; rebooting", reason);
	sync();
	reboot(RB_AUTOBOOT);
	_exit(EXIT_FAILURE);
}

// SPDX-License-Identifier: GPL-2.0
/* Blames a blocker in a network namespace on what holds that, so that it names a unit. */
#include <inttypes.h>

#include "lib/mounts.h"
#include "lib/process.h"
#include "record/blocker.h"
#include "system/system.h"

/* Returns 0 if there is none. */
static pid_t first_member(uint64_t inode)
{
	size_t count;
	struct process *all __autofree = process_all(&count);

	for (size_t i = 0; i < count; i++) {
		char *path __autofree = format("/proc/%d/ns/net", all[i].pid);
		struct stat st;

		if (!stat(path, &st) && st.st_ino == inode)
			return all[i].pid;
	}
	return 0;
}

static void block_without_member(struct record *rec, uint64_t inode, const char *reason)
{
	char *name __autofree = format("net:[%" PRIu64 "]", inode);
	struct mounts mounts __autoclear = mounts_of(1);
	const char *place = name;
	int mount_id = 0;

	for_each(mount, &mounts) {
		if (!mount_id && same_text(mount->root, name)) {
			place = mount->point;
			mount_id = mount->id;
		}
	}
	record_block(rec, BLOCKER_SYSTEM, "in the network namespace %s, %s", place,
		     reason)->mount_id = mount_id;
}

void block_in_namespace(struct record *rec, uint64_t inode, const char *reason)
{
	char *text __autofree = format("in its network namespace, %s", reason);
	struct blocker where = { .kind = BLOCKER_TASK, .pid = first_member(inode) };
	size_t count = rec->blockers.count;

	if (where.pid)
		record_block_process(rec, where, text);
	if (rec->blockers.count == count)
		block_without_member(rec, inode, reason);
}

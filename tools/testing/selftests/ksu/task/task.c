// SPDX-License-Identifier: GPL-2.0
/* What the task tests share. */
#include "task.h"

long long stat_field(pid_t tid, enum stat_field field)
{
	char *at = strrchr(ksu_read_file("/proc/%d/task/%d/stat", tid, tid), ')');

	for (int i = 2; i < field; i++)
		at = strchr(at + 1, ' ');
	return atoll(at);
}

char *status_field(pid_t tid, const char *key)
{
	return ksu_field(ksu_read_file("/proc/%d/task/%d/status", tid, tid), key);
}

void member_hold(int member)
{
	char event[32];

	snprintf(event, sizeof(event), "member%d", member);
	ksu_post(event);
	ksu_await("updated");
}

void update_with(int nr_members)
{
	for (int i = 0; i < nr_members; i++)
		WAIT_FOR(ksu_posted(ksu_format("member%d", i)));
	ksu_update();
	ksu_post("updated");
}

// SPDX-License-Identifier: GPL-2.0
/* Takes all parts of the machine through a save, a rehearsal or a replay. */
#include <ctype.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "machine/attachment.h"
#include "machine/machine.h"

#define TIME_OF_SAVE	"the time"

#define NR_PARTS	((size_t)(__stop_ksu_parts - __start_ksu_parts))
#define for_each_part(i, part) \
	for (size_t i = 0; i < NR_PARTS && ((part) = __start_ksu_parts[i]); i++)

bool next_is_series(const struct machine_save *s, const char *series)
{
	size_t len = strlen(series);

	return !strncmp(s->next_release, series, len) && !isdigit(s->next_release[len]);
}

void machine_refuse(struct machine_save *s, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	items_for_each(known, s->blockers)
		if (!strcmp(known->data, reason))
			return;
	items_add_text(&s->blockers, 0, reason);
}

int replay_fail(struct machine_replay *r, const char *fmt, ...)
{
	if (!r->error)
		r->error = format_rest(fmt);
	return -1;
}

/* ksu-worker finds these lines in the log once it runs again. */
void replay_lose(struct machine_replay *r, const char *fmt, ...)
{
	char *what __autofree = format_rest(fmt);

	if (!r->rehearsal)
		log_to_kernel("not carried: %s", what);
}

void replay_warn(struct machine_replay *r, const char *fmt, ...)
{
	char *what __autofree = format_rest(fmt);

	if (!r->rehearsal)
		log_to_kernel("warning: %s", what);
}

struct items replay_save_again(const struct part *part)
{
	struct machine_save s = { .next_release = "", .next_cmdline = "", .paused = true };

	part->save(&s);
	items_free(&s.blockers);
	return s.items;
}

void machine_prepare(struct machine_save *s)
{
	const struct part *part;

	for_each_part(i, part)
		if (part->prepare)
			part->prepare(s);
}

/* Returns the attachment. */
struct items machine_save(struct machine_save *s)
{
	struct items attachment = {};
	int64_t now = monotonic_us();
	const struct part *part;

	items_add(&s->items, 0, &now, sizeof(now));
	attachment_add(&attachment, TIME_OF_SAVE, &s->items);
	for_each_part(i, part) {
		part->save(s);
		attachment_add(&attachment, part->name, &s->items);
	}
	return attachment;
}

/* The fallback is the last try, so it alone goes on without a part that has failed. */
static bool goes_on_without(struct machine_replay *r, const struct part *part)
{
	if (r->rehearsal || part->essential || !is_fallback())
		return false;
	replay_lose(r, "%s: %s", part->name, r->error);
	return true;
}

/* Returns the part that has made the replay fail, or NULL. */
static const struct part *replay(struct machine_replay *r)
{
	const struct item *time = items_find(attachment_part(r->attachment, TIME_OF_SAVE), 0);
	const struct part *part;
	bool failed[NR_PARTS];

	memset(failed, 0, sizeof(failed));
	memcpy(&r->saved_us, time->data, sizeof(r->saved_us));
	for (enum replay_step step = 0; step < NR_REPLAY_STEPS; step++) {
		for_each_part(i, part) {
			if (!part->replay[step] || failed[i] || (r->rehearsal && !part->rehearsed))
				continue;
			failed[i] = part->replay[step](r, attachment_part(r->attachment, part->name));
			if (failed[i] && !goes_on_without(r, part))
				return part;
			free(r->error);
			r->error = NULL;
		}
	}
	return NULL;
}

/* Replays the parts of a network namespace in a new one, and refuses the first that fails. */
void machine_rehearse(struct machine_save *s, struct items attachment)
{
	struct machine_replay r = { .rehearsal = true, .attachment = attachment };
	int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	const struct part *failed;

	if (home < 0 || unshare(CLONE_NEWNET)) {
		machine_refuse(s, "cannot make a network namespace to rehearse in: %m");
	} else {
		failed = replay(&r);
		if (failed)
			machine_refuse(s, "%s could not be restored: %s", failed->name, r.error);
		if (setns(home, CLONE_NEWNET))
			machine_refuse(s, "cannot leave the rehearsal's network namespace: %m");
	}
	free(r.error);
	close(home);
}

/* Returns only if the processes can be restored now. */
void machine_replay(struct items attachment)
{
	struct machine_replay r = { .attachment = attachment };
	const struct part *failed = replay(&r);

	if (failed)
		give_up("cannot restore %s: %s", failed->name, r.error);
}

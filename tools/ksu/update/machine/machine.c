// SPDX-License-Identifier: GPL-2.0
/* Takes all parts of the machine through a save, a rehearsal or a replay. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "machine/attachment.h"
#include "machine/machine.h"

#define TIME_OF_SAVE	"the time"
#define NAMESPACES	"the network namespaces"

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
	uint32_t inode = s->ns ? s->ns->inode : 0;

	items_for_each(known, s->blockers)
		if (known->type == inode && !strcmp(known->data, reason))
			return;
	items_add_text(&s->blockers, inode, reason);
}

int replay_fail(struct machine_replay *r, const char *fmt, ...)
{
	if (!r->error) {
		r->error = format_rest(fmt);
		r->failed_in = r->ns;
	}
	return -1;
}

/* Returns a new string to put before a message about @ns. */
static char *name_place(const struct net_ns *ns)
{
	if (is_initial(ns))
		return format("%s", "");
	return format("in the network namespace net:[%" PRIu64 "], ", ns->inode);
}

static void report(const struct machine_replay *r, const char *heading, const char *what)
{
	char *place __autofree = name_place(r->ns);

	if (!r->rehearsal)
		log_to_kernel("%s: %s%s", heading, place, what);
}

/* ksu-worker finds these lines in the log once it runs again. */
void replay_lose(struct machine_replay *r, const char *fmt, ...)
{
	char *what __autofree = format_rest(fmt);

	report(r, "not carried", what);
}

void replay_warn(struct machine_replay *r, const char *fmt, ...)
{
	char *what __autofree = format_rest(fmt);

	report(r, "warning", what);
}

void replay_enter(struct machine_replay *r, struct net_ns *ns)
{
	if (ns != r->ns)
		enter_namespace(ns->fd);
	r->ns = ns;
}

void machine_prepare(struct machine_save *s)
{
	const struct part *part;

	for_each_part(i, part)
		if (part->prepare)
			part->prepare(s);
}

static struct items save_parts(struct machine_save *s, const struct net_ns *ns)
{
	struct items parts = {};
	const struct part *part;

	s->ns = ns;
	enter_namespace(ns->fd);
	for_each_part(i, part) {
		if (!is_initial(ns) && !part->per_namespace)
			continue;
		part->save(s);
		attachment_add(&parts, part->name, &s->items);
	}
	return parts;
}

/* Returns the attachment. */
struct items machine_save(struct machine_save *s)
{
	struct namespaces namespaces __attr(cleanup(namespaces_close));
	struct items attachment, others = {};
	int64_t now = monotonic_us();

	if (namespaces_open(&namespaces)) {
		machine_refuse(s, "cannot list the network namespaces: %m");
		return others;
	}
	s->namespaces = &namespaces;
	attachment = save_parts(s, namespaces.all);
	for (size_t i = 1; i < namespaces.count; i++) {
		struct items parts = save_parts(s, &namespaces.all[i]);

		namespace_save(&others, &namespaces.all[i], &parts);
	}
	enter_namespace(namespaces.all->fd);
	s->namespaces = NULL;
	s->ns = NULL;

	attachment_add(&attachment, NAMESPACES, &others);
	items_add(&s->items, 0, &now, sizeof(now));
	attachment_add(&attachment, TIME_OF_SAVE, &s->items);
	return attachment;
}

/* How far one part has got in one namespace. */
struct progress {
	struct items notes;
	bool failed;
};

/* The fallback is the last try, so it alone goes on without a part that has failed. */
static bool goes_on_without(struct machine_replay *r, const struct part *part)
{
	if (r->rehearsal || (part->essential && is_initial(r->ns)) || !is_fallback())
		return false;
	r->ns->cut_off |= part->essential;
	replay_lose(r, "%s: %s%s", part->name, r->error,
		    part->essential ? ". So all its links are down" : "");
	free(r->error);
	r->error = NULL;
	return true;
}

static bool is_due(const struct machine_replay *r, const struct part *part, const struct net_ns *ns)
{
	if (is_initial(ns))
		return part->per_namespace || !r->rehearsal;
	return part->per_namespace && !part->joins_namespaces && ns->fd >= 0;
}

/* Returns the part that has made the replay fail, or NULL. @progress has one for each part. */
static const struct part *take_step(struct machine_replay *r, enum replay_step step,
				    struct net_ns *ns, struct progress *progress)
{
	const struct part *part;

	for_each_part(i, part) {
		if (!part->replay[step] || progress[i].failed || !is_due(r, part, ns))
			continue;
		replay_enter(r, ns);
		r->notes = &progress[i].notes;
		progress[i].failed = part->replay[step](r, attachment_part(ns->parts, part->name));
		if (progress[i].failed && !goes_on_without(r, part))
			return part;
	}
	return NULL;
}

static const struct part *replay(struct machine_replay *r)
{
	size_t count = r->namespaces.count * NR_PARTS;
	struct progress *progress __autofree = must(calloc(count, sizeof(*progress)));
	const struct part *failed = NULL;

	for (enum replay_step step = 0; step < NR_REPLAY_STEPS; step++)
		for (size_t i = 0; i < r->namespaces.count && !failed; i++)
			failed = take_step(r, step, &r->namespaces.all[i], &progress[i * NR_PARTS]);
	while (count)
		items_free(&progress[--count].notes);
	return failed;
}

static struct machine_replay begin_replay(struct items attachment, bool rehearsal)
{
	const struct item *time = items_find(attachment_part(attachment, TIME_OF_SAVE), 0);

	return (struct machine_replay){
		.rehearsal = rehearsal,
		.saved_us = *(const int64_t *)time->data,
		.attachment = attachment,
		.namespaces = namespaces_read(attachment, attachment_part(attachment, NAMESPACES)),
	};
}

/* Replays the parts of each network namespace in a new one, and refuses the first that fails. */
void machine_rehearse(struct machine_save *s, struct items attachment)
{
	int home __autofd = open_own_namespace();
	struct machine_replay r = begin_replay(attachment, true);
	const struct part *failed = NULL;

	if (home < 0 || namespaces_make(&r.namespaces))
		machine_refuse(s, "cannot make a network namespace to rehearse in: %m");
	else
		failed = replay(&r);
	if (failed) {
		s->ns = r.failed_in;
		machine_refuse(s, "%s could not be restored: %s", failed->name, r.error);
		s->ns = NULL;
	}
	if (home >= 0)
		enter_namespace(home);
	free(r.error);
	namespaces_close(&r.namespaces);
}

/* Returns only if the processes can be restored now. */
void machine_replay(struct items attachment)
{
	struct machine_replay r = begin_replay(attachment, false);
	const struct part *failed;

	if (namespaces_find(&r.namespaces))
		give_up("cannot open the network namespaces: %m");
	failed = replay(&r);
	if (failed)
		give_up("%scannot restore %s: %s", name_place(r.failed_in), failed->name, r.error);
	replay_enter(&r, r.namespaces.all);
	namespaces_close(&r.namespaces);
}

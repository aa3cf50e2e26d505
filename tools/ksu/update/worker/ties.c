// SPDX-License-Identifier: GPL-2.0
/* Takes the journal, runtime files, socket units and logins through each step. */
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "worker/ties.h"

/* One of the arrays in "ties". */
json_object *ties_list(struct record *rec, const char *name)
{
	char *field __autofree = format("/ties/%s", name);

	if (!get(rec->json, "/ties"))
		add_item(rec->json, "/ties");
	if (!get(rec->json, field))
		set(rec->json, field, must(json_object_new_array()));
	return get(rec->json, field);
}

bool has_text(json_object *list, const char *text)
{
	json_object *item;

	for_each_item(item, list)
		if (!strcmp(get_text(item, ""), text))
			return true;
	return false;
}

/* Whether the unit must run up to the jump, though it is not kept. */
bool ties_need_unit(struct record *rec, const char *name)
{
	return has_text(ties_list(rec, "needed"), name);
}

/* @units are all that run, of which the plan has said which are kept. */
int ties_plan(struct record *rec, json_object *units)
{
	add_item(rec->json, "/ties");
	login_plan(rec, units);
	return sockets_plan(rec, units) ?: runtime_plan(rec, units);
}

static void add_tie(struct ties *ties, struct ksu_tie tie)
{
	ties->ties = must(reallocarray(ties->ties, ties->nr_ties + 1, sizeof(tie)));
	ties->ties[ties->nr_ties++] = tie;
}

void ties_hold(struct ties *ties, const struct borrowed *file)
{
	add_tie(ties, (struct ksu_tie){ .pid = file->pid, .fd = file->fd, .type = KSU_TIE_HOLD });
}

/* Names a copy, which no other process can close meanwhile. Takes over @greeting. */
void ties_redeliver(struct ties *ties, const struct borrowed *file, char *greeting)
{
	add_tie(ties, (struct ksu_tie){
		.pid = getpid(),
		.fd = fcntl(file->copy, F_DUPFD_CLOEXEC, 0),
		.type = KSU_TIE_REDELIVER,
		.greeting = (uintptr_t)greeting,
		.greeting_len = greeting ? strlen(greeting) : 0,
	});
}

void ties_add_subtree(struct ties *ties, const char *path, unsigned int flags)
{
	struct ksu_subtree subtree = { (uintptr_t)format("%s", path), flags };

	ties->subtrees = must(reallocarray(ties->subtrees, ties->nr_subtrees + 1, sizeof(subtree)));
	ties->subtrees[ties->nr_subtrees++] = subtree;
}

static void allow_many_descriptors(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* Fills the empty @ties, and points @attr at them. They count until ties_free(). */
void ties_attach(struct record *rec, struct ties *ties, struct ksu_save_attr *attr)
{
	if (record_keeps_units(rec)) {
		allow_many_descriptors();
		journal_attach(ties);
		sockets_attach(rec, ties);
		login_attach(rec, ties);
		runtime_attach(rec, ties);
	}
	attr->ties = (uintptr_t)ties->ties;
	attr->nr_ties = ties->nr_ties;
	attr->tie_size = sizeof(*ties->ties);
	attr->subtrees = (uintptr_t)ties->subtrees;
	attr->nr_subtrees = ties->nr_subtrees;
	attr->subtree_size = sizeof(*ties->subtrees);
}

void ties_free(struct ties *ties)
{
	for (size_t i = 0; i < ties->nr_ties; i++) {
		if (ties->ties[i].type == KSU_TIE_REDELIVER)
			close(ties->ties[i].fd);
		free((void *)(uintptr_t)ties->ties[i].greeting);
	}
	for (size_t i = 0; i < ties->nr_subtrees; i++)
		free((void *)(uintptr_t)ties->subtrees[i].path);
	free(ties->ties);
	free(ties->subtrees);
	*ties = (struct ties){};
}

/* Adds to the drop-in of @unit in the generator's @dir, which is read after any other. */
void ties_drop_in(const char *dir, const char *unit, const char *fmt, ...)
{
	char *text __autofree = format_rest(fmt);
	char *folder __autofree = format("%s/%s.d", dir, unit);
	char *path __autofree = format("%s/zzzz-ksu.conf", folder);
	FILE *file;

	mkdir(folder, 0755);
	file = fopen(path, "ae");
	if (!file || (fprintf(file, "%s\n", text) < 0) | fclose(file))
		print_line(stderr, "cannot write %s: %m", path);
}

/* The generator, which runs after the restore and before sysinit.target. */
void ties_generate(struct record *rec, const char *dir)
{
	sockets_generate(rec, dir);
	runtime_generate(rec, dir);
}

/* What is left to do once the socket units have started. */
int ties_resume(struct record *rec)
{
	return login_resume(rec) | sockets_resume();
}

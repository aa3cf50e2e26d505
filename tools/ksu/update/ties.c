// SPDX-License-Identifier: GPL-2.0
/* Takes the journal, runtime files, socket units and logins through each step. */
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ties.h"

#define PROPERTIES "Id,TriggeredBy,Listen,Accept,NFileDescriptorStore,RuntimeDirectory," \
		   "PIDFile,FragmentPath,DropInPaths"

/* One of the arrays in "ties". An update by pid has them all empty. */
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

/* Without a @name, whether any unit is. */
bool ties_is_kept(struct record *rec, const char *name)
{
	json_object *entries = get(rec->json, "/units"), *entry;

	for_each_item(entry, entries)
		if (!strcmp(get_text(entry, "/action"), "keep") &&
		    (!name || !strcmp(get_text(entry, "/name"), name)))
			return true;
	return false;
}

bool ties_keep_units(struct record *rec)
{
	return ties_is_kept(rec, NULL);
}

/* Whether the unit must run up to the jump, though it is not kept. */
bool ties_need_unit(struct record *rec, const char *name)
{
	return ties_keep_units(rec) && has_text(ties_list(rec, "needed"), name);
}

void ties_block(struct record *rec, const char *unit, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);
	char *message __autofree = format("%s: %s", unit, reason);
	json_object *blocker = record_blocker(rec, "unit", reason);

	set_text(blocker, "/unit", unit);
	set_text(blocker, "/message", message);
}

/* A property that comes more than once has a line for each. */
static void add_property(json_object *unit, const char *name, const char *value)
{
	char *field __autofree = format("/%s", name);
	char *lines __autofree = format("%s%s%s", get_text(unit, field),
					get(unit, field) ? "\n" : "", value);

	if (!strchr(name, '/'))
		set_text(unit, field, lines);
}

static json_object *load_active_units(struct record *rec)
{
	char *output __autofree = NULL;
	json_object *units, *unit = NULL;

	if (run(&output, "systemctl", "show", "--state=active,activating,reloading",
		"--property=" PROPERTIES, "*.service", "*.socket", "*.scope")) {
		fail(rec, "cannot read the units: %s", output);
		return NULL;
	}
	units = must(json_object_new_array());
	for (char *rest = output, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, "=");

		unit = line ? unit ?: add_item(units, "/-") : NULL;
		if (unit)
			add_property(unit, name, line);
	}
	return units;
}

int ties_plan(struct record *rec)
{
	json_object *units;
	int ret;

	if (!ties_keep_units(rec))
		return 0;
	units = load_active_units(rec);
	if (!units)
		return -1;
	add_item(rec->json, "/ties");
	ret = sockets_plan(rec, units) ?: login_plan(rec, units) ?: runtime_plan(rec, units);
	json_object_put(units);
	return ret;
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

/* Fills @ties, and points @attr at them. They count until ties_free(). */
void ties_attach(struct record *rec, struct ties *ties, struct ksu_save_attr *attr)
{
	*ties = (struct ties){};
	if (ties_keep_units(rec)) {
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
}

/* Adds to the drop-in of @unit in the generator's @dir. */
void ties_drop_in(const char *dir, const char *unit, const char *fmt, ...)
{
	char *text __autofree = format_rest(fmt);
	char *folder __autofree = format("%s/%s.d", dir, unit);
	char *path __autofree = format("%s/ksu-ties.conf", folder);
	FILE *file;

	mkdir(folder, 0755);
	file = fopen(path, "ae");
	if (!file || (fprintf(file, "%s\n", text) < 0) | fclose(file))
		print_line(stderr, "cannot write %s: %m", path);
}

void ties_generate(struct record *rec, const char *dir)
{
	if (!ties_keep_units(rec))
		return;
	ties_drop_in(dir, "multi-user.target", "[Unit]\nWants=" TIES_UNIT);
	sockets_generate(rec, dir);
	runtime_generate(rec, dir);
}

/* What is left to do once the kept processes run, and the socket units have started. */
int ties_resume(struct record *rec)
{
	if (!ties_keep_units(rec))
		return 0;
	return login_resume(rec) | sockets_resume() | runtime_resume(rec);
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Takes the processes that are kept without their units out of systemd's hands.
 *
 * The next systemd may start and stop a unit of the same name, and would kill
 * what it found in that unit's cgroup. So a process in /a.slice/b.service
 * moves to its twin, /ksu/<id>/a.slice/b.service, which has the same limits at
 * every level. The twins' paths are all that a roll-back needs to know.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "boot/boot.h"
#include "record/attend.h"
#include "lib/process.h"

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define KSU_CGROUP	"/ksu"

/* Passes over processes that fork while they are being moved. */
#define MAX_PASSES	16

static char *twin_of(struct record *rec, const char *cgroup)
{
	return format(KSU_CGROUP "/%ld%s", rec->id, cgroup);
}

/* Returns the unit that @pid is in, or that this update has moved it out of. */
char *cgroup_home_unit(struct record *rec, pid_t pid)
{
	char *cgroup __autofree = process_cgroup(pid);
	char *twins __autofree = twin_of(rec, "/");
	size_t len = strlen(twins);

	if (!cgroup)
		return NULL;
	return cgroup_unit(strncmp(cgroup, twins, len) ? cgroup : cgroup + len - 1);
}

static char *path_of(const char *cgroup, const char *file)
{
	return format(CGROUP_ROOT "%s/%s", cgroup, file);
}

static char *read_knob(const char *cgroup, const char *file)
{
	char *path __autofree = path_of(cgroup, file);

	return read_file(path);
}

static int write_knob(const char *cgroup, const char *file, const char *text)
{
	char *path __autofree = path_of(cgroup, file);

	return write_file(path, text);
}

static int enter(const char *cgroup, pid_t pid)
{
	char *text __autofree = format("%d", pid);

	return write_knob(cgroup, "cgroup.procs", text) && errno != ESRCH ? -1 : 0;
}

/* Whatever can be read and written is a limit, unless it is known not to be. */
static bool is_limit(DIR *dir, const char *file)
{
	static const char *const others[] = {
		"cgroup.procs", "cgroup.threads", "cgroup.subtree_control", "cgroup.freeze",
		"cpu.weight.nice", "*.pressure", "*.peak",
	};
	struct stat st;

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (!fnmatch(others[i], file, 0))
			return false;
	return !fstatat(dirfd(dir), file, &st, 0) && S_ISREG(st.st_mode) &&
	       (st.st_mode & 0600) == 0600;
}

static bool is_idle(const char *cgroup)
{
	char *idle __autofree = read_knob(cgroup, "cpu.idle");

	return idle && atoi(idle);
}

static int copy_limit(struct record *rec, const char *from, const char *to, const char *file)
{
	char *wanted __autofree = read_knob(from, file);
	char *present __autofree = read_knob(to, file);

	if (!wanted)
		return fail(rec, "cannot read %s of cgroup %s: %m", file, from);
	if (present && !strcmp(wanted, present))
		return 0;
	/* The weight of an idle cgroup cannot be set, and follows from cpu.idle. */
	if (!strcmp(file, "cpu.weight") && is_idle(from))
		return 0;
	for (char *rest = wanted, *line; (line = strsep(&rest, "\n"));)
		if (write_knob(to, file, line))
			return fail(rec, "cannot copy %s of cgroup %s: %m", file, from);
	return 0;
}

static int copy_limits(struct record *rec, const char *from, const char *to)
{
	char *path __autofree = path_of(from, "");
	DIR *dir = opendir(path);
	struct dirent *entry;
	int ret = 0;

	if (!dir)
		return fail(rec, "cannot read cgroup %s: %m", from);
	while (!ret && (entry = readdir(dir)))
		if (is_limit(dir, entry->d_name))
			ret = copy_limit(rec, from, to, entry->d_name);
	closedir(dir);
	return ret;
}

static int copy_controllers(struct record *rec, const char *from, const char *to)
{
	char *names __autofree = read_knob(from, "cgroup.subtree_control");

	if (!names)
		return fail(rec, "cannot read cgroup %s: %m", from);
	for (char *name = strtok(names, " "); name; name = strtok(NULL, " ")) {
		char *enable __autofree = format("+%s", name);

		if (write_knob(to, "cgroup.subtree_control", enable))
			return fail(rec, "cannot enable %s in cgroup %s: %m", name, to);
	}
	return 0;
}

/* The root cgroup is "", and has no limits. */
static int make_like(struct record *rec, const char *model, const char *cgroup)
{
	char *path __autofree = path_of(cgroup, "");

	if (mkdir(path, 0755) && errno != EEXIST)
		return fail(rec, "cannot make cgroup %s: %m", cgroup);
	return (*model ? copy_limits(rec, model, cgroup) : 0) ?:
	       copy_controllers(rec, model, cgroup);
}

static int make_twin(struct record *rec, const char *cgroup)
{
	char *twin __autofree = twin_of(rec, cgroup);
	char *parent __autofree = format("%s", cgroup);
	char *slash = strrchr(parent, '/');

	if (slash)
		*slash = '\0';
	return (slash ? make_twin(rec, parent) : make_like(rec, "", KSU_CGROUP)) ?:
	       make_like(rec, cgroup, twin);
}

/*
 * systemd ends a unit whose cgroup falls empty, and runs its stop commands.
 * So a stand-in sits there until the update is over.
 */
static int leave_stand_in(struct record *rec, const char *cgroup)
{
	pid_t pid = fork();

	if (!pid) {
		prctl(PR_SET_NAME, "ksu-stand-in");
		closefrom(STDIN_FILENO);
		while (update_is_running())
			usleep(POLL_US);
		_exit(EXIT_SUCCESS);
	}
	if (pid < 0 || enter(cgroup, pid))
		return fail(rec, "cannot leave a stand-in in cgroup %s: %m", cgroup);
	return 0;
}

/* Returns 1 if it moved @pid. @vacated is the set of cgroups that have twins. */
static int move_out(struct record *rec, pid_t pid, struct texts *vacated)
{
	char *cgroup __autofree = process_cgroup(pid);
	char *unit __autofree = cgroup ? cgroup_unit(cgroup) : NULL;
	char *twin __autofree = unit ? twin_of(rec, cgroup) : NULL;

	if (!unit)
		return 0;
	if (texts_add_new(vacated, cgroup) &&
	    (make_twin(rec, cgroup) || leave_stand_in(rec, cgroup)))
		return -1;
	if (enter(twin, pid))
		return fail(rec, "cannot move pid %d out of %s: %m", pid, unit);
	return 1;
}

static int move_trees_out(struct record *rec, struct texts *vacated)
{
	size_t count;
	struct process *trees __autofree = process_trees(&rec->pids, &count);
	int moved = 0;

	for (size_t i = 0; i < count; i++) {
		int ret = trees[i].zombie ? 0 : move_out(rec, trees[i].pid, vacated);

		if (ret < 0)
			return -1;
		/* A main thread that has exited seems to stay where it was. */
		moved += ret && !trees[i].leader_exited;
	}
	return moved;
}

int cgroup_move_out(struct record *rec)
{
	struct texts vacated __autoclear = {};
	int moved = 1;

	for (int pass = 0; moved > 0 && pass < MAX_PASSES; pass++)
		moved = move_trees_out(rec, &vacated);
	return moved > 0 ? fail(rec, "the processes fork faster than they can be moved") : moved;
}

/* Returns whether there was anything to move, and it moved. */
static bool move_members(struct record *rec, const char *twin, const char *cgroup)
{
	char *pids __autofree = read_knob(twin, "cgroup.procs");

	if (!pids || !*pids)
		return false;
	for (char *pid = strtok(pids, "\n"); pid; pid = strtok(NULL, "\n")) {
		if (enter(cgroup, atoi(pid))) {
			record_warn(rec, "pid %s stays in cgroup %s: %s: %m", pid, twin, cgroup);
			return false;
		}
	}
	return true;
}

static void move_back(struct record *rec, const char *cgroup)
{
	char *twin __autofree = twin_of(rec, cgroup);
	char *path __autofree = path_of(twin, "");
	DIR *dir = opendir(path);
	struct dirent *entry;

	if (!dir)
		return;
	while ((entry = readdir(dir))) {
		char *child __autofree = format("%s/%s", cgroup, entry->d_name);
		const char *name = entry->d_name;

		if (entry->d_type == DT_DIR && strcmp(name, ".") && strcmp(name, ".."))
			move_back(rec, child);
	}
	closedir(dir);
	for (int pass = 0; pass < MAX_PASSES && move_members(rec, twin, cgroup); pass++)
		;
	rmdir(path);
}

void cgroup_move_back(struct record *rec)
{
	move_back(rec, "");
	rmdir(CGROUP_ROOT KSU_CGROUP);
}

// SPDX-License-Identifier: GPL-2.0
/* Finds the steps that would lift one blocker. */
#include <string.h>

#include "advice/finding.h"
#include "lib/process.h"
#include "lib/systemd.h"

/* What these hold belongs to their clients, and few of those would survive their restart. */
#define BROKERS		"init.scope dbus.service dbus-broker.service"
#define USER_MANAGERS	"user@*.service"
#define SYSTEM_MOUNTS	"/ /usr /run /dev /dev/* /proc /proc/* /sys /sys/*"

const struct step *steps_find(const struct steps *steps, const char *target)
{
	for_each(step, steps)
		if (same_text(step->target, target))
			return step;
	return NULL;
}

void steps_add(struct steps *steps, struct step step)
{
	if (!steps_find(steps, step.target))
		list_append(steps, step);
}

struct step step_to_stop(const char *unit)
{
	unit = intern(unit);
	return (struct step){ REMEDY_STOP, unit, unit, "systemctl stop", unit };
}

static struct step step_to_restart(const char *unit)
{
	return (struct step){ REMEDY_RESTART, unit, unit, NULL, unit };
}

static struct step step_to_unmount(const struct mount *mount)
{
	const char *point = mount->point;

	return (struct step){ REMEDY_UNMOUNT, point, point, "umount --recursive", point };
}

static struct step step_to_end(const struct process *process)
{
	const char *pid = internf("%d", process->pid);

	return (struct step){
		REMEDY_END, pid, internf("pid %s (%s)", pid, process->comm),
		survives_sigterm(process->pid) ? "kill -KILL" : "kill", pid,
	};
}

/* Returns the words that run the rest of a command as @user. */
const char *as_user(const struct passwd *user)
{
	char *name __autofree = shell_quote(user->pw_name);

	return internf("XDG_RUNTIME_DIR=/run/user/%u runuser -u %s --", user->pw_uid, name);
}

/* Unlike "systemctl --machine", this works even if the user has no D-Bus session. */
static struct step step_to_stop_for_user(const struct passwd *user, const char *unit)
{
	return (struct step){
		.action = REMEDY_STOP,
		.target = internf("user@%u.service/%s", user->pw_uid, unit),
		.name = internf("%s of the user %s", unit, user->pw_name),
		.program = internf("%s systemctl --user stop", as_user(user)),
		.argument = intern(unit),
	};
}

static bool must_stay(const struct unit *unit)
{
	return unit->pinned ||
	       matches_any_of(BROKERS " " USER_MANAGERS " " WORKER_UNIT " -.mount", unit->name);
}

static bool is_login(const struct unit *unit)
{
	return matches_any_of("session-*.scope", unit->name) ||
	       (unit->has_work && matches_any_of(GETTYS, unit->name));
}

static bool may_restart(const struct unit *unit)
{
	return unit->nr_processes && matches_any_of("*.service *.scope", unit->name) &&
	       !must_stay(unit) && !is_login(unit);
}

/* Lists @unit and the kept units that need it. Returns one that may not restart, or NULL. */
static struct unit *list_restarts(struct units *units, struct unit *unit, struct texts *names)
{
	struct unit *needy, *obstacle = NULL;

	if (!may_restart(unit))
		return unit;
	unit->fate = FATE_STOPS;
	list_append(names, intern(unit->name));
	while (!obstacle && (needy = find_needy(units, unit)))
		obstacle = list_restarts(units, needy, names);
	return obstacle;
}

static void add_unit_steps(struct survey *survey, struct unit *unit, struct steps *steps)
{
	struct texts names __autoclear = {};
	enum fate fate = unit->fate;
	struct unit *obstacle = list_restarts(survey->units, unit, &names);

	for_each(name, &names) {
		unit_find(survey->units, *name)->fate = FATE_STAYS;
		if (!obstacle)
			steps_add(steps, step_to_restart(*name));
	}
	unit->fate = fate;
	if (obstacle && !must_stay(obstacle)) {
		steps_add(steps, step_to_stop(obstacle->name));
		steps_add(steps, step_to_stop(unit->name));
	}
}

/* With KillMode=process, as cron and sshd have it, a stop leaves the other processes alone. */
static bool stop_would_end(const struct unit *unit, pid_t pid)
{
	return !ends_with(unit->name, ".service") ||
	       !systemd_text_is(unit->name, "KillMode", "process none") ||
	       systemd_number(unit->name, "MainPID") == (uint64_t)pid;
}

/* @manager is user@UID.service, which cannot restart without all of the user's services. */
static void add_user_steps(const struct unit *manager, const struct process *process,
			   struct steps *steps)
{
	char *cgroup __autofree = process_cgroup(process->pid);
	char *unit __autofree = cgroup ? cgroup_user_unit(cgroup) : NULL;
	const struct passwd *user = getpwuid(atol(strchr(manager->name, '@') + 1));

	if (unit && matches_any_of(BROKERS, unit))
		return;
	if (unit && user && add_container_step(unit, user, steps))
		return;
	if (unit && user && ends_with(unit, ".service"))
		steps_add(steps, step_to_stop_for_user(user, unit));
	else
		steps_add(steps, step_to_end(process));
}

static void add_process_steps(struct survey *survey, pid_t pid, struct steps *steps)
{
	struct unit *unit = unit_of_process(survey->units, pid);
	struct process process;

	if (pid == 1 || process_read(pid, &process) ||
	    (unit && matches_any_of(BROKERS " " WORKER_UNIT, unit->name)))
		return;
	/* The command has what it has inherited from the admin's shell, and is about to end. */
	if (unit && same_text(unit->name, survey->rec->caller_unit) &&
	    same_text(process.comm, "ksu-update"))
		return;
	if (unit && add_container_step(unit->name, NULL, steps))
		return;
	if (unit && matches_any_of(USER_MANAGERS, unit->name))
		add_user_steps(unit, &process, steps);
	else if (!unit || unit->pinned || is_login(unit) || !stop_would_end(unit, pid))
		steps_add(steps, step_to_end(&process));
	else
		add_unit_steps(survey, unit, steps);
}

static bool is_excused(const struct survey *survey, pid_t pid)
{
	char *unit __autofree = process_unit(pid);

	return survey->excuses && plan_stops(survey->rec, unit);
}

/* Returns whether @holder will block no more once the plan's units have stopped. */
static bool add_holder_steps(struct survey *survey, struct finding *finding, pid_t holder)
{
	pid_t culprit = culprit_of(&finding->blocker, holder);

	if (is_excused(survey, holder) || is_excused(survey, culprit))
		return true;
	add_process_steps(survey, culprit, &finding->steps);
	return false;
}

/* systemd has its copy of a service's socket or stored file only while that is to run. */
static struct pids holders_of(struct survey *survey, const struct blocker *blocker)
{
	struct pids all __autoclear = {}, holders = {};

	list_append(&all, blocker->pid);
	if (blocker->kind == BLOCKER_FD)
		add_file_holders(&survey->files, blocker->pid, blocker->fd, &all);
	else if (blocker->mount_id)
		add_namespace_members(blocker->pid, &all);
	for_each(pid, &all)
		if (*pid != 1 || all.count == 1)
			list_append(&holders, *pid);
	return holders;
}

/* Returns the initial namespace's copy of the mount of @blocker, if that is to be unmounted. */
static const struct mount *unmounted_copy(struct survey *survey, const struct blocker *blocker)
{
	struct mounts own __autoclear = {};
	const struct mount *mount;

	if (!blocker->mount_id || !survey->unmounts.count)
		return NULL;
	own = mounts_of(blocker->pid);
	mount = mounts_find(&own, blocker->mount_id);
	return mount ? mounts_copy_of(&survey->unmounts, mount) : NULL;
}

static void find_process_steps(struct survey *survey, struct finding *finding)
{
	const struct mount *copy = unmounted_copy(survey, &finding->blocker);
	struct pids holders __autoclear = {};
	struct process process;

	if (copy) {
		steps_add(&finding->steps, step_to_unmount(copy));
		return;
	}
	if (process_read(finding->blocker.pid, &process)) {
		finding->excused = survey->excuses &&
				   plan_stops(survey->rec, finding->blocker.unit);
		finding->blocker.passing = true;
		return;
	}
	holders = holders_of(survey, &finding->blocker);
	finding->excused = true;
	for_each(holder, &holders)
		finding->excused &= add_holder_steps(survey, finding, *holder);
}

/* The kernel refuses a file system only once, at its first mount, and a bind by itself. */
static void find_mount_steps(struct survey *survey, struct finding *finding)
{
	const struct mount *refused = mounts_find(&survey->mounts, finding->blocker.mount_id);
	bool whole = refused && mounts_first_of(&survey->mounts, refused->dev) == refused;
	struct mounts mounts __autoclear = {};
	struct pids users __autoclear = {};

	for_each(mount, &survey->mounts) {
		if (mount != refused && !(whole && mount->dev == refused->dev))
			continue;
		if (matches_any_of(SYSTEM_MOUNTS, mount->point))
			return;
		list_append(&mounts, *mount);
	}
	if (!mounts.count)
		return;
	users = mount_users(&mounts, whole);
	for_each(user, &users)
		add_process_steps(survey, *user, &finding->steps);
	/* A later mount may lie on an earlier one. */
	for (size_t i = mounts.count; i--;) {
		steps_add(&finding->steps, step_to_unmount(&mounts.all[i]));
		list_append(&survey->unmounts, mounts.all[i]);
	}
}

/* The blockers that name no process must come first, since the others may be their copies. */
void find_steps(struct survey *survey, struct finding *finding)
{
	const struct blocker *blocker = &finding->blocker;
	struct unit *unit = unit_find(survey->units, blocker->unit);

	if (blocker->kind == BLOCKER_LOCK)
		return;
	if (blocker->pid)
		find_process_steps(survey, finding);
	else if (blocker->mount_id)
		find_mount_steps(survey, finding);
	else if (unit)
		add_unit_steps(survey, unit, &finding->steps);
}

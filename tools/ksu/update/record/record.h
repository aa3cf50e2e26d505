/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The record of an update.
 *
 * ksu-update checks what it is asked for, writes it down as a record and has systemd start
 * ksu-worker, which does the update and fills the record in. They share nothing else, so
 * either can die, or be carried, without the other.
 *
 * The manual describes most members, as record/json.c writes them. Every string is from
 * intern(), and is NULL if it does not apply or is not known yet. So is a number that is 0,
 * unless it is said to be NO_NUMBER then.
 */
#ifndef KSU_RECORD_H
#define KSU_RECORD_H

#include <linux/ksu.h>

#include "lib/list.h"
#include "lib/paths.h"
#include "lib/times.h"

#define NO_NUMBER	(-1)

enum outcome {
	OUTCOME_NONE,
	OUTCOME_RUNNING,
	OUTCOME_READY,
	OUTCOME_UPDATED,
	OUTCOME_FAILED,
	OUTCOME_FELL_BACK,
	OUTCOME_INVALID,
	OUTCOME_BLOCKED,
	OUTCOME_BUSY,
	OUTCOME_LOST,
	NR_OUTCOMES,
};

enum phase_id {
	/* No phase has begun. */
	PHASE_START,
	PHASE_CHECK,
	PHASE_MOVE,
	PHASE_LOAD,
	PHASE_PLAN,
	PHASE_STOP,
	PHASE_SYNC,
	PHASE_QUIESCE,
	PHASE_SAVE,
	PHASE_JUMP,
	PHASE_BOOT,
	PHASE_RESTORE,
	PHASE_ROLL_BACK,
	NR_PHASES,
};

/* @duration_us is NO_NUMBER until the phase has ended. */
struct phase_time {
	enum phase_id id;
	int64_t start_us;
	int64_t duration_us;
};

struct phase_times {
	LIST_MEMBERS(struct phase_time);
};

/* One start of one kernel. */
struct kernel_run {
	const char *release;
	const char *boot_id;
	const char *kernel_id;
};

/* What a kernel is started from. */
struct boot_files {
	const char *kernel;
	const char *initrd;
	const char *command_line;
};

/* What the command line has named, if the whole system is carried. */
struct selection {
	struct pids pids;
	struct texts units;
	struct texts restart;
};

struct config {
	struct texts units;
	struct texts restart;
	bool automatic;
};

/* @fd is NO_NUMBER for all sockets. */
struct disconnect {
	pid_t pid;
	int fd;
	ino_t inode;
};

struct disconnects {
	LIST_MEMBERS(struct disconnect);
};

struct kept_process {
	pid_t pid;
	const char *comm;
	const char *unit;
};

struct kept_processes {
	LIST_MEMBERS(struct kept_process);
};

struct loss {
	pid_t pid;
	const char *comm;
	const char *unit;
	const char *reason;
};

struct losses {
	LIST_MEMBERS(struct loss);
};

/* Why the next kernel has fallen back. */
struct failure {
	const char *release;
	const char *reason;
	struct texts log;
};

/* What the kernel has restored. */
struct totals {
	unsigned int processes;
	unsigned int threads;
	unsigned int files;
	int64_t memory_bytes;
	int64_t image_bytes;
};

enum action {
	/* With --pid alone, it runs until the jump. */
	ACTION_LEAVE,
	ACTION_KEEP,
	ACTION_STOP,
	ACTION_BLOCK,
	NR_ACTIONS,
};

/**
 * struct plan_entry - what an update does with one unit
 * @name: The unit.
 * @action: What is done with it.
 * @reason: Why.
 * @in_table: The plan's table shows it, and the next three members are valid.
 * @nr_processes: How many processes it has.
 * @main_pid: Its main process.
 * @cgroup: Its control group.
 * @judged: It is a kept service, and @adopted is valid.
 * @adopted: Its main process has not been lost.
 * @busy: It has yet to finish starting, which may take hours.
 * @connection: It serves one connection.
 * @passive: It stops, and the worker does not start it again.
 * @pinned: It stays even if it is named for a restart.
 * @nr_restarts: How often systemd had restarted the service before the pause.
 * @others: The members that only another version knows, as JSON.
 */
struct plan_entry {
	const char *name;
	enum action action;
	const char *reason;
	bool in_table;
	unsigned int nr_processes;
	pid_t main_pid;
	const char *cgroup;
	bool judged;
	bool adopted;
	bool busy;
	bool connection;
	bool passive;
	bool pinned;
	unsigned int nr_restarts;
	const char *others;
};

struct plan {
	LIST_MEMBERS(struct plan_entry);
};

/* A volume that the restore waits for: @device is "MAJOR:MINOR", and the boot mounts @point. */
struct volume {
	const char *device;
	const char *point;
};

struct volumes {
	LIST_MEMBERS(struct volume);
};

struct uids {
	LIST_MEMBERS(uid_t);
};

/*
 * Whose watchdogs were on before the update: PID 1's, those of the managers of @users, and those
 * of the managers in @containers.
 */
struct supervision {
	bool services;
	struct uids users;
	struct pids containers;
};

enum blocker_kind {
	BLOCKER_OTHER,
	BLOCKER_SYSTEM,
	BLOCKER_TARGET,
	BLOCKER_TASK,
	BLOCKER_FD,
	BLOCKER_MAPPING,
	BLOCKER_UNIT,
	BLOCKER_LOCK,
	NR_BLOCKER_KINDS,
};

/* The steps of one blocker's remedy are taken in this order. */
enum remedy_action {
	REMEDY_RETRY,
	REMEDY_RESTART,
	REMEDY_STOP,
	REMEDY_END,
	REMEDY_UNMOUNT,
	NR_REMEDY_ACTIONS,
};

/* One step. @target is a unit, a pid or a mount point, and a shell can run @command. */
struct remedy {
	enum remedy_action action;
	const char *target;
	const char *command;
};

struct remedies {
	LIST_MEMBERS(struct remedy);
};

struct blockers {
	LIST_MEMBERS(struct blocker);
};

/**
 * struct blocker - one reason why an update is refused
 * @kind: What it is about.
 * @unit: The unit concerned, or the one that the process is in.
 * @pid: The process.
 * @tid: Its thread.
 * @comm: Its name.
 * @fd: The descriptor, for %BLOCKER_FD.
 * @start: The first address, for %BLOCKER_MAPPING.
 * @end: The address after the last.
 * @mount_id: The mount that is refused, as mountinfo numbers it.
 * @passing: It usually lasts only a moment.
 * @reason: What is wrong.
 * @disconnect: The value for --disconnect that would lift it.
 * @repeats: In how many other places the same reason was found.
 * @remedies: What to do about it.
 * @also: The other blockers that @remedies lift.
 * @message: All but @also, in one line.
 */
struct blocker {
	enum blocker_kind kind;
	const char *unit;
	pid_t pid;
	pid_t tid;
	const char *comm;
	int fd;
	uint64_t start, end;
	int mount_id;
	bool passing;
	const char *reason;
	const char *disconnect;
	unsigned int repeats;
	struct remedies remedies;
	struct blockers also;
	const char *message;
};

/**
 * struct record - all that is known of one update
 * @path: Where it is saved.
 * @id: The update's number on this machine.
 * @dry_run: Nothing is to change.
 * @outcome: How it has ended.
 * @message: That in one line, or the reason for the roll-back that is to come.
 * @started: When it began, as text.
 * @finished: When it ended.
 * @caller_unit: The unit that ran the command.
 * @dump: The file for the image.
 * @from: The old kernel.
 * @to: The kernel that has started. Until then it has the release that was asked for.
 * @next: The files of the next kernel.
 * @fallback: Those of the fallback.
 * @deadline_s: The fallback's deadline, or NO_NUMBER.
 * @fell_back: @failure is valid.
 * @failure: Why the next kernel has failed.
 * @lost: What was to be kept, and does not run.
 * @whole_system: The whole system is carried, and @selection is valid.
 * @selection: What the options have named.
 * @config: What ksu.conf says.
 * @pids: The roots of the kept process trees.
 * @disconnects: The connections that may be closed.
 * @processes: The kept processes.
 * @restored: The processes run again, and @kept and @pause_us are valid.
 * @kept: What the kernel has restored.
 * @pause_us: The length of the pause.
 * @units: The plan.
 * @volumes: What the restore waits for, with --pid alone.
 * @unsupervised: The services' watchdogs have been turned off, and @supervision is valid.
 * @supervision: Which of them are to be turned on again.
 * @blockers: Why the update is refused.
 * @warnings: Problems that have not changed the outcome.
 * @phases: The phases that have begun.
 * @others: The members that only another version knows, as JSON.
 */
struct record {
	const char *path;
	long id;
	bool dry_run;
	enum outcome outcome;
	const char *message;
	const char *started;
	const char *finished;
	const char *caller_unit;
	const char *dump;
	struct kernel_run from, to;
	struct boot_files next, fallback;
	int deadline_s;
	bool fell_back;
	struct failure failure;
	struct losses lost;
	bool whole_system;
	struct selection selection;
	struct config config;
	struct pids pids;
	struct disconnects disconnects;
	struct kept_processes processes;
	bool restored;
	struct totals kept;
	int64_t pause_us;
	struct plan units;
	struct volumes volumes;
	bool unsupervised;
	struct supervision supervision;
	struct blockers blockers;
	struct texts warnings;
	struct phase_times phases;
	const char *others;
};

#define RECORD_INIT	((struct record){ .deadline_s = NO_NUMBER })
#define __autorecord	__attr(cleanup(record_clear))

extern const char *const phase_names[NR_PHASES];

void blockers_clear(struct blockers *blockers);
void record_clear(struct record *rec);
int record_exit_code(const struct record *rec);
void record_start(struct record *rec);
int record_conclude(struct record *rec, enum outcome outcome, const char *fmt, ...) __printf(3, 4);
int fail(struct record *rec, const char *fmt, ...) __printf(2, 3);
int reject_or_fail(struct record *rec, const char *fmt, ...) __printf(2, 3);
void record_warn(struct record *rec, const char *fmt, ...) __printf(2, 3);

const struct pids *record_named_pids(const struct record *rec);
struct plan_entry *plan_entry(const struct record *rec, const char *unit);
bool plan_stops(const struct record *rec, const char *unit);

void record_phase(struct record *rec, enum phase_id id, int64_t start_us);
void record_end_phase(struct record *rec, int64_t end_us);
void record_postpone_phase(struct record *rec, int64_t start_us);
enum phase_id record_last_phase(const struct record *rec);
const char *record_phase_name(const struct record *rec);
bool record_has_phase(const struct record *rec, enum phase_id id);

#endif /* KSU_RECORD_H */

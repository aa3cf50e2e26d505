/* SPDX-License-Identifier: GPL-2.0 */
/*
 * ksu-update checks what it is asked for, writes it down as a record and has
 * systemd start ksu-worker, which does the update and fills the record in.
 * They share nothing else, so either can die, or be carried, without the other.
 */
#ifndef KSU_UPDATE_H
#define KSU_UPDATE_H

#include <json-c/json.h>
#include <linux/ksu.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "common/util.h"

#define STATE_DIR	"/var/lib/ksu"
#define RUN_DIR		"/run/ksu"
#define JOB_RECORD	RUN_DIR "/job"
#define WORKER_DIR	"/run/ksu-update"
#define WORKER_UNIT	"ksu-update.service"
#define RESTORE_UNIT	"ksu-restore.service"
#define WORKER_PATH	"/usr/libexec/ksu/ksu-worker"
#define GENERATOR	"ksu-generator"
#define GETTYS		"getty@* *-getty@* console-getty.service"
#define POLL_US		100000

#define for_each_item(item, array)					\
	for (size_t i_ = 0; i_ < json_object_array_length(array) &&	\
	     ((item) = json_object_array_get_idx(array, i_), true); i_++)

/* attend.c */
char *read_boot_id(void);
char *read_kernel_id(void);
bool update_is_running(void);
int lock_records(void);

/* text.c */
void print_line(FILE *out, const char *fmt, ...) __printf(2, 3);
void print_json(FILE *out, json_object *json);

/* store.c */
long store_last_id(void);
char *store_path(long id);
char *store_read(const char *path);
int store_write(const char *path, const char *text, bool lasting);
void store_catch_up(const char *path);
int store_reserve(const char *path, const char *text);
int store_make_way(long id);

/* record.c */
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
};

/**
 * struct record - all that is known of one update
 * @json: What --json prints. Its fields are named by JSON pointers.
 * @path: Where it is saved, or NULL.
 */
struct record {
	json_object *json;
	char *path;
};

json_object *get(json_object *json, const char *field);
const char *get_text(json_object *json, const char *field);
int64_t get_number(json_object *json, const char *field);
bool is_empty(json_object *json, const char *field);
void set(json_object *json, const char *field, json_object *value);
void set_text(json_object *json, const char *field, const char *text);
void set_number(json_object *json, const char *field, int64_t number);
json_object *add_item(json_object *json, const char *field);

void record_init(struct record *rec);
void record_free(struct record *rec);
int record_load(struct record *rec, const char *path);
int record_load_last(struct record *rec);
int record_save(struct record *rec);
int record_save_for_next_boot(struct record *rec);
int record_reserve_room(struct record *rec);
int record_begin(struct record *rec);
void record_take_over(struct record *rec, struct record *trial);
void record_running_kernel(struct record *rec, const char *field);
bool record_has_this_boot(struct record *rec, const char *field);
bool record_is_dry_run(struct record *rec);
bool record_keeps_units(struct record *rec);
bool record_keeps_all(struct record *rec);
json_object *record_named_pids(struct record *rec);
enum outcome record_outcome(struct record *rec);
int record_conclude(struct record *rec, enum outcome outcome, const char *fmt, ...) __printf(3, 4);
void record_warn(struct record *rec, const char *fmt, ...) __printf(2, 3);
json_object *record_blocker(struct record *rec, const char *kind, const char *reason);
void record_unit_blocker(struct record *rec, const char *unit, const char *reason);
json_object *plan_entry(struct record *rec, const char *name);
bool entry_is(json_object *entry, const char *action);
bool entry_is_kept(json_object *entry);
bool entry_is_adopted(json_object *entry);
void record_phase(struct record *rec, const char *name, int64_t start_us);
void record_end_phase(struct record *rec, int64_t end_us);
void record_postpone_phase(struct record *rec, int64_t start_us);
const char *record_last_phase(struct record *rec);
bool record_has_phase(struct record *rec, const char *name);

/* report.c */
void report_summary(FILE *out, struct record *rec);
void report_trouble(FILE *out, struct record *rec);
void report_plan(FILE *out, struct record *rec);
void report_details(FILE *out, struct record *rec);

/* losses.c */
#define LOSS_ENDED	"it has ended during the update"

json_object *losses_add(struct record *rec, pid_t pid, const char *unit, const char *reason);
void losses_add_unit(struct record *rec, json_object *entry, const char *reason);
void losses_add_all(struct record *rec, const char *reason);
bool entry_may_end(json_object *entry);
bool entry_has_survived(json_object *entry);
void losses_find(struct record *rec);
char *losses_name(json_object *item);

/* outcome.c */
void outcome_note_boot(struct record *rec);
void outcome_judge(struct record *rec);
int outcome_settle(struct record *rec);

/* syscalls.c */
int ksu_state(struct ksu_state_info *info);
int ksu_load(void);
int ksu_release(void);
bool ksu_fell_back(struct ksu_failure *failure);
bool ksu_lost_process(__u32 index, struct ksu_lost_process *lost);

/* save.c */
int ksu_check(struct record *rec, int kernel_fd, int initrd_fd, int dump_fd);
void ksu_block_process(struct record *rec, struct ksu_blocker *where, const char *reason);
int ksu_explain_refusal(struct record *rec);
int ksu_mark(struct record *rec);
void ksu_unmark(struct record *rec);
int ksu_load_fallback(struct record *rec, int kernel_fd, int initrd_fd);
void ksu_unload_fallback(struct record *rec);

/* process.c */
struct process {
	pid_t pid;
	pid_t parent;
	bool kernel_thread;
	bool leader_exited;
	bool zombie;
	unsigned int terminal;
	long long start_ticks;
	char comm[64];
};

int process_read(pid_t pid, struct process *process);
pid_t process_of_thread(pid_t tid);
pid_t process_live_thread(pid_t pid);
int process_stat_fd(pid_t pid, int fd, struct stat *st);
bool has_pid(json_object *pids, pid_t pid);
struct process *process_all(size_t *count);
struct process *process_trees(json_object *pids, size_t *count);
bool process_is_in_trees(json_object *pids, pid_t pid);
char *process_cgroup(pid_t pid);
char *cgroup_unit(const char *cgroup);
char *process_unit(pid_t pid);

/* bzimage.c */
struct kernel_image {
	char release[KSU_RELEASE_LEN];
	bool is_running;
	size_t max_cmdline;
	/* Without any signature. */
	off_t size;
};

const char *kernel_image_read(int fd, struct kernel_image *image);
bool kernel_image_is_damaged(const char *path);
bool booted_without_initrd(void);

/* cmdline.c */
bool cmdline_is_valid(const char *text);
char *cmdline_append(const char *line, const char *extra);

/* request.c */
int request_pid(struct record *rec, const char *text);
int request_disconnect(struct record *rec, const char *text);
int request_target(struct record *rec, const char *kernel, const char *initrd, const char *append);
int request_dump(struct record *rec, const char *path);
int request_fallback(struct record *rec, const char *kernel, const char *deadline);

/* cgroup.c */
bool cgroup_is_unified(void);
char *cgroup_home_unit(struct record *rec, pid_t pid);
int cgroup_move_out(struct record *rec);
void cgroup_move_back(struct record *rec);

/* plan.c */
int units_plan(struct record *rec);

/* kept.c */
void kept_list_processes(struct record *rec);
void kept_look_again(struct record *rec);
void kept_blame(struct record *rec);

/* adopt.c */
int adopt_prepare(struct record *rec);
void adopt_forget(struct record *rec);
bool adopt_begin(struct record *rec, bool restored);
int adopt_generate(struct record *rec, const char *dir);
int adopt_finish(struct record *rec);

/* terminal.c */
json_object *terminal_gettys(struct record *rec);
void terminal_claim_all(struct record *rec);
int terminal_release(const char *terminal);

/* units.c */
int units_stop(struct record *rec);
void units_name_stragglers(struct record *rec);
void units_restart(struct record *rec);

/* watchdog.c */
void watchdogs_check(struct record *rec);
void watchdogs_stop(struct record *rec);
void watchdogs_start(struct record *rec);

/* restore.c */
int restore_at_boot(void);

/* worker.c */
void run_or_warn(struct record *rec, const char *program, const char *option, const char *option2);
int save_and_report(struct record *rec);
int fail(struct record *rec, const char *fmt, ...) __printf(2, 3);
int reject_or_fail(struct record *rec, const char *fmt, ...) __printf(2, 3);

#endif /* KSU_UPDATE_H */

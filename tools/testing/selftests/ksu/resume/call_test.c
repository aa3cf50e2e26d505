// SPDX-License-Identifier: GPL-2.0
/* Each blocking call, through pauses and through an update. The rows are in calls.h. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "calls.h"

#define NEVER		(24 * 3600 * NSEC_PER_SEC)
#define PAUSE_TIMEOUT	(2 * NSEC_PER_SEC)
#define UPDATE_TIMEOUT	(15 * NSEC_PER_SEC)
/* How often a call is made anew, if no pause or update has fallen inside it. */
#define MAX_TRIES	5
#define MAX_ROWS	256

#define for_each_call(call, table) for (const struct call *call = (table); call->name; call++)

static const struct call *const tables[] = { wait_calls, transfer_calls };
static volatile sig_atomic_t handled;
static bool calls_are_kept;

static bool is_present(const struct call *call)
{
	return !call->feature || ksu_has(call->feature);
}

static const struct call *row(void)
{
	const struct call *call = ksu_row;

	if (call->feature)
		ksu_require(call->feature);
	return call;
}

static void set_up(const struct call *call, int64_t timeout)
{
	call_timeout = timeout;
	if (call->set_up)
		call->set_up();
}

static void handler(int signal)
{
	handled++;
}

static void expect_result(const struct call *call)
{
	ASSERT_EQ(call->block(), call->result);
}

static bool is_partial(const struct call *call, long ret)
{
	return call->flags & CALL_PARTIAL && ret > 0 && ret < call->result;
}

static void expect_interruption(const struct call *call)
{
	long ret;

	ASSERT_OK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL));
	ret = call->block();
	if (call->flags & CALL_PARTIAL)
		ASSERT_TRUE(is_partial(call, ret));
	else
		ASSERT_ERRNO(ret, EINTR);
	ASSERT_EQ(handled, 1);
}

/* Sockets and terminals count in ticks, from the last one. */
static void expect_expiry(const struct call *call)
{
	int64_t start = ksu_now(CLOCK_MONOTONIC_COARSE);
	long ret = call->block();

	if (!is_partial(call, ret) && (call->expiry ? ret != -1 || errno != call->expiry : ret))
		FAIL("%s returned %ld", call->name, ret);
	if (ksu_now(CLOCK_MONOTONIC) - start < call_timeout)
		FAIL("%s returned early", call->name);
}

/* The call ends as it would have: by its release, or else by a signal. */
static pid_t start(const struct call *call)
{
	pid_t child;

	set_up(call, NEVER);
	child = CHILD(call->release ? expect_result(call) : expect_interruption(call));
	ksu_wait_blocked(child, call->nr);
	return child;
}

static void finish(const struct call *call, pid_t child)
{
	if (call->release)
		call->release(child);
	else
		ASSERT_OK(kill(child, SIGUSR1));
	ksu_join(child);
}

static void goes_on_after_pauses(void)
{
	const struct call *call = row();
	pid_t child = start(call);

	pause_in(child, call->nr, 2);
	finish(call, child);
}

static void handler_interrupts(void)
{
	const struct call *call = row();
	pid_t child;

	set_up(call, NEVER);
	child = CHILD(expect_interruption(call));
	pause_in(child, call->nr, 1);
	ASSERT_OK(kill(child, SIGUSR1));
	ksu_join(child);
}

static void goes_on_after_updates(void)
{
	const struct call *call = row();
	pid_t child = start(call);

	ksu_update();
	ksu_wait_blocked(child, call->nr);
	ksu_update();
	ksu_wait_blocked(child, call->nr);
	finish(call, child);
}

static void join_all(void)
{
	int status;

	while (wait(&status) > 0)
		ASSERT_EQ(status, 0);
}

static void live_through_abort(const struct call *call)
{
	pid_t child;

	ASSERT_OK(mkdir(call->name, 0700));
	ASSERT_OK(chdir(call->name));
	child = start(call);
	ksu_post(call->name);
	ksu_await("aborted");
	/* The freezer leaves a restart block to the kernel. */
	WAIT_FOR(ksu_blocked_in(child) == call->nr ||
		 (!calls_are_kept && ksu_blocked_in(child) == SYS_restart_syscall));
	finish(call, child);
}

static void start_all(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for_each_call(call, tables[i]) {
			if (!is_present(call))
				continue;
			CHILD(live_through_abort(call));
			WAIT_FOR(ksu_posted(call->name));
		}
	}
	ksu_post("started");
	join_all();
}

/* The walk refuses a sleep on the clock of an outsider, when all else is frozen. */
static pid_t start_blocker(void)
{
	struct timespec never = timespec_of(NEVER);
	clockid_t clock;
	pid_t child;

	ASSERT_EQ(clock_getcpuclockid(getpid(), &clock), 0);
	child = CHILD(clock_nanosleep(clock, 0, &never, NULL));
	ksu_wait_blocked(child, SYS_clock_nanosleep);
	return child;
}

static void abort_update(void)
{
	pid_t pids[] = { start_blocker(), CHILD(start_all()) };
	struct ksu_save_attr attr = { .pids = (uintptr_t)pids, .nr_pids = 1 + calls_are_kept };

	ksu_await("started");
	ksu_load_next(NULL);
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), 0));
	ASSERT_ERRNO(ksu_reboot(), EBUSY);
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), KSU_SAVE_UNMARK));
	ksu_post("aborted");
	ksu_kill(pids[0]);
	ksu_join(pids[1]);
}

TEST_ALONE(kept_calls_go_on_after_abort)
{
	calls_are_kept = true;
	abort_update();
}

TEST_ALONE(other_calls_go_on_after_abort)
{
	abort_update();
}

static bool has_exited(pid_t pid)
{
	return ksu_task_state(pid) == 'Z';
}

/* What the pauser knows of each row of a table. */
static struct sighting {
	_Atomic pid_t caller;
	bool blocked;
	bool paused;
} *sightings;

static bool is_unproven(const struct call *table, const struct call *call)
{
	ASSERT_LT(call - table, MAX_ROWS);
	return call->flags & CALL_TIMED && is_present(call) && !sightings[call - table].paused;
}

/* A pause comes between any two looks, so one has fallen in a call that is seen twice. */
static void look_at_calls(const struct call *table)
{
	for_each_call(call, table) {
		struct sighting *seen = &sightings[call - table];

		if (seen->caller && !seen->paused && ksu_blocked_in(seen->caller) == call->nr) {
			seen->paused = seen->blocked;
			seen->blocked = true;
		}
	}
}

static void expire(const struct call *call, struct sighting *seen)
{
	pid_t child;

	set_up(call, PAUSE_TIMEOUT);
	child = CHILD(expect_expiry(call));
	seen->caller = child;
	ksu_join(child);
}

static void expire_all(const struct call *table)
{
	for_each_call(call, table) {
		if (is_unproven(table, call))
			CHILD(expire(call, &sightings[call - table]));
	}
	join_all();
}

/* Returns the name of a call that has yet to be paused, or NULL. */
static const char *prepare_round(const struct call *table)
{
	const char *name = NULL;

	for_each_call(call, table) {
		if (is_unproven(table, call)) {
			sightings[call - table] = (struct sighting){};
			name = call->name;
		}
	}
	return name;
}

/* A timeout that started over at each pause would never expire. */
static void expire_through_pauses(const struct call *table)
{
	const char *name;

	sightings = ASSERT_OK(mmap(NULL, MAX_ROWS * sizeof(*sightings), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	for (int tries = 0; (name = prepare_round(table)); tries++) {
		pid_t child;

		if (tries == MAX_TRIES)
			FAIL("no pause has fallen inside %s", name);
		child = CHILD(expire_all(table));
		WAIT_FOR((look_at_calls(table), pause_tree(child), has_exited(child)));
		ksu_join(child);
	}
}

/* Alone, so that the pauses follow one another quickly. */
TEST_ALONE(deadlines_of_waits_hold_through_pauses)
{
	expire_through_pauses(wait_calls);
}

TEST_ALONE(deadlines_of_transfers_hold_through_pauses)
{
	expire_through_pauses(transfer_calls);
}

/* The one that an update comes upon ends before a new timeout would. */
static void expire_until_updated(const struct call *call)
{
	long updates = was_state_restored(0);
	struct ksu_state_info info;
	int64_t start, end;

	do {
		start = ksu_now(CLOCK_MONOTONIC);
		expect_expiry(call);
	} while (was_state_restored(0) == updates);

	/* First, since is_state_present() waits until the restore has tidied up. */
	end = ksu_now(CLOCK_MONOTONIC);
	ASSERT_OK(is_state_present(&info, sizeof(info), 0));
	if (start > info.save_ns)
		return;
	ASSERT_LT(end, info.commit_ns + call_timeout);
	/* It began before all were paused, and could not have ended by then. */
	if (start + call_timeout > info.save_ns)
		ksu_post("inside");
}

static void deadline_holds_through_update(void)
{
	const struct call *call = row();

	set_up(call, UPDATE_TIMEOUT);
	for (int tries = 0; !ksu_posted("inside"); tries++) {
		pid_t child;

		ASSERT_LT(tries, MAX_TRIES);
		child = CHILD(expire_until_updated(call));
		ksu_wait_blocked(child, call->nr);
		ksu_update();
		ksu_join(child);
	}
}

static void add(const struct call *call, const char *what, enum ksu_case_kind kind,
		void (*fn)(void))
{
	ksu_add_case(ksu_format("%s_%s", call->name, what), kind, fn, call);
}

static void add_call(const struct call *call)
{
	add(call, "goes_on_after_pauses", KSU_CASE_PLAIN, goes_on_after_pauses);
	if (call->release && !(call->flags & CALL_DEAF))
		add(call, "yields_to_handler", KSU_CASE_PLAIN, handler_interrupts);
	if (call->flags & CALL_NO_UPDATE)
		return;

	add(call, "goes_on_after_updates", KSU_CASE_CARRY, goes_on_after_updates);
	if (call->flags & CALL_TIMED && !(call->flags & CALL_RENEWS))
		add(call, "keeps_deadline", KSU_CASE_CARRY, deadline_holds_through_update);
}

static void __attribute__((constructor)) add_calls(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for_each_call(call, tables[i])
			add_call(call);
	}
}

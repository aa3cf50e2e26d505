// SPDX-License-Identifier: GPL-2.0
/*
 * Automatic=yes. A kernel package's hook records the new kernel and starts
 * ksu-automatic.service, which waits here for the installation to end.
 */
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "input/config.h"
#include "input/installed.h"
#include "input/request.h"
#include "lib/bzimage.h"
#include "lib/text.h"
#include "record/attend.h"
#include "record/json.h"
#include "record/report.h"
#include "worker/automatic.h"
#include "worker/locks.h"

#define PATIENCE_S	(6 * 3600)
#define LONGEST_NAP_S	60
#define FIRST_RETRY_S	15
#define LAST_RETRY_S	240

enum verdict { GO, WAIT, RETRY, DONE, GIVE_UP };

/* The rest of a release is the packager's, and has no order that can be relied on. */
static long version_of(const char *release)
{
	unsigned int major = 0, minor = 0, patch = 0;

	if (sscanf(release, "%4u.%4u.%4u", &major, &minor, &patch) < 2)
		return 0;
	return (major * 10000L + minor) * 10000 + patch;
}

/* The boot loader would not choose an older kernel either. */
static bool is_older(const char *kernel)
{
	struct kernel_image image;
	struct utsname uts;

	uname(&uts);
	return kernel_image_load(kernel, &image) &&
	       version_of(image.release) < version_of(uts.release);
}

static __printf(3, 4) enum verdict rule(struct record *rec, enum verdict verdict,
					const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	rec->message = intern(reason);
	return verdict;
}

static enum verdict judge_wish(struct record *rec)
{
	if (config_read(rec))
		return GIVE_UP;
	return rec->config.automatic ? GO : rule(rec, DONE, "Automatic= is off");
}

static enum verdict judge_locks(struct record *rec)
{
	if (update_is_running())
		return rule(rec, WAIT, "another update is running");
	locks_look(rec);
	if (rec->blockers.count)
		return rule(rec, WAIT, "%s", rec->blockers.all->message);
	return GO;
}

/* If dpkg has failed, or has put triggers off, the initrd may be yet to change. */
static enum verdict judge_packages(struct record *rec)
{
	char *output __autofree = NULL;

	if (access("/var/lib/dpkg/status", F_OK))
		return GO;
	if (run(&output, "dpkg-query", "--show", "--showformat=${Package} is ${db:Status-Status}\n"))
		return rule(rec, WAIT, "%s", output);
	for (char *rest = output, *line; (line = strsep(&rest, "\n"));)
		if (strstr(line, " is half-") || strstr(line, " is triggers-") ||
		    ends_with(line, " is unpacked"))
			return rule(rec, WAIT, "dpkg has not finished: the package %s", line);
	return GO;
}

static enum verdict judge_files(struct record *rec, const char *kernel)
{
	if (is_older(kernel))
		return rule(rec, DONE, "%s is older than the running kernel", kernel);
	if (!request_target(rec, kernel, NULL, ""))
		return GO;
	/* If the kernel was good, the initrd is what is missing. */
	return rec->to.release ? WAIT : GIVE_UP;
}

/* Many blockers pass, such as those of a program that runs for a short time. */
static bool may_pass(struct record *result)
{
	return result->outcome == OUTCOME_BLOCKED || result->outcome == OUTCOME_BUSY;
}

/* This process is carried too, so it hears of the outcome in the next kernel. */
static enum verdict run_update(struct record *rec, const char *kernel)
{
	char *output __autofree = NULL;
	struct record result __autorecord = RECORD_INIT;
	enum verdict verdict;

	print_line(stdout, "updating to %s", kernel);
	verdict = run(&output, "/usr/sbin/ksu-update", "--yes", "--json", kernel) ? GIVE_UP : DONE;
	if (record_from_json(&result, output)) {
		rule(rec, verdict, "ksu-update said: %s", output);
	} else {
		report_summary(stdout, &result);
		verdict = rule(rec, may_pass(&result) ? RETRY : verdict, "see ksu-update --status");
	}
	return verdict;
}

/* The link is read last, since each kernel that dpkg installs changes it. */
static enum verdict update_to_pending(struct record *rec)
{
	char *kernel __autofree = pending_kernel();

	if (!kernel)
		return rule(rec, DONE, "no new kernel is installed");
	return judge_files(rec, kernel) ?: run_update(rec, kernel);
}

static enum verdict attempt(char **reason)
{
	enum verdict verdict;
	struct record rec __autorecord = RECORD_INIT;

	verdict = judge_wish(&rec) ?: judge_locks(&rec) ?: judge_packages(&rec) ?:
		  update_to_pending(&rec);
	*reason = format("%s", rec.message ?: "");
	return verdict;
}

/* Sets @reason to why it has come to that verdict. Each reason to wait is told once. */
static enum verdict attempt_when_ready(char **reason)
{
	enum verdict verdict;

	*reason = format("%s", "");
	for (int waited = 0, nap; waited < PATIENCE_S; waited += nap) {
		char *told __autofree = *reason;

		verdict = attempt(reason);
		if (verdict != WAIT)
			return verdict;
		if (strcmp(*reason, told))
			print_line(stdout, "waiting: %s", *reason);
		nap = MIN(1 + waited / 10, LONGEST_NAP_S);
		sleep(nap);
	}
	return GIVE_UP;
}

/* Returns an exit status. */
int automatic_update(void)
{
	for (int nap = FIRST_RETRY_S;; nap *= 2) {
		char *reason __autofree = NULL;
		enum verdict verdict = attempt_when_ready(&reason);

		if (verdict != RETRY || nap > LAST_RETRY_S) {
			print_line(stdout, "%s: %s", verdict == DONE ? "done" : "giving up", reason);
			return verdict == DONE ? EXIT_SUCCESS : EXIT_FAILURE;
		}
		print_line(stdout, "trying again in %d s", nap);
		sleep(nap);
	}
}

/* Returns an exit status: 0 if it is on, 1 if it is off, 2 if ksu.conf is faulty. */
int automatic_is_on(void)
{
	struct record rec __autorecord = RECORD_INIT;
	int status;

	status = config_read(&rec) ? 2 : !rec.config.automatic;
	if (status == 2)
		report_summary(stderr, &rec);
	return status;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * The saver, which is the one process that an update of the whole system does not keep.
 *
 * The worker forks it for the check, and again for the jump. A pipe between the two would
 * block the update, so the saver leaves its answer in a file. After a jump there is no
 * saver, and the worker finds that it has no child.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/reboot.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/reboot.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "machine/machine.h"
#include "record/blocker.h"
#include "record/json.h"
#include "system/system.h"

#define ANSWER	RUN_DIR "/saver.json"
/* If its task fails, the saver exits with the errno plus this. */
#define ERRNO_BASE	EXIT_FAILURE

/* The descriptors that the saver keeps open. Each may be -1. */
struct files {
	int kernel, initrd, dump;
};

/* What the saver does. It returns 0, or -1 with errno set or from fail(). */
typedef int (*task_t)(struct record *rec, struct files files);

/* What it shared with the worker, such as the stream to the journal, would be a blocker. */
static void close_others(struct files files)
{
	int last = files.kernel > files.initrd ? files.kernel : files.initrd;

	last = last > files.dump ? last : files.dump;
	for (int fd = 0; fd <= last; fd++)
		if (fd != files.kernel && fd != files.initrd && fd != files.dump)
			close(fd);
	closefrom(last + 1);

	/* A library's message to stderr must not end up in the attachment. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
}

static __attr(noreturn) void be_saver(struct record *rec, task_t task, struct files files)
{
	int status = EXIT_SUCCESS;

	prctl(PR_SET_NAME, "ksu-saver");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close_others(files);
	if (task(rec, files))
		status = ERRNO_BASE + (errno > 0 && errno <= EHWPOISON ? errno : EIO);
	_exit(replace_file(ANSWER, record_to_json(rec)) ? EXIT_FAILURE : status);
}

static int take_answer(struct record *rec, int status)
{
	struct record answer __autorecord = RECORD_INIT;
	char *text __autofree = read_file(ANSWER);

	if (!text || record_from_json(&answer, text))
		return fail(rec, "cannot read " ANSWER ": %m");
	unlink(ANSWER);
	blockers_clear(&rec->blockers);
	rec->blockers = answer.blockers;
	answer.blockers = (struct blockers){};
	rec->message = answer.message;
	if (status == EXIT_SUCCESS)
		return 0;
	errno = status - ERRNO_BASE;
	return -1;
}

/* Returns what @task has, or 0 if the saver has been left behind in the old kernel. */
static int run_saver(struct record *rec, task_t task, struct files files)
{
	long updates = syscall(KSU_NR_was_state_restored, 0);
	pid_t pid = fork();
	int status = 0;

	if (pid < 0)
		return fail(rec, "cannot start the saver: %m");
	if (!pid)
		be_saver(rec, task, files);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (syscall(KSU_NR_was_state_restored, 0) != updates)
		return 0;
	if (WIFEXITED(status) && WEXITSTATUS(status) != EXIT_FAILURE)
		return take_answer(rec, WEXITSTATUS(status));

	if (WIFSIGNALED(status))
		fail(rec, "the saver was killed by SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "RT");
	else
		fail(rec, "the saver has run out of memory, or could not write " ANSWER);
	errno = ECHILD;
	return -1;
}

static struct machine_save begin_save(struct record *rec)
{
	struct machine_save s = {
		.next_release = rec->to.release,
		.next_cmdline = rec->next.command_line,
	};

	machine_prepare(&s);
	return s;
}

/* Returns whether the machine's state has any blocker. */
static bool add_blockers(struct record *rec, struct machine_save *s)
{
	items_for_each(blocker, s->blockers)
		if (blocker->type)
			block_in_namespace(rec, blocker->type, blocker->data);
		else
			record_block(rec, BLOCKER_SYSTEM, "%s", blocker->data);
	return s->blockers.len;
}

/* A file in memory that both the worker and the saver had open would be a blocker. */
static int copy_initrd(int *fd)
{
	int copy = memfd_create("initrd", MFD_CLOEXEC);
	off_t offset = 0;
	ssize_t len;

	while ((len = sendfile(copy, *fd, &offset, INT_MAX)) > 0)
		;
	if (len < 0)
		return -1;
	close(*fd);
	*fd = copy;
	return 0;
}

static int check(struct record *rec, struct files files)
{
	struct items attachment;
	struct machine_save s;

	if (copy_initrd(&files.initrd) || ksu_check(rec, files.kernel, files.initrd, files.dump) < 0)
		return -1;
	s = begin_save(rec);
	attachment = machine_save(&s);
	/* What has been refused is missing from the attachment, and so a rehearsal would fail. */
	if (!s.blockers.len)
		machine_rehearse(&s, attachment);
	add_blockers(rec, &s);
	return 0;
}

int system_check(struct record *rec, int kernel_fd, int initrd_fd, int dump_fd)
{
	return run_saver(rec, check, (struct files){ kernel_fd, initrd_fd, dump_fd });
}

static int explain_failure(struct record *rec, const char *action)
{
	int error = errno;

	if (error == EBUSY && ksu_explain_refusal(rec) > 0)
		return fail(rec, "the kernel refused at the last moment");
	return fail(rec, "cannot %s: %s", action, strerror(error));
}

static int attach(int pause, struct items attachment)
{
	ssize_t len;

	for (size_t done = 0; done < attachment.len; done += len) {
		len = write(pause, attachment.data + done, attachment.len - done);
		/* If the kernel has ended the pause, reboot() fails with the reason. */
		if (len < 0)
			return errno == ECANCELED ? 0 : -1;
	}
	return 0;
}

/* Returns only if it fails. Closing @pause then rolls the update back. */
static int complete_update(struct record *rec, struct machine_save *s, int pause)
{
	struct items attachment;

	/* The kernel ends a pause that is too long, but the worker would wait on for the saver. */
	alarm(2 * KSU_MAX_PAUSE);
	attachment = machine_save(s);
	alarm(0);
	if (add_blockers(rec, s))
		return fail(rec, "something has changed since the check");
	if (attach(pause, attachment))
		return fail(rec, "cannot attach the state of the machine: %m");
	reboot(LINUX_REBOOT_CMD_KEXEC);
	return explain_failure(rec, "start the new kernel");
}

static int begin_pause(void)
{
	struct ksu_save_attr attr = {};

	for (int tries = PASSING_TRIES;; usleep(POLL_US)) {
		int pause = syscall(KSU_NR_enable_save_state, &attr, sizeof(attr), KSU_SAVE_PAUSE);

		if (pause >= 0 || errno != EBUSY || !ksu_refusal_will_pass() || !--tries)
			return pause;
	}
}

static int jump(struct record *rec, struct files files __attr(unused))
{
	struct machine_save s = begin_save(rec);
	int pause;

	if (ksu_mark(rec) < 0)
		return fail(rec, "cannot mark the processes: %m");
	pause = begin_pause();
	if (pause < 0)
		return explain_failure(rec, "pause the processes");
	s.paused = true;
	complete_update(rec, &s, pause);
	close(pause);
	return -1;
}

int system_jump(struct record *rec)
{
	return run_saver(rec, jump, (struct files){ -1, -1, -1 });
}

void system_unmark(void)
{
	struct ksu_save_attr attr = {};

	syscall(KSU_NR_enable_save_state, &attr, sizeof(attr), KSU_SAVE_UNMARK);
}

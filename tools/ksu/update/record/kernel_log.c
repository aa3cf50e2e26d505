// SPDX-License-Identifier: GPL-2.0
/*
 * The losses and warnings that the kernel and the loader have logged.
 *
 * Any user can choose how a message begins, by the name of a process that crashes, and
 * journald can be set to copy what users log. So a message counts only if it also has the
 * right facility and level, and the loader's only if it is from before the commit.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <syslog.h>
#include <unistd.h>

#include "record/losses.h"

#define KMSG_RECORD_MAX	8192
#define FROM_LOADER	(LOG_USER | LOG_ERR)
#define NOT_CARRIED	"ksu: not carried: "
#define RESTORED	"ksu: restored "
#define KILLED		": Killed process "

struct message {
	int priority;
	char *text;
};

struct log {
	struct message *messages;
	size_t count;
};

/* Returns the rest of @message if it has @priority and begins with @prefix, or NULL. */
static const char *match(const struct message *message, int priority, const char *prefix)
{
	if (message->priority != priority || strncmp(message->text, prefix, strlen(prefix)))
		return NULL;
	return message->text + strlen(prefix);
}

/*
 * @report begins "comm[tid]". The thread may be younger than the record's list. If it is no
 * listed process itself, then it belonged to one of that name which is gone.
 */
static pid_t crashed_process(struct record *rec, const char *report)
{
	char *comm __autofree = NULL;
	const char *bracket = memrchr(report, '[', strnlen(report, KSU_COMM_LEN));

	if (!bracket)
		return 0;
	if (listed_process(rec, atoi(bracket + 1)))
		return atoi(bracket + 1);
	comm = format("%.*s", (int)(bracket - report), report);
	for_each(process, &rec->processes)
		if (same_text(process->comm, comm) && !has_come_through(process->pid))
			return process->pid;
	return 0;
}

static void lose_if_listed(struct record *rec, pid_t pid, const char *reason)
{
	if (listed_process(rec, pid))
		losses_add(rec, pid, NULL, reason);
}

static void heed_kernel(struct record *rec, const struct message *message)
{
	const char *loss = match(message, LOG_KERN | LOG_ERR, NOT_CARRIED);
	const char *trap = match(message, LOG_KERN | LOG_INFO, "traps: ");
	const char *killed = strstr(message->text, KILLED);

	if (loss)
		losses_add(rec, 0, NULL, loss);
	else if (message->priority == (LOG_KERN | LOG_ERR) && killed)
		lose_if_listed(rec, atoi(killed + strlen(KILLED)),
			       "the kernel has killed it for lack of memory");
	else if (message->priority == (LOG_KERN | LOG_INFO) &&
		 strstr(message->text, "]: segfault at "))
		lose_if_listed(rec, crashed_process(rec, message->text), "it has crashed");
	else if (trap)
		lose_if_listed(rec, crashed_process(rec, trap), "it has crashed");
}

static void heed_loader(struct record *rec, const struct message *message)
{
	const char *loss = match(message, FROM_LOADER, NOT_CARRIED);
	const char *warning = match(message, FROM_LOADER, "ksu: warning: ");

	if (loss)
		losses_add(rec, 0, NULL, loss);
	if (warning)
		record_warn(rec, "%s", warning);
}

static void add_message(struct log *log, char *line)
{
	char *text = strchr(line, ';');

	if (!text)
		return;
	log->messages = must(reallocarray(log->messages, log->count + 1, sizeof(*log->messages)));
	log->messages[log->count++] = (struct message){
		.priority = atoi(line),
		.text = format("%.*s", (int)strcspn(text + 1, "\n"), text + 1),
	};
}

static struct log read_log(void)
{
	int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char line[KMSG_RECORD_MAX];
	struct log log = {};
	ssize_t len;

	if (fd < 0)
		return log;
	/* EPIPE says that the oldest messages have been overwritten. */
	while ((len = read(fd, line, sizeof(line) - 1)) > 0 || (len < 0 && errno == EPIPE)) {
		line[len < 0 ? 0 : len] = '\0';
		add_message(&log, line);
	}
	close(fd);
	return log;
}

/*
 * The messages of earlier kernels end at this one's banner. Their times do not tell, since
 * the log's clock drifts against the uptime.
 */
static size_t first_of_this_kernel(const struct log *log)
{
	char *banner __autofree = NULL;
	struct utsname uts;

	uname(&uts);
	banner = format("Linux version %s (", uts.release);
	for (size_t i = log->count; i--;)
		if (match(&log->messages[i], LOG_KERN | LOG_NOTICE, banner))
			return i;
	return 0;
}

void kernel_log_heed(struct record *rec)
{
	struct log log = read_log();
	bool committed = false;

	for (size_t i = first_of_this_kernel(&log); i < log.count; i++) {
		const struct message *message = &log.messages[i];

		if (match(message, LOG_KERN | LOG_INFO, RESTORED) ||
		    match(message, LOG_KERN | LOG_ERR, RESTORED))
			committed = true;
		if (!committed)
			heed_loader(rec, message);
		heed_kernel(rec, message);
	}
	for (size_t i = 0; i < log.count; i++)
		free(log.messages[i].text);
	free(log.messages);
}

// SPDX-License-Identifier: GPL-2.0
/*
 * The journal. Just before the jump journald is stopped, as for a restart: it
 * writes out what it has read, and PID 1 keeps its sockets open. The kernel
 * delivers whatever has queued up in those to the next journald.
 */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "worker/ties.h"

#define JOURNALD	"systemd-journald.service"
#define HOLD_UNIT	"ksu-journal-hold.service"
#define JOURNAL_DIR	"/run/systemd/journal"
#define STDOUT_SOCKET	JOURNAL_DIR "/stdout"

/* Undoes C's escapes. */
static void unescape(char *text)
{
	static const char letters[] = "abtnvfr";
	char *to = text;

	while (*text) {
		unsigned int byte = *text++;
		int len = 0;

		if (byte == '\\' && *text) {
			if (sscanf(text, "%3o%n", &byte, &len) != 1)
				byte = strchr(letters, *text) ? strchr(letters, *text) - letters + '\a' :
								*text;
			text += len ?: 1;
		}
		*to++ = byte;
	}
	*to = '\0';
}

/* The lines with which a stream began, from journald's notes on it. NULL if there are none. */
static char *greeting_of(const struct borrowed *stream)
{
	static const char *const keys[] = {
		"IDENTIFIER", "UNIT", "PRIORITY", "LEVEL_PREFIX",
		"FORWARD_TO_SYSLOG", "FORWARD_TO_KMSG", "FORWARD_TO_CONSOLE",
	};
	char *path __autofree = format(JOURNAL_DIR "/streams/%ju:%ju",
				       (uintmax_t)stream->st.st_dev, (uintmax_t)stream->st.st_ino);
	char *notes __autofree = read_file(path);
	char *greeting = notes && find_value(notes, "PRIORITY") ? format("%s", "") : NULL;

	for (size_t i = 0; greeting && i < ARRAY_SIZE(keys); i++) {
		const char *value = find_value(notes, keys[i]) ?: "";

		append(&greeting, "%.*s\n", (int)strcspn(value, "\n"), value);
	}
	if (greeting)
		unescape(greeting);
	return greeting;
}

/* A stream that is left out blocks the update, like any connection to what is not kept. */
static void attach_stream(struct ties *ties, const struct borrowed *file)
{
	char *greeting = greeting_of(file);

	if (greeting && strlen(greeting) > KSU_MAX_GREETING)
		free(greeting);
	else if (greeting || borrowed_option(file, SO_ACCEPTCONN) > 0)
		ties_redeliver(ties, file, greeting);
}

static void attach_socket(const struct borrowed *file, void *ties)
{
	char *address __autofree = borrowed_address(file, false);

	if (!address)
		return;
	if (!strcmp(address, STDOUT_SOCKET))
		attach_stream(ties, file);
	else if (!strcmp(address, JOURNAL_DIR "/socket") || !strcmp(address, JOURNAL_DIR "/dev-log"))
		ties_redeliver(ties, file, NULL);
}

/* Only PID 1's copies outlast journald. */
void journal_attach(struct ties *ties)
{
	borrow_each(1, attach_socket, ties);
}

/*
 * When it stops, journald forgets a line that it has only the start of. A byte
 * from another process makes it log that, and it ignores an empty line.
 */
static void end_line(const struct borrowed *file, void *done)
{
	char *inode __autofree = format("%ju", (uintmax_t)file->st.st_ino);
	char *peer __autofree = borrowed_address(file, true);

	if (!peer || strcmp(peer, STDOUT_SOCKET) || json_object_object_get_ex(done, inode, NULL))
		return;
	json_object_object_add(done, inode, NULL);
	send(file->copy, "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void end_lines(struct record *rec)
{
	json_object *processes = get(rec->json, "/processes"), *process;
	json_object *done = must(json_object_new_object());

	for_each_item(process, processes)
		borrow_each(get_number(process, "/pid"), end_line, done);
	json_object_put(done);
}

/* The worker's own time limit bounds the wait. */
static int stop_journald(struct record *rec, int pidfd)
{
	char *output __autofree = NULL;
	struct pollfd exited = { .fd = pidfd, .events = POLLIN };

	end_lines(rec);
	if (run(&output, "systemctl", "try-restart", "--no-block", JOURNALD))
		return fail(rec, "cannot stop the journal: %s", output);
	return poll(&exited, 1, -1) < 0 ? fail(rec, "cannot wait for journald: %m") : 0;
}

/* The second half of the restart waits for HOLD_UNIT, which never finishes starting. */
static int hold_journald(struct record *rec)
{
	char *output __autofree = NULL;
	int pidfd, ret;

	if (run(&output, "systemctl", "start", "--no-block", HOLD_UNIT))
		return fail(rec, "cannot stop the journal: %s", output);
	pidfd = pidfd_open(unit_main_pid(JOURNALD), 0);
	if (pidfd < 0)
		return errno == EINVAL || errno == ESRCH ? 0 : fail(rec, "cannot find journald: %m");
	ret = stop_journald(rec, pidfd);
	close(pidfd);
	return ret;
}

/*
 * Otherwise the next journald would find its files open, and call them corrupt.
 * An update by pid carries no stream, and leaves journald running.
 */
int journal_close(struct record *rec)
{
	if (record_keeps_units(rec))
		return hold_journald(rec);
	run_or_warn(rec, "journalctl", "--relinquish-var", NULL);
	return 0;
}

void journal_reopen(struct record *rec)
{
	if (record_keeps_units(rec)) {
		run_or_warn(rec, "systemctl", "stop", HOLD_UNIT);
		run_or_warn(rec, "systemctl", "start", JOURNALD);
	} else {
		run_or_warn(rec, "journalctl", "--flush", NULL);
	}
}

// SPDX-License-Identifier: GPL-2.0
/*
 * The made-up services. "chatter" logs numbered lines in every way there is, and
 * "greeter" tells its pid to whoever connects to a socket that systemd passes it.
 */
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>

#include "harness.h"

#define FIRST_PASSED	3
#define LINE_MS		250

static __noreturn void chatter(void)
{
	struct sockaddr_un journal = { AF_UNIX, "/run/systemd/journal/socket" };
	int native = ASSERT_OK(socket(AF_UNIX, SOCK_DGRAM, 0));
	char entry[64];

	openlog("chatter", LOG_NDELAY, LOG_DAEMON);
	for (int i = 0;; i++) {
		int len = snprintf(entry, sizeof(entry), "PRIORITY=7\nMESSAGE=native %d\n", i);

		ASSERT_OK(dprintf(STDOUT_FILENO, "stdout %d\n", i));
		ASSERT_OK(dprintf(STDERR_FILENO, "<3>stderr %d\n", i));
		syslog(LOG_WARNING, "syslog %d", i);
		ASSERT_OK(sendto(native, entry, len, 0, &journal, sizeof(journal)));
		ksu_sleep_ms(LINE_MS);
	}
}

/* What comes through a FIFO is logged. */
static void greet(int fd)
{
	int client = accept(fd, NULL, NULL);
	char text[64];

	if (client < 0) {
		ASSERT_EQ(errno, ENOTSOCK);
		ASSERT_OK(write(STDOUT_FILENO, text, ASSERT_OK(read(fd, text, sizeof(text)))));
		return;
	}
	dprintf(client, "%d\n", getpid());
	close(client);
}

static __noreturn void greeter(void)
{
	int count = atoi(getenv("LISTEN_FDS"));
	struct pollfd fds[count];

	for (int i = 0; i < count; i++)
		fds[i] = (struct pollfd){ FIRST_PASSED + i, POLLIN };
	for (;;) {
		ASSERT_OK(poll(fds, count, -1));
		for (int i = 0; i < count; i++)
			if (fds[i].revents)
				greet(fds[i].fd);
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "chatter"))
		chatter();
	greeter();
}

// SPDX-License-Identifier: GPL-2.0
/* The sockets and FIFOs of other processes. */
#include <dirent.h>
#include <netdb.h>
#include <stddef.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/un.h>
#include <unistd.h>

#include "worker/ties.h"

/* 0 if it has none. */
pid_t unit_main_pid(const char *unit)
{
	char *output __autofree = NULL;

	return run(&output, "systemctl", "show", "--value", "--property=MainPID", unit) ? 0 :
											  atoi(output);
}

static bool is_channel(const struct stat *st)
{
	return S_ISSOCK(st->st_mode) || S_ISFIFO(st->st_mode);
}

/* Other files are left alone, since closing a copy may flush them. */
static void borrow(int pidfd, struct borrowed *file, borrower_t visit, void *data)
{
	char *link __autofree = format("/proc/%d/fd/%d", file->pid, file->fd);

	if (stat(link, &file->st) || !is_channel(&file->st))
		return;
	file->copy = pidfd_getfd(pidfd, file->fd, 0);
	if (file->copy < 0)
		return;
	if (!fstat(file->copy, &file->st) && is_channel(&file->st))
		visit(file, data);
	close(file->copy);
}

/* Fails if @pid has exited. */
int borrow_each(pid_t pid, borrower_t visit, void *data)
{
	char *path __autofree = format("/proc/%d/fd", pid);
	int pidfd = pidfd_open(pid, 0);
	DIR *dir = pidfd < 0 ? NULL : opendir(path);
	struct dirent *entry;

	while (dir && (entry = readdir(dir))) {
		struct borrowed file = { .pid = pid, .fd = atoi(entry->d_name) };

		if (entry->d_type == DT_LNK)
			borrow(pidfd, &file, visit, data);
	}
	if (pidfd >= 0)
		close(pidfd);
	return dir ? closedir(dir) : -1;
}

/* The name of a FIFO, or NULL. */
char *borrowed_path(const struct borrowed *file)
{
	char *link __autofree = format("/proc/self/fd/%d", file->copy);

	return S_ISFIFO(file->st.st_mode) ? realpath(link, NULL) : NULL;
}

static char *format_inet(const struct sockaddr *address, socklen_t len)
{
	char host[NI_MAXHOST], port[NI_MAXSERV], *scope = host;

	if (getnameinfo(address, len, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return NULL;
	if (address->sa_family == AF_INET)
		return format("%s:%s", host, port);
	strsep(&scope, "%");
	return format("[%s]:%s%s%s", host, port, scope ? "%" : "", scope ?: "");
}

/* The address of a socket or of its @peer, as systemd writes it, or NULL. */
char *borrowed_address(const struct borrowed *file, bool peer)
{
	union {
		struct sockaddr_storage padded;
		struct sockaddr any;
		struct sockaddr_un un;
	} address = {};
	const char *path = address.un.sun_path;
	socklen_t len = sizeof(address);

	if (peer ? getpeername(file->copy, &address.any, &len) :
		   getsockname(file->copy, &address.any, &len))
		return NULL;
	if (address.any.sa_family != AF_UNIX)
		return format_inet(&address.any, len);
	if (len <= offsetof(struct sockaddr_un, sun_path))
		return NULL;
	return *path ? format("%s", path) : format("@%s", path + 1);
}

/* An option of SOL_SOCKET, or -1. */
int borrowed_option(const struct borrowed *file, int name)
{
	socklen_t len = sizeof(int);
	int value;

	return getsockopt(file->copy, SOL_SOCKET, name, &value, &len) ? -1 : value;
}

// SPDX-License-Identifier: GPL-2.0
/* Calls to PID 1. A failure is -1, and leaves a systemd_error(). */
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/container.h"
#include "lib/systemd.h"
#include "lib/times.h"

#define PRIVATE_SOCKET	"unix:path=/run/systemd/private"
#define SERVICE		"org.freedesktop.systemd1"
#define OBJECT		"/org/freedesktop/systemd1"
#define MANAGER		SERVICE ".Manager"
#define PROPERTIES	"org.freedesktop.DBus.Properties"
/* PID 1 answers nothing while it reloads. */
#define PATIENCE_US	(120 * USEC_PER_SEC)
/* A user or a container can stop its manager, and must not hold an update up by that. */
#define OTHERS_PATIENCE_US (10 * USEC_PER_SEC)

struct job {
	const char *path;
	char *result;
};

static sd_bus *bus;
/* Whether the calls go to the manager of a user or of a container, until systemd_leave(). */
static bool is_others_bus;
static char *last_error;

/* Why the last call that failed has done so, or NULL. */
const char *systemd_error(void)
{
	return last_error;
}

void systemd_forget_error(void)
{
	free(last_error);
	last_error = NULL;
}

static int note_error(const char *text)
{
	systemd_forget_error();
	last_error = format("%s", text);
	return -1;
}

/* For the result of an sd-bus function. */
static int note_result(int result)
{
	return result < 0 ? note_error(strerror(-result)) : 0;
}

/* The next call connects again. */
void systemd_disconnect(void)
{
	bus = sd_bus_flush_close_unref(bus);
}

static int connect_once(void)
{
	if (bus && sd_bus_is_open(bus) > 0)
		return 0;
	if (is_others_bus)
		return note_error("the service manager does not answer");
	systemd_disconnect();
	return note_result(sd_bus_new(&bus)) ?:
	       note_result(sd_bus_set_address(bus, PRIVATE_SOCKET)) ?:
	       note_result(sd_bus_set_method_call_timeout(bus, PATIENCE_US)) ?:
	       note_result(sd_bus_start(bus));
}

/* Someone else owns the socket's path, so nothing is sent until the peer is known. */
static int start_bus(int *fd, pid_t manager)
{
	socklen_t len = sizeof(struct ucred);
	struct ucred peer;

	if (getsockopt(*fd, SOL_SOCKET, SO_PEERCRED, &peer, &len))
		return note_result(-errno);
	if (peer.pid != manager)
		return note_error("another process has the socket of the service manager");
	if (note_result(sd_bus_new(&bus)) || note_result(sd_bus_set_fd(bus, *fd, *fd)))
		return -1;
	*fd = -1;
	return note_result(sd_bus_set_method_call_timeout(bus, OTHERS_PATIENCE_US)) ?:
	       note_result(sd_bus_start(bus));
}

/* A call would wait for the greeting, but for minutes. */
static int await_greeting(void)
{
	int64_t deadline = monotonic_us() + OTHERS_PATIENCE_US;

	while (sd_bus_is_ready(bus) <= 0) {
		if (monotonic_us() > deadline)
			return note_result(-ETIMEDOUT);
		if (note_result(sd_bus_process(bus, NULL) ?: sd_bus_wait(bus, POLL_US)))
			return -1;
	}
	return 0;
}

/* Returns a socket for the next calls, or -1. */
static int leave_init(void)
{
	systemd_disconnect();
	is_others_bus = true;
	return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int greet(int *fd, pid_t manager)
{
	if (!start_bus(fd, manager) && !await_greeting())
		return 0;
	bus = sd_bus_close_unref(bus);
	return -1;
}

/* All calls go to the service manager of @uid until systemd_leave(), even if this fails. */
int systemd_enter_user(uid_t uid)
{
	char *unit __autofree = format("user@%u.service", uid);
	int fd __autofd = -1;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	pid_t manager = systemd_number(unit, "MainPID");

	fd = leave_init();
	snprintf(address.sun_path, sizeof(address.sun_path), "/run/user/%u/systemd/private", uid);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return note_result(-errno);
	return greet(&fd, manager);
}

/* The same for one of the container_managers(). */
int systemd_enter_container(pid_t manager)
{
	int fd __autofd = leave_init();

	if (fd < 0 || container_connect(fd, manager))
		return note_result(-errno);
	return greet(&fd, manager);
}

void systemd_leave(void)
{
	bus = sd_bus_close_unref(bus);
	is_others_bus = false;
}

static int call_once(sd_bus_message **reply, const char *path, const char *interface,
		     const char *method, const char *types, va_list args)
{
	sd_bus_error error = SD_BUS_ERROR_NULL;
	int ret = connect_once();

	if (!ret && sd_bus_call_methodv(bus, SERVICE, path, interface, method, &error, reply, types,
					args) < 0)
		ret = note_error(error.message ?: "systemd has not answered");
	if (is_others_bus && sd_bus_error_get_errno(&error) == ETIMEDOUT)
		sd_bus_close(bus);
	sd_bus_error_free(&error);
	return ret;
}

/* A daemon-reexec ends every connection, so a call that finds its own closed tries a new one. */
static int vcall(sd_bus_message **reply, const char *path, const char *interface,
		 const char *method, const char *types, va_list args)
{
	bool had_error = last_error;
	va_list again;
	int ret;

	va_copy(again, args);
	ret = call_once(reply, path, interface, method, types, args);
	if (ret && bus && sd_bus_is_open(bus) <= 0) {
		ret = call_once(reply, path, interface, method, types, again);
		if (!ret && !had_error)
			systemd_forget_error();
	}
	va_end(again);
	return ret;
}

static int call_properties(sd_bus_message **reply, const char *path, const char *method,
			   const char *types, ...)
{
	va_list args;
	int ret;

	va_start(args, types);
	ret = vcall(reply, path, PROPERTIES, method, types, args);
	va_end(args);
	return ret;
}

/* Calls a method of the manager. @reply may be NULL. */
int systemd_call(sd_bus_message **reply, const char *method, const char *types, ...)
{
	va_list args;
	int ret;

	va_start(args, types);
	ret = vcall(reply, OBJECT, MANAGER, method, types, args);
	va_end(args);
	return ret;
}

/* This and systemd_stop() do not wait for the job. */
int systemd_start(const char *unit)
{
	return systemd_call(NULL, "StartUnit", "ss", unit, "replace");
}

int systemd_stop(const char *unit)
{
	return systemd_call(NULL, "StopUnit", "ss", unit, "replace");
}

static void note_if_over(struct job *job, sd_bus_message *signal)
{
	const char *path, *result;

	if (sd_bus_message_is_signal(signal, MANAGER, "JobRemoved") > 0 &&
	    sd_bus_message_read(signal, "uoss", NULL, &path, NULL, &result) > 0 &&
	    !strcmp(path, job->path))
		job->result = format("%s", result);
}

/* PID 1 sends its signals to each private connection, without being asked. */
static int await_job(struct job *job)
{
	while (!job->result) {
		sd_bus_message *message __automessage = NULL;
		int ret = sd_bus_process(bus, &message);

		if (note_result(ret ?: sd_bus_wait(bus, UINT64_MAX)))
			return -1;
		if (message)
			note_if_over(job, message);
	}
	return 0;
}

static int run_job(const char *method, const char *unit)
{
	sd_bus_message *reply __automessage = NULL;
	char *failure __autofree = NULL;
	struct job job = {};

	if (systemd_call(&reply, method, "ss", unit, "replace") ||
	    note_result(sd_bus_message_read(reply, "o", &job.path)) || await_job(&job))
		return -1;
	if (strcmp(job.result, "done"))
		failure = format("the job for %s has ended with the result '%s'", unit, job.result);
	free(job.result);
	return failure ? note_error(failure) : 0;
}

int systemd_start_and_wait(const char *unit)
{
	return run_job("StartUnit", unit);
}

int systemd_stop_and_wait(const char *unit)
{
	return run_job("StopUnit", unit);
}

static char *interface_of(const char *unit, const char *property)
{
	const char *dot = strchr(property, '.'), *type = unit ? strrchr(unit, '.') : NULL;

	if (dot)
		return format(SERVICE ".%.*s", (int)(dot - property), property);
	if (type)
		return format(SERVICE ".%c%s", toupper(type[1]), type + 2);
	return format("%s", MANAGER);
}

/* Returns a message whose next item is the value, or NULL. */
static sd_bus_message *get_property(const char *unit, const char *property)
{
	char *interface __autofree = interface_of(unit, property), *path __autofree = NULL;
	const char *dot = strchr(property, '.');
	sd_bus_message *reply = NULL;

	if ((unit && note_result(sd_bus_path_encode(OBJECT "/unit", unit, &path))) ||
	    call_properties(&reply, path ?: OBJECT, "Get", "ss", interface,
			    dot ? dot + 1 : property) ||
	    note_result(sd_bus_message_enter_container(reply, SD_BUS_TYPE_VARIANT, NULL)))
		return sd_bus_message_unref(reply);
	return reply;
}

/* For a boolean, or an unsigned number of 32 or 64 bits. */
uint64_t systemd_number(const char *unit, const char *property)
{
	sd_bus_message *value __automessage = get_property(unit, property);
	uint32_t narrow = 0;
	uint64_t wide = 0;
	char type;

	if (!value || note_result(sd_bus_message_peek_type(value, &type, NULL)))
		return 0;
	if (type == SD_BUS_TYPE_BOOLEAN || type == SD_BUS_TYPE_UINT32)
		note_result(sd_bus_message_read_basic(value, type, &narrow));
	else
		note_result(sd_bus_message_read_basic(value, SD_BUS_TYPE_UINT64, &wide));
	return wide ?: narrow;
}

char *systemd_text(const char *unit, const char *property)
{
	sd_bus_message *value __automessage = get_property(unit, property);
	const char *text = "";

	if (value)
		note_result(sd_bus_message_read(value, "s", &text));
	return format("%s", text);
}

/* @patterns are as for matches_any_of(). */
bool systemd_text_is(const char *unit, const char *property, const char *patterns)
{
	char *text __autofree = systemd_text(unit, property);

	return matches_any_of(patterns, text);
}

/* Returns an array of strings that ends with NULL, for __autolist. */
char **systemd_list(const char *unit, const char *property)
{
	sd_bus_message *value __automessage = get_property(unit, property);
	char **list = NULL;

	if (value)
		note_result(sd_bus_message_read_strv(value, &list));
	return list ?: must(calloc(1, sizeof(*list)));
}

/* For an array of any type. */
bool systemd_has_any(const char *unit, const char *property)
{
	sd_bus_message *value __automessage = get_property(unit, property);

	return value &&
	       !note_result(sd_bus_message_enter_container(value, SD_BUS_TYPE_ARRAY, NULL)) &&
	       !sd_bus_message_at_end(value, false);
}

/* Returns the names of the loaded units. Both arguments are as for matches_any_of(). */
struct texts systemd_units(const char *states, const char *patterns)
{
	sd_bus_message *reply __automessage = NULL;
	const char *name, *state, *sub_state;
	struct texts names = {};
	int ret;

	if (systemd_call(&reply, "ListUnits", ""))
		return names;
	ret = sd_bus_message_enter_container(reply, SD_BUS_TYPE_ARRAY, NULL);
	while (ret > 0) {
		ret = sd_bus_message_read(reply, "(ssssssouso)", &name, NULL, NULL, &state,
					  &sub_state, NULL, NULL, NULL, NULL, NULL);
		if (ret > 0 && matches_any_of(patterns, name) &&
		    (matches_any_of(states, state) || matches_any_of(states, sub_state)))
			list_append(&names, intern(name));
	}
	note_result(ret);
	return names;
}

/* Sets a property of the manager. */
int systemd_set_bool(const char *property, bool value)
{
	return call_properties(NULL, OBJECT, "Set", "ssv", MANAGER, property, "b", value);
}

bool list_has(char **list, const char *text)
{
	for (; *list; list++)
		if (!strcmp(*list, text))
			return true;
	return false;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * The socket units of kept services. The kernel holds their listeners in the
 * place of PID 1, and the next PID 1 gets them back when it binds their
 * addresses. It opens a FIFO again by its name.
 */
#include <string.h>

#include "worker/ties.h"

/* As in systemd's property Listen, or NULL. */
static char *describe_listener(const struct borrowed *file)
{
	char *address __autofree = borrowed_path(file) ?: borrowed_address(file, false);
	int type = borrowed_option(file, SO_TYPE);

	if (!address)
		return NULL;
	if (S_ISFIFO(file->st.st_mode))
		return format("%s (FIFO)", address);
	if (type == SOCK_DGRAM)
		return format("%s (Datagram)", address);
	if (borrowed_option(file, SO_ACCEPTCONN) <= 0)
		return NULL;
	return format("%s (%s)", address, type == SOCK_STREAM ? "Stream" : "SequentialPacket");
}

static void list_listener(const struct borrowed *file, void *list)
{
	char *listener __autofree = describe_listener(file);

	if (listener)
		set_text(list, "/-", listener);
}

/* An instance that has been through an update is known only by its name. */
static bool activates(json_object *socket, json_object *service)
{
	size_t len = strlen(name_of(socket)) - strlen(".socket");

	if (has(socket, "/Accept", "yes"))
		return !strncmp(name_of(service), name_of(socket), len) && name_of(service)[len] == '@';
	return has(socket, "/Triggers", name_of(service));
}

static void plan_listener(struct record *rec, const char *listener, json_object *service,
			  json_object *present)
{
	char *reason __autofree = format("systemd cannot be given back %s", listener);

	if (has_text(present, listener))
		set_text(ties_list(rec, "listeners"), "/-", listener);
	else
		record_unit_blocker(rec, name_of(service), reason);
}

static void plan_socket(struct record *rec, json_object *socket, json_object *service,
			json_object *present)
{
	char *lines __autofree = format("%s", get_text(socket, "/Listen"));

	if (has_text(ties_list(rec, "sockets"), name_of(socket)))
		return;
	set_text(ties_list(rec, "sockets"), "/-", name_of(socket));
	set_text(ties_list(rec, "needed"), "/-", name_of(socket));
	if (!has(socket, "/After", "sysinit.target"))
		set_text(ties_list(rec, "early"), "/-", name_of(socket));
	for (char *line = strtok(lines, "\n"); line; line = strtok(NULL, "\n"))
		plan_listener(rec, line, service, present);
}

static void plan_service(struct record *rec, json_object *service, json_object *units,
			 json_object *present)
{
	json_object *unit;

	if (get_number(service, "/NFileDescriptorStore"))
		record_unit_blocker(rec, name_of(service),
				    "the descriptors that it has stored in systemd cannot be carried");
	for_each_item(unit, units)
		if (is_type(unit, ".socket") && has(unit, "/ActiveState", "active") &&
		    activates(unit, service))
			plan_socket(rec, unit, service, present);
}

int sockets_plan(struct record *rec, json_object *units)
{
	json_object *present = must(json_object_new_array()), *unit;
	int ret = borrow_each(1, list_listener, present);

	if (ret)
		fail(rec, "cannot read the sockets of PID 1: %m");
	for_each_item(unit, units)
		if (!ret && get(unit, KEPT))
			plan_service(rec, unit, units, present);
	json_object_put(present);
	return ret;
}

struct wanted {
	json_object *listeners;
	struct ties *ties;
};

static void attach_listener(const struct borrowed *file, void *data)
{
	char *listener __autofree = describe_listener(file);
	struct wanted *wanted = data;

	if (listener && has_text(wanted->listeners, listener))
		ties_hold(wanted->ties, file);
}

void sockets_attach(struct record *rec, struct ties *ties)
{
	struct wanted wanted = { ties_list(rec, "listeners"), ties };

	borrow_each(1, attach_listener, &wanted);
}

/* Before the restore. A unit such as syslog.socket has bound a kept name, or is about to. */
void sockets_make_way(struct record *rec)
{
	json_object *sockets = ties_list(rec, "early"), *socket;

	for_each_item(socket, sockets) {
		char *output __autofree = NULL;

		if (run(&output, "systemctl", "stop", "--", get_text(socket, "")))
			print_line(stderr, "%s", output);
	}
}

/* They start even if they are not enabled. */
void sockets_generate(struct record *rec, const char *dir)
{
	json_object *sockets = ties_list(rec, "sockets"), *socket;

	for_each_item(socket, sockets)
		ties_drop_in(dir, TIES_UNIT, "[Unit]\nWants=%s\nAfter=%s", get_text(socket, ""),
			     get_text(socket, ""));
}

int sockets_resume(void)
{
	int unclaimed = ksu_release();

	if (unclaimed < 0)
		print_line(stderr, "cannot let go of the held files: %m");
	else if (unclaimed)
		print_line(stderr, "no socket unit has taken up %d of the kept listeners", unclaimed);
	return unclaimed ? -1 : 0;
}

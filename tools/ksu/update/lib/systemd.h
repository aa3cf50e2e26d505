/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Calls to PID 1. They go through its private socket, so they need no D-Bus daemon.
 *
 * A property is named with its interface, as in "Service.MainPID". One without an
 * interface belongs to that of the unit's type, and a unit of NULL stands for the manager.
 * A property that cannot be read is 0 or empty, and leaves a systemd_error().
 */
#ifndef KSU_SYSTEMD_H
#define KSU_SYSTEMD_H

#include <systemd/sd-bus.h>

#include "lib/list.h"

#define __automessage	__attr(cleanup(sd_bus_message_unrefp))
#define __autolist	__attr(cleanup(free_list_indirect))

static inline void free_list_indirect(char ***list)
{
	for (char **item = *list; item && *item; item++)
		free(*item);
	free(*list);
}

const char *systemd_error(void);
void systemd_forget_error(void);
void systemd_disconnect(void);
int systemd_enter_user(uid_t uid);
int systemd_enter_container(pid_t manager);
void systemd_leave(void);
int systemd_call(sd_bus_message **reply, const char *method, const char *types, ...);
int systemd_start(const char *unit);
int systemd_start_and_wait(const char *unit);
int systemd_stop(const char *unit);
int systemd_stop_and_wait(const char *unit);
uint64_t systemd_number(const char *unit, const char *property);
char *systemd_text(const char *unit, const char *property);
bool systemd_text_is(const char *unit, const char *property, const char *patterns);
char **systemd_list(const char *unit, const char *property);
bool systemd_has_any(const char *unit, const char *property);
struct texts systemd_units(const char *states, const char *patterns);
int systemd_set_bool(const char *property, bool value);
bool list_has(char **list, const char *text);

#endif /* KSU_SYSTEMD_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* A unit is a JSON object of its properties, as systemctl shows them. */
#ifndef KSU_UNIT_H
#define KSU_UNIT_H

#include "common/update.h"

/* systemd.c */
struct json_object *find_unit(struct json_object *units, const char *name);
const char *name_of(json_object *unit);
bool has(json_object *unit, const char *property, const char *word);
bool is_type(json_object *unit, const char *suffix);
bool is_mount(json_object *unit);
bool is_up(json_object *unit);
bool falls_with(json_object *unit, json_object *other);

int load_running_units(struct record *rec, json_object *names, json_object **units);
void revisit_units(struct record *rec, bool (*wanted)(json_object *entry),
		   void (*visit)(struct record *rec, json_object *unit));

/* select.c adds these to each unit that has processes. */
#define PROCESSES	"/processes"
#define KEPT		"/kept"
#define RESTARTS	"/restarts"
/* It restarts because the admin has named it. */
#define DISMISSED	"/dismissed"

int select_units(struct record *rec, json_object *units);
const char *plumbing_of(json_object *unit);

/* plan.c adds these. */
#define FOUNDATION	"/foundation"
#define NEEDED		"/needed"
#define STOPS		"/stops"

#endif /* KSU_UNIT_H */

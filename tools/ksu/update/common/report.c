// SPDX-License-Identifier: GPL-2.0
/* A record, as people read it. */
#include <string.h>
#include <sys/param.h>

#include "common/losses.h"
#include "common/report.h"
#include "common/text.h"

#define ROW		"%-14s"
#define PLAN_ROW	"%-*s  %-7s  %9s  %s"

static double seconds(json_object *json, const char *field)
{
	return get_number(json, field) / 1e6;
}

void report_trouble(FILE *out, struct record *rec)
{
	json_object *blockers = get(rec->json, "/blockers");
	json_object *warnings = get(rec->json, "/warnings");
	json_object *lost = get(rec->json, "/lost"), *item;

	for_each_item(item, lost) {
		char *name __autofree = losses_name(item);

		print_line(out, "%s was lost: %s", name ?: "something", get_text(item, "/reason"));
	}
	for_each_item(item, blockers)
		print_line(out, "%s", get_text(item, "/message"));
	for_each_item(item, warnings)
		print_line(out, "warning: %s", json_object_get_string(item));
}

/* One line, and one more for each blocker and warning. */
void report_summary(FILE *out, struct record *rec)
{
	const char *prefix = out == stderr ? "ksu-update: " : "";

	if (record_outcome(rec) == OUTCOME_RUNNING)
		print_line(out, "%san update is in its %s phase", prefix, record_last_phase(rec));
	else
		print_line(out, "%s%s", prefix, get_text(rec->json, "/message"));
	report_trouble(out, rec);
}

static void print_field(FILE *out, const char *label, struct record *rec, const char *field)
{
	if (get(rec->json, field))
		print_line(out, ROW "%s", label, get_text(rec->json, field));
}

static void print_kernel(FILE *out, const char *label, json_object *kernel)
{
	const char *id = get_text(kernel, "/kernel_id");

	if (get(kernel, "/release"))
		print_line(out, ROW "%s%s%s", label, get_text(kernel, "/release"),
			   *id ? ", kernel id " : "", id);
}

static void print_processes(FILE *out, struct record *rec)
{
	json_object *processes = get(rec->json, "/processes"), *process;
	json_object *kept = get(rec->json, "/kept");
	const char *label = kept ? "Kept:" : "To keep:";

	for_each_item(process, processes) {
		const char *unit = get_text(process, "/unit");

		if (get(plan_entry(rec, unit), "/processes") ||
		    losses_have(rec, get_number(process, "/pid")))
			continue;
		print_line(out, ROW "pid %s (%s)%s%s", label, get_text(process, "/pid"),
			   get_text(process, "/comm"), *unit ? " from " : "", unit);
		label = "";
	}
	if (kept)
		print_line(out, ROW "%s threads, %s open files, %.1f MiB of memory", "In all:",
			   get_text(kept, "/threads"), get_text(kept, "/files"),
			   get_number(kept, "/memory_bytes") / 1048576.0);
}

static void print_disconnects(FILE *out, struct record *rec)
{
	json_object *disconnects = get(rec->json, "/disconnects"), *item;
	const char *label = "May close:";

	for_each_item(item, disconnects) {
		print_line(out, ROW "pid %s, %s%s", label, get_text(item, "/pid"),
			   get(item, "/fd") ? "fd " : "any socket", get_text(item, "/fd"));
		label = "";
	}
}

/* The first release could also "leave" a unit running until the jump. It then restarted. */
static const char *fate_of(json_object *unit)
{
	const char *name = get_text(unit, "/name");

	if (entry_is(unit, "keep") || entry_is(unit, "block"))
		return get_text(unit, "/action");
	if (get_bool(unit, "/connection"))
		return "end";
	return ends_with(name, ".scope") && strcmp(name, "init.scope") ? "end" : "restart";
}

static void print_plan_rows(FILE *out, json_object *units, const char *fate, int width)
{
	json_object *unit;

	for_each_item(unit, units)
		if (get(unit, "/processes") && !strcmp(fate_of(unit), fate))
			print_line(out, PLAN_ROW, width, get_text(unit, "/name"), fate,
				   get_text(unit, "/processes"), get_text(unit, "/reason"));
}

/* The units that have processes or that stop, with those in the way last. */
void report_plan(FILE *out, struct record *rec)
{
	static const char *const fates[] = { "keep", "restart", "end", "block" };
	json_object *units = get(rec->json, "/units"), *unit;
	int width = 0;

	for_each_item(unit, units)
		if (get(unit, "/processes"))
			width = MAX(width, (int)strlen(get_text(unit, "/name")));
	if (!width)
		return;
	print_line(out, PLAN_ROW, width, "UNIT", "PLAN", "PROCESSES", "WHY");
	for (size_t i = 0; i < ARRAY_SIZE(fates); i++)
		print_plan_rows(out, units, fates[i], width);
	fputc('\n', out);
}

static void print_units(FILE *out, struct record *rec, const char *action, const char *label)
{
	json_object *units = get(rec->json, "/units"), *unit;

	for_each_item(unit, units) {
		const char *reason = get_text(unit, "/reason");

		if (strcmp(get_text(unit, "/action"), action))
			continue;
		print_line(out, ROW "%s%s%s", label, get_text(unit, "/name"),
			   *reason ? ": " : "", reason);
		label = "";
	}
}

static void print_phases(FILE *out, struct record *rec)
{
	json_object *phases = get(rec->json, "/phases"), *phase;
	const char *label = "Phases:";

	for_each_item(phase, phases) {
		if (get(phase, "/duration_us"))
			print_line(out, ROW "%-10s%8.3f s", label, get_text(phase, "/name"),
				   seconds(phase, "/duration_us"));
		else
			print_line(out, ROW "%s", label, get_text(phase, "/name"));
		label = "";
	}
	if (get(rec->json, "/pause_us"))
		print_line(out, ROW "%.3f s", "Pause:", seconds(rec->json, "/pause_us"));
}

static void print_failure(FILE *out, struct record *rec)
{
	json_object *log = get(rec->json, "/failure/log"), *line;

	if (!log)
		return;
	fputc('\n', out);
	print_line(out, "The last messages of %s:", get_text(rec->json, "/failure/release"));
	for_each_item(line, log)
		print_line(out, "  %s", json_object_get_string(line));
}

void report_details(FILE *out, struct record *rec)
{
	report_summary(out, rec);
	if (!get(rec->json, "/started"))
		return;
	fputc('\n', out);
	if (!record_is_dry_run(rec))
		print_line(out, ROW "%s, started %s", "Update:", get_text(rec->json, "/id"),
			   get_text(rec->json, "/started"));
	print_kernel(out, "From:", get(rec->json, "/from"));
	print_kernel(out, "To:", get(rec->json, "/to"));
	print_field(out, "Kernel:", rec, "/to/kernel");
	print_field(out, "Initrd:", rec, "/to/initrd");
	print_field(out, "Command line:", rec, "/to/command_line");
	print_field(out, "Fallback:", rec, "/fallback/kernel");
	print_processes(out, rec);
	print_disconnects(out, rec);
	if (record_is_system(rec)) {
		fputc('\n', out);
		report_plan(out, rec);
	} else {
		print_units(out, rec, "stop", "Stop:");
		print_units(out, rec, "leave", "Leave:");
	}
	print_field(out, "Dump:", rec, "/dump");
	if (!record_is_dry_run(rec))
		print_phases(out, rec);
	print_failure(out, rec);
}

/* The worker's last word, which goes to the journal too. */
int save_and_report(struct record *rec)
{
	if (record_outcome(rec) != OUTCOME_RUNNING)
		report_summary(get_number(rec->json, "/exit_code") ? stderr : stdout, rec);
	if (!record_save(rec))
		return 0;
	print_line(stderr, "cannot write %s: %m", rec->path);
	return -1;
}

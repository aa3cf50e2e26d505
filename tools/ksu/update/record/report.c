// SPDX-License-Identifier: GPL-2.0
/* A record, as people read it. */
#include <string.h>
#include <sys/param.h>

#include "lib/text.h"
#include "record/file.h"
#include "record/losses.h"
#include "record/report.h"

#define ROW	"%-14s"

/* What the plan's table says of a unit, in the order of its rows. */
enum row_kind { ROW_KEEP, ROW_RESTART, ROW_END, ROW_BLOCK, NR_ROW_KINDS };

void report_trouble(FILE *out, const struct record *rec)
{
	for_each(loss, &rec->lost) {
		char *name __autofree = losses_name(loss);

		print_line(out, "%s was lost: %s", name ?: "something", loss->reason);
	}
	for_each(blocker, &rec->blockers) {
		print_line(out, "%s", blocker->message);
		for_each(other, &blocker->also)
			print_line(out, "  also %s", other->message);
	}
	for_each(warning, &rec->warnings)
		print_line(out, "warning: %s", *warning);
}

/* One line, and one more for each blocker and warning. */
void report_summary(FILE *out, const struct record *rec)
{
	const char *prefix = out == stderr ? "ksu-update: " : "";

	if (rec->outcome == OUTCOME_RUNNING)
		print_line(out, "%san update is in its %s phase", prefix, record_phase_name(rec));
	else
		print_line(out, "%s%s", prefix, rec->message ?: "");
	report_trouble(out, rec);
}

static void print_field(FILE *out, const char *label, const char *text)
{
	if (text)
		print_line(out, ROW "%s", label, text);
}

static void print_kernel(FILE *out, const char *label, const struct kernel_run *kernel)
{
	if (kernel->release)
		print_line(out, ROW "%s%s%s", label, kernel->release,
			   kernel->kernel_id ? ", kernel id " : "", kernel->kernel_id ?: "");
}

static void print_processes(FILE *out, const struct record *rec)
{
	const char *label = rec->restored ? "Kept:" : "To keep:";

	for_each(process, &rec->processes) {
		const struct plan_entry *entry = plan_entry(rec, process->unit);

		if ((entry && entry->in_table) || losses_have(rec, process->pid))
			continue;
		print_line(out, ROW "pid %d (%s)%s%s", label, process->pid, process->comm,
			   process->unit ? " from " : "", process->unit ?: "");
		label = "";
	}
	if (rec->restored)
		print_line(out, ROW "%u threads, %u open files, %.1f MiB of memory", "In all:",
			   rec->kept.threads, rec->kept.files, rec->kept.memory_bytes / 1048576.0);
}

static void print_disconnects(FILE *out, const struct record *rec)
{
	const char *label = "May close:";

	for_each(item, &rec->disconnects) {
		if (item->fd == NO_NUMBER)
			print_line(out, ROW "pid %d, any socket", label, item->pid);
		else
			print_line(out, ROW "pid %d, fd %d", label, item->pid, item->fd);
		label = "";
	}
}

/* In a record of the first release, a unit that was left running until the jump has restarted. */
static enum row_kind row_kind_of(const struct plan_entry *entry)
{
	if (entry->action == ACTION_KEEP)
		return ROW_KEEP;
	if (entry->action == ACTION_BLOCK)
		return ROW_BLOCK;
	if (entry->connection ||
	    (ends_with(entry->name, ".scope") && strcmp(entry->name, "init.scope")))
		return ROW_END;
	return ROW_RESTART;
}

static void print_plan_rows(FILE *out, const struct record *rec, enum row_kind kind, int width)
{
	static const char *const words[NR_ROW_KINDS] = { "keep", "restart", "end", "block" };

	for_each(entry, &rec->units)
		if (entry->in_table && row_kind_of(entry) == kind)
			print_line(out, "%-*s  %-7s  %9u  %s", width, entry->name, words[kind],
				   entry->nr_processes, entry->reason ?: "");
}

/* The units that have processes or that stop, with those in the way last. */
void report_plan(FILE *out, const struct record *rec)
{
	int width = 0;

	for_each(entry, &rec->units)
		if (entry->in_table)
			width = MAX(width, (int)strlen(entry->name));
	if (!width)
		return;
	print_line(out, "%-*s  PLAN     PROCESSES  WHY", width, "UNIT");
	for (enum row_kind kind = 0; kind < NR_ROW_KINDS; kind++)
		print_plan_rows(out, rec, kind, width);
	fputc('\n', out);
}

static void print_units(FILE *out, const struct record *rec, enum action action, const char *label)
{
	for_each(entry, &rec->units) {
		if (entry->action != action)
			continue;
		print_line(out, ROW "%s%s%s", label, entry->name, entry->reason ? ": " : "",
			   entry->reason ?: "");
		label = "";
	}
}

static void print_phases(FILE *out, const struct record *rec)
{
	const char *label = "Phases:";

	for_each(phase, &rec->phases) {
		if (phase->duration_us == NO_NUMBER)
			print_line(out, ROW "%s", label, phase_names[phase->id]);
		else
			print_line(out, ROW "%-10s%8.3f s", label, phase_names[phase->id],
				   phase->duration_us / 1e6);
		label = "";
	}
	if (rec->restored)
		print_line(out, ROW "%.3f s", "Pause:", rec->pause_us / 1e6);
}

static void print_failure(FILE *out, const struct failure *failure)
{
	fputc('\n', out);
	print_line(out, "The last messages of %s:", failure->release);
	for_each(line, &failure->log)
		print_line(out, "  %s", *line);
}

void report_details(FILE *out, const struct record *rec)
{
	report_summary(out, rec);
	if (!rec->started)
		return;
	fputc('\n', out);
	if (!rec->dry_run)
		print_line(out, ROW "%ld, started %s", "Update:", rec->id, rec->started);
	print_kernel(out, "From:", &rec->from);
	print_kernel(out, "To:", &rec->to);
	print_field(out, "Kernel:", rec->next.kernel);
	print_field(out, "Initrd:", rec->next.initrd);
	print_field(out, "Command line:", rec->next.command_line);
	print_field(out, "Fallback:", rec->fallback.kernel);
	print_processes(out, rec);
	print_disconnects(out, rec);
	if (rec->whole_system) {
		fputc('\n', out);
		report_plan(out, rec);
	} else {
		print_units(out, rec, ACTION_STOP, "Stop:");
		print_units(out, rec, ACTION_LEAVE, "Leave:");
	}
	print_field(out, "Dump:", rec->dump);
	if (!rec->dry_run)
		print_phases(out, rec);
	if (rec->fell_back)
		print_failure(out, &rec->failure);
}

/* The worker's last word, which goes to the journal too. */
int save_and_report(struct record *rec)
{
	if (rec->outcome != OUTCOME_RUNNING)
		report_summary(record_exit_code(rec) ? stderr : stdout, rec);
	if (!record_save(rec))
		return 0;
	print_line(stderr, "cannot write %s: %m", rec->path);
	return -1;
}

// SPDX-License-Identifier: GPL-2.0
/* Puts the steps that lift a blocker into its remedies and its message. */
#include "advice/finding.h"
#include "record/blocker.h"

/* Of each action, a sentence names no more targets. Its command has them all. */
#define MOST_NAMES	3

static const struct {
	const char *before;
	const char *after;
} phrases[NR_REMEDY_ACTIONS] = {
	[REMEDY_RESTART]	= { "let ",	" restart" },
	[REMEDY_STOP]		= { "stop ",	"" },
	[REMEDY_END]		= { "end ",	"" },
	[REMEDY_UNMOUNT]	= { "unmount ",	"" },
};

/**
 * struct sentence - the parts of "To @goals, add @options, and run: @commands"
 * @goals: What the steps achieve.
 * @options: Those of ksu-update.
 * @commands: One line for a shell.
 * @program: The beginning of its last command, which may take more arguments.
 */
struct sentence {
	char *goals;
	char *options;
	char *commands;
	const char *program;
};

static void add_goal(struct sentence *sentence, const struct steps *steps,
		     enum remedy_action action)
{
	char *names __autofree = NULL;
	bool only_scopes = true;
	size_t count = 0;

	for_each(step, steps) {
		if (step->action != action)
			continue;
		if (++count <= MOST_NAMES)
			append(&names, "%s%s", names ? " and " : "", step->name);
		only_scopes &= ends_with(step->target, ".scope");
	}
	if (count > MOST_NAMES)
		append(&names, " and %zu more", count - MOST_NAMES);
	if (count)
		append(&sentence->goals, "%s%s%s%s", sentence->goals ? ", and " : "",
		       phrases[action].before, names,
		       action == REMEDY_RESTART && only_scopes ? " end" : phrases[action].after);
}

static void add_step(struct sentence *sentence, struct blocker *blocker, const struct step *step)
{
	char *argument __autofree = shell_quote(step->argument);
	struct remedy *remedy = list_add(&blocker->remedies);

	*remedy = (struct remedy){ .action = step->action, .target = step->target };
	if (!step->program) {
		append(&sentence->options, " --restart %s", argument);
		return;
	}
	remedy->command = internf("%s %s", step->program, argument);
	if (same_text(sentence->program, step->program))
		append(&sentence->commands, " %s", argument);
	else
		append(&sentence->commands, "%s%s", sentence->commands ? "; " : "",
		       remedy->command);
	sentence->program = step->program;
}

/* The commands come last, so that they can be copied. */
static void append_sentence(char **advice, const struct sentence *sentence)
{
	append(advice, "%sTo %s, ", *advice ? ". " : "", sentence->goals);
	if (sentence->options)
		append(advice, "add%s%s", sentence->options, sentence->commands ? ", and " : "");
	if (sentence->commands)
		append(advice, "run: %s", sentence->commands);
}

void put_into_words(struct blocker *blocker, const struct steps *steps)
{
	char *advice __autofree = NULL;
	struct sentence sentence = {};

	if (blocker->passing) {
		list_add(&blocker->remedies)->action = REMEDY_RETRY;
		append(&advice, "That usually passes, so try again");
	}
	for (enum remedy_action action = REMEDY_RESTART; action < NR_REMEDY_ACTIONS; action++) {
		add_goal(&sentence, steps, action);
		for_each(step, steps)
			if (step->action == action)
				add_step(&sentence, blocker, step);
	}
	if (steps->count)
		append_sentence(&advice, &sentence);
	else if (!advice && blocker->pid == 1 && blocker->kind == BLOCKER_FD)
		append(&advice, "If systemd holds it for a unit, such as a socket, stop that");
	blocker_describe(blocker, advice);
	free(sentence.goals);
	free(sentence.options);
	free(sentence.commands);
}

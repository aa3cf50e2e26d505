/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of the advice share. */
#ifndef KSU_FINDING_H
#define KSU_FINDING_H

#include <pwd.h>

#include "lib/mounts.h"
#include "plan/unit.h"

/**
 * struct step - one thing for the admin to do
 * @action: What is done.
 * @target: To what. Steps with the same target are the same.
 * @name: What a sentence calls the target.
 * @program: The beginning of the command, or NULL for an option of ksu-update.
 * @argument: Its last word, without quotes.
 */
struct step {
	enum remedy_action action;
	const char *target;
	const char *name;
	const char *program;
	const char *argument;
};

struct steps {
	LIST_MEMBERS(struct step);
};

/**
 * struct finding - a blocker, and what would lift it
 * @blocker: As it was found.
 * @steps: There are none if nothing is known to help, or if the reason itself says what does.
 * @excused: The plan stops all that it is about.
 * @leader: The index of the finding that it is reported under, or of one between the two.
 */
struct finding {
	struct blocker blocker;
	struct steps steps;
	bool excused;
	size_t leader;
};

struct findings {
	LIST_MEMBERS(struct finding);
};

/* A descriptor of a process. */
struct open_file {
	pid_t pid;
	int fd;
	dev_t dev;
	ino_t inode;
};

struct open_files {
	LIST_MEMBERS(struct open_file);
};

/**
 * struct survey - what is known of the machine
 * @rec: The record, with the plan.
 * @units: The units that are up, each with the fate that the plan gives it.
 * @excuses: The units that are to stop have yet to.
 * @mounts: The initial namespace's mounts.
 * @unmounts: Those of them that the admin is to unmount.
 * @files: All open files. They are listed when they are first needed.
 */
struct survey {
	const struct record *rec;
	struct units *units;
	bool excuses;
	struct mounts mounts;
	struct mounts unmounts;
	struct open_files files;
};

/* engines.c */
bool add_container_step(const char *unit, const struct passwd *user, struct steps *steps);

/* holders.c */
void add_file_holders(struct open_files *files, pid_t pid, int fd, struct pids *holders);
void add_namespace_members(pid_t pid, struct pids *members);
struct pids mount_users(const struct mounts *mounts, bool any_namespace);
pid_t culprit_of(const struct blocker *blocker, pid_t holder);
bool survives_sigterm(pid_t pid);

/* steps.c */
const struct step *steps_find(const struct steps *steps, const char *target);
void steps_add(struct steps *steps, struct step step);
struct step step_to_stop(const char *unit);
const char *as_user(const struct passwd *user);
void find_steps(struct survey *survey, struct finding *finding);

/* words.c */
void put_into_words(struct blocker *blocker, const struct steps *steps);

#endif /* KSU_FINDING_H */

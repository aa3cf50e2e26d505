/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What ties the kept units to the parts of the system that start afresh. All
 * that the next boot must know of it is in the record's "ties".
 */
#ifndef KSU_TIES_H
#define KSU_TIES_H

#include <sys/socket.h>

#include "worker/unit.h"

#define TIES_UNIT	"ksu-ties.service"

/* The arguments of one enable_save_state(), and the descriptors that they name. */
struct ties {
	struct ksu_tie *ties;
	size_t nr_ties;
	struct ksu_subtree *subtrees;
	size_t nr_subtrees;
};

/* A descriptor of another process. @copy is one of the same file in this. */
struct borrowed {
	pid_t pid;
	int fd;
	int copy;
	struct stat st;
};

typedef void (*borrower_t)(const struct borrowed *file, void *data);

/* ties.c */
int ties_plan(struct record *rec, json_object *units);
bool ties_need_unit(struct record *rec, const char *name);
void ties_attach(struct record *rec, struct ties *ties, struct ksu_save_attr *attr);
void ties_free(struct ties *ties);
void ties_generate(struct record *rec, const char *dir);
int ties_resume(struct record *rec);

json_object *ties_list(struct record *rec, const char *name);
bool has_text(json_object *list, const char *text);
void ties_drop_in(const char *dir, const char *unit, const char *fmt, ...) __printf(3, 4);
void ties_hold(struct ties *ties, const struct borrowed *file);
void ties_redeliver(struct ties *ties, const struct borrowed *file, char *greeting);
void ties_add_subtree(struct ties *ties, const char *path, unsigned int flags);

/* borrow.c */
pid_t unit_main_pid(const char *unit);
int borrow_each(pid_t pid, borrower_t visit, void *data);
char *borrowed_path(const struct borrowed *file);
char *borrowed_address(const struct borrowed *file, bool peer);
int borrowed_option(const struct borrowed *file, int name);

/* journal.c */
void journal_attach(struct ties *ties);
int journal_close(struct record *rec);
void journal_reopen(struct record *rec);

/* runtime.c */
int runtime_plan(struct record *rec, json_object *units);
void runtime_attach(struct record *rec, struct ties *ties);
void runtime_generate(struct record *rec, const char *dir);

/* sockets.c */
int sockets_plan(struct record *rec, json_object *units);
void sockets_attach(struct record *rec, struct ties *ties);
void sockets_make_way(struct record *rec);
void sockets_generate(struct record *rec, const char *dir);
int sockets_resume(void);

/* login.c */
void login_plan(struct record *rec, json_object *units);
void login_attach(struct record *rec, struct ties *ties);
int login_resume(struct record *rec);

#endif /* KSU_TIES_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of a terminal need of one another. */
#ifndef _KSU_KINDS_TTY_H
#define _KSU_KINDS_TTY_H

#include <linux/major.h>
#include <linux/tty.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/tty.h>

struct pts_fs_info;

static inline bool ksu_is_pty_master(const struct tty_struct *tty)
{
	return IS_ENABLED(CONFIG_UNIX98_PTYS) && tty->driver->major == UNIX98_PTY_MASTER_MAJOR;
}

static inline bool ksu_is_pty_slave(const struct tty_struct *tty)
{
	return IS_ENABLED(CONFIG_UNIX98_PTYS) && tty->driver->major == UNIX98_PTY_SLAVE_MAJOR;
}

/**
 * struct ksu_terminal - what ksu_restore_get() gives for a tty record
 * @tty: With a reference. Other than for a pty, NULL until a file is opened.
 * @master: The one file of a pty's master.
 */
struct ksu_terminal {
	struct tty_struct *tty;
	struct file *master;
};

/* Saves a terminal once, or refuses it. The caller holds a reference. */
ksu_id_t ksu_terminal_save(struct ksu_save *s, struct tty_struct *tty);
/* The same, for a file that has been hung up. */
ksu_id_t ksu_terminal_save_hung_up(struct ksu_save *s, struct tty_struct *tty);
/* Makes the locked @tty that of the record @obj, before its driver opens it. */
void ksu_terminal_attach(struct ksu_object *obj, struct tty_struct *tty);
/* The record of its settings. */
const struct ksu_termios_rec *ksu_termios_of(const struct ksu_object *terminal);

/* Returns whether TIOCCONS has redirected the console's output to @tty. */
bool ksu_tty_is_redirected(struct tty_struct *tty);
/* Returns the terminal @device, locked and with its count raised; or an ERR_PTR(). */
struct tty_struct *ksu_tty_open_by_driver(dev_t device, struct file *file);
/* Gives @file the operations that a hangup leaves a file with. */
void ksu_tty_set_hung_up(struct file *file);

bool ksu_is_devpts(const struct super_block *sb);
bool ksu_is_ptmx(const struct inode *inode);
/* Returns the ptmx node in the root of a devpts instance, without a reference. */
struct dentry *ksu_devpts_ptmx(const struct pts_fs_info *fsi);
/* Returns the variable behind the sysctl kernel.pty.max. */
int *ksu_devpts_limit(void);

/* Keeps input from the line discipline, and so from being echoed or raising signals. */
void ksu_tty_input_suspend(struct tty_struct *tty);
void ksu_tty_input_resume(struct tty_struct *tty);
/* The input must be held. */
void ksu_tty_input_save(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id);
int ksu_tty_input_restore(struct tty_struct *tty, const struct ksu_object *terminal);

/* The caller holds a reference to the line discipline, which is N_TTY. */
void ksu_n_tty_save(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id);
void ksu_n_tty_restore(struct tty_struct *tty, const struct ksu_n_tty_rec *rec);

/* Saves the pair once. ksu_restore_get() gives the file of its master. */
ksu_id_t ksu_pty_save(struct ksu_save *s, struct tty_struct *slave);

/* Whether it is a serial line that can be carried. */
bool ksu_is_serial(struct tty_struct *tty);
void ksu_serial_save(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id);
int ksu_serial_restore(struct tty_struct *tty, const struct ksu_serial_rec *rec);
/* Lets its output go, or drops it if the restore has failed. */
void ksu_serial_release(struct ksu_restore *r, struct tty_struct *tty,
			const struct ksu_object *serial);

static inline struct tty_struct *ksu_file_tty(const struct file *file)
{
	return ((struct tty_file_private *)file->private_data)->tty;
}

#endif /* _KSU_KINDS_TTY_H */

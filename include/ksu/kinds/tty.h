/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that save and restore terminals offer each other. */
#ifndef _KSU_KINDS_TTY_H
#define _KSU_KINDS_TTY_H

#include <linux/magic.h>
#include <linux/major.h>
#include <linux/tty.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/tty.h>

struct pts_fs_info;

#define KSU_HVC_MAJOR 229

static inline bool ksu_is_pty_master(const struct tty_struct *tty)
{
	return IS_ENABLED(CONFIG_UNIX98_PTYS) && tty->driver->major == UNIX98_PTY_MASTER_MAJOR;
}

static inline bool ksu_is_pty_slave(const struct tty_struct *tty)
{
	return IS_ENABLED(CONFIG_UNIX98_PTYS) && tty->driver->major == UNIX98_PTY_SLAVE_MAJOR;
}

/* Returns whether @inode is the node of a pty's slave in devpts. */
static inline bool ksu_is_pty_node(const struct inode *inode)
{
	return inode->i_sb->s_magic == DEVPTS_SUPER_MAGIC &&
	       imajor(inode) == UNIX98_PTY_SLAVE_MAJOR;
}

/**
 * struct ksu_terminal - what ksu_restore_get() returns for a tty record
 * @tty: The terminal, with a reference. For a console or a serial line, it is NULL
 *	until the first file is opened on it.
 * @master: For either side of a pty, the only file that is open on the master.
 */
struct ksu_terminal {
	struct tty_struct *tty;
	struct file *master;
};

/* Saves a terminal once, or refuses it. The caller must hold a reference to @tty. */
ksu_id_t ksu_terminal_save(struct ksu_save *s, struct tty_struct *tty);
/* Does the same for the terminal of a file that has been hung up. */
ksu_id_t ksu_terminal_save_hung_up(struct ksu_save *s, struct tty_struct *tty);
/*
 * Makes @tty the terminal of the record @obj, and suspends its input. The caller must
 * hold tty_lock(), and must not have called the driver's open() yet.
 */
void ksu_terminal_attach(struct ksu_object *obj, struct tty_struct *tty);
/* Returns the termios of the tty record @terminal, or NULL. */
const struct ksu_termios_rec *ksu_termios_of(const struct ksu_object *terminal);

/* Returns whether TIOCCONS has redirected the console's output to @tty. */
bool ksu_tty_is_redirected(struct tty_struct *tty);
/* Returns the terminal @device, locked and with its count raised; or an ERR_PTR(). */
struct tty_struct *ksu_tty_open_by_driver(dev_t device, struct file *file);
/* Gives @file the operations that a hangup leaves a file with. */
void ksu_tty_set_hung_up(struct file *file);

bool ksu_is_devpts(const struct super_block *sb);
/* Saves what a devpts has besides its options, as a child of its mount record @id. */
void ksu_devpts_save(struct ksu_save *s, struct super_block *sb, ksu_id_t id);
bool ksu_is_ptmx(const struct inode *inode);
/* Returns the ptmx node in the root of a devpts instance, without a reference. */
struct dentry *ksu_devpts_ptmx(const struct pts_fs_info *fsi);
/* Returns the variable behind the sysctl kernel.pty.max. */
int *ksu_devpts_limit(void);

/*
 * Keeps new input in the flip buffers, where it is not echoed and raises no signal,
 * until ksu_tty_input_resume() passes it on to the line discipline.
 */
void ksu_tty_input_suspend(struct tty_struct *tty);
void ksu_tty_input_resume(struct tty_struct *tty);
/* These two save and restore the flip buffers. The input must be suspended. */
void ksu_tty_input_save(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id);
int ksu_tty_input_restore(struct tty_struct *tty, const struct ksu_object *terminal);

/* The caller must hold a reference to the line discipline, which must be N_TTY. */
void ksu_n_tty_save(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id);
void ksu_n_tty_restore(struct tty_struct *tty, const struct ksu_n_tty_rec *rec);

/* Saves a pty pair once. For its record, ksu_restore_get() returns the master's file. */
ksu_id_t ksu_pty_save(struct ksu_save *s, struct tty_struct *slave);
/* Saves the pty whose node is at @path, as a child of the path record @id. */
void ksu_pty_place_save(struct ksu_save *s, const struct path *path, ksu_id_t id);
/* Returns the node for the pty_place record @obj with a reference, or an ERR_PTR(). */
struct dentry *ksu_pty_place_find(struct ksu_restore *r, const struct ksu_object *obj);

/* Returns whether @tty is a hypervisor's console that can be carried, and checks it if so. */
bool ksu_hvc_save(struct ksu_save *s, struct tty_struct *tty);
/* Waits for such a console to appear. If it does not, opening it fails, and that names it. */
void ksu_hvc_await(unsigned int minor);

/* Returns whether @tty is a serial line of a driver that is supported. */
bool ksu_is_serial(struct tty_struct *tty);
void ksu_serial_save(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id);
int ksu_serial_restore(struct tty_struct *tty, const struct ksu_serial_rec *rec);
/*
 * Lets the restored output be sent. If the restore has failed, it drops that output
 * instead. If the carrier has dropped during the pause, it drops the output and hangs
 * the line up.
 */
void ksu_serial_release(struct ksu_restore *r, struct tty_struct *tty,
			const struct ksu_object *serial);

static inline struct tty_struct *ksu_file_tty(const struct file *file)
{
	return ((struct tty_file_private *)file->private_data)->tty;
}

#endif /* _KSU_KINDS_TTY_H */

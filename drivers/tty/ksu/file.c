// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the open files of terminals.
 *
 * A restored file has the name and the terminal that it had before. That holds even
 * for /dev/tty, /dev/tty0 and /dev/console, which may lead to another terminal by
 * then.
 */

#include <linux/file.h>
#include <linux/ksu_tty.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/tty.h>

#include "../tty.h"

/**
 * struct reopen_request - what tty_open_file() asks of the hook in tty_open()
 * @task: The task that is opening a kept terminal at the moment, or NULL.
 * @terminal: The tty record of the terminal to open.
 * @hung_up: The file had been hung up.
 */
struct reopen_request {
	struct task_struct *task;
	struct ksu_object *terminal;
	bool hung_up;
};

DEFINE_KSU_RESTORE_SLOT(reopening, struct reopen_request, NULL, NULL);

static bool tty_owns_file(struct file *file)
{
	return file->f_op->release == tty_release;
}

static ksu_id_t tty_save_file(struct ksu_save *s, struct file *file)
{
	struct tty_struct *tty = ksu_file_tty(file);
	struct ksu_tty_file_rec rec = { .hung_up = tty_hung_up_p(file) };

	rec.tty = rec.hung_up ? ksu_terminal_save_hung_up(s, tty) : ksu_terminal_save(s, tty);
	if (ksu_is_pty_slave(tty) && file_inode(file)->i_sb->s_magic == DEVPTS_SUPER_MAGIC)
		rec.mount = ksu_mount_save(s, file->f_path.mnt);
	else if (!ksu_is_pty_master(tty))
		rec.path = ksu_path_save(s, &file->f_path);
	return ksu_emit(s, tty_file, 0, 0, &rec);
}

static const char *tty_file_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_tty_file_rec *rec = ksu_rec(obj, tty_file);
	const struct ksu_tty_rec *tty = ksu_rec(ksu_image_object(image, rec->tty), tty);

	if (!!rec->path + !!rec->mount + tty->is_master != 1 || (rec->mount && !tty->pty))
		return "it names no device node, or more than one";
	return NULL;
}

bool ksu_tty_is_reopening(void)
{
	struct ksu_restore *r = ksu_current_restore();

	return r && reopening(r)->task == current;
}

/* Returns the terminal of the record @obj, locked, with its count raised for @file. */
static struct tty_struct *get_locked_tty(struct ksu_object *obj, struct file *file)
{
	const struct ksu_tty_rec *rec = ksu_rec(obj, tty);
	struct ksu_terminal *terminal = obj->live;
	struct tty_struct *tty = terminal->tty;

	/* The restore has the master open, so the slave cannot be in its final close. */
	if (rec->pty) {
		tty_lock(tty);
		tty->count++;
		return tty;
	}
	tty = ksu_tty_open_by_driver(MKDEV(rec->major, rec->minor), file);
	if (!IS_ERR(tty) && !terminal->tty)
		ksu_terminal_attach(obj, tty);
	return tty;
}

/*
 * Works like tty_open(), but does not wait for a carrier, and does not make the
 * terminal the controlling terminal of the current task.
 */
int ksu_tty_reopen(struct inode *inode, struct file *file)
{
	const struct reopen_request *request = reopening(ksu_current_restore());
	struct tty_struct *tty;
	int err = tty_alloc_file(file);

	if (err)
		return err;
	tty = get_locked_tty(request->terminal, file);
	if (IS_ERR(tty)) {
		tty_free_file(file);
		return PTR_ERR(tty);
	}
	tty_add_file(tty, file);

	if (request->hung_up) {
		ksu_tty_set_hung_up(file);
	} else {
		err = tty->ops->open(tty, file);
		if (!err && tty->ldisc)
			clear_bit(TTY_HUPPED, &tty->flags);
	}
	tty_unlock(tty);
	if (err)
		tty_release(inode, file);
	return err;
}

/* Returns whether opening @inode calls tty_open(). */
static bool is_tty_node(const struct inode *inode)
{
	return S_ISCHR(inode->i_mode) &&
	       (imajor(inode) == TTY_MAJOR || imajor(inode) == UNIX98_PTY_SLAVE_MAJOR ||
		imajor(inode) == KSU_HVC_MAJOR ||
		(imajor(inode) == TTYAUX_MAJOR && iminor(inode) <= 1));
}

static int find_node(struct ksu_restore *r, const struct ksu_tty_file_rec *rec,
		     struct tty_struct *tty, struct path *node)
{
	void *found = rec->path ? ksu_restore_get(r, rec->path) : ksu_mount_get(r, rec->mount);

	if (IS_ERR_OR_NULL(found))
		return PTR_ERR(found) ?: -ENOENT;
	if (rec->path)
		*node = *(struct path *)found;
	else
		*node = (struct path){ .mnt = found, .dentry = tty->driver_data };
	if (node->mnt->mnt_sb != node->dentry->d_sb || !is_tty_node(d_inode(node->dentry)))
		return -ENOTTY;
	return 0;
}

static struct file *tty_open_file(struct ksu_restore *r, struct ksu_object *obj,
				  unsigned int flags, const struct cred *cred)
{
	const struct ksu_tty_file_rec *rec = ksu_rec(obj, tty_file);
	struct ksu_object *tty = ksu_image_object(&r->image, rec->tty);
	struct ksu_terminal *terminal = ksu_restore_get(r, rec->tty);
	struct path node;
	struct file *file;
	int err;

	if (IS_ERR(terminal))
		return ERR_CAST(terminal);
	if (ksu_rec(tty, tty)->is_master)
		return get_file(terminal->master);
	err = find_node(r, rec, terminal->tty, &node);
	if (err)
		return ERR_PTR(err);

	reopening(r)->terminal = tty;
	reopening(r)->hung_up = rec->hung_up;
	reopening(r)->task = current;
	file = dentry_open(&node, flags | O_NONBLOCK, cred);
	reopening(r)->task = NULL;
	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot open terminal %pd2: %pe", node.dentry,
				 file);
	return file;
}

static const struct ksu_kind tty_file_kind = {
	.owns_file	= tty_owns_file,
	.save_file	= tty_save_file,
	.validate	= tty_file_validate,
	.open_file	= tty_open_file,
};

ksu_register_kind(tty_file, tty_file_kind);

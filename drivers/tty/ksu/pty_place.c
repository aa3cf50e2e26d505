// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores a path that leads to the node of a pty in devpts, but is no open terminal.
 * The root of the bind mount on a container's /dev/console is one. That node comes and goes
 * with its pty, so the path is found through the pty.
 */

#include <linux/tty.h>
#include <linux/devpts_fs.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/tty.h>
#include <ksu/schema/container_mount.h>

/* A terminal is released under tty_mutex, and only after its node has let go of it. */
static struct tty_struct *get_slave(struct dentry *node)
{
	guard(mutex)(&tty_mutex);
	return tty_kref_get(devpts_get_priv(node));
}

static void put_slave(struct ksu_save *s, void *slave, ksu_id_t id)
{
	tty_kref_put(slave);
}

/* A terminal is saved with its pty, and only the former holds on to the master. */
static void save_place(struct ksu_save *s, void *slave, ksu_id_t path)
{
	struct ksu_pty_place_rec rec;

	ksu_terminal_save(s, slave);
	rec.pty = ksu_save_find(s, pty, slave);
	ksu_emit(s, pty_place, 0, path, &rec);
}

void ksu_pty_place_save(struct ksu_save *s, const struct path *path, ksu_id_t id)
{
	struct tty_struct *slave = get_slave(path->dentry);

	if (!slave)
		ksu_refuse_path(s, "the name", path, "is that of a terminal that has been closed");
	else if (!ksu_save_on_undo(s, put_slave, slave, 0))
		ksu_save_later(s, save_place, slave, id);
}

struct dentry *ksu_pty_place_find(struct ksu_restore *r, const struct ksu_object *obj)
{
	struct file *master = ksu_restore_get(r, ksu_rec(obj, pty_place)->pty);

	return IS_ERR(master) ? ERR_CAST(master) : dget(ksu_file_tty(master)->link->driver_data);
}

/* The record is plain data. The kind only tells the old kernel that this one acts on it. */
static const struct ksu_kind place_kind = {};

ksu_register_kind(pty_place, place_kind);

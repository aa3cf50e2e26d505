// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores pseudo-terminals, each as a pair of a master and a slave.
 *
 * The restore opens a master for every pair. If the master was closed at the save, the
 * restore has the only reference to it, and it closes again when that is dropped.
 */

#include <linux/file.h>
#include <linux/ksu_tty.h>
#include <linux/mount.h>
#include <linux/xarray.h>
#include <ksu/compat/core.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/tty.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/fs.h>

/*
 * The numbers of the kept ptys, which no other pty may take. This is static because
 * any task that opens /dev/ptmx looks here, from early boot on. The XArray's own
 * lock guards it.
 */
static DEFINE_XARRAY(reserved_indexes);

/**
 * struct index_request - what open_master() asks of the hook in devpts_new_index()
 * @task: The task that is creating a kept pty at the moment, or NULL.
 * @index: The number that the pty must get.
 */
struct index_request {
	struct task_struct *task;
	unsigned int index;
};

DEFINE_KSU_RESTORE_SLOT(requested, struct index_request, NULL, NULL);

/*
 * Returns a file that is open on @tty, with a reference, or NULL. For a slave, only a
 * file that was opened through devpts counts, and not one that was opened as /dev/tty.
 */
static struct file *get_open_file(struct tty_struct *tty)
{
	struct tty_file_private *open;
	struct file *found = NULL;

	spin_lock(&tty->files_lock);
	list_for_each_entry(open, &tty->tty_files, list) {
		struct file *file = open->file;

		if ((ksu_is_pty_master(tty) || ksu_is_devpts(file_inode(file)->i_sb)) &&
		    atomic_long_inc_not_zero(&file->f_count)) {
			found = file;
			break;
		}
	}
	spin_unlock(&tty->files_lock);
	return found;
}

/*
 * Refuses one side of a pty if anything but the kept processes has it open. Files that
 * have been hung up do not count, since they can no longer affect the pty.
 */
static void check_side(struct ksu_save *s, struct tty_struct *tty)
{
	const char *side = ksu_is_pty_master(tty) ? "the master of " : "";
	struct tty_file_private *open;

	spin_lock(&tty->files_lock);
	list_for_each_entry(open, &tty->tty_files, list) {
		const struct ksu_outsider *outsider = ksu_outsider_of(s, open->file);

		if (tty_hung_up_p(open->file) || (!outsider && ksu_save_find(s, file, open->file)))
			continue;
		if (outsider)
			ksu_refuse(s, "%sterminal /dev/pts/%d is open in pid %d (%s), which is not kept; keep that too",
				   side, tty->index, outsider->pid, outsider->comm);
		else
			ksu_refuse(s, "%sterminal /dev/pts/%d is open outside the kept processes",
				   side, tty->index);
		break;
	}
	spin_unlock(&tty->files_lock);
}

static void check_users(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct tty_struct *slave = live;

	/* The first call of ksu_outsider_of() may sleep, so make it before taking a spinlock. */
	ksu_outsider_of(s, slave);
	check_side(s, slave->link);
	check_side(s, slave);
}

static void save_node(struct ksu_save *s, const struct path *node, struct ksu_pty_rec *rec)
{
	struct kstat stat;

	if (ksu_refuse_error(s, vfs_getattr_nosec(node, &stat, STATX_BASIC_STATS, 0),
			     "read the terminal's attributes"))
		return;
	rec->mode = stat.mode & S_IALLUGO;
	rec->uid = from_kuid(&init_user_ns, stat.uid);
	rec->gid = from_kgid(&init_user_ns, stat.gid);
	rec->atime = stat.atime.tv_sec;
	rec->mtime = stat.mtime.tv_sec;
}

/* Returns a mount of @devpts with a reference, or NULL. A terminal can outlast its container. */
static struct vfsmount *get_mount(struct super_block *devpts, const struct file *pin)
{
	if (pin && file_inode(pin)->i_sb == devpts)
		return ksu_mount_of(devpts) ?: mntget(pin->f_path.mnt);
	return ksu_mount_of(devpts);
}

/*
 * Saves the path of ptmx, and the attributes of the slave's node in devpts. That node
 * exists only while the master, or a file on the node itself, is open.
 */
static void save_names(struct ksu_save *s, struct tty_struct *slave, struct file *master,
		       struct ksu_pty_rec *rec)
{
	struct dentry *ptmx_dentry = ksu_devpts_ptmx(slave->link->driver_data);
	struct file *pin = master ? get_file(master) : get_open_file(slave);
	struct path ptmx = { .mnt = get_mount(ptmx_dentry->d_sb, pin), .dentry = ptmx_dentry };
	struct path node = { .mnt = ptmx.mnt, .dentry = slave->driver_data };

	if (!ptmx.mnt) {
		ksu_refuse(s, "the devpts of terminal %s is not mounted", tty_name(slave));
	} else {
		rec->ptmx = ksu_path_save(s, master ? &master->f_path : &ptmx);
		if (pin)
			save_node(s, &node, rec);
	}
	mntput(ptmx.mnt);
	if (pin)
		fput(pin);
}

ksu_id_t ksu_pty_save(struct ksu_save *s, struct tty_struct *slave)
{
	struct ksu_pty_rec rec = { .index = slave->index };
	struct file *master;
	ksu_id_t id;

	if (!ksu_save_once(s, pty, slave, &id))
		return id;

	master = get_open_file(slave->link);
	save_names(s, slave, master, &rec);
	ksu_terminal_save(s, slave);
	if (master) {
		ksu_terminal_save(s, slave->link);
		if (tty_hung_up_p(master))
			ksu_refuse(s, "the master of terminal /dev/pts/%d has been hung up, which cannot be carried",
				   slave->index);
		rec.access = master->f_flags & O_ACCMODE;
		rec.locked = test_bit(TTY_PTY_LOCK, &slave->link->flags);
		rec.packet_mode = slave->link->ctrl.packet;
		rec.packet_status = slave->ctrl.pktstatus;
		fput(master);
	}
	ksu_save_last(s, check_users, slave, id);
	return ksu_emit(s, pty, id, 0, &rec);
}

static int pty_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	return xa_err(xa_store(&reserved_indexes, ksu_rec(obj, pty)->index, xa_mk_value(1),
			       GFP_KERNEL));
}

/*
 * The caller holds devpts_mutex, which is private to drivers/tty/pty.c. So the restore
 * never finds its number taken by another task that is in the loop below.
 */
int ksu_pty_alloc_index(struct ida *ida, unsigned int max)
{
	struct ksu_restore *r = ksu_current_restore();
	int index = -1;

	if (r && requested(r)->task == current)
		return ida_alloc_range(ida, requested(r)->index, min(requested(r)->index, max),
				       GFP_KERNEL);
	for (;;) {
		index = ida_alloc_range(ida, index + 1, max, GFP_KERNEL);
		if (index < 0 || !xa_load(&reserved_indexes, index))
			return index;
		ida_free(ida, index);
	}
}

static struct file *open_master(struct ksu_restore *r, const struct path *ptmx,
				const struct ksu_pty_rec *rec)
{
	struct file *master;

	if (!ksu_is_ptmx(d_inode(ptmx->dentry)))
		return ERR_PTR(-ENOTTY);
	requested(r)->index = rec->index;
	requested(r)->task = current;
	master = ksu_without_limit(*ksu_devpts_limit(), INT_MAX,
				   dentry_open(ptmx, rec->access, current_cred()));
	requested(r)->task = NULL;
	return master;
}

static void *pty_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_pty_rec *rec = ksu_rec(obj, pty);
	const struct path *ptmx = ksu_restore_get(r, rec->ptmx);
	struct file *master;

	if (IS_ERR_OR_NULL(ptmx))
		return ERR_PTR(PTR_ERR(ptmx) ?: -ENOENT);
	master = open_master(r, ptmx, rec);
	if (IS_ERR(master))
		ksu_restore_fail(r, PTR_ERR(master), "cannot create /dev/pts/%u: %pe", rec->index,
				 master);
	else
		clear_bit(TTY_PTY_LOCK, &ksu_file_tty(master)->flags);
	return master;
}

/* Restores the node's owner, mode and times. The times tell how long a login has been idle. */
static int pty_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct dentry *node = ksu_file_tty(obj->live)->link->driver_data;
	const struct ksu_pty_rec *rec = ksu_rec(obj, pty);
	struct iattr times = {
		.ia_valid = ATTR_ATIME | ATTR_ATIME_SET | ATTR_MTIME | ATTR_MTIME_SET,
		.ia_atime.tv_sec = rec->atime,
		.ia_mtime.tv_sec = rec->mtime,
	};
	int err = ksu_set_attributes(node, rec->mode, rec->uid, rec->gid);

	guard(rwsem_write)(&d_inode(node)->i_rwsem);
	return err ?: notify_change(&nop_mnt_idmap, node, &times, NULL);
}

/*
 * Packet mode is turned on only now. Otherwise the master would get status packets for
 * the changes that the restore makes to the slave.
 */
static void pty_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_pty_rec *rec = ksu_rec(obj, pty);
	struct tty_struct *master = ksu_file_tty(obj->live);

	assign_bit(TTY_PTY_LOCK, &master->flags, rec->locked);
	spin_lock_irq(&master->ctrl.lock);
	master->link->ctrl.pktstatus = rec->packet_status;
	master->ctrl.packet = rec->packet_mode;
	spin_unlock_irq(&master->ctrl.lock);
}

static void pty_put(struct ksu_restore *r, struct ksu_object *obj)
{
	xa_erase(&reserved_indexes, ksu_rec(obj, pty)->index);
	if (obj->live)
		fput(obj->live);
}

static const struct ksu_kind pty_kind = {
	.reserve	= pty_reserve,
	.create		= pty_create,
	.link		= pty_link,
	.commit		= pty_commit,
	.put		= pty_put,
};

ksu_register_kind(pty, pty_kind);

// SPDX-License-Identifier: GPL-2.0
/* Saves and restores descriptor tables. */

#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/init_task.h>
#include <linux/sched/task.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/file_tails.h>
#include <ksu/schema/fs.h>

static void save_fd(struct ksu_save *s, struct files_struct *files, unsigned int fd,
		    struct file *file, ksu_id_t table)
{
	struct ksu_fd_rec rec = { .nr = fd };

	s->where.kind = KSU_BLOCKER_FD;
	s->where.fd = fd;
	rec.file = ksu_file_save(s, file);
	scoped_guard(rcu)
		rec.cloexec = ksu_close_on_exec(fd, files);
	ksu_emit(s, fd, 0, table, &rec);
}

/* Only the parked tasks could close these files, so the files last as long as the save. */
ksu_id_t ksu_fd_table_save(struct ksu_save *s, struct task_struct *task)
{
	struct ksu_fd_table_rec rec = {};
	struct ksu_where where = s->where;
	struct file *file;
	ksu_id_t id;

	if (!ksu_save_once(s, fd_table, task->files, &id) ||
	    ksu_refuse_shared(s, task->files, "the descriptor table"))
		return id;

	for (unsigned int fd = 0; (file = ksu_next_file(task, &fd)); fd++) {
		save_fd(s, task->files, fd, file, id);
		fput(file);
		cond_resched();
	}
	s->where = where;
	return ksu_emit(s, fd_table, id, 0, &rec);
}

static int restore_fd(struct ksu_restore *r, struct files_struct *files,
		      const struct ksu_fd_rec *rec)
{
	struct file *file = ksu_restore_get(r, rec->file);
	int err;

	if (IS_ERR(file))
		return PTR_ERR(file);

	/*
	 * The admin may have raised fs.nr_open in the old kernel. A table grows by
	 * whole words of its bitmaps, so the limit is rounded up.
	 */
	sysctl_nr_open = max(sysctl_nr_open,
			     min(ALIGN(rec->nr + 1, BITS_PER_LONG), sysctl_nr_open_max));

	err = ksu_install_fd(files, rec->nr, file, rec->cloexec ? O_CLOEXEC : 0);
	if (err)
		ksu_restore_fail(r, err, "cannot restore descriptor %u", rec->nr);
	return err;
}

static void *fd_table_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct fd_range all = { 0, UINT_MAX };
	struct files_struct *files = dup_fd(&init_files, &all);
	struct ksu_object *fd;

	if (IS_ERR(files))
		return files;
	ksu_for_each_child(fd, obj, fd) {
		int err = restore_fd(r, files, ksu_rec(fd, fd));

		if (err) {
			put_files_struct(files);
			return ERR_PTR(err);
		}
		cond_resched();
	}
	return files;
}

int ksu_fd_table_install(struct ksu_restore *r, ksu_id_t id)
{
	struct files_struct *files = ksu_restore_get(r, id);

	if (IS_ERR_OR_NULL(files))
		return files ? PTR_ERR(files) : -EINVAL;

	atomic_inc(&files->count);
	task_lock(current);
	swap(current->files, files);
	task_unlock(current);
	if (files)
		put_files_struct(files);
	return 0;
}

/*
 * This also runs as &ksu_kind.commit. As long as the restore has a reference to the
 * table, exec would make a copy of it, and the process would be left without the POSIX
 * locks that the table owns.
 */
static void fd_table_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		put_files_struct(obj->live);
	obj->live = NULL;
}

static const struct ksu_kind fd_table_kind = {
	.create	= fd_table_create,
	.commit	= fd_table_put,
	.put	= fd_table_put,
};

ksu_register_kind(fd_table, fd_table_kind);

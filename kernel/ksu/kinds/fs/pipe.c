// SPDX-License-Identifier: GPL-2.0
/* Saves and restores pipes and FIFOs, with the data that has not been read from them. */

#include <linux/cred.h>
#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/log2.h>
#include <linux/pipe_fs_i.h>
#include <linux/sched/user.h>
#include <linux/xarray.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/disconnect.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/file_tails.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/fs.h>

/* The number of open files that the save has found for each pipe, by the id of the pipe. */
DEFINE_KSU_SAVE_XARRAY(ends_found);

/* A buffer that came from splice() may span pages. */
static void save_buffer(struct ksu_save *s, struct pipe_buffer *buf, ksu_id_t id)
{
	struct ksu_pipe_buffer_rec rec = { .packet = buf->flags & PIPE_BUF_FLAG_PACKET };
	size_t end = buf->offset + buf->len, len;

	for (size_t pos = buf->offset; pos < end; pos += len) {
		void *page = kmap_local_page(nth_page(buf->page, pos >> PAGE_SHIFT));

		len = min(end - pos, PAGE_SIZE - offset_in_page(pos));
		ksu_blob_append(s, &rec.data, page + offset_in_page(pos), len);
		kunmap_local(page);
	}
	if (buf->flags & PIPE_BUF_FLAG_CAN_MERGE)
		rec.room = PAGE_SIZE - end;
	ksu_emit(s, pipe_buffer, 0, id, &rec);
}

static void save_buffers(struct ksu_save *s, struct pipe_inode_info *pipe, ksu_id_t id)
{
	guard(mutex)(&pipe->mutex);
	for (unsigned int slot = pipe->tail; slot != pipe->head; slot++) {
		struct pipe_buffer *buf = pipe_buf(pipe, slot);

		if (ksu_refuse_error(s, pipe_buf_confirm(pipe, buf), "read the pipe"))
			return;
		save_buffer(s, buf, id);
	}
}

/*
 * Checks that all open files of the pipe are carried. Counting them also catches a file
 * that is in no descriptor table, such as one in flight on a Unix socket.
 */
static void check_ends(struct ksu_save *s, void *live, ksu_id_t id)
{
	unsigned long found = xa_to_value(xa_erase(ends_found(s), id));
	struct file *file = live;
	const char *what = ksu_is_fifo(file) ? "the FIFO" : "the pipe";
	const struct ksu_outsider *outsider = ksu_outsider_of(s, file_inode(file));

	if (outsider)
		ksu_disconnect_or_refuse(s, "%s is shared with pid %d (%s), which is not kept",
					 what, outsider->pid, outsider->comm);
	else if (found != READ_ONCE(file_inode(file)->i_pipe->files))
		ksu_disconnect_or_refuse(s, "%s has an end that no kept process holds", what);
}

/*
 * A FIFO may have been opened in another mount namespace: logind opens one in its own
 * sandbox and passes it on. The mount makes no difference to a FIFO, so in that case
 * any path to the inode will do. If its file system is mounted nowhere, as after the end
 * of a container, there is no other path than its own.
 */
static ksu_id_t save_fifo_path(struct ksu_save *s, struct file *file)
{
	struct vfsmount *other = ksu_mount_of(file_inode(file)->i_sb);

	mntput(other);
	if (other && ksu_is_foreign_mount(file->f_path.mnt, s->where.task))
		return ksu_inode_save(s, file_inode(file));
	return ksu_path_save(s, &file->f_path);
}

static void save_pipe(struct ksu_save *s, struct file *file, ksu_id_t id)
{
	struct pipe_inode_info *pipe = file->private_data;
	struct inode *inode = file_inode(file);
	struct ksu_pipe_rec rec = {
		.slots = pipe->max_usage,
		.user = from_kuid(&init_user_ns, pipe->user->uid),
	};

	if (ksu_is_fifo(file)) {
		rec.path = save_fifo_path(s, file);
	} else {
		rec.ino = inode->i_ino;
		rec.mode = inode->i_mode & S_IALLUGO;
		rec.uid = i_uid_read(inode);
		rec.gid = i_gid_read(inode);
	}
	if (pipe_has_watch_queue(pipe))
		ksu_refuse(s, "a notification pipe cannot be carried");
	else
		save_buffers(s, pipe, id);
	ksu_save_last(s, check_ends, file, id);
	ksu_emit(s, pipe, id, 0, &rec);
}

static ksu_id_t pipe_end_save_file(struct ksu_save *s, struct file *file)
{
	struct pipe_inode_info *pipe = file->private_data;
	struct ksu_pipe_end_rec rec = {
		.awaits_writer = ksu_pipe_version(file) == pipe->w_counter,
		.nowait = KSU_PIPE_NOWAIT ? !!(file->f_mode & FMODE_NOWAIT) : !ksu_is_fifo(file),
	};
	unsigned long found = 1;

	if (ksu_save_once(s, pipe, pipe, &rec.pipe))
		save_pipe(s, file, rec.pipe);
	else
		found += xa_to_value(xa_load(ends_found(s), rec.pipe) ?: xa_mk_value(0));
	ksu_refuse_error(s, xa_err(xa_store(ends_found(s), rec.pipe, xa_mk_value(found),
					    GFP_KERNEL)), "count the ends of the pipe");
	return ksu_emit(s, pipe_end, 0, 0, &rec);
}

static const char *pipe_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_pipe_rec *rec = ksu_rec(obj, pipe);
	struct ksu_object *child;
	unsigned int used = 0;

	if (!is_power_of_2(rec->slots))
		return "bad pipe size";
	ksu_for_each_child(child, obj, pipe_buffer) {
		const struct ksu_pipe_buffer_rec *buf = ksu_rec(child, pipe_buffer);

		if (++used > rec->slots)
			return "the pipe holds more than its size";
		if (buf->data.len > PAGE_SIZE << MAX_PAGE_ORDER ||
		    (buf->room && buf->room + buf->data.len > PAGE_SIZE))
			return "bad pipe buffer";
	}
	return NULL;
}

static struct file *open_anonymous(const struct ksu_pipe_rec *rec)
{
	struct file *ends[2], *file;
	struct inode *inode;
	int err = create_pipe_files(ends, 0);

	if (err)
		return ERR_PTR(err);
	inode = file_inode(ends[0]);
	inode->i_ino = rec->ino;
	inode->i_mode = S_IFIFO | rec->mode;
	i_uid_write(inode, rec->uid);
	i_gid_write(inode, rec->gid);

	file = dentry_open(&ends[0]->f_path, O_RDWR, current_cred());
	ksu_fput_sync(ends[1]);
	ksu_fput_sync(ends[0]);
	return file;
}

static struct file *open_fifo(struct ksu_restore *r, const struct ksu_pipe_rec *rec)
{
	const struct path *path = ksu_restore_get(r, rec->path);

	if (IS_ERR(path))
		return ERR_CAST(path);
	if (!S_ISFIFO(d_inode(path->dentry)->i_mode))
		return ERR_PTR(-ENXIO);
	return dentry_open(path, O_RDWR, current_cred());
}

static int set_size(struct pipe_inode_info *pipe, const struct ksu_pipe_rec *rec)
{
	struct user_struct *user = alloc_uid(make_kuid(&init_user_ns, rec->user));
	unsigned int accounted = pipe->nr_accounted;
	int err;

	lockdep_assert_held(&pipe->mutex);

	err = user ? pipe_resize_ring(pipe, rec->slots) : -ENOMEM;
	if (!err) {
		account_pipe_buffers(pipe->user, accounted, 0);
		swap(pipe->user, user);
		account_pipe_buffers(pipe->user, 0, pipe->nr_accounted);
	}
	free_uid(user);
	return err;
}

static int add_buffer(struct pipe_inode_info *pipe, const struct ksu_pipe_buffer_rec *rec)
{
	unsigned int order = get_order(rec->data.len ?: 1);
	struct page *page = alloc_pages(GFP_KERNEL_ACCOUNT | __GFP_COMP, order);
	struct pipe_buffer *buf = pipe_buf(pipe, pipe->head);

	lockdep_assert_held(&pipe->mutex);

	if (!page)
		return -ENOMEM;
	*buf = (struct pipe_buffer){
		.page = page,
		.offset = rec->room ? PAGE_SIZE - rec->room - rec->data.len : 0,
		.len = rec->data.len,
		.ops = order ? &nosteal_pipe_buf_ops : ksu_anon_pipe_buf_ops(),
		.flags = (rec->packet ? PIPE_BUF_FLAG_PACKET : 0) |
			 (rec->room ? PIPE_BUF_FLAG_CAN_MERGE : 0),
	};
	memcpy(page_address(page) + buf->offset, rec->data.data, buf->len);
	pipe->head++;
	return 0;
}

static int fill_pipe(struct ksu_restore *r, struct file *file, struct ksu_object *obj)
{
	struct pipe_inode_info *pipe = file->private_data;
	struct ksu_object *child;
	int err;

	guard(mutex)(&pipe->mutex);
	if (!pipe_empty(pipe->head, pipe->tail))
		return ksu_restore_fail(r, -EBUSY, "FIFO %pD4 is in use already", file);
	err = set_size(pipe, ksu_rec(obj, pipe));
	ksu_for_each_child(child, obj, pipe_buffer)
		err = err ?: add_buffer(pipe, ksu_rec(child, pipe_buffer));
	return err;
}

/*
 * The live object is a file that is open for both reading and writing, so that opening
 * the ends of a FIFO does not wait for a partner.
 */
static void *pipe_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_pipe_rec *rec = ksu_rec(obj, pipe);
	struct file *file = rec->path ? open_fifo(r, rec) : open_anonymous(rec);
	int err;

	if (IS_ERR(file))
		return file;
	file->f_mode |= FMODE_NONOTIFY;
	err = fill_pipe(r, file, obj);
	if (err) {
		fput(file);
		return ERR_PTR(err);
	}
	return file;
}

static struct file *pipe_end_open_file(struct ksu_restore *r, struct ksu_object *obj,
				       unsigned int flags, const struct cred *cred)
{
	const struct ksu_pipe_end_rec *rec = ksu_rec(obj, pipe_end);
	struct file *file, *both = ksu_restore_get(r, rec->pipe);

	if (IS_ERR(both))
		return both;
	file = dentry_open(&both->f_path, flags & O_ACCMODE, cred);
	if (!IS_ERR(file) && rec->nowait && KSU_PIPE_NOWAIT)
		file->f_mode |= FMODE_NOWAIT;
	obj->live = file;
	return file;
}

/* Every end is open by now, so the file that pipe_create() has opened can be closed. */
static int pipe_link(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_fput_sync(obj->live);
	obj->live = NULL;
	return 0;
}

static int pipe_end_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *file = obj->live;

	if (file && ksu_rec(obj, pipe_end)->awaits_writer)
		ksu_pipe_version(file) = file_inode(file)->i_pipe->w_counter;
	return 0;
}

static void pipe_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		fput(obj->live);
}

static const struct ksu_kind pipe_kind = {
	.validate	= pipe_validate,
	.create		= pipe_create,
	.link		= pipe_link,
	.put		= pipe_put,
	.outlives_users	= true,
};

ksu_register_kind(pipe, pipe_kind);

static const struct ksu_kind pipe_end_kind = {
	.owns_file	= ksu_is_pipe_or_fifo,
	.save_file	= pipe_end_save_file,
	.open_file	= pipe_end_open_file,
	.link		= pipe_end_link,
};

ksu_register_kind(pipe_end, pipe_end_kind);

// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores POSIX message queues.
 *
 * A program may keep a queue closed between uses, so every queue that has a name is
 * carried, whether or not a kept process has it open.
 *
 * From mqueue.c this needs struct mqueue_inode_info and its tree of messages throughout,
 * mqueue_file_operations, struct mqueue_fs_context, and the functions that create, fill and
 * unlink a queue.
 */

#include <ksu/compat/fs.h>
#include <ksu/kinds/ipc.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task.h>
#include <ksu/kinds/without_limit.h>

static void ksu_mq_save_messages(struct ksu_save *s, struct mqueue_inode_info *info, ksu_id_t id)
{
	unsigned long bytes = READ_ONCE(info->qsize), count = READ_ONCE(info->attr.mq_curmsgs);
	struct posix_msg_tree_node *leaf;
	struct rb_node *node = NULL;
	struct msg_msg *msg;

	if (ksu_messages_reserve(s, bytes, count))
		return;
	spin_lock(&info->lock);
	/* The queue can have grown only in a dry run, where other processes are not frozen. */
	if (info->qsize <= bytes && info->attr.mq_curmsgs <= count)
		node = rb_first(&info->msg_tree);
	for (; node; node = rb_next(node)) {
		leaf = rb_entry(node, struct posix_msg_tree_node, rb_node);
		list_for_each_entry(msg, &leaf->msg_list, m_list)
			ksu_message_save(s, msg, id);
	}
	spin_unlock(&info->lock);
}

/*
 * Returns the kept process that has registered with mq_notify(), or NULL. The request of
 * a process that is not kept is dropped, as it would be when that process exits.
 */
static struct task_struct *ksu_mq_subscriber(struct mqueue_inode_info *info)
{
	struct task_struct *task;

	guard(rcu)();
	spin_lock(&info->lock);
	task = pid_task(info->notify_owner, PIDTYPE_TGID);
	spin_unlock(&info->lock);
	return task && ksu_task_is_kept(task) ? task : NULL;
}

static void ksu_mq_save_notify(struct ksu_save *s, struct dentry *dentry, ksu_id_t id)
{
	struct mqueue_inode_info *info = MQUEUE_I(d_inode(dentry));
	struct task_struct *task = ksu_mq_subscriber(info);
	struct ksu_mqueue_notify_rec rec = {};

	if (!task)
		return;
	if (info->notify.sigev_notify == SIGEV_THREAD)
		ksu_refuse(s, "message queue /%pd notifies pid %d with SIGEV_THREAD, which cannot be carried",
			   dentry, task->tgid);
	/* After an exec the request stays, but sends nothing. */
	if (info->notify.sigev_notify == SIGEV_SIGNAL &&
	    info->notify_self_exec_id == (u32)task->self_exec_id) {
		rec.signal = info->notify.sigev_signo;
		rec.value = (unsigned long __force)info->notify.sigev_value.sival_ptr;
	}
	rec.process = ksu_process_id(s, task);
	ksu_emit(s, mqueue_notify, 0, id, &rec);
}

bool ksu_mq_save_ns_for(struct ksu_save *s, struct super_block *sb, ksu_id_t id)
{
	struct ipc_namespace *ns = get_ns_from_inode(d_inode(sb->s_root));

	if (!ns)
		return false;
	ksu_ipc_ns_save_for(s, ns, id);
	put_ipc_ns(ns);
	return true;
}

static ksu_id_t ksu_mq_save(struct ksu_save *s, struct dentry *dentry)
{
	struct inode *inode = d_inode(dentry);
	struct mqueue_inode_info *info = MQUEUE_I(inode);
	struct ksu_mqueue_rec rec = {
		.name = dentry->d_name.name,
		.unlinked = !inode->i_nlink,
		.mode = inode->i_mode & S_IALLUGO,
		.uid = from_kuid(&init_user_ns, inode->i_uid),
		.gid = from_kgid(&init_user_ns, inode->i_gid),
		.user = info->ucounts ? from_kuid(&init_user_ns, info->ucounts->uid) : 0,
		.max_messages = info->attr.mq_maxmsg,
		.message_size = info->attr.mq_msgsize,
	};
	ksu_id_t id;

	if (!ksu_save_once(s, mqueue, inode, &id))
		return id;
	if (!s->whole_system && inode->i_sb != init_ipc_ns.mq_mnt->mnt_sb)
		ksu_refuse(s, "a message queue of another IPC namespace cannot be carried");
	else if (!ksu_mq_save_ns_for(s, inode->i_sb, id))
		ksu_refuse(s, "message queue /%pd has outlived its IPC namespace", dentry);
	ksu_mq_save_messages(s, info, id);
	ksu_mq_save_notify(s, dentry, id);
	return ksu_emit(s, mqueue, id, 0, &rec);
}

static bool ksu_mq_owns_file(struct file *file)
{
	return file->f_op == &mqueue_file_operations;
}

static ksu_id_t ksu_mq_save_file(struct ksu_save *s, struct file *file)
{
	return ksu_mq_save(s, file->f_path.dentry);
}

/*
 * Returns the queue after @prev, or NULL. No reference is taken: while the directory
 * is locked, each linked dentry stays pinned and keeps its place in the list.
 */
static struct dentry *ksu_mq_next(struct dentry *root, struct dentry *prev)
{
	struct dentry *child;

	lockdep_assert_held(&d_inode(root)->i_rwsem);

	spin_lock(&root->d_lock);
	child = prev ? d_next_sibling(prev) : d_first_child(root);
	while (child && !simple_positive(child))
		child = d_next_sibling(child);
	spin_unlock(&root->d_lock);
	return child;
}

void ksu_mq_save_ns(struct ksu_save *s, struct ipc_namespace *ns)
{
	struct dentry *root = ns->mq_mnt->mnt_root, *child = NULL;

	guard(rwsem_read)(&d_inode(root)->i_rwsem);
	while ((child = ksu_mq_next(root, child)))
		ksu_mq_save(s, child);
}

static void ksu_mq_save_all(struct ksu_save *s)
{
	ksu_mq_save_ns(s, &init_ipc_ns);
}

static const char *ksu_mq_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_mqueue_rec *rec = ksu_rec(obj, mqueue);
	struct ksu_object *child;
	u32 count = 0;

	if (!in_range(rec->max_messages, 1, HARD_MSGMAX) ||
	    !in_range(rec->message_size, 1, HARD_MSGSIZEMAX))
		return "a POSIX message queue has an impossible size";
	ksu_for_each_child(child, obj, ipc_message) {
		const struct ksu_ipc_message_rec *msg = ksu_rec(child, ipc_message);

		if (++count > rec->max_messages || msg->data.len > rec->message_size ||
		    msg->type < 0 || msg->type >= MQ_PRIO_MAX)
			return "a message does not fit its queue, or has an impossible priority";
	}
	ksu_for_each_child(child, obj, mqueue_notify)
		if (!valid_signal(ksu_rec(child, mqueue_notify)->signal))
			return "a POSIX message queue notifies with an impossible signal";
	return NULL;
}

/* Returns the bytes that mqueue_get_inode() charges for a queue, and that eviction refunds. */
static long ksu_mq_cost(const struct mq_attr *attr)
{
	return attr->mq_maxmsg * (sizeof(struct msg_msg) + attr->mq_msgsize) +
	       min_t(long, attr->mq_maxmsg, MQ_PRIO_MAX) * sizeof(struct posix_msg_tree_node);
}

/*
 * Gives the queue its real size, and moves the charge to the user who had paid before.
 * That user's limit is not checked, since it had allowed the queue in the old kernel.
 */
static int ksu_mq_resize(struct mqueue_inode_info *info, const struct ksu_mqueue_rec *rec)
{
	struct ucounts *ucounts = alloc_ucounts(&init_user_ns, make_kuid(&init_user_ns, rec->user));

	if (!ucounts)
		return -ENOMEM;
	if (info->ucounts) {
		dec_rlimit_ucounts(info->ucounts, UCOUNT_RLIMIT_MSGQUEUE, ksu_mq_cost(&info->attr));
		put_ucounts(info->ucounts);
	}
	info->attr.mq_maxmsg = rec->max_messages;
	info->attr.mq_msgsize = rec->message_size;
	info->ucounts = ucounts;
	inc_rlimit_ucounts(ucounts, UCOUNT_RLIMIT_MSGQUEUE, ksu_mq_cost(&info->attr));
	return 0;
}

static int ksu_mq_fill(struct inode *inode, const struct ksu_object *obj)
{
	const struct ksu_mqueue_rec *rec = ksu_rec(obj, mqueue);
	struct ksu_object *child;

	ksu_for_each_child(child, obj, ipc_message) {
		struct msg_msg *msg = ksu_message_restore(child);

		if (!msg)
			return -ENOMEM;
		if (msg_insert(msg, MQUEUE_I(inode))) {
			free_msg(msg);
			return -ENOMEM;
		}
	}
	return ksu_mq_resize(MQUEUE_I(inode), rec);
}

/* Creates an empty queue. An unlinked queue's dentry is not hashed, so its name cannot clash. */
static struct dentry *ksu_mq_new(struct dentry *root, const struct ksu_mqueue_rec *rec)
{
	struct mq_attr smallest = { .mq_maxmsg = 1, .mq_msgsize = 1 };
	struct dentry *dentry;
	int err;

	lockdep_assert_held_write(&d_inode(root)->i_rwsem);

	if (rec->unlinked)
		dentry = d_alloc_name(root, rec->name) ?: ERR_PTR(-ENOMEM);
	else
		dentry = lookup_one_len(rec->name, root, strlen(rec->name));
	if (IS_ERR(dentry))
		return dentry;

	err = ksu_without_limit(current->signal->rlim[RLIMIT_MSGQUEUE].rlim_cur, RLIM_INFINITY,
		       vfs_mkobj(dentry, rec->mode, mqueue_create_attr, &smallest));
	if (err) {
		dput(dentry);
		return ERR_PTR(err);
	}
	if (rec->unlinked)
		mqueue_unlink(d_inode(root), dentry);
	return dentry;
}

static void ksu_mq_remove(struct dentry *dentry)
{
	lockdep_assert_held_write(&d_inode(dentry->d_parent)->i_rwsem);

	if (!d_unlinked(dentry))
		vfs_unlink(&nop_mnt_idmap, d_inode(dentry->d_parent), dentry, NULL);
}

static void *ksu_mq_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mqueue_rec *rec = ksu_rec(obj, mqueue);
	struct ipc_namespace *ns = ksu_ipc_ns_of(r, obj);
	struct dentry *dentry, *root;
	const struct cred *own;
	int err;

	if (IS_ERR(ns))
		return ns;
	/* The user namespace that owns @ns may have no id for root. */
	own = ksu_act_as(rec->uid, rec->gid);
	if (!own)
		return ERR_PTR(-ENOMEM);
	root = ns->mq_mnt->mnt_root;
	inode_lock_nested(d_inode(root), I_MUTEX_PARENT);
	dentry = ksu_mq_new(root, rec);
	revert_creds(own);
	err = IS_ERR(dentry) ? PTR_ERR(dentry) : ksu_mq_fill(d_inode(dentry), obj);
	if (err && !IS_ERR(dentry)) {
		ksu_mq_remove(dentry);
		dput(dentry);
	}
	inode_unlock(d_inode(root));

	if (!err)
		return dentry;
	return ERR_PTR(ksu_restore_fail(r, err, "cannot make message queue /%s again: %pe",
					rec->name, ERR_PTR(err)));
}

static struct file *ksu_mq_open_file(struct ksu_restore *r, struct ksu_object *obj,
				     unsigned int flags, const struct cred *cred)
{
	struct path path = { .dentry = ksu_restore_get(r, obj->id) };

	if (IS_ERR(path.dentry))
		return ERR_CAST(path.dentry);
	path.mnt = ksu_ipc_ns_of(r, obj)->mq_mnt;
	return dentry_open(&path, flags & O_ACCMODE, cred);
}

static void ksu_mq_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *notify = ksu_first_child(obj, mqueue_notify);
	struct mqueue_inode_info *info = MQUEUE_I(d_inode(obj->live));
	const struct ksu_mqueue_notify_rec *rec;
	struct task_struct *task;

	if (!notify)
		return;
	rec = ksu_rec(notify, mqueue_notify);
	task = ksu_restore_get(r, rec->process);
	if (IS_ERR_OR_NULL(task))
		return;

	spin_lock(&info->lock);
	remove_notification(info);
	info->notify.sigev_notify = rec->signal ? SIGEV_SIGNAL : SIGEV_NONE;
	info->notify.sigev_signo = rec->signal;
	info->notify.sigev_value.sival_ptr = u64_to_user_ptr(rec->value);
	info->notify_self_exec_id = task->self_exec_id;
	info->notify_owner = get_pid(task_tgid(task));
	info->notify_user_ns = get_user_ns(task_cred_xxx(task, user_ns));
	spin_unlock(&info->lock);
}

static void ksu_mq_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct dentry *dentry = obj->live;

	if (dentry && !r->committed) {
		inode_lock_nested(d_inode(dentry->d_parent), I_MUTEX_PARENT);
		ksu_mq_remove(dentry);
		inode_unlock(d_inode(dentry->d_parent));
	}
	dput(dentry);
}

static const struct ksu_kind ksu_mq_kind = {
	.stage		= KSU_STAGE_FILES,
	.owns_file	= ksu_mq_owns_file,
	.save_file	= ksu_mq_save_file,
	.save_all	= ksu_mq_save_all,
	.validate	= ksu_mq_validate,
	.create		= ksu_mq_create,
	.open_file	= ksu_mq_open_file,
	.commit		= ksu_mq_commit,
	.put		= ksu_mq_put,
};

ksu_register_kind(mqueue, ksu_mq_kind);

/* An ordinary mount would show the namespace of whichever task first asks for @obj. */
struct vfsmount *ksu_mq_mount(struct ksu_restore *r, const struct ksu_object *obj)
{
	struct ipc_namespace *ns = ksu_ipc_ns_of(r, obj);
	struct mqueue_fs_context *ctx;
	struct fs_context *fc;
	struct vfsmount *mnt;

	if (IS_ERR(ns))
		return ERR_CAST(ns);
	fc = fs_context_for_mount(&mqueue_fs_type, 0);
	if (IS_ERR(fc))
		return ERR_CAST(fc);

	ctx = fc->fs_private;
	put_ipc_ns(ctx->ipc_ns);
	ctx->ipc_ns = get_ipc_ns(ns);
	put_user_ns(fc->user_ns);
	fc->user_ns = get_user_ns(ns->user_ns);
	fc->source = kstrdup(ksu_rec(obj, mount)->source, GFP_KERNEL);
	mnt = fc->source ? fc_mount(fc) : ERR_PTR(-ENOMEM);
	put_fs_context(fc);
	return mnt;
}

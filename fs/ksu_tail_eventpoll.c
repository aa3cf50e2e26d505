// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores epoll instances and their items. It works throughout on the host's
 * struct eventpoll and struct epitem, and needs its eventpoll_fops, its limit
 * max_user_watches, and its functions that allocate an instance, check for loops and
 * insert an item.
 */

#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/task.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/fs.h>

static bool ksu_epoll_owns_file(struct file *file)
{
	return is_file_epoll(file);
}

/*
 * An item for a signalfd waits for the signals of the process that added it. Returns
 * the id of that process, or 0 if it is not kept or the item is for another type of
 * file.
 */
static ksu_id_t ksu_epoll_signal_source(struct ksu_save *s, struct epitem *epi)
{
	struct task_struct *task, *found = NULL;

	lockdep_assert_held(&epi->ep->mtx);

	if (!epi->pwqlist || strcmp(epi->ffd.file->f_path.dentry->d_name.name, "[signalfd]"))
		return 0;

	rcu_read_lock();
	for_each_process(task)
		if (ksu_task_is_kept(task) && (!task->exit_state || !thread_group_empty(task)) &&
		    &rcu_dereference(task->sighand)->signalfd_wqh == READ_ONCE(epi->pwqlist->whead))
			found = task;
	rcu_read_unlock();
	return found ? ksu_process_id(s, found) : 0;
}

static void ksu_epoll_save_item(struct ksu_save *s, struct epitem *epi, ksu_id_t id)
{
	struct ksu_epoll_item_rec rec = {
		.file = ksu_save_find(s, file, epi->ffd.file),
		.fd = epi->ffd.fd,
		.events = (__force u32)epi->event.events,
		.data = epi->event.data,
		.process = ksu_epoll_signal_source(s, epi),
	};

	lockdep_assert_held(&epi->ep->mtx);

	/* A file without references is being closed, which is about to remove its item. */
	if (rec.file)
		ksu_emit(s, epoll_item, 0, id, &rec);
	else if (file_count(epi->ffd.file) &&
		 !ksu_refuse_shared(s, epi->ffd.file, "a closed file that the epoll watches"))
		ksu_refuse(s, "the epoll watches a file that no kept process holds");
}

/*
 * An item has no reference to its file, so the file is carried only if the save has
 * found it elsewhere. That is why this runs last.
 */
static void ksu_epoll_save_items(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct eventpoll *ep = live;

	guard(mutex)(&ep->mtx);
	for (struct rb_node *node = rb_first_cached(&ep->rbr); node; node = rb_next(node)) {
		ksu_epoll_save_item(s, rb_entry(node, struct epitem, rbn), id);
		cond_resched();
	}
}

static ksu_id_t ksu_epoll_save_file(struct ksu_save *s, struct file *file)
{
	struct eventpoll *ep = file->private_data;
	struct ksu_epoll_rec rec = {};
	ksu_id_t id = ksu_emit(s, epoll, 0, 0, &rec);

	ksu_refuse_shared(s, file, "the epoll");
	if (ksu_epoll_busy_polls(ep))
		ksu_refuse(s, "an epoll with busy polling cannot be carried");
	ksu_save_last(s, ksu_epoll_save_items, ep, id);
	return id;
}

static struct file *ksu_epoll_open_file(struct ksu_restore *r, struct ksu_object *obj,
					unsigned int flags, const struct cred *cred)
{
	struct eventpoll *ep;
	struct file *file;
	int err;

	if (obj->live)
		return ERR_PTR(ksu_restore_fail(r, -EINVAL, "epoll %u has two files", obj->id));
	err = ep_alloc(&ep);
	if (err)
		return ERR_PTR(err);
	free_uid(ep->user);
	ep->user = get_uid(cred->user);

	file = anon_inode_getfile("[eventpoll]", &eventpoll_fops, ep, O_RDWR);
	if (IS_ERR(file)) {
		ep_clear_and_put(ep);
		return file;
	}
	ep->file = file;
	obj->live = ep;
	return file;
}

static const char *ksu_epoll_item_validate(const struct ksu_image *image,
					   const struct ksu_object *obj)
{
	const struct ksu_epoll_item_rec *rec = ksu_rec(obj, epoll_item);
	const struct ksu_object *file = ksu_image_object(image, rec->file);
	const struct ksu_object *body = ksu_image_object(image, ksu_rec(file, file)->body);
	__poll_t events = (__force __poll_t)rec->events;

	if (body == obj->parent)
		return "the epoll watches itself";
	if (events & EPOLLEXCLUSIVE &&
	    (body->type == KSU_TYPE_epoll || events & ~EPOLLEXCLUSIVE_OK_BITS))
		return "EPOLLEXCLUSIVE is not allowed with this file or these events";
	return NULL;
}

/*
 * Adds an item as EPOLL_CTL_ADD does, except that the descriptor need not be open, and
 * that an EPOLLONESHOT item which has fired stays disabled.
 */
static int ksu_epoll_add_item(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_epoll_item_rec *rec = ksu_rec(obj, epoll_item);
	struct epoll_event event = { (__force __poll_t)rec->events, rec->data };
	struct file *file = ksu_restore_get(r, rec->file);
	struct eventpoll *ep = obj->parent->live;
	int err = -ELOOP;

	if (!ep || !file_can_poll(file))
		return ksu_restore_fail(r, -EINVAL,
					"epoll item %u has no open epoll, or its file cannot be polled",
					obj->id);
	ep_take_care_of_epollwakeup(&event);

	mutex_lock(&epnested_mutex);
	loop_check_gen++;
	if (!is_file_epoll(file) || !ep_loop_check(ep, file->private_data)) {
		guard(mutex)(&ep->mtx);
		if (ep_find(ep, file, rec->fd))
			err = -EEXIST;
		else
			err = ksu_without_limit(max_user_watches, LONG_MAX,
						ep_insert(ep, &event, file, rec->fd, 1));
	}
	clear_tfile_check_list();
	loop_check_gen++;
	mutex_unlock(&epnested_mutex);

	if (err)
		ksu_restore_fail(r, err, "cannot add descriptor %u to its epoll again: %pe",
				 rec->fd, ERR_PTR(err));
	return err;
}

static int ksu_epoll_item_link(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_id_t process = ksu_rec(obj, epoll_item)->process;

	if (process)
		return ksu_restore_in_task(r, process, ksu_epoll_add_item, obj);
	return ksu_epoll_add_item(r, obj);
}

/*
 * Other kinds restore the data of their files without waking anyone, so every enabled
 * item goes on the ready list. epoll_wait() polls each item before it reports it.
 */
static void ksu_epoll_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct eventpoll *ep = obj->live;

	if (!ep)
		return;
	guard(mutex)(&ep->mtx);
	for (struct rb_node *node = rb_first_cached(&ep->rbr); node; node = rb_next(node)) {
		struct epitem *epi = rb_entry(node, struct epitem, rbn);

		spin_lock_irq(&ep->lock);
		if (!ep_is_linked(epi) && epi->event.events & ~EP_PRIVATE_BITS)
			list_add_tail(&epi->rdllink, &ep->rdllist);
		spin_unlock_irq(&ep->lock);
	}
}

static const struct ksu_kind ksu_epoll_kind = {
	.owns_file	= ksu_epoll_owns_file,
	.save_file	= ksu_epoll_save_file,
	.open_file	= ksu_epoll_open_file,
	.commit		= ksu_epoll_commit,
};

ksu_register_kind(epoll, ksu_epoll_kind);

static const struct ksu_kind ksu_epoll_item_kind = {
	.validate	= ksu_epoll_item_validate,
	.link		= ksu_epoll_item_link,
};

ksu_register_kind(epoll_item, ksu_epoll_item_kind);

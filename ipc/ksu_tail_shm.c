// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores System V shared memory segments and their attachments.
 *
 * A segment outlives its users, and any process may know its id. So all segments are
 * carried, except those that seem to be used only by processes that are not kept.
 *
 * From shm.c this needs struct shmid_kernel throughout, struct shm_file_data,
 * both shm_file_operations, and the functions that create, find, lock and remove a segment.
 */
#include <ksu/kinds/hugetlb.h>
#include <ksu/kinds/ipc.h>
#include <ksu/kinds/shmem.h>
#include <ksu/kinds/task.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/mm.h>

/*
 * The waiting image, if it has segments. This is static because ksu_shm_reserve_ids() is an
 * initcall, and gets no struct ksu_restore. It has no lock, as only the initcall reads it,
 * and no other task can write it before user space runs.
 */
static struct ksu_image *ksu_shm_image;

/* Returns the segment without a reference, so the caller must keep it from being destroyed. */
static struct shmid_kernel *ksu_shm_find(struct ipc_namespace *ns, int id)
{
	guard(rcu)();
	return shm_obtain_object(ns, id);
}

static void ksu_shm_describe(struct shmid_kernel *shp, struct ksu_shm_segment_rec *rec)
{
	struct kern_ipc_perm *perm = &shp->shm_perm;

	lockdep_assert_held(&perm->lock);

	*rec = (struct ksu_shm_segment_rec){
		.atime = shp->shm_atim,
		.dtime = shp->shm_dtim,
		.ctime = shp->shm_ctim,
		.removed = perm->mode & SHM_DEST,
		.locked = perm->mode & SHM_LOCKED,
		.size = is_file_hugepages(shp->shm_file) ? shp->shm_segsz : 0,
	};
	if (rec->locked)
		rec->lock_uid = from_kuid(&init_user_ns, shp->mlock_ucounts->uid);
}

/* The caller must keep @shp from being destroyed, by an attachment or the rwsem of the ids. */
static ksu_id_t ksu_shm_save_segment(struct ksu_save *s, struct shmid_kernel *shp)
{
	struct ksu_shm_segment_rec rec;
	struct task_struct *creator;
	struct pid *last;
	ksu_id_t id;

	if (!ksu_save_once(s, shm_segment, shp, &id))
		return id;

	shm_lock_by_ptr(shp);
	ksu_shm_describe(shp, &rec);
	ksu_ipc_save_perm(s, &shp->shm_perm, id);
	last = get_pid(shp->shm_lprid);
	creator = list_empty(&shp->shm_clist) ? NULL : shp->shm_creator;
	creator = creator && ksu_task_is_kept(creator) ? creator : NULL;
	shm_unlock(shp);

	ksu_ipc_ns_save_for(s, shp->ns, id);
	if (rec.removed)
		ksu_shmem_refuse_shared(s, file_inode(shp->shm_file));
	rec.memory = ksu_shmem_save(s, shp->shm_file);
	rec.creator = creator ? ksu_task_id(s, creator) : 0;
	rec.cpid = ksu_pid_save(s, shp->shm_cprid);
	rec.lpid = ksu_pid_save(s, last);
	put_pid(last);
	return ksu_emit(s, shm_segment, id, 0, &rec);
}

/* Returns 1 if @pid is a kept process, -1 if it is any other process, and 0 if it has exited. */
static int ksu_shm_user(struct pid *pid)
{
	struct task_struct *task = pid_task(pid, PIDTYPE_TGID);

	if (!task)
		return 0;
	return ksu_task_is_kept(task) ? 1 : -1;
}

/*
 * Returns whether to carry @shp even if no kept process has it attached. It is left behind if
 * it has been removed, or if its creator or its last user still runs and neither is kept.
 * The latter does not hold for the whole system, where no boot would create it again.
 */
static bool ksu_shm_should_carry(struct ksu_save *s, struct shmid_kernel *shp)
{
	int first, last;

	lockdep_assert_held(&shm_ids(shp->ns).rwsem);

	shm_lock_by_ptr(shp);
	first = ksu_shm_user(shp->shm_cprid);
	last = ksu_shm_user(shp->shm_lprid);
	shm_unlock(shp);
	return !(shp->shm_perm.mode & SHM_DEST) && (s->whole_system || first + last >= 0);
}

/* Saves the segments that are carried even if no kept process maps them. */
void ksu_shm_save_ns(struct ksu_save *s, struct ipc_namespace *ns)
{
	struct ipc_ids *ids = &shm_ids(ns);
	struct kern_ipc_perm *perm;
	int idx;

	guard(rwsem_read)(&ids->rwsem);
	idr_for_each_entry(&ids->ipcs_idr, perm, idx) {
		struct shmid_kernel *shp = container_of(perm, struct shmid_kernel, shm_perm);

		if (ksu_shm_should_carry(s, shp))
			ksu_shm_save_segment(s, shp);
	}
}

static void ksu_shm_save_process(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	ksu_shm_save_ns(s, &init_ipc_ns);
}

static const char *ksu_shm_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_shm_segment_rec *rec = ksu_rec(obj, shm_segment);
	const struct ksu_object *file = ksu_image_object(image, rec->memory);
	const struct ksu_shmem_rec *memory = ksu_rec(file, shmem);

	if (!ksu_ipc_perm(obj))
		return "a System V segment has no id";
	if (!memory->kernel_private || memory->size < SHMMIN || rec->size > memory->size ||
	    (rec->locked && ksu_is_hugetlb_file(file)))
		return "a System V segment has the wrong memory";
	if (rec->removed && ksu_ipc_perm(obj)->key != IPC_PRIVATE)
		return "a removed System V segment has a key";
	return NULL;
}

static int ksu_shm_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_shm_image = &r->image;
	return 0;
}

/*
 * Puts an empty entry into the IDR for each segment, so that its id is not handed out. If
 * that fails, and a new segment then takes the id, ksu_shm_new() fails the restore.
 */
static int __init ksu_shm_reserve_ids(void)
{
	struct ksu_object *obj;

	if (!ksu_shm_image)
		return 0;
	ksu_for_each_object(obj, ksu_shm_image, shm_segment) {
		int idx = ipcid_to_idx(ksu_ipc_perm(obj)->id);

		if (ksu_in_init_ipc_ns(obj))
			idr_alloc(&shm_ids(&init_ipc_ns).ipcs_idr, NULL, idx, idx + 1, GFP_KERNEL);
	}
	return 0;
}
core_initcall(ksu_shm_reserve_ids);

static void ksu_shm_release_id(struct ipc_ids *ids, int id)
{
	lockdep_assert_held_write(&ids->rwsem);

	if (!idr_find(&ids->ipcs_idr, ipcid_to_idx(id)))
		idr_remove(&ids->ipcs_idr, ipcid_to_idx(id));
}

/* Takes @key away from any segment of the new boot, as a restored file takes over a name. */
static void ksu_shm_take_key(struct ipc_ids *ids, key_t key)
{
	struct kern_ipc_perm *perm;
	int idx;

	lockdep_assert_held_write(&ids->rwsem);

	idr_for_each_entry(&ids->ipcs_idr, perm, idx) {
		if (key == IPC_PRIVATE || perm->key != key)
			continue;
		ipc_lock_object(perm);
		ipc_set_key_private(ids, perm);
		ipc_unlock_object(perm);
	}
}

/*
 * Does what IPC_RMID does. do_shm_rmid() releases the two locks that shm_lock_by_ptr()
 * has taken, which sparse has to be told.
 */
static inline void ksu_shm_remove(struct shmid_kernel *shp)
{
	lockdep_assert_held_write(&shm_ids(shp->ns).rwsem);
	lockdep_assert_held(&shp->shm_perm.lock);

	do_shm_rmid(shp->ns, &shp->shm_perm);
	__release(&shp->shm_perm.lock);
	__release(RCU);
}

static void ksu_shm_fill(struct shmid_kernel *shp, struct ksu_object *obj, struct file *memory)
{
	struct kern_ipc_perm *perm = &shp->shm_perm;

	lockdep_assert_held_write(&shm_ids(shp->ns).rwsem);
	lockdep_assert_held(&perm->lock);

	fput(shp->shm_file);
	shp->shm_file = get_file(memory);
	shp->shm_segsz = ksu_rec(obj, shm_segment)->size ?: i_size_read(file_inode(memory));
	shp->ns->shm_tot += PFN_UP(shp->shm_segsz) - PFN_UP(SHMMIN);
	file_inode(memory)->i_ino = perm->id;
	ksu_ipc_restore_perm(perm, ksu_ipc_perm(obj));
	if (ksu_rec(obj, shm_segment)->removed)
		perm->mode |= SHM_DEST;
	/* The restore counts as an attachment until the commit, so that the segment stays. */
	shp->shm_nattch++;
	shm_clist_rm(shp);
}

/*
 * Creates a segment of the smallest size, with no memory reserved and regardless of the
 * limits, and returns its id. ksu_shm_fill() then replaces its file.
 */
static int ksu_shm_new_id(struct ipc_namespace *ns, key_t key)
{
	struct ipc_params params = { key, SHM_NORESERVE, { SHMMIN } };

	lockdep_assert_held_write(&shm_ids(ns).rwsem);

	return ksu_without_limit(ns->shm_ctlmni, INT_MAX,
		ksu_without_limit(ns->shm_ctlall, ULONG_MAX,
			ksu_without_limit(ns->shm_ctlmax, ULONG_MAX, newseg(ns, &params))));
}

static struct shmid_kernel *ksu_shm_new(struct ipc_namespace *ns, struct ksu_object *obj,
					struct file *memory)
{
	const struct ksu_ipc_perm_rec *rec = ksu_ipc_perm(obj);
	struct ipc_ids *ids = &shm_ids(ns);
	struct shmid_kernel *shp;
	int id;

	guard(rwsem_write)(&ids->rwsem);
	ksu_shm_release_id(ids, rec->id);
	ksu_shm_take_key(ids, rec->key);
	ids->next_id = rec->id;
	id = ksu_shm_new_id(ns, rec->key);
	ids->next_id = -1;
	if (id < 0)
		return ERR_PTR(id);

	shp = ksu_shm_find(ns, id);
	shm_lock_by_ptr(shp);
	if (id != rec->id) {
		ksu_shm_remove(shp);
		return ERR_PTR(-EEXIST);
	}
	ksu_shm_fill(shp, obj, memory);
	shm_unlock(shp);
	return shp;
}

static void *ksu_shm_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_shm_segment_rec *rec = ksu_rec(obj, shm_segment);
	struct file *memory = ksu_restore_get(r, rec->memory);
	struct ipc_namespace *ns = ksu_ipc_ns_of(r, obj);
	struct shmid_kernel *shp;

	if (IS_ERR(memory))
		return memory;
	if (IS_ERR(ns))
		return ns;
	shp = ksu_shm_new(ns, obj, memory);
	if (IS_ERR(shp))
		ksu_restore_fail(r, PTR_ERR(shp), "cannot make System V segment %u again: %pe",
				 ksu_ipc_perm(obj)->id, shp);
	return shp;
}

static int ksu_shm_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_shm_segment_rec *rec = ksu_rec(obj, shm_segment);
	struct shmid_kernel *shp = obj->live;
	struct ucounts *ucounts;
	int err;

	if (!rec->locked)
		return 0;
	ucounts = alloc_ucounts(&init_user_ns, make_kuid(&init_user_ns, rec->lock_uid));
	if (!ucounts)
		return -ENOMEM;
	shm_lock_by_ptr(shp);
	err = shmem_lock(shp->shm_file, 1, ucounts);
	if (!err && !(shp->shm_perm.mode & SHM_LOCKED)) {
		shp->shm_perm.mode |= SHM_LOCKED;
		shp->mlock_ucounts = ucounts;
	}
	shm_unlock(shp);
	put_ucounts(ucounts);
	if (err)
		ksu_restore_fail(r, err, "cannot lock System V segment %d", shp->shm_perm.id);
	return err;
}

/* Ends the attachment that ksu_shm_fill() has counted, and removes the segment if @remove. */
static void ksu_shm_detach(struct shmid_kernel *shp, bool remove)
{
	lockdep_assert_held_write(&shm_ids(shp->ns).rwsem);

	shm_lock_by_ptr(shp);
	shp->shm_nattch--;
	if (remove || (shp->shm_perm.mode & SHM_DEST))
		ksu_shm_remove(shp);
	else
		shm_unlock(shp);
}

/* Sets the times, the pids and the creator last, as creating and attaching change them. */
static void ksu_shm_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_shm_segment_rec *rec = ksu_rec(obj, shm_segment);
	struct task_struct *creator = ksu_restore_get(r, rec->creator);
	struct pid *first = ksu_restore_get(r, rec->cpid);
	struct pid *last = ksu_restore_get(r, rec->lpid);
	struct shmid_kernel *shp = obj->live;

	guard(rwsem_write)(&shm_ids(shp->ns).rwsem);
	shm_lock_by_ptr(shp);
	shp->shm_atim = rec->atime;
	shp->shm_dtim = rec->dtime;
	shp->shm_ctim = rec->ctime;
	ipc_update_pid(&shp->shm_cprid, first);
	ipc_update_pid(&shp->shm_lprid, last);
	if (creator) {
		task_lock(creator);
		if (!(creator->flags & PF_EXITING)) {
			shp->shm_creator = creator;
			list_add(&shp->shm_clist, &creator->sysvshm.shm_clist);
		}
		task_unlock(creator);
	}
	shm_unlock(shp);
	ksu_shm_detach(shp, false);
}

static void ksu_shm_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct shmid_kernel *shp = obj->live;
	struct ipc_ids *ids;

	ksu_shm_image = NULL;
	if (r->committed || (!shp && !ksu_in_init_ipc_ns(obj)))
		return;
	ids = &shm_ids(shp ? shp->ns : &init_ipc_ns);
	guard(rwsem_write)(&ids->rwsem);
	ksu_shm_release_id(ids, ksu_ipc_perm(obj)->id);
	if (shp)
		ksu_shm_detach(shp, true);
}

static const struct ksu_kind ksu_shm_segment_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_process	= ksu_shm_save_process,
	.validate	= ksu_shm_validate,
	.reserve	= ksu_shm_reserve,
	.create		= ksu_shm_create,
	.link		= ksu_shm_link,
	.commit		= ksu_shm_commit,
	.put		= ksu_shm_put,
};
ksu_register_kind(shm_segment, ksu_shm_segment_kind);

static bool ksu_shm_owns_file(struct file *file)
{
	return file->f_op == &shm_file_operations || file->f_op == &shm_file_operations_huge;
}

static ksu_id_t ksu_shm_save_file(struct ksu_save *s, struct file *file)
{
	struct shm_file_data *sfd = shm_file_data(file);
	struct ksu_shm_attachment_rec rec;
	struct shmid_kernel *shp;

	if (sfd->ns != &init_ipc_ns && !s->whole_system) {
		ksu_refuse(s, "System V memory of another IPC namespace cannot be carried");
		return 0;
	}
	shp = ksu_shm_find(sfd->ns, sfd->id);
	if (ksu_refuse_error(s, PTR_ERR_OR_ZERO(shp), "find the System V segment"))
		return 0;
	rec.segment = ksu_shm_save_segment(s, shp);
	return ksu_emit(s, shm_attachment, 0, 0, &rec);
}

static struct file *ksu_shm_open_file(struct ksu_restore *r, struct ksu_object *obj,
				      unsigned int flags, const struct cred *cred)
{
	struct shmid_kernel *shp = ksu_restore_get(r, ksu_rec(obj, shm_attachment)->segment);
	struct shm_file_data *sfd __free(kfree) = kzalloc(sizeof(*sfd), GFP_KERNEL);
	struct file *file;

	if (IS_ERR(shp))
		return ERR_CAST(shp);
	if (!sfd)
		return ERR_PTR(-ENOMEM);
	file = alloc_file_clone(shp->shm_file, flags & O_ACCMODE,
				is_file_hugepages(shp->shm_file) ? &shm_file_operations_huge :
								   &shm_file_operations);
	if (IS_ERR(file))
		return file;
	sfd->id = shp->shm_perm.id;
	sfd->ns = get_ipc_ns(shp->ns);
	sfd->file = get_file(shp->shm_file);
	file->private_data = no_free_ptr(sfd);
	return file;
}

static const struct ksu_kind ksu_shm_attachment_kind = {
	.owns_file = ksu_shm_owns_file,
	.save_file = ksu_shm_save_file,
	.open_file = ksu_shm_open_file,
};
ksu_register_kind(shm_attachment, ksu_shm_attachment_kind);

// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores shmem files: regular files on tmpfs, memfds, and the files behind
 * shared memory. Their pages are left to shmem_pages.c. Regular files on hugetlbfs count
 * as shmem files too, and their pages are left to hugetlb_pages.c.
 */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/mman.h>
#include <linux/mount.h>
#include <linux/sched/signal.h>
#include <ksu/compat/fs.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/hugetlb.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/shmem.h>
#include <ksu/kinds/tmpfs.h>

#include "memory.h"

bool ksu_is_shmem(const struct inode *inode)
{
	return S_ISREG(inode->i_mode) &&
	       (shmem_mapping(inode->i_mapping) || ksu_is_hugetlbfs(inode->i_sb));
}

static unsigned int *seals_of(struct inode *inode)
{
	return ksu_is_hugetlbfs(inode->i_sb) ? ksu_hugetlb_seals(inode) : &SHMEM_I(inode)->seals;
}

static bool is_on_tmpfs(const struct inode *inode)
{
	return !(inode->i_sb->s_flags & SB_KERNMOUNT);
}

static bool refuse_users_of(struct ksu_save *s, struct mm_struct *mm)
{
	struct task_struct *p, *t;

	guard(rcu)();
	for_each_process_thread(p, t) {
		if (READ_ONCE(t->mm) == mm && !ksu_task_is_kept(t)) {
			ksu_refuse(s, "memory is shared with pid %d (%s), which is not kept",
				   task_tgid_nr(t), t->comm);
			return true;
		}
	}
	return false;
}

static void check_mappings(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct address_space *mapping = live;
	struct vm_area_struct *vma;

	i_mmap_lock_read(mapping);
	vma_interval_tree_foreach(vma, &mapping->i_mmap, 0, ULONG_MAX) {
		if ((vma->vm_flags & VM_MAYSHARE) && !ksu_save_find(s, mm, vma->vm_mm) &&
		    refuse_users_of(s, vma->vm_mm))
			break;
	}
	i_mmap_unlock_read(mapping);
}

void ksu_shmem_refuse_shared(struct ksu_save *s, struct inode *inode)
{
	if (!ksu_refuse_shared(s, inode, "memory"))
		ksu_save_later(s, check_mappings, inode->i_mapping, 0);
}

void ksu_shmem_check_inode(struct ksu_save *s, const struct path *path)
{
	if (SHMEM_I(d_inode(path->dentry))->fsflags)
		ksu_refuse_path(s, "file", path,
				"lives in memory and has attributes set by chattr");
}

static void describe_inode(struct inode *inode, struct ksu_shmem_rec *rec)
{
	*rec = (struct ksu_shmem_rec){
		.size = i_size_read(inode),
		.seals = *seals_of(inode),
		.kernel_private = IS_PRIVATE(inode),
		.linkable = READ_ONCE(inode->i_state) & I_LINKABLE,
		.mode = inode->i_mode & S_IALLUGO,
		.uid = from_kuid(&init_user_ns, inode->i_uid),
		.gid = from_kgid(&init_user_ns, inode->i_gid),
		.ino = inode->i_ino,
		.atime_sec = inode_get_atime(inode).tv_sec,
		.atime_nsec = inode_get_atime(inode).tv_nsec,
		.mtime_sec = inode_get_mtime(inode).tv_sec,
		.mtime_nsec = inode_get_mtime(inode).tv_nsec,
		.ctime_sec = inode_get_ctime(inode).tv_sec,
		.ctime_nsec = inode_get_ctime(inode).tv_nsec,
	};
}

/* Saves the pages, and all else that a file on hugetlbfs does not have. */
static void save_content(struct ksu_save *s, const struct path *path, ksu_id_t id,
			 struct ksu_shmem_rec *rec)
{
	struct inode *inode = d_inode(path->dentry);
	struct shmem_inode_info *info = SHMEM_I(inode);

	rec->allocated_end = info->fallocend;
	rec->reserved = !(info->flags & VM_NORESERVE);
	rec->btime_sec = info->i_crtime.tv_sec;
	rec->btime_nsec = info->i_crtime.tv_nsec;
	ksu_shmem_check_inode(s, path);
	ksu_tmpfs_xattrs_save(s, path, id);
	if (IS_ENABLED(CONFIG_NUMA))
		ksu_policy_save_shmem(s, inode, id);
	ksu_shmem_pages_save(s, inode, &rec->pages);
}

ksu_id_t ksu_shmem_inode_save(struct ksu_save *s, const struct path *path)
{
	struct inode *inode = d_inode(path->dentry);
	struct ksu_shmem_rec rec;
	ksu_id_t id;

	if (!ksu_save_once(s, shmem, inode, &id))
		return id;
	describe_inode(inode, &rec);
	if (rec.seals & F_SEAL_EXEC)
		ksu_need(s, "memfd_exec_seal");
	if (is_on_tmpfs(inode))
		rec.mount = ksu_filesystem_save(s, path->mnt, true);
	else
		rec.label = path->dentry->d_name.name;
	if (ksu_is_hugetlbfs(inode->i_sb))
		ksu_hugetlb_file_save(s, path, id, &rec.pages);
	else
		save_content(s, path, id, &rec);
	return ksu_emit(s, shmem, id, 0, &rec);
}

ksu_id_t ksu_shmem_save(struct ksu_save *s, struct file *file)
{
	ksu_id_t held_id, id = ksu_shmem_inode_save(s, &file->f_path);
	struct inode *inode = file_inode(file);

	if (is_on_tmpfs(inode) && ksu_save_once(s, shmem_held, inode, &held_id)) {
		ksu_emit(s, shmem_held, held_id, id, &(struct ksu_shmem_held_rec){});
		/* sem_open() maps a file under a temporary name, and then links the real one. */
		ksu_tmpfs_links_save(s, &file->f_path);
	}
	return id;
}

static const char *shmem_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_shmem_rec *rec = ksu_rec(obj, shmem);

	if (rec->mount && (rec->kernel_private || rec->reserved))
		return "a file on tmpfs has the flags of shared memory";
	if (rec->uid == U32_MAX || rec->gid == U32_MAX)
		return "shared memory has no owner";
	return ksu_shmem_pages_validate(rec);
}

/*
 * Keeps new inodes off this one's number, since not every image has the inode counter
 * of each tmpfs. Kernel-private inodes are skipped, because the number of one that
 * belongs to a System V segment is the segment's id. So are those on hugetlbfs, which
 * takes its numbers from the kernel's common counter.
 */
static int shmem_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_shmem_rec *rec = ksu_rec(obj, shmem);

	if (!rec->kernel_private && !ksu_is_hugetlb_file(obj))
		ksu_shmem_reserve_inos(!rec->mount, rec->ino + 1);
	return 0;
}

/*
 * The file is created with VM_NORESERVE, because the new boot may not have raised the
 * overcommit limit yet. restore_content() adds the reservation without a check.
 */
static struct file *new_file(struct ksu_restore *r, const struct ksu_object *obj)
{
	const struct ksu_shmem_rec *rec = ksu_rec(obj, shmem);
	struct vfsmount *mnt = rec->mount ? ksu_mount_get(r, rec->mount) : NULL;

	if (IS_ERR(mnt))
		return ERR_CAST(mnt);
	if (ksu_is_hugetlb_file(obj))
		return ksu_hugetlb_file_new(r, obj, mnt);
	if (mnt && mnt->mnt_sb->s_magic != TMPFS_MAGIC)
		return ERR_PTR(ksu_restore_fail(r, -EINVAL, "%s is not a tmpfs",
						mnt->mnt_sb->s_id));
	if (mnt)
		return shmem_file_setup_with_mnt(mnt, "", rec->size, VM_NORESERVE);
	if (rec->kernel_private)
		return shmem_kernel_file_setup(rec->label, rec->size, VM_NORESERVE);
	return shmem_file_setup(rec->label, rec->size, VM_NORESERVE);
}

static int restore_content(struct ksu_restore *r, const struct ksu_object *obj, struct file *file)
{
	const struct ksu_shmem_rec *rec = ksu_rec(obj, shmem);
	struct inode *inode = file_inode(file);

	/* Drop the NUMA policy inherited from the mount. policy.c sets all that the file had. */
	mpol_free_shared_policy(&SHMEM_I(inode)->policy);
	SHMEM_I(inode)->fallocend = rec->allocated_end;
	SHMEM_I(inode)->i_crtime = (struct timespec64){ rec->btime_sec, rec->btime_nsec };
	if (rec->reserved) {
		SHMEM_I(inode)->flags &= ~VM_NORESERVE;
		vm_acct_memory(PFN_UP((u64)rec->size));
	}

	return ksu_tmpfs_xattrs_restore(obj, file->f_path.dentry) ?:
	       ksu_shmem_pages_restore(r, inode, &rec->pages);
}

static void *shmem_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_shmem_rec *rec = ksu_rec(obj, shmem);
	struct file *file = new_file(r, obj);
	struct inode *inode;
	int err;

	if (IS_ERR(file))
		return file;
	/* The restore closes this file after inotify watches are back, and they must not see it. */
	file->f_mode |= FMODE_NONOTIFY;
	inode = file_inode(file);
	inode->i_mode = S_IFREG | rec->mode;
	inode->i_uid = make_kuid(&init_user_ns, rec->uid);
	inode->i_gid = make_kgid(&init_user_ns, rec->gid);
	ksu_set_ino(inode, rec->ino);
	err = ksu_is_hugetlb_file(obj) ? ksu_hugetlb_file_fill(r, obj, inode) :
					 restore_content(r, obj, file);
	if (err) {
		fput(file);
		return ERR_PTR(err);
	}
	return file;
}

void ksu_shmem_allow_link(struct inode *inode)
{
	spin_lock(&inode->i_lock);
	inode->i_state |= I_LINKABLE;
	spin_unlock(&inode->i_lock);
}

/*
 * This runs once the file has its mappings and names. Seals could have prevented the
 * mappings, and adding those or the names changes the times and clears I_LINKABLE. On
 * hugetlbfs, a mapping also enlarges the file.
 */
static int shmem_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_shmem_rec *rec = ksu_rec(obj, shmem);
	struct inode *inode = file_inode(obj->live);

	guard(rwsem_write)(&inode->i_rwsem);
	if ((rec->seals & F_SEAL_WRITE) && mapping_deny_writable(inode->i_mapping))
		return ksu_restore_fail(r, -EINVAL, "sealed memory is mapped for writing");
	*seals_of(inode) = rec->seals;
	i_size_write(inode, rec->size);
	if (rec->linkable)
		ksu_shmem_allow_link(inode);
	inode_set_atime(inode, rec->atime_sec, rec->atime_nsec);
	inode_set_mtime(inode, rec->mtime_sec, rec->mtime_nsec);
	inode_set_ctime(inode, rec->ctime_sec, rec->ctime_nsec);
	return 0;
}

static void shmem_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		fput(obj->live);
}

static const struct ksu_kind shmem_kind = {
	.stage		= KSU_STAGE_MEMORY,
	.validate	= shmem_validate,
	.reserve	= shmem_reserve,
	.create		= shmem_create,
	.link		= shmem_link,
	.commit_all	= ksu_shmem_pages_commit,
	.put		= shmem_put,
	.outlives_users	= true,
};
ksu_register_kind(shmem, shmem_kind);

/* An attachment of System V shared memory has the same inode, but operations of its own. */
static bool shmem_owns_file(struct file *file)
{
	struct inode *inode = file_inode(file);

	return ksu_is_shmem(inode) && file->f_op == inode->i_fop;
}

static ksu_id_t shmem_save_file(struct ksu_save *s, struct file *file)
{
	struct inode *inode = file_inode(file);
	struct ksu_shmem_file_rec rec = {
		.first = (file->f_mode & (FMODE_WRITE | FMODE_WRITER)) == FMODE_WRITE,
	};

	/*
	 * An outsider can open a file again if it has a name, and exchanges nothing through
	 * a file that is sealed against writes. Any other file must not be shared with one.
	 */
	if (!inode->i_nlink && !(*seals_of(inode) & F_SEAL_WRITE) &&
	    !ksu_save_find(s, shmem, inode))
		ksu_shmem_refuse_shared(s, inode);
	rec.inode = ksu_shmem_save(s, file);
	if (is_on_tmpfs(inode))
		rec.path = ksu_path_save(s, &file->f_path);
	return ksu_emit(s, shmem_file, 0, 0, &rec);
}

static struct file *shmem_open_file(struct ksu_restore *r, struct ksu_object *obj,
				    unsigned int flags, const struct cred *cred)
{
	const struct ksu_shmem_file_rec *rec = ksu_rec(obj, shmem_file);
	struct file *file, *base = ksu_restore_get(r, rec->inode);
	const struct path *name = ksu_restore_get(r, rec->path);

	if (IS_ERR(base))
		return base;
	if (IS_ERR(name))
		return ERR_CAST(name);
	if (name && d_inode(name->dentry) != file_inode(base))
		return ERR_PTR(-ESTALE);
	if (!rec->first)
		return dentry_open(name ?: &base->f_path, flags, cred);
	file = alloc_file_clone(base, flags & O_ACCMODE, base->f_op);
	if (!IS_ERR(file))
		file->f_mode |= FMODE_LSEEK | FMODE_PREAD | FMODE_PWRITE | FMODE_ATOMIC_POS;
	return file;
}

static const struct ksu_kind shmem_file_kind = {
	.owns_file = shmem_owns_file,
	.save_file = shmem_save_file,
	.open_file = shmem_open_file,
};
ksu_register_kind(shmem_file, shmem_file_kind);

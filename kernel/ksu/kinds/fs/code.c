// SPDX-License-Identifier: GPL-2.0
/*
 * Detects whether a program or a library has changed during the update. A process must
 * not go on running code whose content has changed.
 *
 * The file's times cannot decide that: anyone can set an mtime back, and the ctime also
 * changes with a rename or a new link. So a checksum decides. The old kernel computes
 * it before the pause. The new kernel computes it only for a file whose times have
 * changed.
 */

#include <linux/crc32.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uio.h>
#include <linux/xarray.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/mm.h>

#include "code.h"

#define CHUNK SZ_16K

struct checksum {
	unsigned long ino;
	s64 ctime_ns;
	u32 crc;
};

/*
 * The checksums that have been computed, by the address of the inode. They hold no
 * reference, so the address may have passed to another inode. An entry is valid only
 * while its inode number and its ctime match.
 */
DEFINE_KSU_SAVE_XARRAY(checksums);
/*
 * Whether an inode has an executable mapping, by the address of the inode. The kept
 * files hold references to these inodes. The answer is cached because every process has
 * its own open file for a library such as libc.
 */
DEFINE_KSU_SAVE_XARRAY(executable_inodes);

static s64 ctime_ns(const struct inode *inode)
{
	struct timespec64 ctime = inode_get_ctime(inode);

	return timespec64_to_ns(&ctime);
}

/* This avoids kernel_read(), which would send an event to those who watch the file. */
static ssize_t read_chunk(struct file *file, void *buf, loff_t pos)
{
	struct kvec kvec = { buf, CHUNK };
	struct iov_iter iter;
	struct kiocb kiocb;

	init_sync_kiocb(&kiocb, file);
	kiocb.ki_pos = pos;
	kiocb.ki_flags &= ~IOCB_DIRECT;
	iov_iter_kvec(&iter, ITER_DEST, &kvec, 1, CHUNK);
	return file->f_op->read_iter(&kiocb, &iter);
}

static int read_crc(struct file *file, u32 *crc)
{
	void *buf __free(kfree) = kmalloc(CHUNK, GFP_KERNEL);
	loff_t pos = 0;
	ssize_t len;

	if (!buf)
		return -ENOMEM;
	if (!file->f_op->read_iter)
		return -EOPNOTSUPP;

	for (*crc = ~0; (len = read_chunk(file, buf, pos)) > 0; pos += len) {
		*crc = crc32(*crc, buf, len);
		cond_resched();
	}
	return len;
}

/* Returns the checksum of @file. If that cannot be computed, it blocks the update. */
static u32 checksum_of(struct ksu_save *s, struct file *file)
{
	struct inode *inode = file_inode(file);
	struct checksum *sum = xa_load(checksums(s), (unsigned long)inode);
	int err;

	if (sum && sum->ino == inode->i_ino && sum->ctime_ns == ctime_ns(inode))
		return sum->crc;

	sum = ksu_save_alloc(s, sizeof(*sum));
	if (!sum)
		return 0;
	*sum = (struct checksum){ .ino = inode->i_ino, .ctime_ns = ctime_ns(inode) };
	err = read_crc(file, &sum->crc) ?:
	      xa_err(xa_store(checksums(s), (unsigned long)inode, sum, GFP_KERNEL));
	if (err)
		ksu_refuse(s, "cannot read %pD4: %pe", file, ERR_PTR(err));
	return sum->crc;
}

static bool may_be_code(struct file *file)
{
	struct inode *inode = file_inode(file);

	return S_ISREG(inode->i_mode) && ksu_storage_of(inode->i_sb) == KSU_STORAGE_DISK &&
	       file->f_mode & FMODE_READ && !inode_is_open_for_write(inode);
}

/*
 * Returns the file of the first executable mapping from *@addr on that may be code,
 * with a reference, and advances *@addr past that mapping. Returns NULL if there is
 * none.
 */
static struct file *next_code(struct mm_struct *mm, unsigned long *addr)
{
	VMA_ITERATOR(vmi, mm, *addr);
	struct vm_area_struct *vma;
	struct file *file = NULL;

	if (mmap_read_lock_killable(mm))
		return NULL;
	for_each_vma(vmi, vma) {
		if (vma->vm_flags & VM_EXEC && vma->vm_file && may_be_code(vma->vm_file)) {
			file = get_file(vma->vm_file);
			*addr = vma->vm_end;
			break;
		}
	}
	mmap_read_unlock(mm);
	return file;
}

void ksu_code_prepare(struct ksu_save *s)
{
	struct mm_struct *mm;
	struct file *file;
	pid_t nr = 1;

	while ((mm = ksu_next_kept_mm(&nr))) {
		unsigned long addr = 0;

		while (!ksu_save_blocked(s) && (file = next_code(mm, &addr))) {
			checksum_of(s, file);
			fput(file);
		}
		mmput(mm);
	}
}

static bool has_executable_mapping(struct address_space *mapping)
{
	struct vm_area_struct *vma;

	i_mmap_lock_read(mapping);
	vma_interval_tree_foreach(vma, &mapping->i_mmap, 0, ULONG_MAX)
		if (vma->vm_flags & VM_EXEC)
			break;
	i_mmap_unlock_read(mapping);
	return vma;
}

static bool is_executed(struct ksu_save *s, struct file *file)
{
	unsigned long key = (unsigned long)file_inode(file);
	void *answer = xa_load(executable_inodes(s), key);

	if (!answer) {
		answer = xa_mk_value(has_executable_mapping(file->f_mapping));
		xa_store(executable_inodes(s), key, answer, GFP_KERNEL | __GFP_NOWARN);
	}
	return xa_to_value(answer);
}

void ksu_code_save(struct ksu_save *s, struct file *file, struct ksu_named_file_rec *rec)
{
	struct inode *inode = file_inode(file);

	if (!may_be_code(file) || !mapping_mapped(file->f_mapping) || !is_executed(s, file))
		return;

	rec->is_code = true;
	rec->size = i_size_read(inode);
	rec->mtime_sec = inode_get_mtime_sec(inode);
	rec->mtime_nsec = inode_get_mtime_nsec(inode);
	rec->ctime_ns = ctime_ns(inode);
	if (!s->dry_run && !ksu_save_blocked(s))
		rec->crc = checksum_of(s, file);
}

static bool is_untouched(const struct inode *inode, const struct ksu_named_file_rec *rec)
{
	return inode_get_mtime_sec(inode) == rec->mtime_sec &&
	       inode_get_mtime_nsec(inode) == rec->mtime_nsec && ctime_ns(inode) == rec->ctime_ns;
}

int ksu_code_verify(struct file *file, const struct ksu_named_file_rec *rec)
{
	u32 crc;
	int err;

	if (!rec->is_code)
		return 0;
	if (!(file->f_mode & FMODE_READ) || i_size_read(file_inode(file)) != rec->size)
		return -ESTALE;
	if (is_untouched(file_inode(file), rec))
		return 0;

	err = read_crc(file, &crc);
	if (err)
		return err;
	return crc == rec->crc ? 0 : -ESTALE;
}

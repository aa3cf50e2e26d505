// SPDX-License-Identifier: GPL-2.0
/* Works on the seq_file that most open files in the kernel's own file systems have. */

#include <linux/fs.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "seq.h"

bool ksu_releases_only_seq(int (*release)(struct inode *inode, struct file *file))
{
	return release == seq_release || release == single_release ||
	       release == seq_release_private;
}

/* A cgroup that is at its limit makes this fail, and none of its tasks is killed for it. */
static void *alloc_buffer(size_t size, struct mm_struct *payer)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(payer);
	struct mem_cgroup *outer = set_active_memcg(memcg);
	void *buf = kvmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);

	set_active_memcg(outer);
	mem_cgroup_put(memcg);
	return buf;
}

void ksu_seq_read_ahead(struct file *file, size_t size, struct mm_struct *payer)
{
	struct seq_file *m = file->private_data;
	struct kvec vec = { alloc_buffer(size, payer), size };
	loff_t read_pos = m->read_pos;
	struct iov_iter iter;
	struct kiocb kiocb;

	if (!vec.iov_base)
		return;
	init_sync_kiocb(&kiocb, file);
	kiocb.ki_pos = read_pos;
	iov_iter_kvec(&iter, ITER_DEST, &vec, 1, size - PAGE_SIZE);
	while (seq_read_iter(&kiocb, &iter) > 0)
		cond_resched();

	guard(mutex)(&m->lock);
	/* The last page is for what is left of a record that has not fitted. */
	vec.iov_len = kiocb.ki_pos - read_pos;
	m->count = min(m->count, PAGE_SIZE);
	memcpy(vec.iov_base + vec.iov_len, m->buf + m->from, m->count);
	kvfree(m->buf);
	m->buf = vec.iov_base;
	m->size = size;
	m->from = 0;
	m->count += vec.iov_len;
	m->read_pos = read_pos;
}

int ksu_seq_restore(struct seq_file *m, loff_t index, loff_t read_pos,
		    const struct ksu_blob *unread)
{
	m->index = index;
	m->read_pos = read_pos;
	if (!unread->len)
		return 0;

	/* A few files allocate their buffer at open(). The new buffer must not be smaller. */
	kvfree(m->buf);
	m->size = max(m->size, PAGE_ALIGN(unread->len));
	m->buf = kvmalloc(m->size, GFP_KERNEL_ACCOUNT);
	if (!m->buf)
		return -ENOMEM;
	memcpy(m->buf, unread->data, unread->len);
	m->from = 0;
	m->count = unread->len;
	return 0;
}

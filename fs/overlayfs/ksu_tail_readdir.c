// SPDX-License-Identifier: GPL-2.0
/*
 * Translates between an open directory and its record, for kernel/ksu/kinds/overlay/listing.c.
 * This needs the structs of an open directory and its cache, and the functions that fill them.
 */

#include <ksu/kinds/overlay_tail.h>

void ksu_ovl_describe_listing(struct file *dir, struct ksu_overlay_listing_rec *rec,
			      ksu_overlay_visit_t visit, void *context)
{
	struct ovl_dir_file *od = dir->private_data;
	struct ovl_cache_entry *p;

	guard(rwsem_write)(&file_inode(dir)->i_rwsem);
	rec->is_real = od->is_real;
	if (!od->cache)
		return;
	rec->stale = od->cache->version != OVL_I(file_inode(dir))->version;
	list_for_each_entry(p, &od->cache->entries, l_node) {
		struct ksu_overlay_entry entry = {
			.ino = cpu_to_le64(p->ino),
			.real_ino = cpu_to_le64(p->real_ino),
			.type = p->type,
			.is_whiteout = p->is_whiteout,
			.len = p->len,
		};

		visit(context, &entry, p->name);
	}
}

/* A directory that has been copied up since it was opened still lists only the lower one. */
static int ksu_ovl_list_lower(struct file *dir)
{
	struct ovl_dir_file *od = dir->private_data;
	struct file *real;
	struct path lower;

	ovl_path_lower(dir->f_path.dentry, &lower);
	real = lower.dentry ? ovl_dir_open_realfile(dir, &lower) : ERR_PTR(-ESTALE);
	if (IS_ERR(real))
		return PTR_ERR(real);
	fput(xchg(&od->realfile, real));
	od->is_real = true;
	od->is_upper = false;
	return 0;
}

static int ksu_ovl_fill_cache(struct ovl_dir_cache *cache, const struct ksu_blob *entries)
{
	for (size_t at = 0; at < entries->len;) {
		const struct ksu_overlay_entry *entry = entries->data + at;
		struct ovl_readdir_data unused = {};
		struct ovl_cache_entry *p;

		p = ovl_cache_entry_new(&unused, (const char *)(entry + 1), entry->len,
					le64_to_cpu(entry->real_ino), entry->type);
		if (!p)
			return -ENOMEM;
		p->ino = le64_to_cpu(entry->ino);
		p->is_whiteout = entry->is_whiteout;
		list_add_tail(&p->l_node, &cache->entries);
		at += sizeof(*entry) + entry->len;
		cond_resched();
	}
	return 0;
}

/* The cache belongs to @dir alone, which frees it when it is closed. */
static int ksu_ovl_restore_cache(struct file *dir, const struct ksu_overlay_listing_rec *rec)
{
	struct ovl_dir_file *od = dir->private_data;
	int err;

	if (od->is_real || od->cache)
		return -ESTALE;
	od->cache = kzalloc(sizeof(*od->cache), GFP_KERNEL);
	if (!od->cache)
		return -ENOMEM;
	od->cache->refcount = 1;
	od->cache->version = OVL_I(file_inode(dir))->version - rec->stale;
	INIT_LIST_HEAD(&od->cache->entries);
	err = ksu_ovl_fill_cache(od->cache, &rec->entries);
	ovl_seek_cursor(od, dir->f_pos);
	return err;
}

int ksu_ovl_resume_listing(struct file *dir, const struct ksu_overlay_listing_rec *rec)
{
	struct ovl_dir_file *od = dir->private_data;
	int err;

	if (!rec->is_real)
		return ksu_ovl_restore_cache(dir, rec);
	err = od->is_real ? 0 : ksu_ovl_list_lower(dir);
	od->realfile->f_pos = dir->f_pos;
	return err;
}

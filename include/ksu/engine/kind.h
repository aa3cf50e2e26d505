/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_KIND_H
#define _KSU_KIND_H

#include <linux/init.h>
#include <ksu/image/manifest.h>
#include <ksu/image/schema.h>

struct cred;
struct file;
struct ksu_image;
struct ksu_object;
struct ksu_restore;
struct ksu_save;
struct task_struct;

/**
 * struct ksu_kind - how one type of record is saved and restored
 *
 * Every operation is optional. They are listed in the order in which they run,
 * and never run at the same time as one another. Those that take an object run
 * in the order of the objects' ids; the others in that of the type numbers.
 *
 * @prepare: Slow work that can be done while the kept tasks still run. Not
 *	called in a dry run.
 * @save_process: Saves what a process has of this kind, typically as children
 *	of @id. @task is a live thread of it; zombies are not offered.
 * @save_task: The same for each live thread.
 * @owns_file: Whether @file is of this kind. At most one kind may say yes.
 * @save_file: Saves what lies behind such a file, once for each struct file,
 *	and returns the id of a record of this type.
 * @finish: Runs once, when the walk has found every object.
 *
 * @validate: Returns what is wrong with a record, or NULL. The reader has
 *	checked what the schema says. Runs in the old kernel too, and must not
 *	look at the state of either.
 * @reserve: Keeps names and numbers from being taken. Runs early in boot, before
 *	any initcall; may sleep and allocate.
 * @create: Returns the live object, or an ERR_PTR(). Runs in the first task to
 *	ask with ksu_restore_get(), and otherwise in the loader.
 * @open_file: Returns a new file with the O_* @flags for a record that
 *	@save_file wrote. It runs with privilege; @cred are the credentials
 *	that the file was opened with.
 * @link: Runs in the loader, once every object exists. The tasks have their
 *	memory and files, and are still privileged.
 * @commit: Arms the object, just before the tasks run. Cannot fail.
 * @commit_all: Runs once, after every @commit.
 * @put: Drops what @reserve and @create hold; &ksu_object.live may be NULL.
 *	Runs for every object, last id first, whatever became of the image. The
 *	tasks do not run yet, so what they close or leave takes effect at once.
 * @cleanup: Runs once, after every @put.
 * @tidy: Work that can wait until the tasks run again.
 */
struct ksu_kind {
	void (*prepare)(struct ksu_save *s);
	void (*save_process)(struct ksu_save *s, struct task_struct *task, ksu_id_t id);
	void (*save_task)(struct ksu_save *s, struct task_struct *task, ksu_id_t id);
	bool (*owns_file)(struct file *file);
	ksu_id_t (*save_file)(struct ksu_save *s, struct file *file);
	void (*save_all)(struct ksu_save *s);

	const char *(*validate)(const struct ksu_image *image, const struct ksu_object *obj);
	int (*reserve)(struct ksu_restore *r, struct ksu_object *obj);
	void *(*create)(struct ksu_restore *r, struct ksu_object *obj);
	struct file *(*open_file)(struct ksu_restore *r, struct ksu_object *obj,
				  unsigned int flags, const struct cred *cred);
	int (*link)(struct ksu_restore *r, struct ksu_object *obj);
	void (*commit)(struct ksu_restore *r, struct ksu_object *obj);
	void (*commit_all)(struct ksu_restore *r);
	void (*put)(struct ksu_restore *r, struct ksu_object *obj);
	void (*cleanup)(struct ksu_restore *r);
	void (*post_commit)(struct ksu_restore *r, struct ksu_object *obj);
};

struct ksu_kind_entry {
	unsigned int type;
	const struct ksu_kind *kind;
};

/* Makes @ops the operations of the record type @name, and says so in the manifest. */
#define ksu_register_kind(name, ops)					\
	static const struct ksu_manifest_entry ksu_kind_offer_##name	\
	__ksu_manifest = KSU_MANIFEST_ENTRY(KIND, KSU_TYPE_##name, 1, #name); \
	static const struct ksu_kind_entry ksu_kind_entry_##name	\
	__used __section(".ksu_kinds") __aligned(sizeof(long)) = { KSU_TYPE_##name, &(ops) }

void ksu_kinds_init(void);
/* Never NULL: a type that is plain data has a kind without operations. */
const struct ksu_kind *ksu_kind_of(unsigned int type);
const struct ksu_kind *ksu_kind_at(unsigned int index);

/* Visits the registered kinds. */
#define ksu_for_each_kind(kind) \
	for (unsigned int __i = 0; ((kind) = ksu_kind_at(__i)); __i++)

#endif /* _KSU_KIND_H */

/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A kind is the code that saves and restores one type of record. The engine
 * knows a kind only by the operations that it registers here.
 */
#ifndef _KSU_ENGINE_KIND_H
#define _KSU_ENGINE_KIND_H

#include <linux/build_bug.h>
#include <linux/init.h>
#include <ksu/image/manifest.h>
#include <ksu/image/schema.h>

struct cred;
struct file;
struct ksu_image;
struct ksu_lost_process;
struct ksu_object;
struct ksu_restore;
struct ksu_save;
struct task_struct;

/**
 * enum ksu_stage - when a kind runs, relative to the other kinds
 * @KSU_STAGE_NONE: The kind has no operation that runs in stages.
 * @KSU_STAGE_TASKS: The state of the tasks themselves, such as registers,
 *	signals and credentials.
 * @KSU_STAGE_TIMERS: Timers. They come after the signals that they add to.
 * @KSU_STAGE_MEMORY: Address spaces and their pages.
 * @KSU_STAGE_FILES: Open files, file systems, locks and IPC.
 * @KSU_STAGE_SOCKETS: Sockets, in the last stage before the gate closes in a
 *	save, or opens in a restore.
 * @KSU_STAGE_CONNECTIONS: What a save may read only once no packet can change
 *	it, and what a restore may do only once packets flow again.
 * @KSU_STAGE_TERMINALS: Terminals and virtual consoles.
 * @KSU_STAGE_DEVICES: Framebuffers and input devices. They come after the
 *	consoles, which draw on the screen and set a keyboard's lights.
 *
 * No kind may rely on another of the same stage. Those run in the order of their
 * names, only so that every build runs them alike.
 */
enum ksu_stage {
	KSU_STAGE_NONE,
	KSU_STAGE_TASKS,
	KSU_STAGE_TIMERS,
	KSU_STAGE_MEMORY,
	KSU_STAGE_FILES,
	KSU_STAGE_SOCKETS,
	KSU_STAGE_CONNECTIONS,
	KSU_STAGE_TERMINALS,
	KSU_STAGE_DEVICES,
	/* private: */
	KSU_NR_STAGES,
};

#define KSU_STAGE_FIRST	KSU_STAGE_NONE
#define KSU_STAGE_LAST	(KSU_NR_STAGES - 1)

/* The phases run the stages in two ranges, and move the gate between them. */
static_assert(KSU_STAGE_CONNECTIONS == KSU_STAGE_SOCKETS + 1);

/**
 * struct ksu_kind - how one type of record is saved and restored
 *
 * Every operation is optional, and no two run at the same time. Those of a restore
 * are listed in the order in which they run. Those that take an object run for each
 * object of the type, in the order of the ids, whatever the stage.
 *
 * @stage: Orders @prepare, @save_process, @save_task, @save_all, @commit_all and
 *	@cleanup among the kinds. A kind that has one of these must set it.
 *
 * @prepare: Does slow work while the kept tasks still run. A dry run skips it.
 * @save_process: Saves what a process has of this kind, typically as children
 *	of the record @id. @task is a live thread of the process. It is not called
 *	for zombies. It runs after the leader is saved, and before the other threads.
 * @save_task: Does the same for each live thread, after its memory and files.
 * @owns_file: Returns whether @file is of this kind. At most one kind may say so.
 * @save_file: Saves what lies behind such a file, once for each struct file,
 *	and returns the id of a record of this type.
 * @save_all: Runs once, after all tasks have been saved. It saves the objects
 *	that no task leads to.
 *
 * @validate: Returns what is wrong with a record, or NULL. The reader has
 *	already checked all that the schema says. It runs in the old kernel too,
 *	and must look at nothing but the image.
 * @reserve: Keeps the new boot from taking the object's names and numbers. It runs
 *	before the first initcall, and may sleep and allocate.
 * @create: Returns the live object, or an ERR_PTR(). It runs in the first task
 *	that asks for the object with ksu_restore_get(), or else in the loader.
 * @open_file: Returns a new file with the O_* @flags, for a record that
 *	@save_file wrote. It runs with privilege. @cred are the credentials
 *	that the file was opened with.
 * @link: Connects the object to others. It runs in the loader, once every object
 *	exists. The tasks have their memory and files, and are still privileged.
 * @commit: Puts the object into effect, just before the tasks run. It cannot fail.
 * @commit_all: Runs once, after every @commit.
 * @put: Drops the references that @reserve and @create took. It runs for every
 *	object, last id first, whether or not the restore has succeeded, so
 *	&ksu_object.live may be NULL. The tasks do not run yet.
 * @cleanup: Runs once, after every @put.
 * @post_commit: Does the work that can wait until the tasks run again.
 *
 * A fallback that cannot restore an object goes on without it, and without all
 * that depends on it. The last four operations serve that.
 *
 * @is_common: Returns true if the users of the object exchange nothing through
 *	it, so that the loss of one user does not affect the others. If that holds
 *	for the whole type, use ksu_always_common().
 * @add_dependencies: Calls ksu_loss_join() for the objects that cannot do without
 *	each other although no reference in their records says so.
 * @describe_lost: Fills in the pid and the name. Only a kind whose objects are
 *	processes has it.
 * @abandon: Ends a lost object, before any lost object's @put runs.
 *
 * With the whole system, a lost process counts as killed, and the loss must not spread
 * through what it has shared. These two apply only then.
 *
 * @outlives_users: The object is restored even if some or all of its users are lost.
 *	If none is left, @put releases it after the commit, as their exit would have.
 * @independent_of: A type whose objects may be lost although an object of this kind,
 *	or a child of one, refers to them. See ksu_restore_get_optional().
 */
struct ksu_kind {
	enum ksu_stage stage;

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

	bool (*is_common)(const struct ksu_object *obj);
	int (*add_dependencies)(struct ksu_restore *r);
	void (*describe_lost)(const struct ksu_image *image, const struct ksu_object *obj,
			      struct ksu_lost_process *process);
	void (*abandon)(struct ksu_restore *r, struct ksu_object *obj);

	bool outlives_users;
	u16 independent_of;
};

struct ksu_kind_entry {
	const char *name;
	unsigned int type;
	const struct ksu_kind *kind;
};

/* Makes @ops the operations of the record type @name, and says so in the manifest. */
#define ksu_register_kind(name, ops)					\
	static const struct ksu_manifest_entry ksu_kind_item_##name	\
	__ksu_manifest = KSU_MANIFEST_ENTRY(KIND, KSU_TYPE_##name, 1, #name); \
	static const struct ksu_kind_entry ksu_kind_entry_##name	\
	__used __section(".ksu_kinds") __aligned(sizeof(long)) =		\
	{ #name, KSU_TYPE_##name, &(ops) }

void ksu_kinds_init(void);
/* Never returns NULL: a type that is plain data has a kind without operations. */
const struct ksu_kind *ksu_kind_of(unsigned int type);
const struct ksu_kind *ksu_kind_at(unsigned int index);
const char *ksu_kind_validate(const struct ksu_image *image, const struct ksu_object *obj);
bool ksu_always_common(const struct ksu_object *obj);

/* Visits the registered kinds, stage by stage. */
#define ksu_for_each_kind(kind) \
	for (unsigned int __i = 0; ((kind) = ksu_kind_at(__i)); __i++)

#endif /* _KSU_ENGINE_KIND_H */

/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_KINDS_FILE_H
#define _KSU_KINDS_FILE_H

#include <ksu/engine/kind.h>

struct path;
struct super_block;
struct vfsmount;

/*
 * Saves an open file once, through the kind that owns it, or refuses it by
 * name. 0 for NULL. Its flags, offset, credentials, owner and locks are looked
 * after here.
 *
 * ksu_restore_get() gives the struct file. The restore lets go of it in
 * &ksu_kind.commit_all, so a &ksu_kind.put needs a reference of its own.
 */
ksu_id_t ksu_file_save(struct ksu_save *s, struct file *file);

/* The descriptor table, and the root, working directory and umask, of a live task. */
ksu_id_t ksu_fd_table_save(struct ksu_save *s, struct task_struct *task);
ksu_id_t ksu_fs_context_save(struct ksu_save *s, struct task_struct *task);

/* Give them to the current task, which shares the loader's until then. */
int ksu_fd_table_install(struct ksu_restore *r, ksu_id_t id);
int ksu_fs_context_install(struct ksu_restore *r, ksu_id_t id);

/*
 * Saves a name and the identity of what it leads to, or refuses it. Every call
 * makes a new record. ksu_restore_get() gives a struct path. May sleep.
 *
 * On tmpfs, directories, FIFOs, sockets and devices are made again, with their
 * owners and modes. For a regular file there, save its directory.
 */
ksu_id_t ksu_path_save(struct ksu_save *s, const struct path *path);
/* Blocks the update, saying "@what <the path> @why". */
void ksu_refuse_path(struct ksu_save *s, const char *what, const struct path *path,
		     const char *why);

/* Saves a mount once, or refuses it. ksu_restore_get() gives a struct vfsmount. */
ksu_id_t ksu_mount_save(struct ksu_save *s, struct vfsmount *mnt);

/**
 * enum ksu_storage - what becomes of the files of a file system in an update
 * @KSU_STORAGE_OTHER: Unknown, so they are refused.
 * @KSU_STORAGE_DISK: They stay, and handles identify them.
 * @KSU_STORAGE_MEMORY: They go with the old kernel.
 * @KSU_STORAGE_KERNEL: The new kernel offers its own under the same names.
 */
enum ksu_storage {
	KSU_STORAGE_OTHER,
	KSU_STORAGE_DISK,
	KSU_STORAGE_MEMORY,
	KSU_STORAGE_KERNEL,
};

enum ksu_storage ksu_storage_of(const struct super_block *sb);

/* A process that is not kept. */
struct ksu_outsider {
	pid_t pid;
	char comm[16];
};

/*
 * One such process that holds @object, or NULL. @object is a struct file or the
 * inode of one, in a descriptor table; or a files_struct or an fs_struct. The
 * first call of a walk may sleep.
 */
const struct ksu_outsider *ksu_outsider_of(struct ksu_save *s, const void *object);
/* If there is one, blocks the update, naming it and @what, and returns true. */
bool ksu_refuse_shared(struct ksu_save *s, const void *object, const char *what);

#endif /* _KSU_KINDS_FILE_H */

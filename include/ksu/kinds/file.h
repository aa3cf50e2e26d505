/* SPDX-License-Identifier: GPL-2.0 */
/* How other kinds save and restore open files, paths and mounts. */
#ifndef _KSU_KINDS_FILE_H
#define _KSU_KINDS_FILE_H

#include <ksu/engine/kind.h>

struct path;
struct super_block;
struct vfsmount;

/*
 * Saves an open file once, through the kind that owns it, and returns its id; or 0 if
 * @file is NULL. If no kind owns the file, this blocks the update. It also saves the
 * file's flags, offset, credentials, owner and locks.
 *
 * ksu_restore_get() returns the struct file. The restore drops its reference in
 * &ksu_kind.commit_all, so a kind that uses the file in &ksu_kind.put must take its
 * own.
 */
ksu_id_t ksu_file_save(struct ksu_save *s, struct file *file);
/* Blocks the update as if no kind owned @file. */
void ksu_refuse_file(struct ksu_save *s, const struct file *file);

/* These save the descriptor table and the fs_struct of a live task, once each. */
ksu_id_t ksu_fd_table_save(struct ksu_save *s, struct task_struct *task);
ksu_id_t ksu_fs_context_save(struct ksu_save *s, struct task_struct *task);

/* These install them in the current task, which shares those of the loader until then. */
int ksu_fd_table_install(struct ksu_restore *r, ksu_id_t id);
int ksu_fs_context_install(struct ksu_restore *r, ksu_id_t id);

/*
 * Saves a path and the identity of the file that it leads to, or blocks the update.
 * Every call writes a new record, for which ksu_restore_get() returns a struct path. It
 * may sleep.
 *
 * On tmpfs, the restore creates directories, FIFOs, sockets and devices again, with
 * their owners and modes. For a regular file on tmpfs, save its directory.
 */
ksu_id_t ksu_path_save(struct ksu_save *s, const struct path *path);
/* Blocks the update, saying "@what <the path> @why". */
void ksu_refuse_path(struct ksu_save *s, const char *what, const struct path *path,
		     const char *why);

/* Saves a mount once, or blocks the update. ksu_restore_get() returns a struct vfsmount. */
ksu_id_t ksu_mount_save(struct ksu_save *s, struct vfsmount *mnt);

/**
 * enum ksu_storage - what becomes of the files of a file system in an update
 * @KSU_STORAGE_OTHER: KSU does not know, so the files are refused.
 * @KSU_STORAGE_DISK: The files stay on the disk, and file handles identify them.
 * @KSU_STORAGE_MEMORY: The files vanish with the old kernel, unless they are carried.
 * @KSU_STORAGE_KERNEL: The new kernel offers its own files under the same names.
 */
enum ksu_storage {
	KSU_STORAGE_OTHER,
	KSU_STORAGE_DISK,
	KSU_STORAGE_MEMORY,
	KSU_STORAGE_KERNEL,
};

enum ksu_storage ksu_storage_of(const struct super_block *sb);

/* A process that is not kept, as a blocker names it. */
struct ksu_outsider {
	pid_t pid;
	char comm[16];
};

/*
 * Returns a process that is not kept and that uses @object, or NULL if there is none.
 * @object is a struct file in a descriptor table, the inode of such a file, a
 * files_struct or an fs_struct. The first call in a save may sleep.
 */
const struct ksu_outsider *ksu_outsider_of(struct ksu_save *s, const void *object);
/* If an outsider uses @object, blocks the update, naming it and @what, and returns true. */
bool ksu_refuse_shared(struct ksu_save *s, const void *object, const char *what);

#endif /* _KSU_KINDS_FILE_H */

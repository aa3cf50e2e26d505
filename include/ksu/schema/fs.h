/* SPDX-License-Identifier: GPL-2.0 */
/* The records for open files, paths, mounts, events and IPC. */
#if !defined(_KSU_SCHEMA_FS_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_FS_H

#include <linux/fcntl.h>
#include <linux/limits.h>
#include <ksu/image/schema.h>

/*
 * An open file. @body is the record of the object behind it. @ino is set only for a
 * file on an internal file system, such as a socket.
 */
KSU_RECORD(file, 192, none)
	KSU_REF(1, body, any)
	KSU_FLAGS(2, flags, VALID_OPEN_FLAGS)
	KSU_S64(3, pos)
	KSU_REF(4, cred, cred)
	KSU_BOOL(5, random_access)
	KSU_BOOL(6 | KSU_TAG_OPTIONAL, sequential_access)
	KSU_BOOL(7 | KSU_TAG_OPTIONAL, no_reuse)
	KSU_U64(8, ino)
KSU_END

KSU_RECORD(fd_table, 193, none)
KSU_END

/*
 * An fs_struct. The tasks that share it are all in the mount namespace @mnt_ns, or in
 * the initial one if @mnt_ns is not set. If @of_kernel is set, kernel threads share it too.
 */
KSU_RECORD(fs_context, 194, none)
	KSU_REF(1, root, path)
	KSU_REF(2, cwd, path)
	KSU_FLAGS(3, umask, 0777)
	KSU_OPT_REF(4, mnt_ns, mnt_ns)
	KSU_BOOL(5, of_kernel)
KSU_END

KSU_RECORD(fd, 195, fd_table)
	KSU_ENUM(1, nr, INT_MAX)
	KSU_REF(2, file, file)
	KSU_BOOL(3, cloexec)
KSU_END

/* The state that F_SETOWN_EX and F_SETSIG set. @fd is the descriptor that the signal reports. */
KSU_RECORD(file_owner, 196, file)
	KSU_OPT_REF(1, pid, pid)
	KSU_ENUM(2, type, F_OWNER_PGRP)
	KSU_U32(3, uid)
	KSU_U32(4, euid)
	KSU_U32(5, signal)
	KSU_S32(6, fd)
KSU_END

/*
 * A POSIX lock has an @owner; an OFD lock and a flock() lock have none. @end is
 * inclusive. If the file is on a disk, @uuid and @ino identify it before anything is
 * mounted.
 */
KSU_RECORD(file_lock, 197, file)
	KSU_BOOL(1, is_flock)
	KSU_OPT_REF(2, owner, fd_table)
	KSU_BOOL(3, exclusive)
	KSU_S64(4, start)
	KSU_S64(5, end)
	KSU_ENUM(6, pid, INT_MAX)
	KSU_BYTES(7, uuid, 16)
	KSU_U64(8, ino)
KSU_END

/*
 * The st_dev of a file system. For one that only the kernel mounts, @internal is the
 * name of its type. A tmpfs has given out the inode numbers below @next_ino.
 */
KSU_RECORD(fs_number, 198, none)
	KSU_ENUM(1, major, 0xfff)
	KSU_ENUM(2, minor, 0xfffff)
	KSU_STRING(3, internal, NAME_MAX)
	KSU_U64(4, next_ino)
KSU_END

/* The major number of a block driver, as /proc/devices lists it. */
KSU_RECORD(block_major, 222, none)
	KSU_ENUM(1, major, 0xfff)
	KSU_STRING(2, name, 15)
KSU_END

/*
 * The minor number of a device-mapper device. @key is the device's UUID, or else the
 * name that it was created with.
 */
KSU_RECORD(dm_minor, 223, none)
	KSU_ENUM(1, minor, 0xfffff)
	KSU_STRING(2, key, 128)
KSU_END

/*
 * The counter that gives inode numbers to pipes, sockets and the like. It has given out
 * no number above @last since it last wrapped.
 */
KSU_RECORD(ino_counter, 213, none)
	KSU_U32(1, last)
KSU_END

/*
 * The @origin of a mount says how the restore obtains it. Its @point lies in the
 * initial mount namespace.
 *
 * ROOT:	It is the root file system.
 * ROOTFS:	It is the rootfs, which the root file system is mounted over.
 * FOUND:	It is used if the new boot's user space has mounted it on @point. The
 *		restore cannot mount it.
 * INIT_NS:	The restore mounts it on @point, unless user space has already done so.
 * DETACHED:	The restore mounts it without attaching it, as a source for bind mounts.
 * MEMBER:	It is the mount @member of a kept mount namespace.
 */
#define KSU_MOUNT_ROOT		0
#define KSU_MOUNT_ROOTFS	1
#define KSU_MOUNT_FOUND		2
#define KSU_MOUNT_INIT_NS	3
#define KSU_MOUNT_DETACHED	4
#define KSU_MOUNT_MEMBER	5

/*
 * A mount. @flags and @sb_flags are MS_*. Only a file system on a disk has a @uuid. A
 * bind mount has a @root. One mount of each file system stands for the whole file
 * system, and has its @number. If the mount can be neither found nor made, and has no
 * mount_need, ksu_restore_get() returns NULL.
 */
KSU_RECORD(mount, 200, none)
	KSU_OPT_REF(1, point, path)
	KSU_STRING(2, type, NAME_MAX)
	KSU_BYTES(3, uuid, 16)
	KSU_STRING(4, source, PATH_MAX - 1)
	KSU_STRING(5, options, PATH_MAX - 1)
	KSU_U32(6, flags)
	KSU_ENUM(7, origin, KSU_MOUNT_MEMBER)
	KSU_U32(8, sb_flags)
	KSU_OPT_REF(9, root, path)
	KSU_OPT_REF(10, member, ns_mount)
	KSU_OPT_REF(11, number, fs_number)
KSU_END

/*
 * Makes the restore fail if the parent mount cannot be restored. A mount without this
 * record is merely visible in a kept namespace, which can do without it.
 */
KSU_RECORD(mount_need, 199, mount)
KSU_END

/*
 * A path. @name is relative to the root of the file system of @mount. On a file system
 * in memory, @tmpfs_name takes its place. If @is_root is set, the path is the root of
 * @mount, and has neither. @type is an S_IF*. Only a file on a disk has a @handle, and
 * only one in /proc has an @ino. An @optional path may be missing at the restore.
 */
KSU_RECORD(path, 201, none)
	KSU_REF(1, mount, mount)
	KSU_STRING(2, name, PATH_MAX - 1)
	KSU_FLAGS(3, type, 0170000)
	KSU_U32(4, major)
	KSU_U32(5, minor)
	KSU_ENUM(6, handle_type, 255)
	KSU_BYTES(7, handle, 128)
	KSU_OPT_REF(8, tmpfs_name, tmpfs_name)
	KSU_BOOL(9, is_root)
	KSU_BOOL(10, optional)
	KSU_U64(11, ino)
KSU_END

/*
 * Extends the parent path, which is a directory, by the @name of a file that has been
 * deleted from it. If there is no @orphan, the file had no content to keep, and the
 * restore creates it again from the other fields.
 */
KSU_RECORD(deleted, 203, path)
	KSU_STRING(1, name, NAME_MAX)
	KSU_OPT_REF(2, orphan, orphan)
	KSU_FLAGS(3, mode, 0177777)
	KSU_U32(4, uid)
	KSU_U32(5, gid)
	KSU_OPT_REF(6, inode, deleted_inode)
KSU_END

/* A deleted directory, FIFO or socket. Several "deleted" records may lead to it. */
KSU_RECORD(deleted_inode, 214, none)
	KSU_U64(1, ino)
KSU_END

/*
 * A deleted file that has been linked into the stash of its file system. If it is
 * @linkable, linkat() may give it a name, as for O_TMPFILE.
 */
KSU_RECORD(orphan, 204, none)
	KSU_REF(1, mount, mount)
	KSU_U64(2, ino)
	KSU_U32(3, generation)
	KSU_BOOL(4, linkable)
KSU_END

/*
 * A file that is opened again by its path. If @is_code is set, its content must not
 * have changed, and the other fields serve to check that.
 */
KSU_RECORD(named_file, 205, none)
	KSU_REF(1, path, path)
	KSU_BOOL(2, is_code)
	KSU_S64(3, size)
	KSU_S64(4, mtime_sec)
	KSU_U32(5, mtime_nsec)
	KSU_S64(6, ctime_ns)
	KSU_U32(7, crc)
KSU_END

/*
 * A file in /proc. The next read returns the @unread bytes, and then goes on from the
 * seq_file position @index. If @changed is set, the next poll reports a change.
 */
KSU_RECORD(proc_file, 206, none)
	KSU_REF(1, path, path)
	KSU_S64(2, index)
	KSU_S64(3, read_pos)
	KSU_BLOB(4, unread)
	KSU_BOOL(5, changed)
KSU_END

/* An open /dev/rfkill that has no events to read. */
KSU_RECORD(rfkill_file, 525, none)
	KSU_REF(1, path, path)
KSU_END

/*
 * A name on tmpfs or ramfs. @inode is a shmem or a tmpfs_node record. The root
 * directory has a @mount instead of a @dir. A @deleted name has been unlinked, and
 * shows only in /proc.
 */
KSU_RECORD(tmpfs_name, 207, none)
	KSU_REF(1, inode, any)
	KSU_OPT_REF(2, dir, tmpfs_name)
	KSU_OPT_REF(3, mount, mount)
	KSU_STRING(4, name, NAME_MAX)
	KSU_BOOL(5, deleted)
KSU_END

/*
 * A file on tmpfs or ramfs that has no shmem record. A symbolic link has a @target, and
 * a regular file on ramfs has its @content. A device that is @of_kernel was put in
 * devtmpfs by its driver, and the restore does not create it.
 */
KSU_RECORD(tmpfs_node, 208, none)
	KSU_FLAGS(1, mode, 0177777)
	KSU_U32(2, uid)
	KSU_U32(3, gid)
	KSU_U32(4, major)
	KSU_U32(5, minor)
	KSU_STRING(6, target, PATH_MAX - 1)
	KSU_BLOB(7, content)
	KSU_S64(8, atime_sec)
	KSU_ENUM(9, atime_nsec, 999999999)
	KSU_S64(10, mtime_sec)
	KSU_ENUM(11, mtime_nsec, 999999999)
	KSU_S64(12, ctime_sec)
	KSU_ENUM(13, ctime_nsec, 999999999)
	KSU_U64(14, ino)
	KSU_BOOL(15, of_kernel)
KSU_END

/* An ACL of a shmem or a tmpfs_node, in the format that getxattr() returns. */
KSU_RECORD(tmpfs_acl, 209, any)
	KSU_BLOB(1, xattr)
	KSU_BOOL(2, is_default)
KSU_END

/* Any other extended attribute of a shmem or a tmpfs_node, as it is stored. */
KSU_RECORD(tmpfs_xattr, 571, any)
	KSU_STRING(1, name, 255)
	KSU_BLOB(2, value)
KSU_END

/* A pipe or, if it has a @path, a FIFO. Its size is @slots buffers, which are charged to @user. */
KSU_RECORD(pipe, 210, none)
	KSU_OPT_REF(1, path, path)
	KSU_ENUM(2, slots, 1 << 19)
	KSU_U32(3, user)
	KSU_U64(4, ino)
	KSU_FLAGS(5, mode, 07777)
	KSU_U32(6, uid)
	KSU_U32(7, gid)
KSU_END

/* One buffer of a pipe. @room is the number of bytes that a write may append to it. */
KSU_RECORD(pipe_buffer, 211, pipe)
	KSU_BLOB(1, data)
	KSU_U32(2, room)
	KSU_BOOL(3, packet)
KSU_END

/*
 * An open file of a pipe. @awaits_writer means that no writer has opened the FIFO since
 * this reader did, so that poll() does not report a hang-up.
 */
KSU_RECORD(pipe_end, 212, none)
	KSU_REF(1, pipe, pipe)
	KSU_BOOL(2, awaits_writer)
	KSU_BOOL(3, nowait)
KSU_END

KSU_RECORD(eventfd, 215, none)
	KSU_U64(1, count)
	KSU_BOOL(2, semaphore)
KSU_END

KSU_RECORD(signalfd, 216, none)
	KSU_U64(1, signals)
KSU_END

/* A pidfd. Once the number of its process has been freed, it has @reaped instead of @pid. */
KSU_RECORD(pidfd, 217, none)
	KSU_OPT_REF(1, pid, pid)
	KSU_OPT_REF(2, reaped, reaped_pid)
KSU_END

/* A reaped process that pidfds still refer to. @ino is their inode number, or 0 if unknown. */
KSU_RECORD(reaped_pid, 218, none)
	KSU_U64(1, ino)
KSU_END

/* @last_ino is the inode number that pidfs has given out last. */
KSU_RECORD(pidfs, 219, none)
	KSU_U64(1, last_ino)
KSU_END

KSU_RECORD(epoll, 220, none)
KSU_END

/*
 * @fd is the descriptor that @file was added with, which may have been closed since. If
 * @file is a signalfd, the item waits for the signals of @process.
 */
KSU_RECORD(epoll_item, 221, epoll)
	KSU_REF(1, file, file)
	KSU_ENUM(2, fd, INT_MAX)
	KSU_U32(3, events)
	KSU_U64(4, data)
	KSU_OPT_REF(5, process, process)
KSU_END

KSU_RECORD(inotify, 225, none)
	KSU_ENUM(1, next_wd, INT_MAX)
	KSU_U32(2, max_events)
KSU_END

/*
 * @digest comes from ksu_watched_digest(). A kernel that skips this field has only the
 * file's times to go by, and assumes a change if in doubt.
 */
KSU_RECORD(inotify_watch, 226, inotify)
	KSU_REF(1, path, path)
	KSU_ENUM(2, wd, INT_MAX)
	KSU_U32(3, mask)
	KSU_U64(4 | KSU_TAG_OPTIONAL, digest)
KSU_END

KSU_RECORD(inotify_event, 227, inotify)
	KSU_S32(1, wd)
	KSU_U32(2, mask)
	KSU_U32(3, cookie)
	KSU_STRING(4, name, NAME_MAX)
KSU_END

/* The id, the key and the permissions of a System V IPC object. */
KSU_RECORD(ipc_perm, 240, any)
	KSU_ENUM(1, id, INT_MAX)
	KSU_S32(2, key)
	KSU_U32(3, uid)
	KSU_U32(4, gid)
	KSU_U32(5, cuid)
	KSU_U32(6, cgid)
	KSU_FLAGS(7, mode, 0777)
KSU_END

/* A message in a System V or POSIX queue. In a POSIX queue, @type is the priority. */
KSU_RECORD(ipc_message, 241, any)
	KSU_S64(1, type)
	KSU_BLOB(2, data)
KSU_END

KSU_RECORD(sem_set, 245, none)
	KSU_ENUM(1, size, INT_MAX)
	KSU_S64(2, otime)
	KSU_S64(3, ctime)
KSU_END

/* One semaphore of a set. It is left out if it has never been used. */
KSU_RECORD(sem, 246, sem_set)
	KSU_U32(1, index)
	KSU_ENUM(2, value, 32767)
	KSU_OPT_REF(3, pid, pid)
KSU_END

KSU_RECORD(sem_undo_list, 247, none)
KSU_END

KSU_RECORD(sem_undo_user, 248, task)
	KSU_REF(1, list, sem_undo_list)
KSU_END

KSU_RECORD(sem_undo, 249, sem_set)
	KSU_REF(1, list, sem_undo_list)
	KSU_U32(2, index)
	KSU_S32(3, adjustment)
KSU_END

KSU_RECORD(msg_queue, 252, none)
	KSU_U64(1, max_bytes)
	KSU_S64(2, stime)
	KSU_S64(3, rtime)
	KSU_S64(4, ctime)
	KSU_OPT_REF(5, sender, pid)
	KSU_OPT_REF(6, receiver, pid)
KSU_END

/* A POSIX message queue. Its memory is charged to @user. */
KSU_RECORD(mqueue, 255, none)
	KSU_STRING(1, name, NAME_MAX)
	KSU_BOOL(2, unlinked)
	KSU_FLAGS(3, mode, 07777)
	KSU_U32(4, uid)
	KSU_U32(5, gid)
	KSU_U32(6, user)
	KSU_U32(7, max_messages)
	KSU_U32(8, message_size)
KSU_END

/* The request that @process has made with mq_notify(). A @signal of 0 stands for SIGEV_NONE. */
KSU_RECORD(mqueue_notify, 256, mqueue)
	KSU_REF(1, process, process)
	KSU_U32(2, signal)
	KSU_U64(3, value)
KSU_END

#endif /* _KSU_SCHEMA_FS_H */

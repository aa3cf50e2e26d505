/* SPDX-License-Identifier: GPL-2.0 */
/* Files, events and IPC. */
#if !defined(_KSU_SCHEMA_FS_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_FS_H

#include <linux/fcntl.h>
#include <linux/limits.h>
#include <ksu/image/schema.h>

/* An open file. @body is what lies behind it. One that is on no mount has an @ino. */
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

/* Tasks that share one are in the same mount namespace: the host's, without a @mnt_ns. */
KSU_RECORD(fs_context, 194, none)
	KSU_REF(1, root, path)
	KSU_REF(2, cwd, path)
	KSU_FLAGS(3, umask, 0777)
	KSU_OPT_REF(4, mnt_ns, mnt_ns)
KSU_END

KSU_RECORD(fd, 195, fd_table)
	KSU_ENUM(1, nr, INT_MAX)
	KSU_REF(2, file, file)
	KSU_BOOL(3, cloexec)
KSU_END

/* What F_SETOWN_EX and F_SETSIG set. @fd is what the signal reports. */
KSU_RECORD(file_owner, 196, file)
	KSU_OPT_REF(1, pid, pid)
	KSU_ENUM(2, type, F_OWNER_PGRP)
	KSU_U32(3, uid)
	KSU_U32(4, euid)
	KSU_U32(5, signal)
	KSU_S32(6, fd)
KSU_END

/*
 * A POSIX lock has an @owner; an OFD lock has none. @end is inclusive. @uuid and
 * @ino tell the file before anything is mounted, if it is on a disk.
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
 * The st_dev of a file system. One that only the kernel mounts goes by its type,
 * in @internal. A tmpfs has given out the inode numbers below @next_ino.
 */
KSU_RECORD(fs_number, 198, none)
	KSU_ENUM(1, major, 0xfff)
	KSU_ENUM(2, minor, 0xfffff)
	KSU_STRING(3, internal, NAME_MAX)
	KSU_U64(4, next_ino)
KSU_END

/* A driver of block devices, as /proc/devices lists it. */
KSU_RECORD(block_major, 222, none)
	KSU_ENUM(1, major, 0xfff)
	KSU_STRING(2, name, 15)
KSU_END

/* A device of device-mapper. @key is its UUID, or else the name that it was made with. */
KSU_RECORD(dm_minor, 223, none)
	KSU_ENUM(1, minor, 0xfffff)
	KSU_STRING(2, key, 128)
KSU_END

/* No pipe, socket or the like has got an inode number above @last since the counter wrapped. */
KSU_RECORD(ino_counter, 213, none)
	KSU_U32(1, last)
KSU_END

/* How a mount is come by. */
#define KSU_MOUNT_ROOT		0	/* It is the root of the host. */
#define KSU_MOUNT_ROOTFS	1	/* It lies beneath that. */
#define KSU_MOUNT_FOUND		2	/* The boot has it on @point, or nobody has. */
#define KSU_MOUNT_HOST		3	/* Unless the boot has, it is mounted on @point. */
#define KSU_MOUNT_LOOSE		4	/* It is mounted nowhere, for others to bind. */
#define KSU_MOUNT_MEMBER	5	/* It is @member, of a kept namespace. */

/*
 * @flags and @sb_flags are MS_*. Only disks have a @uuid. A bind mount has a
 * @root, and the mount that stands for a file system has its @number. If it
 * cannot be had, ksu_restore_get() gives NULL.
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

/* Its mount is not just seen by a kept namespace, and the restore fails without it. */
KSU_RECORD(mount_need, 199, mount)
KSU_END

/*
 * @name starts at the root of the file system of @mount; in memory it is
 * @tmpfs_name instead. One that @is_root of its mount has neither. @type is an
 * S_IF*. Only disks have handles, and only /proc has an @ino.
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
 * Makes its path, a directory, lead on to something that was deleted from it.
 * Without an @orphan that had no content, and the other fields describe it.
 */
KSU_RECORD(deleted, 203, path)
	KSU_STRING(1, name, NAME_MAX)
	KSU_OPT_REF(2, orphan, orphan)
	KSU_FLAGS(3, mode, 0177777)
	KSU_U32(4, uid)
	KSU_U32(5, gid)
	KSU_OPT_REF(6, inode, deleted_inode)
KSU_END

/* The directory, FIFO or socket that one or more such paths lead to. */
KSU_RECORD(deleted_inode, 214, none)
	KSU_U64(1, ino)
KSU_END

/* A deleted file, linked into the stash of its file system. linkat() may name it if @linkable. */
KSU_RECORD(orphan, 204, none)
	KSU_REF(1, mount, mount)
	KSU_U64(2, ino)
	KSU_U32(3, generation)
	KSU_BOOL(4, linkable)
KSU_END

/* A file that is opened again by its name. If @is_code, it must not have changed. */
KSU_RECORD(named_file, 205, none)
	KSU_REF(1, path, path)
	KSU_BOOL(2, is_code)
	KSU_S64(3, size)
	KSU_S64(4, mtime_sec)
	KSU_U32(5, mtime_nsec)
	KSU_S64(6, ctime_ns)
	KSU_U32(7, crc)
KSU_END

/* A file in /proc. The next read returns what is @unread, then goes on from @index. */
KSU_RECORD(proc_file, 206, none)
	KSU_REF(1, path, path)
	KSU_S64(2, index)
	KSU_S64(3, read_pos)
	KSU_BLOB(4, unread)
KSU_END

/*
 * A name in memory for @inode, a shmem or a tmpfs_node. The root has a @mount
 * instead of a @dir. One that is @deleted only shows in /proc.
 */
KSU_RECORD(tmpfs_name, 207, none)
	KSU_REF(1, inode, any)
	KSU_OPT_REF(2, dir, tmpfs_name)
	KSU_OPT_REF(3, mount, mount)
	KSU_STRING(4, name, NAME_MAX)
	KSU_BOOL(5, deleted)
KSU_END

/* Any file in memory that is no shmem. A symbolic link has a @target; one on ramfs, @content. */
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
KSU_END

/* An ACL of a shmem or a tmpfs_node, as getxattr() gives it. */
KSU_RECORD(tmpfs_acl, 209, any)
	KSU_BLOB(1, xattr)
	KSU_BOOL(2, is_default)
KSU_END

/* A pipe or, with a @path, a FIFO. @user pays for the @slots. */
KSU_RECORD(pipe, 210, none)
	KSU_OPT_REF(1, path, path)
	KSU_ENUM(2, slots, 1 << 19)
	KSU_U32(3, user)
	KSU_U64(4, ino)
	KSU_FLAGS(5, mode, 07777)
	KSU_U32(6, uid)
	KSU_U32(7, gid)
KSU_END

/* @room is how much a write may add to it. */
KSU_RECORD(pipe_buffer, 211, pipe)
	KSU_BLOB(1, data)
	KSU_U32(2, room)
	KSU_BOOL(3, packet)
KSU_END

/* A reader of a FIFO sees no hang-up while it @awaits_writer. */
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

/* It has no @pid once the number is free for another process. */
KSU_RECORD(pidfd, 217, none)
	KSU_OPT_REF(1, pid, pid)
	KSU_OPT_REF(2, reaped, reaped_pid)
KSU_END

/* A process that only pidfds remember. They have the inode number @ino, if not 0. */
KSU_RECORD(reaped_pid, 218, none)
	KSU_U64(1, ino)
KSU_END

/* The inode number that the pidfds of the newest task have. */
KSU_RECORD(pidfs, 219, none)
	KSU_U64(1, last_ino)
KSU_END

KSU_RECORD(epoll, 220, none)
KSU_END

/*
 * @fd is the number that @file was added under, and may since have been closed.
 * A signalfd wakes the epoll for the signals of one @process.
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

/* @digest is from ksu_watched_digest(). A kernel that skips it assumes a change. */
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

/* The identity and permissions of a System V object. */
KSU_RECORD(ipc_perm, 240, any)
	KSU_ENUM(1, id, INT_MAX)
	KSU_S32(2, key)
	KSU_U32(3, uid)
	KSU_U32(4, gid)
	KSU_U32(5, cuid)
	KSU_U32(6, cgid)
	KSU_FLAGS(7, mode, 0777)
KSU_END

/* In a POSIX queue, @type is the priority. */
KSU_RECORD(ipc_message, 241, any)
	KSU_S64(1, type)
	KSU_BLOB(2, data)
KSU_END

KSU_RECORD(sem_set, 245, none)
	KSU_ENUM(1, size, INT_MAX)
	KSU_S64(2, otime)
	KSU_S64(3, ctime)
KSU_END

/* Left out if it has never been used. */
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

/* A POSIX message queue. @user pays for it. */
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

/* What mq_notify() has asked for. No @signal stands for SIGEV_NONE. */
KSU_RECORD(mqueue_notify, 256, mqueue)
	KSU_REF(1, process, process)
	KSU_U32(2, signal)
	KSU_U64(3, value)
KSU_END

#endif /* _KSU_SCHEMA_FS_H */

/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Kernel Seamless Update: the user interface.
 *
 * Every struct travels with its size and grows only at its end. Unknown flags
 * and non-zero unknown fields are rejected.
 */
#ifndef _UAPI_LINUX_KSU_H
#define _UAPI_LINUX_KSU_H

#include <linux/types.h>

/* The system call numbers, which are the same in every kernel series. */
#define KSU_NR_enable_save_state	600
#define KSU_NR_is_state_present		601
#define KSU_NR_load_saved_state		602
#define KSU_NR_was_state_restored	603

#define KSU_COMM_LEN	16
#define KSU_RELEASE_LEN	72
#define KSU_REASON_LEN	256
#define KSU_LOG_LEN	3768
#define KSU_MAX_DEADLINE 86400
#define KSU_MAX_GREETING 4096
#define KSU_MAX_PAUSE	60
#define KSU_ID_LEN	16

/**
 * enum ksu_blocker_kind - what stands in the way of an update
 * @KSU_BLOCKER_SYSTEM: The machine as a whole.
 * @KSU_BLOCKER_TARGET: The next kernel or its initrd.
 * @KSU_BLOCKER_TASK: The state of a process or thread.
 * @KSU_BLOCKER_FD: An open file descriptor.
 * @KSU_BLOCKER_MAPPING: A memory mapping.
 */
enum ksu_blocker_kind {
	KSU_BLOCKER_SYSTEM	= 0,
	KSU_BLOCKER_TARGET	= 1,
	KSU_BLOCKER_TASK	= 2,
	KSU_BLOCKER_FD		= 3,
	KSU_BLOCKER_MAPPING	= 4,
};

/**
 * struct ksu_blocker - one reason why an update is refused
 * @kind: An &enum ksu_blocker_kind.
 * @pid: The process, or 0.
 * @tid: The thread, or 0.
 * @fd: The descriptor, for %KSU_BLOCKER_FD; otherwise -1.
 * @start: The first address, for %KSU_BLOCKER_MAPPING. Otherwise the id of the
 *	mount that is refused, as in mountinfo, or 0.
 * @end: The address after the last, for %KSU_BLOCKER_MAPPING.
 * @comm: The name of the process. The process chooses these bytes.
 * @reason: A sentence without its full stop. It may quote paths.
 * @flags: %KSU_BLOCKER_DISCONNECTABLE if a &struct ksu_disconnect that names
 *	@pid and @fd would lift it. %KSU_BLOCKER_PASSING if it usually lasts only
 *	a moment, so that another try is worthwhile.
 */
struct ksu_blocker {
	__u32 kind;
	__s32 pid;
	__s32 tid;
	__s32 fd;
	__aligned_u64 start;
	__aligned_u64 end;
	char comm[KSU_COMM_LEN];
	char reason[KSU_REASON_LEN];
	__aligned_u64 flags;
};

#define KSU_BLOCKER_DISCONNECTABLE	(1U << 0)
#define KSU_BLOCKER_PASSING		(1U << 1)

/**
 * struct ksu_disconnect - connections that an update may close
 * @pid: A kept process.
 * @fd: Its descriptor of a socket or a pipe; or -1 for every socket, but no
 *	pipe, that it or a descendant has at the time of the update.
 *
 * A connection whose other end is on this machine and is not kept blocks an
 * update. If it is named here, it comes back as if that end had been closed.
 * A socket stands also for those in its queue, unaccepted or in flight. Nothing
 * is done to the connection before the jump.
 */
struct ksu_disconnect {
	__s32 pid;
	__s32 fd;
};

/**
 * enum ksu_tie_type - what becomes of a descriptor whose process is not kept
 * @KSU_TIE_REDELIVER: It is a server's Unix socket, which the next boot binds
 *	again before the restore, and that successor gets what it has not read.
 *	A connection is put on the successor's queue, to be accepted once more,
 *	and its client notices nothing. A listener stands for the connections
 *	that it has not accepted, and a datagram socket for its messages.
 * @KSU_TIE_HOLD: Its open file is carried, and may be shared with kept
 *	processes. The new kernel holds it until %KSU_LOAD_RELEASE. If it is a
 *	socket, and a process that could call load_saved_state() binds another of
 *	its type to its address, that descriptor becomes the held socket.
 */
enum ksu_tie_type {
	KSU_TIE_REDELIVER	= 0,
	KSU_TIE_HOLD		= 1,
};

/**
 * struct ksu_tie - a descriptor of a process that the next boot starts afresh
 * @pid: The process. It may be PID 1.
 * @fd: The descriptor. If that has been closed by the time of the update, or
 *	the process is kept after all, the tie has no effect.
 * @type: An &enum ksu_tie_type.
 * @greeting_len: The length of @greeting. At most %KSU_MAX_GREETING.
 * @greeting: For a connection that is redelivered, the address of what the
 *	successor is to read first. It comes from the caller of the restore.
 */
struct ksu_tie {
	__s32 pid;
	__s32 fd;
	__u32 type;
	__u32 greeting_len;
	__aligned_u64 greeting;
};

/**
 * struct ksu_subtree - files on tmpfs to carry, whether or not they are open
 * @path: The address of a path name. A final symbolic link is not followed.
 * @flags: With %KSU_SUBTREE_OMIT, @path is left out of the subtree that it lies
 *	in, and need not exist.
 *
 * A subtree ends at other mounts. The nearest entry above a file decides.
 */
struct ksu_subtree {
	__aligned_u64 path;
	__aligned_u64 flags;
};

#define KSU_SUBTREE_OMIT	(1U << 0)

/**
 * struct ksu_save_attr - the argument of enable_save_state()
 * @pids: The address of an array of process ids, each a __s32.
 * @nr_pids: Its length.
 * @nr_blockers: The length of @blockers. Further blockers are only counted.
 * @blockers: The address of an array of &struct ksu_blocker to fill.
 * @blocker_size: sizeof(struct ksu_blocker).
 * @kernel_fd: The next kernel, with %KSU_SAVE_TARGET; or the fallback.
 * @initrd_fd: Its initrd or -1.
 * @dump_fd: The file for the image, with %KSU_SAVE_DUMP; otherwise 0.
 * @cmdline: The address of its command line, or 0 to leave that unchecked.
 * @disconnects: The address of an array of &struct ksu_disconnect.
 * @nr_disconnects: Its length.
 * @disconnect_size: sizeof(struct ksu_disconnect).
 * @deadline: With %KSU_SAVE_FALLBACK, the seconds from the new kernel's start by
 *	which the processes must run again. At most %KSU_MAX_DEADLINE; 0 is never.
 * @reserved: Must be 0.
 * @ties: The address of an array of &struct ksu_tie.
 * @nr_ties: Its length.
 * @tie_size: sizeof(struct ksu_tie).
 * @subtrees: The address of an array of &struct ksu_subtree.
 * @nr_subtrees: Its length.
 * @subtree_size: sizeof(struct ksu_subtree).
 */
struct ksu_save_attr {
	__aligned_u64 pids;
	__u32 nr_pids;
	__u32 nr_blockers;
	__aligned_u64 blockers;
	__u32 blocker_size;
	__s32 kernel_fd;
	__s32 initrd_fd;
	__s32 dump_fd;
	__aligned_u64 cmdline;
	__aligned_u64 disconnects;
	__u32 nr_disconnects;
	__u32 disconnect_size;
	__u32 deadline;
	__u32 reserved;
	__aligned_u64 ties;
	__u32 nr_ties;
	__u32 tie_size;
	__aligned_u64 subtrees;
	__u32 nr_subtrees;
	__u32 subtree_size;
};

/**
 * DOC: enable_save_state
 *
 * long enable_save_state(const struct ksu_save_attr *attr, size_t size, __u32 flags)
 *
 * Without flags, marks each process in @pids, with its threads and its present
 * and future descendants. reboot(LINUX_REBOOT_CMD_KEXEC) then carries the
 * marked processes into the next kernel, or fails with %EBUSY and leaves them
 * running. Marks do not outlast an update. Each of @disconnects names a process
 * that this call or an earlier one marks, and lasts as long as that mark.
 * @ties and @subtrees add to those of earlier calls, and last as long as any mark.
 *
 * %KSU_SAVE_UNMARK
 *     Removes the marks from @pids and their descendants; from every process
 *     if @nr_pids is 0.
 * %KSU_SAVE_CHECK
 *     Marks nothing. Pauses @pids and whatever is marked, goes through the
 *     motions of saving them, lets them go on, and returns the number of
 *     blockers. @disconnects, @ties and @subtrees count for this call only.
 * %KSU_SAVE_TARGET
 *     With %KSU_SAVE_CHECK, also checks @kernel_fd and @initrd_fd as
 *     kexec_file_load() would load them. Whatever is loaded stays loaded.
 * %KSU_SAVE_REFUSAL
 *     Returns the blockers of the last reboot() that was refused.
 * %KSU_SAVE_FALLBACK
 *     Loads @kernel_fd, @initrd_fd and @cmdline as the fallback, in place of any
 *     earlier one; a @kernel_fd of -1 only unloads that. They should be what the
 *     running kernel was booted from. If the new kernel panics, oopses, misses
 *     @deadline or fails the restore, it starts the fallback, which finds the
 *     image waiting. Fails with %ENOEXEC if the kernel has no KSU or does not fit
 *     in the region, and as kexec_file_load() does.
 * %KSU_SAVE_DUMP
 *     With %KSU_SAVE_CHECK, writes the image to @dump_fd if there is no blocker.
 *     It holds the secrets of the processes, and is for inspection: no kernel
 *     restores it. The file must be regular and empty (%EINVAL), and closed to
 *     its group and to others (%EACCES). Fails with %EPERM under lockdown, and
 *     with the errors of write().
 * %KSU_SAVE_SYSTEM
 *     Alone or with %KSU_SAVE_CHECK, stands for every process but the caller,
 *     PID 1 included. @nr_pids must be 0. All mounts, tmpfs files and cgroups are
 *     then carried too, whatever @subtrees says, and any other process that is
 *     not marked blocks the update. No user space may boot in the next kernel,
 *     whose init must set up the network and the sysctls itself. PID 1 loses its
 *     mark only when every process does.
 * %KSU_SAVE_PAUSE
 *     Begins the update that reboot() would make: it pauses and saves the whole
 *     system, which must be marked, and stops all incoming IP packets. It returns
 *     a descriptor, and the caller, which must have one thread, then runs alone.
 *     What it writes to the descriptor becomes the image's attachment, which the
 *     kernel does not look at. Its reboot(LINUX_REBOOT_CMD_KEXEC) completes the
 *     update. If it closes the descriptor or exits instead, the update is rolled
 *     back. That also happens after %KSU_MAX_PAUSE seconds, and reboot() then fails
 *     until the descriptor is closed. This call fails with %EBUSY as reboot() does,
 *     and with %ENOENT if no kernel is loaded.
 *
 * Errors: %EPERM without CAP_SYS_BOOT and CAP_SYS_ADMIN in the initial user
 * and pid namespaces; %ESRCH if a pid is not a user process; %EINVAL for PID 1
 * in @pids, or as the caller of %KSU_SAVE_SYSTEM; %EBUSY while an image waits, an
 * update is paused or a kernel is being loaded; %EBADF; %EINTR; %E2BIG; %EFAULT; %ENOMEM. For
 * @disconnects: %ECHILD if the process is not kept; %EBADF if the descriptor is
 * not open; %ENOTSOCK if it is neither socket nor pipe. For @ties: %ESRCH;
 * %EBADF; %ENOTSOCK if what is to be redelivered is no Unix socket with a name;
 * %EINVAL for a greeting to anything but a connection. For @subtrees: the errors
 * of lstat(). For all three: %EINVAL with any flag but %KSU_SAVE_SYSTEM, unless
 * %KSU_SAVE_CHECK is set. A call that fails changes nothing. Calls take turns:
 * one waits while another runs.
 */
#define KSU_SAVE_UNMARK		(1U << 0)
#define KSU_SAVE_CHECK		(1U << 1)
#define KSU_SAVE_TARGET		(1U << 2)
#define KSU_SAVE_REFUSAL	(1U << 3)
#define KSU_SAVE_DUMP		(1U << 4)
#define KSU_SAVE_FALLBACK	(1U << 5)
#define KSU_SAVE_SYSTEM		(1U << 6)
#define KSU_SAVE_PAUSE		(1U << 7)

/**
 * enum ksu_state - what has become of the image in this boot
 * @KSU_STATE_NONE: This boot is not an update.
 * @KSU_STATE_WAITING: An image waits for load_saved_state().
 * @KSU_STATE_RESTORED: Its processes run again.
 * @KSU_STATE_DISCARDED: It was discarded on request.
 * @KSU_STATE_FAILED: It was damaged or could not be restored.
 */
enum ksu_state {
	KSU_STATE_NONE		= 0,
	KSU_STATE_WAITING	= 1,
	KSU_STATE_RESTORED	= 2,
	KSU_STATE_DISCARDED	= 3,
	KSU_STATE_FAILED	= 4,
};

/**
 * struct ksu_state_info - the result of is_state_present()
 * @state: An &enum ksu_state.
 * @nr_processes: The processes in the image.
 * @nr_threads: Their threads, main threads included.
 * @nr_files: Their open files, sockets included.
 * @kept_bytes: The memory that stayed in place.
 * @image_bytes: The size of the image.
 * @region_bytes: The size of the reserved region, even without an image.
 * @quiesce_ns: When the old kernel began to pause the processes. All times are
 *	in CLOCK_MONOTONIC, which runs on through an update; 0 is "not yet".
 * @save_ns: When they were all paused.
 * @jump_ns: When the image was sealed.
 * @boot_ns: When the new kernel began to keep time.
 * @restore_ns: When load_saved_state() was called.
 * @commit_ns: When the processes ran again.
 * @release: The release of the kernel that saved the image.
 * @error: The reason for %KSU_STATE_FAILED. With %KSU_STATE_RESTORED it is empty,
 *	unless a fallback has had to drop something.
 * @nr_lost: With %KSU_STATE_RESTORED, those of @nr_processes that a fallback
 *	has had to drop.
 * @reserved: Is 0.
 * @kernel_id: A random UUID that is new each time that a kernel starts. The boot id
 *	is not, if the whole system is carried. It is 0 before version 2.
 */
struct ksu_state_info {
	__u32 state;
	__u32 nr_processes;
	__u32 nr_threads;
	__u32 nr_files;
	__aligned_u64 kept_bytes;
	__aligned_u64 image_bytes;
	__aligned_u64 region_bytes;
	__aligned_u64 quiesce_ns;
	__aligned_u64 save_ns;
	__aligned_u64 jump_ns;
	__aligned_u64 boot_ns;
	__aligned_u64 restore_ns;
	__aligned_u64 commit_ns;
	char release[KSU_RELEASE_LEN];
	char error[KSU_REASON_LEN];
	__u32 nr_lost;
	__u32 reserved;
	__u8 kernel_id[KSU_ID_LEN];
};

/**
 * struct ksu_lost_process - a process that a fallback has had to drop
 * @index: Which one, from 0. The caller sets this.
 * @pid: Its id.
 * @comm: Its name. The process chose these bytes.
 * @reason: Why it, or one that it cannot do without, could not be restored.
 */
struct ksu_lost_process {
	__u32 index;
	__s32 pid;
	char comm[KSU_COMM_LEN];
	char reason[KSU_REASON_LEN];
};

/**
 * struct ksu_failure - why an update has fallen back
 * @release: The release of the kernel that failed.
 * @reason: The message of its panic, or why it could not restore the image.
 * @log: The end of its log.
 */
struct ksu_failure {
	char release[KSU_RELEASE_LEN];
	char reason[KSU_REASON_LEN];
	char log[KSU_LOG_LEN];
};

/**
 * struct ksu_network - a network namespace other than the initial one
 * @inode: Its inode number; in an image, the one that it had at the save.
 * @fd: A new descriptor for it, which is closed on exec.
 * @flags: %KSU_NETWORK_OF_USER if a user namespace other than the initial one owns it.
 *	%KSU_NETWORK_OWN_SYSCTLS unless its sysctls are still as it got them.
 *
 * Unlike the other structs, this one never grows.
 */
struct ksu_network {
	__aligned_u64 inode;
	__s32 fd;
	__u32 flags;
};

#define KSU_NETWORK_OF_USER	(1U << 0)
#define KSU_NETWORK_OWN_SYSCTLS	(1U << 1)

/**
 * struct ksu_chain - a base chain of nftables, in the caller's network namespace
 * @table: The handle of its table.
 * @chain: Its own handle.
 */
struct ksu_chain {
	__aligned_u64 table;
	__aligned_u64 chain;
};

/**
 * DOC: is_state_present
 *
 * long is_state_present(struct ksu_state_info *info, size_t size, __u32 flags)
 *
 * Returns 1 if an image waits, otherwise 0, and fills @info unless it is NULL.
 *
 * %KSU_STATE_ABI_VERSION
 *     Returns the version of this interface instead, which starts at 1. Version 2
 *     can carry the whole system.
 * %KSU_STATE_FAILURE
 *     Returns 1 if the running kernel is an update's fallback, and fills @info,
 *     which is then a &struct ksu_failure. Otherwise returns 0.
 * %KSU_STATE_LOST
 *     @info is a &struct ksu_lost_process. Returns 1 and fills it in if its
 *     index is below &ksu_state_info.nr_lost. Otherwise returns 0.
 * %KSU_STATE_ATTACHMENT
 *     Returns the length of the attachment of the image that waits, and copies up
 *     to @size bytes of it to @info. Fails with %ENOENT if no image waits.
 * %KSU_STATE_NETWORKS
 *     @info is an array of &struct ksu_network, of @size bytes. Returns the number
 *     of network namespaces besides the initial one, and opens as many as fit.
 *     While an image waits, they are those that %KSU_LOAD_MOUNTS has made for it.
 *     The caller must then set them up, down to their loopback devices.
 * %KSU_STATE_CHAIN
 *     @info is a &struct ksu_chain. Returns the chain's serial number, or 0 if
 *     there is no such chain or it has never been hooked in. Of two chains with
 *     the same hook and priority, that with the higher number runs first.
 *
 * Errors: %EPERM as for enable_save_state(); %EINVAL; %E2BIG; %EFAULT; %EMFILE; %ENOMEM.
 */
#define KSU_STATE_ABI_VERSION	(1U << 0)
#define KSU_STATE_FAILURE	(1U << 1)
#define KSU_STATE_LOST		(1U << 2)
#define KSU_STATE_ATTACHMENT	(1U << 3)
#define KSU_STATE_NETWORKS	(1U << 4)
#define KSU_STATE_CHAIN		(1U << 5)

/**
 * struct ksu_load_attr - the argument of load_saved_state(), which may be left out
 * @reason: With %KSU_LOAD_FAIL, why the image cannot be restored. Otherwise it is empty.
 */
struct ksu_load_attr {
	char reason[KSU_REASON_LEN];
};

/**
 * DOC: load_saved_state
 *
 * long load_saved_state(const struct ksu_load_attr *attr, size_t size, __u32 flags)
 *
 * Restores every process in the image, and lets them all run, or none. One
 * whose parent was not kept becomes a child of PID 1.
 * Succeed or fail, the image is used up. But where there is a fallback, a
 * failure starts that, and the call does not return. The fallback itself
 * restores as many as it can: see &ksu_state_info.nr_lost.
 *
 * If the image was saved with %KSU_SAVE_SYSTEM, the boot's init turns into the old
 * PID 1. It must have one thread, must not be confined, and must have no child but
 * the caller. The caller must be another process with one thread and no child,
 * and not one of vfork(). It ceases to be init's child. If the restore fails and
 * there is no fallback, or if the fallback loses PID 1, the machine reboots.
 *
 * %KSU_LOAD_DISCARD
 *     Restores nothing, and releases the image's frames, pids and ports.
 * %KSU_LOAD_RELEASE
 *     Restores nothing, and needs no image. Closes the files that are still held
 *     for a %KSU_TIE_HOLD, and returns how many of them were sockets.
 * %KSU_LOAD_MOUNTS
 *     Restores only the mounts of an image of the whole system, and makes their
 *     root that of the boot's processes. It also makes the network namespaces, which
 *     are empty. The image goes on waiting. Files on tmpfs and cgroups come with the
 *     processes. Fails with %EINVAL for any other image.
 * %KSU_LOAD_FAIL
 *     Fails the restore for the reason in @attr, with all that follows from that.
 *
 * Errors: %EPERM as for enable_save_state(), or if the caller is confined in a
 * way that the processes would inherit, or init cannot be replaced; %ENOENT if
 * no image waits; %EINTR; %EINVAL; %E2BIG; %EFAULT; %ENOTRECOVERABLE if the
 * restore failed, with the reason in &ksu_state_info.error.
 */
#define KSU_LOAD_DISCARD	(1U << 0)
#define KSU_LOAD_RELEASE	(1U << 1)
#define KSU_LOAD_MOUNTS		(1U << 2)
#define KSU_LOAD_FAIL		(1U << 3)

/**
 * DOC: was_state_restored
 *
 * long was_state_restored(__u32 flags)
 *
 * Returns the number of updates that the calling process has come through. A
 * new process starts at 0. Needs no privilege. @flags must be 0.
 */

#endif /* _UAPI_LINUX_KSU_H */

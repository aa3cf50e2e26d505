// SPDX-License-Identifier: GPL-2.0
/* The four system calls, as <uapi/linux/ksu.h> describes them. */

#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/nsproxy.h>
#include <linux/slab.h>
#include <linux/syscalls.h>
#include <linux/uuid.h>
#include <ksu/engine/access.h>
#include <ksu/engine/fallback.h>
#include <ksu/engine/mark.h>
#include <ksu/image/frames.h>
#include <ksu/kinds/clock.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/nftables.h>
#include <ksu/limits.h>

#include "image/dump.h"
#include "kinds/boot/attachment.h"
#include "kinds/fs/held.h"
#include "kinds/fs/requests.h"
#include "kinds/task/tree.h"
#include "restore.h"
#include "update.h"

#define KSU_ABI_VERSION		2

/* The sizes of the structs in version 1. No caller may pass a smaller one. */
#define SAVE_ATTR_SIZE_VER1	offsetofend(struct ksu_save_attr, cmdline)
#define BLOCKER_SIZE_VER1	offsetofend(struct ksu_blocker, reason)
#define DISCONNECT_SIZE_VER1	offsetofend(struct ksu_disconnect, fd)
#define TIE_SIZE_VER1		offsetofend(struct ksu_tie, greeting)
#define SUBTREE_SIZE_VER1	offsetofend(struct ksu_subtree, flags)
#define STATE_INFO_SIZE_VER1	offsetofend(struct ksu_state_info, error)

static int check_size(size_t size, size_t min)
{
	if (size > PAGE_SIZE)
		return -E2BIG;
	return size < min ? -EINVAL : 0;
}

static int check_array(u32 count, u32 max, size_t size, size_t min)
{
	if (count > max)
		return -E2BIG;
	return count ? check_size(size, min) : 0;
}

/* The wait is interruptible, because the lock's owner may have to park this very task. */
static int lock(void)
{
	return mutex_lock_interruptible(&ksu_lock) ? -ERESTARTSYS : 0;
}

/* Returns whether a call with these flags marks processes for the next update. */
static bool is_marking(u32 flags)
{
	return !(flags & ~KSU_SAVE_SYSTEM);
}

static bool save_flags_are_valid(u32 flags)
{
	return is_marking(flags) || flags == KSU_SAVE_UNMARK || flags == KSU_SAVE_REFUSAL ||
	       flags == KSU_SAVE_FALLBACK || flags == KSU_SAVE_PAUSE ||
	       (flags & ~(KSU_SAVE_SYSTEM | KSU_SAVE_TARGET | KSU_SAVE_DUMP)) == KSU_SAVE_CHECK;
}

static int get_save_attr(struct ksu_save_attr *attr, const void __user *from, size_t size)
{
	int err = check_size(size, SAVE_ATTR_SIZE_VER1);

	if (!err)
		err = copy_struct_from_user(attr, sizeof(*attr), from, size);
	if (err)
		return err;
	if (attr->reserved || attr->deadline > KSU_MAX_DEADLINE)
		return -EINVAL;
	if (attr->nr_pids > KSU_MAX_PIDS)
		return -E2BIG;
	return check_array(attr->nr_disconnects, KSU_MAX_DISCONNECTS, attr->disconnect_size,
			   DISCONNECT_SIZE_VER1) ?:
	       check_array(attr->nr_ties, KSU_MAX_TIES, attr->tie_size, TIE_SIZE_VER1) ?:
	       check_array(attr->nr_subtrees, KSU_MAX_SUBTREES, attr->subtree_size,
			   SUBTREE_SIZE_VER1) ?:
	       check_array(attr->nr_blockers, U32_MAX, attr->blocker_size, BLOCKER_SIZE_VER1);
}

static int propose_each(int (*propose)(const void __user *from, size_t size), u64 array,
			u32 count, size_t size)
{
	int err = 0;

	for (size_t i = 0; i < count && !err; i++) {
		err = propose(u64_to_user_ptr(array) + i * size, size);
		cond_resched();
	}
	return err;
}

static int mark(const struct ksu_save_attr *attr, const pid_t *pids, u32 flags, u8 which)
{
	if (flags & KSU_SAVE_SYSTEM)
		return attr->nr_pids ? -EINVAL : ksu_mark_system(which);
	return ksu_mark_trees(pids, attr->nr_pids, which, true);
}

/* Marks the processes and enters the other requests, at first only for this call. */
static int propose(const struct ksu_save_attr *attr, const pid_t *pids, u32 flags)
{
	int err = mark(attr, pids, flags, KSU_MARK_CHECK);

	/* The marks come first, since a disconnect must name a process that is kept. */
	if (err)
		return err;
	return propose_each(ksu_disconnect_propose, attr->disconnects, attr->nr_disconnects,
			    attr->disconnect_size) ?:
	       propose_each(ksu_tie_propose, attr->ties, attr->nr_ties, attr->tie_size) ?:
	       propose_each(ksu_subtree_propose, attr->subtrees, attr->nr_subtrees,
			    attr->subtree_size);
}

/* Makes the proposed requests last or drops them, and drops those whose marks are gone. */
static void settle(bool accept)
{
	bool marked = ksu_anything_marked();

	ksu_disconnects_settle(accept);
	ksu_ties_settle(accept, marked);
	ksu_subtrees_settle(accept, marked);
}

static int keep(const struct ksu_save_attr *attr, const pid_t *pids, u32 flags)
{
	int err = propose(attr, pids, flags);

	if (!err)
		err = mark(attr, pids, flags, KSU_MARK_KEEP);
	ksu_unmark_all(KSU_MARK_CHECK);
	return err;
}

static long check(const struct ksu_save_attr *attr, const pid_t *pids, u32 flags)
{
	struct ksu_blockers blockers = KSU_BLOCKERS_INIT(blockers);
	struct ksu_dump dump = {};
	long ret = 0;

	if (flags & KSU_SAVE_DUMP)
		ret = ksu_dump_open(&dump, attr->dump_fd);
	if (!ret)
		ret = propose(attr, pids, flags);
	if (!ret)
		ret = ksu_dry_run(&blockers, flags & KSU_SAVE_TARGET ? attr : NULL, &dump);
	ksu_unmark_all(KSU_MARK_CHECK);

	/* The dump is written only if there is neither an error nor a blocker. */
	if (!ret)
		ret = ksu_blockers_to_user(&blockers, attr);
	if (!ret)
		ret = ksu_dump_write(&dump);
	ksu_dump_close(&dump);
	ksu_blockers_clear(&blockers);
	return ret;
}

static long do_enable_save_state(const struct ksu_save_attr *attr, const pid_t *pids, u32 flags)
{
	if (flags == KSU_SAVE_REFUSAL)
		return ksu_blockers_to_user(&ksu_last_refusal, attr);
	if (ksu_pause_is_open())
		return -EBUSY;
	if (flags == KSU_SAVE_UNMARK && !attr->nr_pids) {
		ksu_unmark_all(KSU_MARK_KEEP);
		return 0;
	}
	if (flags == KSU_SAVE_UNMARK)
		return ksu_mark_trees(pids, attr->nr_pids, KSU_MARK_KEEP, false);

	/* A save would overwrite the image that waits in the region. */
	if (ksu_restore_is_waiting(&ksu_boot_restore))
		return -EBUSY;
	if (flags == KSU_SAVE_FALLBACK)
		return attr->nr_pids ? -EINVAL : ksu_fallback_load(attr);
	if (flags == KSU_SAVE_PAUSE)
		return attr->nr_pids ? -EINVAL : ksu_pause_begin();
	return flags & KSU_SAVE_CHECK ? check(attr, pids, flags) : keep(attr, pids, flags);
}

SYSCALL_DEFINE3(enable_save_state, const struct ksu_save_attr __user *, user_attr, size_t, size,
		__u32, flags)
{
	struct ksu_save_attr attr;
	pid_t *pids;
	long ret;

	if (!ksu_is_privileged())
		return -EPERM;
	if (!save_flags_are_valid(flags))
		return -EINVAL;
	ret = get_save_attr(&attr, user_attr, size);
	if (ret)
		return ret;
	if ((attr.dump_fd && !(flags & KSU_SAVE_DUMP)) ||
	    (attr.deadline && flags != KSU_SAVE_FALLBACK))
		return -EINVAL;
	if ((attr.nr_disconnects || attr.nr_ties || attr.nr_subtrees) && !is_marking(flags) &&
	    !(flags & KSU_SAVE_CHECK))
		return -EINVAL;

	pids = vmemdup_array_user(u64_to_user_ptr(attr.pids), attr.nr_pids, sizeof(*pids));
	if (IS_ERR(pids))
		return PTR_ERR(pids);

	ret = lock();
	if (!ret) {
		/* Since the last call, marked processes may have exited. */
		settle(false);
		ret = do_enable_save_state(&attr, pids, flags);
		settle(is_marking(flags) && !ret);
		mutex_unlock(&ksu_lock);
	}
	kvfree(pids);
	return ret;
}

static int struct_to_user(void __user *to, size_t size, const void *from, size_t len)
{
	return clear_user(to, size) || copy_to_user(to, from, min(size, len)) ? -EFAULT : 0;
}

static int get_failure(void __user *to, size_t size)
{
	const struct ksu_failure *failure = ksu_fallback_cause();
	int err = check_size(size, sizeof(*failure));

	if (err || !failure)
		return err;
	return struct_to_user(to, size, failure, sizeof(*failure)) ?: 1;
}

static int get_lost(struct ksu_lost_process __user *to, size_t size)
{
	const struct ksu_restore *r = &ksu_boot_restore;
	const struct ksu_lost_process *lost = NULL;
	u32 index;
	int err;

	err = check_size(size, sizeof(*lost)) ?: get_user(index, &to->index) ?: lock();
	if (err)
		return err;
	if (index < r->info.nr_lost)
		lost = &r->lost[array_index_nospec(index, r->info.nr_lost)];
	mutex_unlock(&ksu_lock);

	if (!lost)
		return 0;
	return struct_to_user(to, size, lost, sizeof(*lost)) ?: 1;
}

static long get_attachment(void __user *to, size_t size)
{
	struct ksu_blob attachment;
	long ret = lock();

	if (ret)
		return ret;
	if (ksu_restore_is_waiting(&ksu_boot_restore)) {
		attachment = ksu_attachment_get(&ksu_boot_restore);
		size = min_t(size_t, size, attachment.len);
		ret = copy_to_user(to, attachment.data, size) ? -EFAULT : (long)attachment.len;
	} else {
		ret = -ENOENT;
	}
	mutex_unlock(&ksu_lock);
	return ret;
}

static long get_networks(struct ksu_network __user *to, size_t size)
{
	struct ksu_restore *r = &ksu_boot_restore;
	long ret = lock();

	if (ret)
		return ret;
	ret = ksu_networks_to_user(ksu_restore_is_waiting(r) ? r : NULL, to, size);
	mutex_unlock(&ksu_lock);
	return ret;
}

static long get_chain_serial(const void __user *from, size_t size)
{
	typeof(ksu_nftables_serial) *serial_of;
	struct ksu_chain chain;
	long ret;

	ret = check_size(size, sizeof(chain)) ?:
	      copy_struct_from_user(&chain, sizeof(chain), from, size);
	if (ret)
		return ret;
	serial_of = symbol_get(ksu_nftables_serial);
	if (!serial_of)
		return 0;
	ret = serial_of(current->nsproxy->net_ns, chain.table, chain.chain);
	symbol_put(ksu_nftables_serial);
	return ret;
}

static void get_info(const struct ksu_restore *r, struct ksu_state_info *info)
{
	/* It stands for this run of the kernel, whether or not that has restored anything. */
	static uuid_t kernel_id;

	lockdep_assert_held(&ksu_lock);

	if (uuid_is_null(&kernel_id))
		uuid_gen(&kernel_id);
	*info = r->info;
	export_uuid(info->kernel_id, &kernel_id);
	info->region_bytes = ksu_region.size;
	if (info->jump_ns)
		info->boot_ns = ksu_clock_boot_ns();
	if (info->state == KSU_STATE_FAILED || info->state == KSU_STATE_RESTORED)
		strscpy(info->error, r->error, sizeof(info->error));
}

SYSCALL_DEFINE3(is_state_present, struct ksu_state_info __user *, user_info, size_t, size,
		__u32, flags)
{
	struct ksu_state_info info;
	int err;

	if (!ksu_is_privileged())
		return -EPERM;
	if (flags == KSU_STATE_FAILURE)
		return get_failure(user_info, size);
	if (flags == KSU_STATE_LOST)
		return get_lost((void __user *)user_info, size);
	if (flags == KSU_STATE_ATTACHMENT)
		return get_attachment(user_info, size);
	if (flags == KSU_STATE_NETWORKS)
		return get_networks((void __user *)user_info, size);
	if (flags == KSU_STATE_CHAIN)
		return get_chain_serial(user_info, size);
	if (flags)
		return flags == KSU_STATE_ABI_VERSION ? KSU_ABI_VERSION : -EINVAL;

	err = user_info ? check_size(size, STATE_INFO_SIZE_VER1) : 0;
	if (!err)
		err = lock();
	if (err)
		return err;
	get_info(&ksu_boot_restore, &info);
	mutex_unlock(&ksu_lock);

	if (user_info && struct_to_user(user_info, size, &info, sizeof(info)))
		return -EFAULT;
	return info.state == KSU_STATE_WAITING;
}

static int do_load_saved_state(struct ksu_restore *r, const char *reason, u32 flags)
{
	if (flags == KSU_LOAD_RELEASE)
		return ksu_held_release();
	if (!ksu_restore_is_waiting(r))
		return -ENOENT;
	if (flags == KSU_LOAD_DISCARD) {
		ksu_restore_discard(r);
		return 0;
	}
	if (flags == KSU_LOAD_FAIL)
		return ksu_restore_abort(r, reason);
	if (flags == KSU_LOAD_MOUNTS && !r->whole_system)
		return -EINVAL;
	if (!ksu_tree_can_spawn(r))
		return -EPERM;
	return flags == KSU_LOAD_MOUNTS ? ksu_restore_mounts(r) : ksu_restore_load(r);
}

SYSCALL_DEFINE3(load_saved_state, const struct ksu_load_attr __user *, user_attr, size_t, size,
		__u32, flags)
{
	struct ksu_load_attr attr = {};
	int err;

	if (!ksu_is_privileged())
		return -EPERM;
	if (hweight32(flags) > 1 || flags > KSU_LOAD_FAIL)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;

	/* Only KSU_LOAD_FAIL uses a field. For the others, all of the struct must be zero. */
	err = copy_struct_from_user(&attr, flags == KSU_LOAD_FAIL ? sizeof(attr) : 0, user_attr,
				    size);
	if (err)
		return err;
	attr.reason[sizeof(attr.reason) - 1] = '\0';
	if (flags == KSU_LOAD_FAIL && !attr.reason[0])
		return -EINVAL;

	err = lock();
	if (!err) {
		err = do_load_saved_state(&ksu_boot_restore, attr.reason, flags);
		mutex_unlock(&ksu_lock);
	}
	return err;
}

SYSCALL_DEFINE1(was_state_restored, __u32, flags)
{
	if (flags)
		return -EINVAL;
	return current->ksu.updates;
}

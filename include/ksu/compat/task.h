/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how tasks differ between kernels and configurations. */
#ifndef _KSU_COMPAT_TASK_H
#define _KSU_COMPAT_TASK_H

#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/io_uring_types.h>
#include <linux/sched.h>
#include <uapi/linux/rseq.h>
#include <uapi/linux/sched.h>
#include <uapi/linux/sched/types.h>
#include <ksu/compat/core.h>

/* A set of capabilities is one u64, or in older kernels two 32-bit words. */
#ifdef CONFIG_KSU_HAS_U64_KERNEL_CAP
static inline u64 ksu_caps_to_mask(kernel_cap_t caps)
{
	return caps.val;
}

static inline kernel_cap_t ksu_caps_from_mask(u64 mask)
{
	return (kernel_cap_t){ mask & CAP_VALID_MASK };
}
#else
static inline u64 ksu_caps_to_mask(kernel_cap_t caps)
{
	return (u64)caps.cap[1] << 32 | caps.cap[0];
}

static inline kernel_cap_t ksu_caps_from_mask(u64 mask)
{
	return (kernel_cap_t){{ lower_32_bits(mask),
				upper_32_bits(mask) & CAP_LAST_U32_VALID_MASK }};
}
#endif

/*
 * In newer kernels a task chooses the size of its rseq area, and in older ones the size
 * is fixed. ksu_task_set_rseq_len() returns whether this kernel supports the size @len.
 */
#ifdef CONFIG_KSU_HAS_EXTENSIBLE_RSEQ
static inline u32 ksu_task_rseq_len(const struct task_struct *task)
{
	return task->rseq_len;
}

static inline bool ksu_task_set_rseq_len(struct task_struct *task, u32 len)
{
	task->rseq_len = len;
	return len >= offsetof(struct rseq, end);
}
#else
static inline u32 ksu_task_rseq_len(const struct task_struct *task)
{
	return task->rseq ? sizeof(struct rseq) : 0;
}

static inline bool ksu_task_set_rseq_len(struct task_struct *task, u32 len)
{
	return len == sizeof(struct rseq);
}
#endif

/* Returns the time slice that @task has asked for, or 0. In older kernels it cannot ask. */
static inline u64 ksu_task_slice(const struct task_struct *task)
{
#ifdef CONFIG_KSU_HAS_CUSTOM_SLICE
	return task->se.custom_slice ? task->se.slice : 0;
#else
	return 0;
#endif
}

/* In older kernels, a task leaves its run queue as soon as it sleeps. */
#ifndef CONFIG_KSU_HAS_TASK_IS_RUNNABLE
static inline bool task_is_runnable(struct task_struct *task)
{
	return READ_ONCE(task->on_rq);
}
#endif

/* In older kernels, no task has this policy. */
#ifndef SCHED_EXT
#define SCHED_EXT	7
#endif

static inline bool ksu_task_is_kernel_worker(const struct task_struct *task)
{
	return task->flags & (PF_USER_WORKER | PF_IO_WORKER);
}

/*
 * Checks the state of a task that only some configurations have. Returns the name of
 * something that @task uses and that cannot be carried, or NULL.
 */
static inline const char *ksu_task_optional_feature(struct task_struct *task)
{
#ifdef CONFIG_SCHED_CORE
	if (task->core_cookie)
		return "core scheduling";
#endif
#ifdef CONFIG_COMPAT
	if (task->compat_robust_list)
		return "a 32-bit robust futex list";
#endif
#ifdef CONFIG_X86_CPU_RESCTRL
	if (task->closid || task->rmid)
		return "membership of a resctrl group";
#endif
#ifdef CONFIG_IO_URING
	if (task->io_uring && memchr_inv(task->io_uring->registered_rings, 0,
					 sizeof(task->io_uring->registered_rings)))
		return "a registered io_uring";
#endif
#ifdef CONFIG_GENERIC_ENTRY
	if (test_task_syscall_work(task, SYSCALL_USER_DISPATCH))
		return "syscall user dispatch";
#endif
	return NULL;
}

static inline void ksu_task_set_login(struct task_struct *task, kuid_t uid, unsigned int session)
{
#ifdef CONFIG_AUDIT
	task->loginuid = uid;
	task->sessionid = session;
#endif
}

/* Adds the time slice and the utilization clamps of @task to @attr, if the kernel has them. */
static inline void ksu_task_get_sched_extras(struct task_struct *task, struct sched_attr *attr)
{
	attr->sched_runtime = ksu_task_slice(task);
#ifdef CONFIG_UCLAMP_TASK
	if (task->uclamp_req[UCLAMP_MIN].user_defined) {
		attr->sched_flags |= SCHED_FLAG_UTIL_CLAMP_MIN;
		attr->sched_util_min = task->uclamp_req[UCLAMP_MIN].value;
	}
	if (task->uclamp_req[UCLAMP_MAX].user_defined) {
		attr->sched_flags |= SCHED_FLAG_UTIL_CLAMP_MAX;
		attr->sched_util_max = task->uclamp_req[UCLAMP_MAX].value;
	}
#endif
}

/*
 * These copy the I/O counters that this configuration keeps. @to and @from may be of
 * different types, as long as their fields have the same names.
 */
#ifdef CONFIG_TASK_XACCT
#define ksu_copy_syscall_io(to, from) do {				\
	(to)->rchar = (from)->rchar;					\
	(to)->wchar = (from)->wchar;					\
	(to)->syscr = (from)->syscr;					\
	(to)->syscw = (from)->syscw;					\
} while (0)
#else
#define ksu_copy_syscall_io(to, from) ((void)(to), (void)(from))
#endif

#ifdef CONFIG_TASK_IO_ACCOUNTING
#define ksu_copy_storage_io(to, from) do {				\
	(to)->read_bytes = (from)->read_bytes;				\
	(to)->write_bytes = (from)->write_bytes;			\
	(to)->cancelled_write_bytes = (from)->cancelled_write_bytes;	\
} while (0)
#else
#define ksu_copy_storage_io(to, from) ((void)(to), (void)(from))
#endif

/* Returns whether @cred has the same label as init_cred in every security module but AppArmor. */
#ifdef CONFIG_SECURITY
bool ksu_cred_is_unlabelled(const struct cred *cred);
#else
static inline bool ksu_cred_is_unlabelled(const struct cred *cred) { return true; }
#endif

#endif /* _KSU_COMPAT_TASK_H */

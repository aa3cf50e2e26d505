// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the settings that a thread makes with prctl() and similar calls. */

#include <linux/audit.h>
#include <linux/nospec.h>
#include <linux/prctl.h>
#include <linux/rseq.h>
#include <linux/uaccess.h>
#include <ksu/compat/task.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task_parts.h>

/* Every kernel supports an rseq area of this size. */
#define BASIC_RSEQ_LEN	32

static const struct {
	u32 ksu, kernel;
} task_flags[] = {
	{ KSU_TASK_RANDOMIZE, PF_RANDOMIZE },
	{ KSU_TASK_MCE_POLICY, PF_MCE_PROCESS },
	{ KSU_TASK_MCE_EARLY, PF_MCE_EARLY },
	{ KSU_TASK_IO_FLUSHER, PF_MEMALLOC_NOIO | PF_LOCAL_THROTTLE },
	{ KSU_TASK_NPROC_EXCEEDED, PF_NPROC_EXCEEDED },
};

static u64 save_flags(struct task_struct *task)
{
	u64 flags = 0;
	int i;

	for (i = 0; i < ARRAY_SIZE(task_flags); i++)
		if ((task->flags & task_flags[i].kernel) == task_flags[i].kernel)
			flags |= task_flags[i].ksu;
	if (!(task->flags & PF_FORKNOEXEC))
		flags |= KSU_TASK_HAS_EXECED;
	if (task_no_new_privs(task))
		flags |= KSU_TASK_NO_NEW_PRIVS;
	return flags;
}

static void install_flags(u64 flags)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(task_flags); i++) {
		current->flags &= ~task_flags[i].kernel;
		if (flags & task_flags[i].ksu)
			current->flags |= task_flags[i].kernel;
	}
	if (flags & KSU_TASK_HAS_EXECED)
		current->flags &= ~PF_FORKNOEXEC;
	if (flags & KSU_TASK_NO_NEW_PRIVS)
		task_set_no_new_privs(current);
}

/* Returns the task's PR_SPEC_* setting for @which, or 0 if the kernel gives tasks no choice. */
static u32 speculation_choice(struct task_struct *task, unsigned long which)
{
	int state = arch_prctl_spec_ctrl_get(task, which);

	return state > 0 && (state & PR_SPEC_PRCTL) ? state & ~PR_SPEC_PRCTL : 0;
}

/* If this kernel gives tasks no choice, the admin's system-wide setting applies instead. */
static int install_speculation(unsigned long which, u32 choice)
{
	u32 now = speculation_choice(current, which);

	if (!choice || !now || choice == now)
		return 0;
	return arch_prctl_spec_ctrl_set(current, which, choice);
}

static void attributes_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_attributes_rec rec = {
		.flags = save_flags(task),
		.personality = task->personality,
		.parent_death_signal = task->pdeath_signal,
		.clear_child_tid = (unsigned long)task->clear_child_tid,
		.robust_list = (unsigned long)task->robust_list,
		.rseq = (unsigned long)task->rseq,
		.rseq_len = ksu_task_rseq_len(task),
		.rseq_signature = task->rseq_sig,
		.spec_store_bypass = speculation_choice(task, PR_SPEC_STORE_BYPASS),
		.spec_indirect_branch = speculation_choice(task, PR_SPEC_INDIRECT_BRANCH),
		.spec_l1d_flush = speculation_choice(task, PR_SPEC_L1D_FLUSH),
		.has_login = audit_loginuid_set(task),
	};

	if (rec.rseq && rec.rseq_len != BASIC_RSEQ_LEN)
		ksu_need(s, "rseq_size");
	if (rec.has_login) {
		ksu_need(s, "login_uid");
		rec.login_uid = from_kuid(&init_user_ns, audit_get_loginuid(task));
		rec.login_session = audit_get_sessionid(task);
	}
	ksu_emit(s, attributes, 0, id, &rec);
}

static int attributes_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_attributes_rec *rec = ksu_rec(obj, attributes);

	if (IS_ENABLED(CONFIG_AUDIT) && rec->has_login)
		ksu_login_reserve(rec->login_session);
	return 0;
}

static int install_rseq(const struct ksu_attributes_rec *rec)
{
	struct rseq __user *rseq = u64_to_user_ptr(rec->rseq);

	if (!rseq)
		return 0;
	if (!IS_ALIGNED(rec->rseq, __alignof__(*rseq)) || !access_ok(rseq, rec->rseq_len) ||
	    !ksu_task_set_rseq_len(current, rec->rseq_len))
		return -EINVAL;

	current->rseq = rseq;
	current->rseq_sig = rec->rseq_signature;
	/* The pause counts as a preemption, and aborts a critical section. */
	preempt_disable();
	rseq_preempt(current);
	preempt_enable();
	return 0;
}

int ksu_attributes_install(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_object *attributes = ksu_first_child(obj, attributes);
	const struct ksu_attributes_rec *rec = ksu_rec(attributes, attributes);
	int err;

	install_flags(rec->flags);
	current->personality = rec->personality;
	current->pdeath_signal = rec->parent_death_signal;
	current->clear_child_tid = u64_to_user_ptr(rec->clear_child_tid);
	current->robust_list = u64_to_user_ptr(rec->robust_list);
	if (rec->has_login)
		ksu_task_set_login(current, make_kuid(&init_user_ns, rec->login_uid),
				   rec->login_session);
	else
		ksu_task_set_login(current, INVALID_UID, AUDIT_SID_UNSET);

	err = install_rseq(rec);
	if (err)
		return err;
	err = install_speculation(PR_SPEC_STORE_BYPASS, rec->spec_store_bypass);
	if (err)
		return err;
	err = install_speculation(PR_SPEC_INDIRECT_BRANCH, rec->spec_indirect_branch);
	if (err)
		return err;
	return install_speculation(PR_SPEC_L1D_FLUSH, rec->spec_l1d_flush);
}

static const struct ksu_kind attributes_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= attributes_save,
	.reserve	= attributes_reserve,
};

ksu_register_kind(attributes, attributes_kind);

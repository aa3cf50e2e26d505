// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the state of an x86 thread that is in none of its register sets. */

#include <linux/elf.h>
#include <linux/prctl.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <asm/fpu/xstate.h>
#include <asm/pkru.h>
#include <asm/prctl.h>
#include <asm/proto.h>
#include <ksu/compat/x86.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/registers.h>
#include <ksu/kinds/task.h>
#include <ksu/schema/task.h>

bool ksu_arch_carries_regset(unsigned int note)
{
	return note == NT_PRSTATUS ||
	       note == (cpu_feature_enabled(X86_FEATURE_XSAVE) ? NT_X86_XSTATE : NT_PRFPREG);
}

static const char *find_blocker(struct task_struct *task)
{
	const struct thread_struct *thread = &task->thread;

	if (!user_64bit_mode(task_pt_regs(task)) || test_tsk_thread_flag(task, TIF_ADDR32) ||
	    (task_thread_info(task)->status & TS_COMPAT))
		return "32-bit code";
	if (memchr_inv(thread->tls_array, 0, sizeof(thread->tls_array)))
		return "a TLS segment from set_thread_area()";
	if (thread->io_bitmap || thread->iopl_emul)
		return "access to I/O ports";
	if (memchr_inv(thread->ptrace_bps, 0, sizeof(thread->ptrace_bps)))
		return "a hardware breakpoint";
	if (task->group_leader->thread.fpu.perm.__state_perm & XFEATURE_MASK_USER_DYNAMIC)
		return "the permission to use AMX";
	return ksu_thread_has_shadow_stack(thread) ? "a shadow stack" : NULL;
}

static void thread_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	const char *blocker = find_blocker(task);
	struct ksu_x86_thread_rec rec = {
		.fault_address = task->thread.cr2,
		.trap_number = task->thread.trap_nr,
		.error_code = task->thread.error_code,
		.no_tsc = test_tsk_thread_flag(task, TIF_NOTSC),
		.no_cpuid = test_tsk_thread_flag(task, TIF_NOCPUID),
		.has_pkru = cpu_feature_enabled(X86_FEATURE_OSPKE),
	};

	if (rec.has_pkru)
		rec.pkru = task == current ? read_pkru() : task->thread.pkru;
	if (blocker)
		ksu_refuse(s, "%s cannot be carried", blocker);
	ksu_emit(s, x86_thread, 0, id, &rec);
}

static int forbid_instructions(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_x86_thread_rec *rec = ksu_rec(obj, x86_thread);

	if (rec->no_tsc)
		set_tsc_mode(PR_TSC_SIGSEGV);
	return rec->no_cpuid ? do_arch_prctl_common(ARCH_SET_CPUID, 0) : 0;
}

static int thread_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_x86_thread_rec *rec = ksu_rec(obj, x86_thread);
	struct task_struct *task = ksu_restore_get(r, obj->parent->id);

	task->thread.cr2 = rec->fault_address;
	task->thread.trap_nr = rec->trap_number;
	task->thread.error_code = rec->error_code;
	if (!rec->no_tsc && !rec->no_cpuid)
		return 0;
	return ksu_restore_in_task(r, obj->parent->id, forbid_instructions, obj);
}

void ksu_arch_finish_registers(struct ksu_object *obj)
{
	const struct ksu_object *thread = ksu_first_child(obj, x86_thread);
	const struct ksu_x86_thread_rec *rec = thread ? ksu_rec(thread, x86_thread) : NULL;
	struct task_struct *task = obj->live;

	if (cpu_feature_enabled(X86_FEATURE_OSPKE))
		task->thread.pkru = rec && rec->has_pkru ? rec->pkru : pkru_get_init_value();
}

static const struct ksu_kind thread_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= thread_save,
	.link		= thread_link,
};

ksu_register_kind(x86_thread, thread_kind);

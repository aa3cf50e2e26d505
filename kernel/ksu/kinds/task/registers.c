// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores a thread's registers, through the register sets that ptrace
 * uses. Their layout is ABI, and their setters already validate what they are given.
 */

#include <linux/regset.h>
#include <linux/slab.h>
#include <ksu/kinds/registers.h>
#include <ksu/kinds/task_parts.h>

static void save_regset(struct ksu_save *s, struct task_struct *task, ksu_id_t id,
			const struct user_regset *regset)
{
	struct ksu_regset_rec rec = { .note = regset->core_note_type };
	void *data;
	int len;

	len = regset_get_alloc(task, regset, ~0U, &data);
	if (ksu_refuse_error(s, len, "read its registers") < 0)
		return;

	ksu_arch_trim_regset(rec.note, data);
	/* Drop the trailing zeros. Most threads never use the widest registers, which come last. */
	while (len && !((u8 *)data)[len - 1])
		len--;
	ksu_blob_append(s, &rec.data, data, len);
	ksu_emit(s, regset, 0, id, &rec);
	kvfree(data);
}

static void registers_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	const struct user_regset_view *view = task_user_regset_view(task);
	unsigned int i;

	for (i = 0; i < view->n; i++)
		if (ksu_arch_carries_regset(view->regsets[i].core_note_type))
			save_regset(s, task, id, &view->regsets[i]);
}

static const struct user_regset *find_regset(unsigned int note)
{
	const struct user_regset_view *view = task_user_regset_view(current);
	unsigned int i;

	for (i = 0; i < view->n; i++)
		if (view->regsets[i].core_note_type == note && ksu_arch_carries_regset(note))
			return &view->regsets[i];
	return NULL;
}

static int restore_regset(struct task_struct *task, const struct ksu_regset_rec *rec)
{
	const struct user_regset *regset = find_regset(rec->note);
	size_t size = regset ? regset->n * regset->size : 0;
	void *data;
	int err;

	if (!regset || rec->data.len > size)
		return -EOPNOTSUPP;
	data = kvmalloc(size, GFP_KERNEL);
	if (!data)
		return -ENOMEM;

	memcpy_and_pad(data, size, rec->data.data, rec->data.len, 0);
	err = regset->set(task, regset, 0, size, data, NULL);
	kvfree(data);
	return err;
}

int ksu_registers_restore(struct ksu_restore *r, struct ksu_object *obj)
{
	struct task_struct *task = obj->live;
	struct ksu_object *regset;
	int err;

	ksu_puppet_wait_asleep(task);
	ksu_for_each_child(regset, obj, regset) {
		err = restore_regset(task, ksu_rec(regset, regset));
		if (err)
			return ksu_restore_fail(r, err, "pid %d: cannot load register set %#x: %pe",
						task->pid, ksu_rec(regset, regset)->note,
						ERR_PTR(err));
	}
	ksu_arch_finish_registers(obj);
	return 0;
}

static const struct ksu_kind regset_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= registers_save,
};

ksu_register_kind(regset, regset_kind);

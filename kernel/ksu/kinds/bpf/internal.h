/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the BPF kinds share. They carry something only with the whole system.
 *
 * The restore makes all but links through bpf(), so an image can do no more than root can.
 * For each of these objects, ksu_restore_get() returns a struct file.
 */
#ifndef _KSU_KINDS_BPF_INTERNAL_H
#define _KSU_KINDS_BPF_INTERNAL_H

#include <linux/bpf.h>
#include <linux/xarray.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/bpf.h>
#include <ksu/schema/bpf.h>

/**
 * struct ksu_bpf_source - what bpf() was given to load a program
 * @flags: The BPF_F_* of the call.
 * @privileged: The caller had all the capabilities that the verifier asks about.
 * @has_odd_info: The call had CO-RE relocations, or @func_info or @line_info in another form.
 * @func_info: The array of struct bpf_func_info. It lies behind @insns.
 * @line_info: The same for struct bpf_line_info.
 * @len: The number of instructions.
 * @insns: The instructions, with the id of each map in place of its descriptor.
 */
struct ksu_bpf_source {
	u32 flags;
	bool privileged;
	bool has_odd_info;
	struct ksu_bytes func_info, line_info;
	u32 len;
	struct bpf_insn insns[];
};

static inline bool ksu_bpf_is_carried(enum bpf_prog_type type)
{
	return type == BPF_PROG_TYPE_CGROUP_DEVICE || type == BPF_PROG_TYPE_CGROUP_SKB ||
	       type == BPF_PROG_TYPE_CGROUP_SOCK_ADDR;
}

/* Returns whether the verifier takes the immediate of @insn for the descriptor of a map. */
static inline bool ksu_bpf_names_map(const struct bpf_insn *insn)
{
	return insn->code == (BPF_LD | BPF_IMM | BPF_DW) &&
	       (insn->src_reg == BPF_PSEUDO_MAP_FD || insn->src_reg == BPF_PSEUDO_MAP_VALUE);
}

/* attachment.c */
void ksu_bpf_attachments_save(struct ksu_save *s);
void ksu_bpf_attachments_count(struct ksu_save *s, struct xarray *counts);
const char *ksu_bpf_validate_attach_type(const struct ksu_image *image, ksu_id_t prog, u32 type);

/* btf.c */
ksu_id_t ksu_btf_save(struct ksu_save *s, const struct btf *btf);

/* descriptor.c */
struct file *ksu_bpf_take_fd(int fd);
int ksu_bpf_lend_fd(struct file *file);
void ksu_bpf_put(struct ksu_restore *r, struct ksu_object *obj);

/* map.c */
ksu_id_t ksu_bpf_map_save(struct ksu_save *s, struct bpf_map *map);

/* program.c */
ksu_id_t ksu_bpf_prog_save(struct ksu_save *s, struct bpf_prog *prog);

/* source.c */
const struct ksu_bpf_source *ksu_bpf_source_of(const struct bpf_prog *prog);

/* stray.c */
void ksu_bpf_count(struct ksu_save *s, struct xarray *counts, u32 id);
void ksu_bpf_count_holder(struct ksu_save *s, const struct bpf_prog *prog);
bool ksu_bpf_admit_file(struct ksu_save *s, struct file *file);
void ksu_bpf_save_all(struct ksu_save *s);

#endif /* _KSU_KINDS_BPF_INTERNAL_H */

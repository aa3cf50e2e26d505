/* SPDX-License-Identifier: GPL-2.0 */
/* What the BPF kinds need of the kernel, and what they offer the sockets. */
#ifndef _KSU_KINDS_BPF_H
#define _KSU_KINDS_BPF_H

#include <ksu/engine/kind.h>

struct bpf_link;
struct bpf_prog;
struct btf;
struct cgroup;
struct sock;
union bpf_attr;

/* This is bpf() for the current task, with all its checks, but with @attr in kernel memory. */
int ksu_bpf(int cmd, union bpf_attr *attr);

const void *ksu_btf_data(const struct btf *btf, u32 *size);

bool ksu_is_bpf_link(struct file *file);
/* Returns a new file of @link, or an ERR_PTR(). */
struct file *ksu_bpf_link_open(struct bpf_link *link);
/* Returns the descriptor of a detached link for a cgroup. The caller checks that @prog fits. */
int ksu_bpf_link_create(struct bpf_prog *prog, u32 attach_type);
int ksu_bpf_link_attach(struct bpf_link *link, struct cgroup *cgroup);

/*
 * These carry the cgroup whose programs filter @sk, whose socket record is @id. They
 * exist only with CONFIG_CGROUP_BPF, so the caller must test IS_ENABLED(). Both may sleep.
 */
void ksu_socket_cgroup_save(struct ksu_save *s, struct sock *sk, ksu_id_t id);
int ksu_socket_cgroup_restore(struct ksu_restore *r, struct sock *sk, ksu_id_t id);

#endif /* _KSU_KINDS_BPF_H */

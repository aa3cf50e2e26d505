/* SPDX-License-Identifier: GPL-2.0 */
/* What the BPF kinds need of the kernel, and what they offer the sockets. */
#ifndef _KSU_KINDS_BPF_H
#define _KSU_KINDS_BPF_H

#include <ksu/engine/kind.h>

struct sock;
union bpf_attr;

/* This is bpf() for the current task, with all its checks, but with @attr in kernel memory. */
int ksu_bpf(int cmd, union bpf_attr *attr);

/*
 * These carry the cgroup whose programs filter @sk, whose socket record is @id. They
 * exist only with CONFIG_CGROUP_BPF, so the caller must test IS_ENABLED(). Both may sleep.
 */
void ksu_socket_cgroup_save(struct ksu_save *s, struct sock *sk, ksu_id_t id);
int ksu_socket_cgroup_restore(struct ksu_restore *r, struct sock *sk, ksu_id_t id);

#endif /* _KSU_KINDS_BPF_H */

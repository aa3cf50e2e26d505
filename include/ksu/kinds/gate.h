/* SPDX-License-Identifier: GPL-2.0 */
/* Declares the two steps that stop and restart the packets of the kept sockets. */
#ifndef _KSU_KINDS_GATE_H
#define _KSU_KINDS_GATE_H

struct ksu_restore;
struct ksu_save;

/*
 * Drains the kept TCP connections, and then drops the packets of all kept TCP and UDP
 * sockets. It does nothing in a dry run, or if the update is blocked.
 */
void ksu_gate_close(struct ksu_save *s);
/* Drops all IP packets that arrive, from now until the gate opens. This may sleep. */
void ksu_gate_close_to_all(void);
/* Announces the machine's addresses, and lets the restored sockets send and receive. */
void ksu_gate_open(struct ksu_restore *r);

#endif /* _KSU_KINDS_GATE_H */

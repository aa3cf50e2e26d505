/* SPDX-License-Identifier: GPL-2.0 */
/* The two steps of an update that stop and start the packets of the kept sockets. */
#ifndef _KSU_KINDS_GATE_H
#define _KSU_KINDS_GATE_H

struct ksu_restore;
struct ksu_save;

/* Drains the kept connections, and then drops their packets. A dry run does neither. */
void ksu_gate_close(struct ksu_save *s);
/* Announces the machine's addresses, and lets the restored sockets send and receive. */
void ksu_gate_open(struct ksu_restore *r);

#endif /* _KSU_KINDS_GATE_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: the hook that numbers the base chains of nftables. */
#ifndef _LINUX_KSU_NFTABLES_H
#define _LINUX_KSU_NFTABLES_H

struct nft_base_chain;

#ifdef CONFIG_KSU
void ksu_note_base_chain(struct nft_base_chain *chain);
#else
#define ksu_note_base_chain(...)	do { } while (0)
#endif

#endif /* _LINUX_KSU_NFTABLES_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* Declares what net/packet/ksu_tail_af_packet.c offers the kind for packet sockets. */
#ifndef _KSU_KINDS_PACKET_H
#define _KSU_KINDS_PACKET_H

#include <linux/types.h>

struct sk_buff;
struct sock;
struct sockaddr_ll;

/* The interface index of a socket whose interface is gone, or has not come yet. */
#define KSU_PACKET_NO_DEVICE (-1)

/* This is the &ksu_option_set.get of SOL_PACKET. */
int ksu_packet_get_option(struct sock *sk, int name, int *value);
/* Returns the address of a queued frame. Its family and its protocol are not valid. */
struct sockaddr_ll *ksu_packet_address(struct sk_buff *skb);
/* Returns where a queued frame has the length that it had before a filter cut it short. */
unsigned int *ksu_packet_full_length(struct sk_buff *skb);
/*
 * Binds @sk to the interface @ifindex, or to all if that is 0. It does nothing unless
 * @sk has KSU_PACKET_NO_DEVICE. Unlike bind(), it raises no error if the link is down.
 */
int ksu_packet_attach(struct sock *sk, int ifindex);

#endif /* _KSU_KINDS_PACKET_H */

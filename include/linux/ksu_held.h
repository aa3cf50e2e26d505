/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _LINUX_KSU_HELD_H
#define _LINUX_KSU_HELD_H

#include <linux/socket.h>

#ifdef CONFIG_KSU
/* Makes @fd the socket that an update holds for this address, if there is one. */
bool ksu_take_held_socket(int fd, struct sockaddr __user *name, int len);
#else
static inline bool ksu_take_held_socket(int fd, struct sockaddr __user *name, int len)
{
	return false;
}
#endif

#endif /* _LINUX_KSU_HELD_H */

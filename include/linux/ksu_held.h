/* SPDX-License-Identifier: GPL-2.0 */
/* The hook through which bind() hands out the sockets that KSU holds after an update. */
#ifndef _LINUX_KSU_HELD_H
#define _LINUX_KSU_HELD_H

#include <linux/socket.h>

#ifdef CONFIG_KSU
/*
 * If a held socket is bound to @name, and the caller is privileged, makes @fd refer to
 * that socket and returns true.
 */
bool ksu_take_held_socket(int fd, struct sockaddr __user *name, int len);
#else
static inline bool ksu_take_held_socket(int fd, struct sockaddr __user *name, int len)
{
	return false;
}
#endif

#endif /* _LINUX_KSU_HELD_H */

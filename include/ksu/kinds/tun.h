/* SPDX-License-Identifier: GPL-2.0 */
/* The interface between the kind for the files of /dev/net/tun and the tail of their driver. */
#ifndef _KSU_KINDS_TUN_H
#define _KSU_KINDS_TUN_H

#include <linux/fs.h>
#include <ksu/schema/raw.h>

struct net;
struct sock;

/* TUN_F_USO4 and TUN_F_USO6, which go together, and which older kernels lack. */
#define KSU_TUN_F_USO	0x60

/**
 * struct ksu_tun_driver - what the tun driver offers KSU
 *
 * The driver may be a module, whereas a kind is built in. So the driver only translates
 * between a file and its record, and calls nothing of KSU's. The last four operations
 * need the RTNL.
 *
 * @fops: The operations of the driver's files.
 * @sock_of: Returns the sock that holds the filter of a file.
 * @net_of_link: Returns the namespace of the link of a file, or its own if it has no link.
 * @describe: Fills in the record, apart from its references and the filter. The record then
 *	points into the link. Returns what keeps the file from being carried, or NULL.
 * @attach: Attaches a file that has just been opened to the link of the record, in @net.
 * @commit: Moves the file to its old queue, and lets the link end with its files if it did so.
 */
struct ksu_tun_driver {
	const struct file_operations *fops;
	struct sock *(*sock_of)(struct file *file);
	struct net *(*net_of_link)(struct file *file);
	const char *(*describe)(struct file *file, struct ksu_tun_file_rec *rec);
	int (*attach)(struct file *file, struct net *net, const struct ksu_tun_file_rec *rec);
	void (*commit)(struct file *file, const struct ksu_tun_file_rec *rec);
};

/* Built-in code must reach this through symbol_get(). */
extern const struct ksu_tun_driver ksu_tun_driver;

#endif /* _KSU_KINDS_TUN_H */

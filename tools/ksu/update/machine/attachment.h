/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The attachment is what the saver adds to the image, for ksu-init and the loader. It has
 * the items of each part of the machine, under the name of that part.
 */
#ifndef KSU_ATTACHMENT_H
#define KSU_ATTACHMENT_H

#include "machine/items.h"

#define LOADER	"/usr/libexec/ksu/ksu-loader"

/* Adds @items as those of the part @name, and frees them. */
void attachment_add(struct items *attachment, const char *name, struct items *items);
struct items attachment_part(struct items attachment, const char *name);

/* The rest is for the next kernel's boot. */

/* Returns the attachment of the image that waits, or gives up. */
struct items attachment_read(void);
/* Starts the fallback, or reboots if there is none. */
__printf(1, 2) __attr(noreturn) void give_up(const char *fmt, ...);
/* Returns whether this kernel is the fallback, after which there is no other try. */
bool is_fallback(void);
/* Writes a line to the kernel's log. */
__printf(1, 2) void log_to_kernel(const char *fmt, ...);

#endif /* KSU_ATTACHMENT_H */

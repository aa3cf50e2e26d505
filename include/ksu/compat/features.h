/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The features that this kernel has, for ksu_need() in <ksu/feature.h>. Only
 * kernel/ksu/features.c includes this, as the body of a table.
 *
 *	FEATURE(name, value)	0 if the kernel lacks it; otherwise 1, or a count
 *
 * A name has at most 31 bytes, and keeps its meaning for good. It means that the
 * kernel both has the feature and can restore an object that uses it. Use
 * IS_ENABLED() if a module will do, and IS_BUILTIN() if not. SINCE(6, 10) is
 * true from that series on.
 */

/* The machine */
FEATURE("cpus", NR_CPUS)

/* Tasks */

/* Time */

/* Memory */

/* Files */

/* Interrupted calls */

/* TCP and UDP */
FEATURE("ipv6", IS_BUILTIN(CONFIG_IPV6))

/* Other sockets */

/* File systems, by the names in /proc/filesystems */
FEATURE("fs:ext4", IS_ENABLED(CONFIG_EXT4_FS))
FEATURE("fs:xfs", IS_ENABLED(CONFIG_XFS_FS))

/* SPDX-License-Identifier: GPL-2.0 */
/* What the sandboxes of a whole system add to its cgroups and mounts. */
#if !defined(_KSU_SCHEMA_ISOLATION_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_ISOLATION_H

#include <ksu/image/schema.h>

/* A cgroup namespace. It counts against the limits of the user @creator. */
KSU_RECORD(cgroup_ns, 702, none)
	KSU_REF(1, root, cgroup)
	KSU_OPT_REF(2, owner, user_ns)
	KSU_U32(3, creator)
KSU_END

/* Says that a task or a kernfs_file is not of the initial cgroup namespace. */
KSU_RECORD(in_cgroup_ns, 703, any)
	KSU_REF(1, ns, cgroup_ns)
KSU_END

/* Says that cgroup.freeze is set. */
KSU_RECORD(cgroup_freeze, 704, cgroup)
KSU_END

/* The user namespace in which a tmpfs, a ramfs or a devpts was made. */
KSU_RECORD(fs_owner, 705, mount)
	KSU_REF(1, ns, user_ns)
KSU_END

/* The id mapping of a mount. @maps is a namespace that has nothing but those maps. */
KSU_RECORD(mount_idmap, 706, ns_mount)
	KSU_REF(1, maps, user_ns)
KSU_END

#endif /* _KSU_SCHEMA_ISOLATION_H */

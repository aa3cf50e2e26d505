/* SPDX-License-Identifier: GPL-2.0 */
/* The records for time namespaces. All other records have the times of the initial one. */
#if !defined(_KSU_SCHEMA_TIME_NS_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_TIME_NS_H

#include <ksu/image/schema.h>

/*
 * A time namespace, with the offsets of its clocks. It counts against the limits of the user
 * @creator. Once a task has entered it, the offsets are @frozen.
 */
KSU_RECORD(time_ns, 724, none)
	KSU_OPT_REF(1, owner, user_ns)
	KSU_U32(2, creator)
	KSU_S64(3, monotonic_sec)
	KSU_ENUM(4, monotonic_nsec, 999999999)
	KSU_S64(5, boottime_sec)
	KSU_ENUM(6, boottime_nsec, 999999999)
	KSU_BOOL(7, frozen)
KSU_END

/* The time namespace of a task, and that of its future children. Either may be the initial one. */
KSU_RECORD(in_time_ns, 725, task)
	KSU_OPT_REF(1, own, time_ns)
	KSU_OPT_REF(2, for_children, time_ns)
KSU_END

/*
 * In a time namespace, the data of a vDSO start with the namespace's own @page. The page that
 * otherwise comes first lies at @data_offset.
 */
KSU_RECORD(vdso_time_ns, 726, vdso_image)
	KSU_BLOB(1, page)
	KSU_U32(2, data_offset)
KSU_END

#endif /* _KSU_SCHEMA_TIME_NS_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* The records for io_uring and native AIO. */
#if !defined(_KSU_SCHEMA_RING_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_RING_H

#include <ksu/image/schema.h>

/*
 * An io_uring with no request in flight. @flags are IORING_SETUP_*. @rings and @sqes are
 * copies of the memory that programs map. @overflow has the completions that did not fit
 * in the completion ring, in the same format. @sq_head and @cq_tail are the kernel's own
 * values, since the program may have overwritten those in @rings. @cq_extra is the number
 * of completions beyond one for each submission, modulo 2^32. If @accounted is set, the
 * memory that the ring locks counts against the uid @user.
 */
KSU_RECORD(io_uring, 500, none)
	KSU_FLAGS(1, flags, 0x13fc0)
	KSU_ENUM(2, sq_entries, 32768)
	KSU_ENUM(3, cq_entries, 65536)
	KSU_BLOB(4, rings)
	KSU_BLOB(5, sqes)
	KSU_BLOB(6, overflow)
	KSU_U32(7, sq_head)
	KSU_U32(8, cq_tail)
	KSU_U32(9, cq_extra)
	KSU_OPT_REF(10, issuer, task)
	KSU_BOOL(11, accounted)
	KSU_U32(12, user)
	KSU_BOOL(13, drain_next)
	KSU_BOOL(14, drain_disabled)
KSU_END

/*
 * An AIO context with no request in flight. The record stands for the file behind the
 * mapping of its ring. @max_requests is the argument of io_setup().
 */
KSU_RECORD(aio_context, 501, none)
	KSU_U32(1, max_requests)
	KSU_BLOB(2, ring)
	KSU_U32(3, tail)
KSU_END

#endif /* _KSU_SCHEMA_RING_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* As much of the kernel as kernel/ksu/image/{header,reader,schema,writer}.c need. */
#ifndef KSU_IMAGE_SHIM_H
#define KSU_IMAGE_SHIM_H

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <linux/types.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;
typedef uintptr_t phys_addr_t;

#define __attr(x)		__attribute__((x))
#define __aligned(n)		__attr(aligned(n))
#define __maybe_unused		__attr(unused)
#define __printf(a, b)		__attr(format(printf, a, b))
#define __used			__maybe_unused
#define __section(name)
#define __force
#define __init

#define U16_MAX			UINT16_MAX
#define U32_MAX			UINT32_MAX
#define U64_MAX			UINT64_MAX
#define S32_MAX			INT32_MAX
#define BITS_PER_BYTE		8
#define BITS_PER_LONG		64
#define SZ_4K			4096
#define PAGE_SIZE		4096UL
#define ELF_ARCH		EM_X86_64
/* The tests hold this, like the whole schema, against a real kernel's. */
#define VALID_OPEN_FLAGS	037777703

#define ALIGN(x, a)		(((x) + (a) - 1) & ~((typeof(x))(a) - 1))
#define IS_ALIGNED(x, a)	(!((x) & ((a) - 1)))
#define min(a, b)		({ __auto_type a_ = (a); __auto_type b_ = (b); a_ < b_ ? a_ : b_; })
#define offsetofend(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#define offset_in_page(x)	((x) % PAGE_SIZE)
#define __same_type(a, b)	__builtin_types_compatible_p(typeof(a), typeof(b))
#define check_add_overflow	__builtin_add_overflow
#undef static_assert
#define static_assert(expr)	_Static_assert(expr, #expr)
#define WARN_ON_ONCE(cond)	(assert(!(cond)), false)
#define cond_resched()		((void)0)

#define cpu_to_le32		htole32
#define cpu_to_le64		htole64
#define le32_to_cpu		le32toh
#define le64_to_cpu		le64toh
#define le64_to_cpup(p)		le64toh(*(const __le64 *)(p))

/* Unlike zlib's, the kernel's leaves both inversions to its caller. */
static inline u32 crc32_le(u32 crc, const void *data, size_t len)
{
	return len ? ~crc32_z(~crc, data, len) : crc;
}

#define crc32			crc32_le
#define scnprintf(to, size, ...) min(snprintf(to, size, __VA_ARGS__), (size) - 1)
#define strscpy(to, from, size)	snprintf(to, size, "%s", from)

static inline void memcpy_and_pad(void *to, size_t size, const void *from, size_t len, int pad)
{
	memset(mempcpy(to, from, len), pad, size - len);
}

#define kvzalloc(size, gfp)		calloc(1, size)
#define kvcalloc(nr, size, gfp)		calloc(nr, size)
#define kvmalloc_array(nr, size, gfp)	calloc(nr, size)
#define __vmalloc(size, gfp)		malloc(size)
#define kvfree				free

/* The region is any buffer. The only frames with any content are those of the bulk data. */
struct page {
	u64 pfn;
	void *data;
	size_t len;
	bool set_aside;
};

#define folio			page
#define phys_to_virt(addr)	((void *)(addr))
#define folio_pfn(page)		((page)->pfn)
#define folio_put(page)		((void)0)
#define folio_alloc(gfp, order)	alloc_frame()
#define page_address(page)	((page)->data)
#define clear_page(addr)	memset(addr, 0, PAGE_SIZE)
#define vmap(pages, nr, ...)	copy_frames(pages, nr)
#define vunmap(addr)		free((void *)(addr))

/* frames.c, which also has what <ksu/image/frames.h> declares. */
extern unsigned long max_pfn;
void add_frame(u64 pfn, void *data, size_t len);
struct page *alloc_frame(void);
struct page *pfn_to_page(u64 pfn);
void *copy_frames(struct page **pages, size_t nr);

#endif /* KSU_IMAGE_SHIM_H */

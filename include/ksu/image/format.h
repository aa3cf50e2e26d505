/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What one kernel leaves for the next, byte for byte. The boot decompressor and
 * assembly code include this too. Documentation/ksu/developer/format.rst has the layout.
 */
#ifndef _KSU_IMAGE_FORMAT_H
#define _KSU_IMAGE_FORMAT_H

#define KSU_FORMAT_VERSION	1
/* The oldest format that this kernel restores. */
#define KSU_FORMAT_OLDEST	1

#ifndef __ASSEMBLY__

#include <linux/elf-em.h>
#include <linux/types.h>
#include <asm/byteorder.h>
#include <uapi/linux/ksu.h>

/* What the old kernel puts among the boot parameters of the new one. */
struct ksu_handover {
	__le64 region_base;
	__le64 region_size;
	__le64 nonce;
};

#define KSU_MAGIC	0x4547414d4955534bULL	/* "KSUIMAGE" */

enum ksu_image_state {
	KSU_IMAGE_EMPTY		= 0,
	KSU_IMAGE_SEALED	= 1,
	KSU_IMAGE_CLAIMED	= 2,
	/* A copy in a file. No kernel takes it. */
	KSU_IMAGE_DUMPED	= 3,
};

/* A part of the image. @offset counts from the start of the region. */
struct ksu_section {
	__le64 offset;
	__le64 size;
	__le32 crc;
	__le32 reserved;
};

/* The hardware clock keeps local time. */
#define KSU_CLOCK_RTC_LOCAL	(1U << 0)

/* What adjtimex() reports, with @offset in nanoseconds. @adjust is adjtime()'s. */
struct ksu_ntp_sample {
	__le64 adjust;
	__le32 offset, freq, tick, status, constant, maxerror, esterror, tai;
};

/**
 * struct ksu_clock_sample - one reading of every clock
 * @monotonic: CLOCK_MONOTONIC in nanoseconds.
 * @raw: CLOCK_MONOTONIC_RAW.
 * @real_offset: How far CLOCK_REALTIME is ahead of @monotonic.
 * @boot_offset: How far CLOCK_BOOTTIME is.
 * @times: What times() returns.
 * @rtc: The hardware clock in nanoseconds, or 0.
 * @counter: A counter that runs on through the jump.
 * @counter_khz: Its rate, or 0 if there is none to trust.
 * @vdso_seq: The sequence count of the vDSO's data.
 * @ntp: The discipline of the clocks.
 * @tz_minuteswest: The time zone of settimeofday().
 * @tz_dsttime: Its other half.
 * @flags: KSU_CLOCK_* bits.
 * @reserved: Zero.
 *
 * It lives in the image's header: keep it at 128 bytes.
 */
struct ksu_clock_sample {
	__le64 monotonic, raw, real_offset, boot_offset, times, rtc, counter;
	__le32 counter_khz, vdso_seq;
	struct ksu_ntp_sample ntp;
	__le32 tz_minuteswest, tz_dsttime, flags, reserved[3];
};

/**
 * struct ksu_fallback - how to start the fallback
 * @entry: The address of a kept page of code that starts it, or 0 if there is none.
 * @page_table: The address of a kept identity page table for that code.
 * @failure: The address of a kept page of zeroes, for the new kernel's &struct ksu_failure.
 * @deadline: As in &struct ksu_save_attr.
 * @nr_pages: How many of the kept frames belong to the fallback.
 */
struct ksu_fallback {
	__le64 entry;
	__le64 page_table;
	__le64 failure;
	__le32 deadline;
	__le32 nr_pages;
};

/**
 * struct ksu_header - the start of the region
 * @magic: KSU_MAGIC.
 * @nonce: Must match the handover's, since an old image in RAM can outlast a reset.
 * @state: An &enum ksu_image_state.
 * @crc: The checksum of the rest of the header.
 * @version: KSU_FORMAT_VERSION. The fields up to here never move.
 * @nr_objects: The highest id of any record.
 * @frames: One bit for each page frame, set if it is kept.
 * @records: The records, one after the other.
 * @bulk_pages: The frame numbers of the bulk data, each a __le64, last first.
 * @bulk: The bytes that blobs refer to. Its offset is 0, except in a dump.
 * @nr_processes: The number of processes in the image.
 * @nr_threads: The number of their threads.
 * @nr_files: The number of their open files.
 * @reserved: 0.
 * @quiesce_ns: When the pause began, in CLOCK_MONOTONIC.
 * @save_ns: When all kept tasks were parked.
 * @jump_ns: When the image was sealed.
 * @release: The release of the kernel that wrote the image.
 * @clock: The time of the seal.
 * @fallback: What to do if the image cannot be restored.
 * @machine: The architecture, as an ELF machine number. 0 means EM_X86_64.
 * @page_size: The size of a page frame in bytes. 0 means 4096.
 */
struct ksu_header {
	__le64 magic;
	__le64 nonce;
	__le32 state;
	__le32 crc;
	__le32 version;
	__le32 nr_objects;
	struct ksu_section frames;
	struct ksu_section records;
	struct ksu_section bulk_pages;
	struct ksu_section bulk;
	__le32 nr_processes;
	__le32 nr_threads;
	__le32 nr_files;
	__le32 reserved;
	__le64 quiesce_ns;
	__le64 save_ns;
	__le64 jump_ns;
	char release[KSU_RELEASE_LEN];
	struct ksu_clock_sample clock;
	struct ksu_fallback fallback;
	__le32 machine;
	__le32 page_size;
};

static inline u32 ksu_header_machine(const struct ksu_header *header)
{
	return le32_to_cpu(header->machine) ?: EM_X86_64;
}

static inline u32 ksu_header_page_size(const struct ksu_header *header)
{
	return le32_to_cpu(header->page_size) ?: 4096;
}

/* Returns whether @header starts an image that was sealed for the boot that got @handover. */
static inline bool ksu_header_is_announced(const struct ksu_header *header,
					   const struct ksu_handover *handover)
{
	return le64_to_cpu(header->magic) == KSU_MAGIC && header->nonce == handover->nonce &&
	       le32_to_cpu(header->state) == KSU_IMAGE_SEALED;
}

#define KSU_ALIGN	8
/* A reader skips a tag with this bit if it does not know it. Any other fails the image. */
#define KSU_TAG_OPTIONAL 0x8000

/* Followed by @size bytes of fields, in the order of the schema. */
struct ksu_wire_record {
	__le32 type;
	__le32 size;
	__le32 id;
	__le32 parent;
};

/*
 * Followed by @size bytes, padded to KSU_ALIGN. A number or reference is a
 * __le64, a string includes its NUL, and a blob is a struct ksu_wire_blob.
 */
struct ksu_wire_field {
	__le32 tag;
	__le32 size;
};

struct ksu_wire_blob {
	__le64 offset;
	__le64 size;
};

#endif /* __ASSEMBLY__ */
#endif /* _KSU_IMAGE_FORMAT_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: what the rest of the kernel calls. */
#ifndef _LINUX_KSU_H
#define _LINUX_KSU_H

#include <linux/types.h>

struct kexec_buf;
struct kimage;
struct page;
struct task_struct;

#ifdef CONFIG_KSU

/* In task->jobctl: the task has been asked to park, and has yet to call ksu_park(). */
#define JOBCTL_KSU_PARK		(1UL << 25)

#define ksu_reserved_pid(clone_args) ((clone_args)->ksu_pid)

void ksu_fork(struct task_struct *child);
bool ksu_is_spawning(void);
void ksu_park(void);

void ksu_target_inspect(struct kimage *image);
void ksu_target_confine(struct kexec_buf *kbuf);
void ksu_target_loaded(struct kimage *image);
void ksu_target_free(struct kimage *image);
int ksu_update(struct kimage *image);

void ksu_restore_reserve(void);
void ksu_panic(const char *reason);

bool ksu_frames_adopted(void);
bool ksu_frames_avoid(phys_addr_t found, phys_addr_t size, phys_addr_t *start, phys_addr_t *end);
bool ksu_frames_overlap(phys_addr_t start, phys_addr_t size);
bool ksu_frames_withhold(struct page *page, unsigned int order);
bool ksu_region_has_page(struct page *page);

#else /* CONFIG_KSU */

#define JOBCTL_KSU_PARK		0UL

#define ksu_reserved_pid(clone_args) ((struct pid *)NULL)

static inline void ksu_fork(struct task_struct *child) { }
static inline bool ksu_is_spawning(void) { return false; }
static inline void ksu_park(void) { }

static inline void ksu_target_inspect(struct kimage *image) { }
static inline void ksu_target_confine(struct kexec_buf *kbuf) { }
static inline void ksu_target_loaded(struct kimage *image) { }
static inline void ksu_target_free(struct kimage *image) { }
static inline int ksu_update(struct kimage *image) { return 0; }

static inline void ksu_restore_reserve(void) { }
static inline void ksu_panic(const char *reason) { }

static inline bool ksu_frames_adopted(void) { return false; }
static inline bool ksu_frames_overlap(phys_addr_t start, phys_addr_t size) { return false; }
static inline bool ksu_frames_withhold(struct page *page, unsigned int order) { return false; }
static inline bool ksu_region_has_page(struct page *page) { return false; }

static inline bool ksu_frames_avoid(phys_addr_t found, phys_addr_t size, phys_addr_t *start,
				    phys_addr_t *end)
{
	return false;
}

#endif /* CONFIG_KSU */
#endif /* _LINUX_KSU_H */

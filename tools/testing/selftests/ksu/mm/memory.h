/* SPDX-License-Identifier: GPL-2.0 */
/* How the memory tests look at their own address space. */
#ifndef KSU_SELFTESTS_MEMORY_H
#define KSU_SELFTESTS_MEMORY_H

#include <sys/mman.h>
#include <sys/stat.h>

#include "harness.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define PAGE	4096UL
#define MIB	(1UL << 20)
#define HUGE	(2 * MIB)
#define RW	(PROT_READ | PROT_WRITE)

/* Private anonymous memory between two holes, so that it is a mapping of its own. */
char *map_private(size_t size);
/* The same, aligned, advised to be huge, filled from @seed, and known to be huge. */
char *map_huge(size_t size, uint64_t seed);
char *map_file(int fd, size_t size, int prot, int flags);
/* Creates @path with @size bytes from @seed, and returns it open for reading and writing. */
int make_file(const char *path, size_t size, uint64_t seed);

/* The /proc/kpageflags of a page that must be present. */
uint64_t frame_flags(const void *addr);

/* The entry of /proc/self/smaps for the mapping that holds @addr. */
char *smaps_of(const void *addr);
/* One of its fields, in bytes. */
size_t smaps_size(const void *addr, const char *key);
/* Its range, protection, offset, file and flags: all that an update must keep. */
char *describe_mapping(const void *addr);

/* Whether a read or write of @addr, made by a child, ends in a signal. */
bool read_faults(const char *addr);
bool write_faults(char *addr);

/* Moves the caller into a new cgroup with a memory controller, and returns its directory. */
char *enter_cgroup(const char *name);
void leave_cgroup(const char *dir);
long cgroup_stat(const char *dir, const char *key);

/* Swaps to a file in the current directory. Needed again after an update. */
void start_swap(void);
void stop_swap(void);
/* Pushes a range out, and waits until it has gone. */
void swap_out(char *addr, size_t size);

#endif /* KSU_SELFTESTS_MEMORY_H */

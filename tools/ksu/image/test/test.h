/* SPDX-License-Identifier: GPL-2.0 */
/* All chance comes from random(), so a seed repeats a run. */
#ifndef KSU_IMAGE_TEST_H
#define KSU_IMAGE_TEST_H

#include "../image.h"
#include <ksu/image/writer.h>

#define check(cond, fmt, ...) do {						\
	if (!(cond)) {								\
		fprintf(stderr, "%s:%d: " fmt "\n", __FILE__, __LINE__, ##__VA_ARGS__);	\
		abort();							\
	}									\
} while (0)

struct buffer {
	void *data;
	size_t size;
};

static inline u64 random_below(u64 limit)
{
	return random() % limit;
}

static inline u64 random_u64(void)
{
	return (u64)random() << 42 ^ (u64)random() << 21 ^ random();
}

/* boot.c */
int __cond_resched(void);

/* draft.c */
void *copy_of(const void *data, size_t size);
void set_number_field(const struct ksu_field *field, void *rec, u64 number);
void set_bytes_field(const struct ksu_field *field, void *rec, struct ksu_bytes bytes);
struct ksu_bytes random_text(size_t len);
struct buffer write_dump(const struct ksu_object *objects, size_t count, struct ksu_bytes frames);
void check_same_record(const struct ksu_object *read, const struct ksu_object *written);

/* libFuzzer and fuzz.c */
size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed);
int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* mutate.c */
void repair_checksums(struct buffer dump);
struct buffer rewrite(struct buffer dump, unsigned int nr_changes);
bool exercise(struct buffer dump);

#endif /* KSU_IMAGE_TEST_H */

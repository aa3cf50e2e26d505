// SPDX-License-Identifier: GPL-2.0
/* The entry points for libFuzzer. An input is a dump, and ksu-image can show it. */
#include "test.h"

#define WINDOW	256

static size_t mutate_records(u8 *data, size_t size, size_t max_size)
{
	struct buffer file = rewrite((struct buffer){ data, size }, 1 + random_below(8));

	if (file.data && file.size <= max_size) {
		memcpy(data, file.data, file.size);
		size = file.size;
	}
	free(file.data);
	return size;
}

/* In place, since most changes of size would only move the sections from under the header. */
static void mutate_window(u8 *data, size_t size)
{
	const struct ksu_header *header = (void *)data;
	size_t start = min((size_t)le64_to_cpu(header->records.offset), size - WINDOW);

	start += random_below(size - WINDOW - start + 1);
	LLVMFuzzerMutate(random_below(8) ? data + start : data, WINDOW, WINDOW);
}

size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed)
{
	srandom(seed);
	if (size < KSU_HEADER_ROOM || !random_below(16))
		size = LLVMFuzzerMutate(data, size, max_size);
	else if (random_below(2))
		size = mutate_records(data, size, max_size);
	else
		mutate_window(data, size);
	repair_checksums((struct buffer){ data, size });
	return size;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	exercise((struct buffer){ (void *)data, size });
	return 0;
}

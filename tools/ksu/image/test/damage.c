// SPDX-License-Identifier: GPL-2.0
/*
 * damage SEED <DUMP
 *
 * Damage that the checksums can see is always rejected. With any other, the
 * reader and the kinds' checks stay within bounds, and what they accept is sound.
 */
#include <sys/stat.h>
#include <unistd.h>

#include "test.h"

#define ROUNDS	1000

static struct buffer original;

static const struct ksu_header *header(void)
{
	return original.data;
}

static struct buffer first_bytes(size_t size)
{
	return (struct buffer){ copy_of(original.data, size), size };
}

/* In any part of the file alike, whatever their sizes. */
static size_t random_offset(void)
{
	const struct ksu_section parts[] = {
		{ .size = cpu_to_le64(sizeof(struct ksu_header)) },
		{ .size = cpu_to_le64(KSU_HEADER_ROOM) },
		header()->frames, header()->records, header()->bulk_pages, header()->bulk,
	};
	const struct ksu_section *part = &parts[random_below(ARRAY_SIZE(parts))];

	return le64_to_cpu(part->offset) + random_below(le64_to_cpu(part->size));
}

static struct buffer flip_at(size_t offset)
{
	struct buffer file = first_bytes(original.size);

	((u8 *)file.data)[offset] ^= 1 << random_below(BITS_PER_BYTE);
	return file;
}

static struct buffer repaired(struct buffer file)
{
	repair_checksums(file);
	return file;
}

static struct buffer truncation(void)
{
	return first_bytes(random_offset());
}

static struct buffer bit_flip(void)
{
	return flip_at(random_offset());
}

static struct buffer repaired_bit_flip(void)
{
	return repaired(bit_flip());
}

static struct buffer repaired_bit_flip_in_record(void)
{
	const struct ksu_section *records = &header()->records;

	return repaired(flip_at(le64_to_cpu(records->offset) +
				random_below(le64_to_cpu(records->size))));
}

/* The last records are the likeliest to be missed by no other. */
static struct buffer repaired_truncation(void)
{
	struct buffer file = first_bytes(original.size);
	struct ksu_section *records = &((struct ksu_header *)file.data)->records;
	u64 size = le64_to_cpu(records->size);

	records->size = cpu_to_le64(size - ALIGN(random_below(size) >> random_below(16), KSU_ALIGN));
	return repaired(file);
}

static struct buffer changed_records(void)
{
	return rewrite(original, 1 + random_below(3));
}

#define PROPERTY(damage, always_rejected) { #damage, damage, always_rejected }

static const struct property {
	const char *name;
	struct buffer (*damage)(void);
	bool always_rejected;
} properties[] = {
	PROPERTY(truncation, true),
	PROPERTY(bit_flip, true),
	PROPERTY(repaired_truncation, false),
	PROPERTY(repaired_bit_flip, false),
	PROPERTY(repaired_bit_flip_in_record, false),
	PROPERTY(changed_records, false),
};

static void check_property(const struct property *property)
{
	int accepted = 0;

	for (int i = 0; i < ROUNDS; i++) {
		struct buffer file = property->damage();

		accepted += exercise(file);
		free(file.data);
	}
	printf("%s: %d of %d accepted\n", property->name, accepted, ROUNDS);
	/* If none gets through, the damage stops short of the code that it is meant for. */
	check(property->always_rejected ? !accepted : accepted && accepted < ROUNDS,
	      "%s: %d accepted", property->name, accepted);
}

static void check_round_trip(void)
{
	struct buffer file = rewrite(original, 0);
	struct dump before, after;
	struct ksu_object *obj;

	check(!dump_open(&before, original.data, original.size), "the original is rejected");
	check(!dump_open(&after, file.data, file.size), "it is rejected once rewritten");
	ksu_for_each_object(obj, &before.image, any)
		check_same_record(ksu_image_object(&after.image, obj->id), obj);
	dump_close(&after);
	dump_close(&before);
	free(file.data);
}

int main(int argc, char **argv)
{
	struct stat st;

	check(argc == 2 && !fstat(STDIN_FILENO, &st), "usage: damage SEED <DUMP");
	original = (struct buffer){ must(malloc(st.st_size)), st.st_size };
	check(fread(original.data, original.size, 1, stdin), "cannot read the dump");
	srandom(atoi(argv[1]));

	check_round_trip();
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		check_property(&properties[i]);
	return EXIT_SUCCESS;
}

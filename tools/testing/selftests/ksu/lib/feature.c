// SPDX-License-Identifier: GPL-2.0
/* The features of the two kernels, from the manifests in their images. */
#include <asm/bootparam.h>
#include <sys/utsname.h>

#include "internal.h"

struct kernel_info {
	char magic[4];
	uint32_t fixed_size, size;
};

static const char *first_kernel;

static void read_at(int fd, void *buf, size_t size, off_t offset)
{
	ASSERT_EQ(pread(fd, buf, size, offset), size);
}

void ksu_manifest_load(struct ksu_manifest *manifest, const char *kernel)
{
	int fd = ASSERT_OK(open(kernel, O_RDONLY | O_CLOEXEC));
	struct boot_params params;
	struct kernel_info info;
	size_t size;

	read_at(fd, &params, sizeof(params), 0);
	manifest->info_offset = (params.hdr.setup_sects + 1) * 512 + params.hdr.kernel_info_offset;
	read_at(fd, &info, sizeof(info), manifest->info_offset);
	ASSERT_MEMEQ(info.magic, "LToP", sizeof(info.magic));
	manifest->offset = manifest->info_offset + info.fixed_size;
	read_at(fd, &manifest->chunk, sizeof(manifest->chunk), manifest->offset);
	ASSERT_MEMEQ(manifest->chunk.magic, "KSU!", sizeof(manifest->chunk.magic));

	size = manifest->chunk.size - sizeof(manifest->chunk);
	manifest->nr_entries = size / sizeof(*manifest->entries);
	manifest->entries = malloc(size);
	ASSERT_NE(manifest->entries, NULL);
	read_at(fd, manifest->entries, size, manifest->offset + sizeof(manifest->chunk));
	close(fd);
}

struct ksu_manifest_entry *ksu_manifest_find(const struct ksu_manifest *manifest,
					     enum ksu_manifest_what what, const char *name)
{
	for (size_t i = 0; i < manifest->nr_entries; i++)
		if (manifest->entries[i].what == what && !strcmp(manifest->entries[i].name, name))
			return &manifest->entries[i];
	return NULL;
}

bool ksu_kernel_has(const char *kernel, const char *feature)
{
	bool is_call = !strncmp(feature, "sys_", strlen("sys_"));
	const struct ksu_manifest_entry *entry;
	struct ksu_manifest manifest;
	bool has;

	ksu_manifest_load(&manifest, kernel);
	entry = ksu_manifest_find(&manifest, is_call ? KSU_MANIFEST_SYSCALL : KSU_MANIFEST_FEATURE,
				  feature);
	/* A kernel lists the features that it lacks too, so this is a misspelling. */
	if (!entry && !is_call)
		FAIL("%s knows of no feature \"%s\"", kernel, feature);
	has = entry && entry->value;
	free(manifest.entries);
	return has;
}

static char *running_kernel(void)
{
	struct utsname names;

	ASSERT_OK(uname(&names));
	return ksu_format("/boot/vmlinuz-%s", names.release);
}

bool ksu_has(const char *feature)
{
	return ksu_control || ksu_kernel_has(running_kernel(), feature);
}

bool ksu_both_have(const char *feature)
{
	return ksu_control || (ksu_kernel_has(first_kernel, feature) &&
			       ksu_kernel_has(getenv("KSU_NEXT"), feature));
}

void ksu_note_first_kernel(void)
{
	first_kernel = running_kernel();
}

static char *case_path(const char *name)
{
	return ksu_format("%s/%s", ksu_case_dir, name);
}

void ksu_skip(const char *reason)
{
	ksu_write_file(case_path(CASE_SKIPPED), "%s", reason);
	_exit(EXIT_SUCCESS);
}

void ksu_require(const char *feature)
{
	int fd;

	if (!ksu_has(feature))
		ksu_skip(ksu_format("this kernel lacks %s", feature));

	fd = ASSERT_OK(open(case_path(CASE_NEEDS), O_WRONLY | O_CREAT | O_APPEND, 0666));
	ASSERT_GT(dprintf(fd, "%s\n", feature), 0);
	close(fd);
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Makes, saves and restores a copy of a vDSO that can outlive its kernel.
 *
 * The old code cannot read the next kernel's data pages. So the copy has its own data,
 * frozen in a state that makes a call in progress fall back on the system call. Its
 * entry points are turned into jumps to the running kernel's vDSO.
 */

#include <linux/elf.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/vmalloc.h>
#include <vdso/helpers.h>
#include <asm/nops.h>
#include <ksu/compat/vdso.h>
#include <ksu/engine/save.h>
#include <ksu/schema/time.h>
#include <ksu/schema/time_ns.h>

#include "vdso_image.h"

#define MAX_PART_SIZE	(16 * PAGE_SIZE)

/* One allocation holds these parts of an image. The frozen page of its data comes first. */
#define ZEROS_AT	(1 * PAGE_SIZE)
#define TIME_NS_AT	(2 * PAGE_SIZE)
#define TEXT_AT		(3 * PAGE_SIZE)

/*
 * The compiler leaves 14 one-byte NOPs before every function of the vDSO, and starts
 * the function with two more. A trampoline replaces all 16.
 *
 * A thread, or a signal frame, may point at the last of those NOPs. The trampoline has
 * 0xf8 there, which on its own is a harmless CLC instruction.
 */
struct trampoline {
	u64 target;
	u8 jump[6];
	u8 entry[2];
} __packed;

#define TRAMPOLINE(to) ((struct trampoline) {					\
	.target = (to),								\
	.jump = { 0xff, 0x25, 0xf2, 0xff, 0xff, 0xff },	/* jmp *target(%rip) */	\
	.entry = { 0xeb, 0xf8 },			/* jmp jump */		\
})

/* The functions of the running kernel's vDSO. They are found once, at boot. */
static struct ksu_vdso_entry own_entries[KSU_VDSO_MAX_ENTRIES] __ro_after_init;
static unsigned int nr_own_entries __ro_after_init;

static struct trampoline *trampoline_at(const void *text, u32 offset)
{
	return (void *)text + offset - offsetof(struct trampoline, entry);
}

static bool is_blank(const struct trampoline *trampoline)
{
	return !memchr_inv(trampoline, BYTES_NOP1, sizeof(*trampoline));
}

static const Elf64_Phdr *own_segment(u32 type)
{
	const Elf64_Ehdr *ehdr = vdso_image_64.data;
	const Elf64_Phdr *phdr = vdso_image_64.data + ehdr->e_phoff;

	/* The linker script provides every type that is asked for. */
	while (phdr->p_type != type)
		phdr++;
	return phdr;
}

static const void *__init own_table(s64 tag)
{
	const Elf64_Dyn *dyn = vdso_image_64.data + own_segment(PT_DYNAMIC)->p_offset;

	while (dyn->d_tag != tag)
		dyn++;
	return vdso_image_64.data + dyn->d_un.d_ptr;
}

static int __init find_own_entries(void)
{
	const Elf64_Sym *sym = own_table(DT_SYMTAB);
	const char *names = own_table(DT_STRTAB);
	const u32 *hash = own_table(DT_HASH);
	u32 nr_syms = hash[1];

	for (; nr_syms--; sym++) {
		struct ksu_vdso_entry *entry = &own_entries[nr_own_entries];

		/*
		 * Weak symbols are only aliases. A function in assembly has no NOPs, but it
		 * reads no data either, so it needs no trampoline.
		 */
		if (sym->st_info != (STB_GLOBAL << 4 | STT_FUNC) ||
		    !is_blank(trampoline_at(vdso_image_64.data, sym->st_value)))
			continue;
		if (WARN_ON(nr_own_entries == KSU_VDSO_MAX_ENTRIES))
			break;
		strscpy(entry->name, names + sym->st_name, sizeof(entry->name));
		entry->offset = sym->st_value;
		nr_own_entries++;
	}
	WARN_ON(!nr_own_entries);
	return 0;
}
late_initcall(find_own_entries);

static void image_release(struct kref *ref)
{
	struct ksu_vdso_image *image = container_of(ref, struct ksu_vdso_image, ref);

	vfree(image->data);
	kfree(image);
}

void ksu_vdso_image_put(struct ksu_vdso_image *image)
{
	kref_put(&image->ref, image_release);
}

void *ksu_vdso_image_data(const struct ksu_vdso_image *image, size_t offset)
{
	if (offset == image->data_offset)
		return image->data;
	return image->data + (offset ? ZEROS_AT : TIME_NS_AT);
}

static struct ksu_vdso_image *image_alloc(const void *text, size_t text_size, size_t data_size)
{
	struct ksu_vdso_image *image = kzalloc(sizeof(*image), GFP_KERNEL);

	if (!image)
		return NULL;
	image->data = vzalloc(TEXT_AT + text_size);
	if (!image->data) {
		kfree(image);
		return NULL;
	}
	kref_init(&image->ref);
	image->data_size = data_size;
	image->text_size = text_size;
	image->text = memcpy(image->data + TEXT_AT, text, text_size);
	return image;
}

/*
 * Copies the live data page. A call in progress finds a new sequence count in the
 * copy, and starts again. It then makes the system call, or returns a coarse time that
 * lies between the start and the end of the call.
 */
static void freeze_data(void *copy)
{
	const struct vdso_data *live = ksu_vdso_data();
	struct vdso_data *frozen = ksu_vvar_in_copy(copy, live);
	u32 seq;

	do {
		seq = vdso_read_begin(live);
		memcpy(copy, absolute_pointer(ksu_vvar_page()), PAGE_SIZE);
	} while (vdso_read_retry(live, seq));

	for (int i = 0; i < CS_BASES; i++) {
		frozen[i].seq = seq + 2;
		frozen[i].clock_mode = VDSO_CLOCKMODE_NONE;
	}
	ksu_vvar_stop_rng(copy);
}

struct ksu_vdso_image *ksu_vdso_image_freeze(const struct time_namespace *ns)
{
	struct ksu_vdso_image *image;

	image = image_alloc(vdso_image_64.data, vdso_image_64.size, ksu_vvar_size());
	if (!image)
		return NULL;
	freeze_data(image->data);
	if (ns) {
		copy_page(image->data + TIME_NS_AT, page_address(ns->vvar_page));
		image->data_offset = ksu_vvar_time_ns_offset();
	}
	image->nr_entries = nr_own_entries;
	memcpy(image->entries, own_entries, sizeof(own_entries));
	return image;
}

static void save_time_ns(struct ksu_save *s, const struct ksu_vdso_image *image, ksu_id_t id)
{
	struct ksu_vdso_time_ns_rec rec = { .data_offset = image->data_offset };

	ksu_blob_append(s, &rec.page, image->data + TIME_NS_AT, PAGE_SIZE);
	ksu_emit(s, vdso_time_ns, 0, id, &rec);
}

void ksu_vdso_image_save(struct ksu_save *s, const struct ksu_vdso_image *image, void *text,
			 ksu_id_t id)
{
	struct ksu_vdso_image_rec rec = { .data_size = image->data_size };

	for (unsigned int i = 0; i < image->nr_entries; i++) {
		const struct ksu_vdso_entry *entry = &image->entries[i];
		struct ksu_vdso_entry_rec entry_rec = { entry->name, entry->offset };
		struct trampoline *trampoline = trampoline_at(text, entry->offset);

		if (memcmp(trampoline, trampoline_at(image->text, entry->offset),
			   sizeof(*trampoline)))
			ksu_refuse(s, "a vDSO with a patched %s cannot be carried", entry->name);
		memset(trampoline, BYTES_NOP1, sizeof(*trampoline));
		ksu_emit(s, vdso_entry, 0, id, &entry_rec);
	}
	ksu_blob_append(s, &rec.text, text, image->text_size);
	ksu_blob_append(s, &rec.data, image->data, PAGE_SIZE);
	ksu_emit(s, vdso_image, id, 0, &rec);
	if (image->data_offset)
		save_time_ns(s, image, id);
}

static bool is_valid_size(size_t size)
{
	return size && size <= MAX_PART_SIZE && PAGE_ALIGNED(size);
}

static const char *image_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_vdso_image_rec *rec = ksu_rec(obj, vdso_image);
	unsigned int nr_entries = 0;
	struct ksu_object *child;

	if (!is_valid_size(rec->text.len) || !is_valid_size(rec->data_size) ||
	    rec->data.len != PAGE_SIZE)
		return "bad size";
	child = ksu_first_child(obj, vdso_time_ns);
	if (child && ksu_rec(child, vdso_time_ns)->page.len != PAGE_SIZE)
		return "the page of its time namespace has a bad size";

	ksu_for_each_child(child, obj, vdso_entry) {
		u32 offset = ksu_rec(child, vdso_entry)->offset;

		if (++nr_entries > KSU_VDSO_MAX_ENTRIES)
			return "too many entry points";
		if (offset < sizeof(struct trampoline) ||
		    offset > rec->text.len - sizeof(struct trampoline))
			return "an entry point lies outside the text";
	}
	return NULL;
}

/* The ELF notes are not compared, since they name the kernel's version and build. */
bool ksu_vdso_image_is_current(const struct ksu_object *obj)
{
	const struct ksu_vdso_image_rec *rec = ksu_rec(obj, vdso_image);
	const Elf64_Phdr *notes = own_segment(PT_NOTE);
	size_t rest = notes->p_offset + notes->p_filesz;
	size_t end = own_segment(PT_LOAD)->p_filesz;
	const void *own = vdso_image_64.data;

	return rec->text.len == vdso_image_64.size && rec->data_size == ksu_vvar_size() &&
	       !memcmp(rec->text.data, own, notes->p_offset) &&
	       !memcmp(rec->text.data + rest, own + rest, end - rest);
}

struct ksu_vdso_image *ksu_vdso_image_load(const struct ksu_object *obj)
{
	const struct ksu_vdso_image_rec *rec = ksu_rec(obj, vdso_image);
	struct ksu_vdso_image *image;
	struct ksu_object *child;

	image = image_alloc(rec->text.data, rec->text.len, rec->data_size);
	if (!image)
		return NULL;
	memcpy(image->data, rec->data.data, PAGE_SIZE);
	child = ksu_first_child(obj, vdso_time_ns);
	if (child) {
		const struct ksu_vdso_time_ns_rec *ns = ksu_rec(child, vdso_time_ns);

		memcpy(image->data + TIME_NS_AT, ns->page.data, PAGE_SIZE);
		image->data_offset = ns->data_offset;
	}

	ksu_for_each_child(child, obj, vdso_entry) {
		struct ksu_vdso_entry *entry = &image->entries[image->nr_entries++];

		strscpy(entry->name, ksu_rec(child, vdso_entry)->name, sizeof(entry->name));
		entry->offset = ksu_rec(child, vdso_entry)->offset;
	}
	return image;
}

static const struct ksu_vdso_entry *own_entry(const char *name)
{
	for (unsigned int i = 0; i < nr_own_entries; i++)
		if (!strcmp(own_entries[i].name, name))
			return &own_entries[i];
	return NULL;
}

void ksu_vdso_image_forward(struct ksu_vdso_image *image, unsigned long addr,
			    unsigned long target)
{
	for (unsigned int i = 0; i < image->nr_entries; i++) {
		const struct ksu_vdso_entry *entry = &image->entries[i];
		const struct ksu_vdso_entry *own = own_entry(entry->name);
		/*
		 * A function that this kernel lacks runs its old code, which makes the system
		 * call.
		 */
		unsigned long body = addr + entry->offset + sizeof_field(struct trampoline, entry);

		*trampoline_at(image->text, entry->offset) =
			TRAMPOLINE(own ? target + own->offset : body);
	}
}

static const struct ksu_kind vdso_image_kind = {
	.validate	= image_validate,
	.is_common	= ksu_always_common,
};
ksu_register_kind(vdso_image, vdso_image_kind);

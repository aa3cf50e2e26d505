// SPDX-License-Identifier: GPL-2.0
/*
 * Compares what is saved with the next kernel's manifest, and lists in the image
 * what it needs of that kernel. Implements <ksu/engine/feature.h>.
 */

#include <linux/bitmap.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/image/format.h>
#include <ksu/schema/core.h>

#include "../image/manifest.h"
#include "../image/schema.h"
#include "need.h"

/**
 * struct ksu_needs - what one save needs of the next kernel
 * @own: This kernel's manifest.
 * @target: The next kernel's manifest.
 * @safe: The record types that need no more checks, because the next kernel
 *	accepts every value that this one can write.
 * @last_refused: The item or field that the last blocker was about.
 * @last_where: What that blocker named.
 * @listed: For each item of @own, the value that the image has been said to need.
 */
struct ksu_needs {
	const struct ksu_manifest *own, *target;
	DECLARE_BITMAP(safe, KSU_NR_TYPES);
	const void *last_refused;
	struct ksu_where last_where;
	u64 listed[];
};

/* Until ksu_needs_set_target(), the next kernel is taken to be like this one. */
bool ksu_needs_begin(struct ksu_save *s)
{
	const struct ksu_manifest *own = ksu_manifest_own();
	struct ksu_needs *needs;

	if (ksu_refuse_error(s, PTR_ERR_OR_ZERO(own), "read this kernel's manifest"))
		return false;
	needs = ksu_save_alloc(s, struct_size(needs, listed, own->nr_items));
	if (!needs)
		return false;

	needs->own = own;
	needs->target = own;
	s->needs = needs;
	return true;
}

/* Call this before anything is saved. @target must outlast the save. */
void ksu_needs_set_target(struct ksu_save *s, const struct ksu_manifest *target)
{
	s->needs->target = target;
}

/* One object may have thousands of records with the same need. It is refused only once. */
static bool is_new_blocker(struct ksu_save *s, const void *subject)
{
	const struct ksu_where *now = &s->where;
	struct ksu_needs *needs = s->needs;
	struct ksu_where last = needs->last_where;
	bool same = needs->last_refused == subject && last.kind == now->kind &&
		    last.task == now->task && last.fd == now->fd && last.start == now->start;

	needs->last_refused = subject;
	needs->last_where = *now;
	return !same;
}

static const char *noun(u32 what)
{
	if (what == KSU_MANIFEST_FEATURE)
		return "the feature";
	return what == KSU_MANIFEST_SYSCALL ? "the system call" : "the record type";
}

static void refuse_item(struct ksu_save *s, const struct ksu_manifest_item *ours,
			const struct ksu_manifest_item *theirs, u64 value)
{
	const char *release = s->needs->target->release;
	bool cut = theirs && theirs->cut;

	if (!is_new_blocker(s, ours))
		return;
	if (theirs && theirs->value)
		ksu_refuse(s, "it needs %llu of \"%s\", and the next kernel (%s) has %llu%s", value,
			   ours->name, release, theirs->value, cut ? " with its command line" : "");
	else
		ksu_refuse(s, "it needs %s \"%s\", which the next kernel (%s) %s", noun(ours->what),
			   ours->name, release, cut ? "turns off on its command line" : "lacks");
}

static void list_in_image(struct ksu_save *s, const struct ksu_manifest_item *ours, u64 value)
{
	struct ksu_needs *needs = s->needs;
	u64 *listed = &needs->listed[ours - needs->own->items];
	struct ksu_need_rec rec = {
		.what = ours->what,
		.number = ours->number,
		.value = value,
		.name = ours->name,
	};

	if (*listed >= value)
		return;
	*listed = value;
	ksu_emit(s, need, 0, 0, &rec);
}

/* @ours is NULL if this kernel's manifest lacks the item, which then cannot be checked. */
static bool need_item(struct ksu_save *s, const struct ksu_manifest_item *ours, u64 value)
{
	const struct ksu_manifest_item *theirs;

	if (!ours || !value)
		return true;

	theirs = ksu_manifest_find(s->needs->target, ours);
	if (!theirs || theirs->value < value) {
		refuse_item(s, ours, theirs, value);
		return false;
	}
	list_in_image(s, ours, value);
	return true;
}

static bool need_numbered(struct ksu_save *s, u32 what, u32 number)
{
	struct ksu_manifest_item key = { .what = what, .number = number };
	const struct ksu_manifest_item *ours = ksu_manifest_find(s->needs->own, &key);

	return need_item(s, ours, ours && ours->value);
}

bool ksu_need_amount(struct ksu_save *s, const char *feature, u64 amount)
{
	const struct ksu_manifest_item *ours = ksu_manifest_feature(s->needs->own, feature);

	if (WARN_ON_ONCE(!ours))
		ksu_refuse(s, "it needs the feature \"%s\", which is in no list", feature);
	return ours && need_item(s, ours, amount);
}

bool ksu_need(struct ksu_save *s, const char *feature)
{
	return ksu_need_amount(s, feature, 1);
}

bool ksu_need_member(struct ksu_save *s, const char *family, const char *name)
{
	char feature[KSU_MANIFEST_NAME_LEN + 1];
	const struct ksu_manifest_item *ours;

	snprintf(feature, sizeof(feature), "%s:%s", family, name);
	ours = ksu_manifest_feature(s->needs->own, feature);
	/* One that is in use although this kernel was built without it is an external module. */
	return need_item(s, ours, ours && ours->value);
}

bool ksu_need_syscall(struct ksu_save *s, unsigned int nr)
{
	return need_numbered(s, KSU_MANIFEST_SYSCALL, nr);
}

bool ksu_target_has(const struct ksu_save *s, const char *feature)
{
	const struct ksu_manifest_item *theirs = ksu_manifest_feature(s->needs->target, feature);

	return theirs && theirs->value;
}

/* Returns the value or length that the limit of @field applies to. It is 0 for an empty field. */
static u64 measure(const struct ksu_field *field, const void *rec)
{
	const void *value = rec + field->offset;

	switch (field->type) {
	case KSU_FIELD_BOOL:
		return *(const bool *)value;
	case KSU_FIELD_U64:
		return *(const u64 *)value;
	case KSU_FIELD_STRING:
		return strlen(*(const char *const *)value ?: "");
	case KSU_FIELD_BYTES:
		return ((const struct ksu_bytes *)value)->len;
	case KSU_FIELD_BLOB:
		return ((const struct ksu_blob *)value)->len;
	default:
		return *(const u32 *)value;
	}
}

/* @theirs is the next kernel's item for @field, or NULL. */
static bool field_fits(const struct ksu_field *field, const struct ksu_manifest_item *theirs,
		       u64 value)
{
	if (!theirs)
		return field->tag & KSU_TAG_OPTIONAL;

	switch (field->type) {
	case KSU_FIELD_S32:
	case KSU_FIELD_BLOB:
		return true;
	case KSU_FIELD_REF:
	case KSU_FIELD_OPT_REF:
		return theirs->value == field->limit || theirs->value == KSU_TYPE_any;
	case KSU_FIELD_U64:
		return !(value & ~theirs->value);
	default:
		return value <= theirs->value;
	}
}

static void refuse_field(struct ksu_save *s, const char *record, const struct ksu_field *field,
			 const struct ksu_manifest_item *theirs, u64 value)
{
	const char *release = s->needs->target->release;

	if (!is_new_blocker(s, field))
		return;
	if (theirs)
		ksu_refuse(s, "the field \"%s.%s\" comes to %#llx, and the next kernel (%s) limits it to %#llx",
			   record, field->name, value, release, theirs->value);
	else
		ksu_refuse(s, "it needs the field \"%s.%s\", which the next kernel (%s) lacks",
			   record, field->name, release);
}

/* Checks @value. Returns true if the next kernel accepts every value of the field. */
static bool need_field(struct ksu_save *s, u32 type, const struct ksu_field *field, u64 value)
{
	struct ksu_manifest_item key = {
		.what = KSU_MANIFEST_FIELD,
		.type = type,
		.number = field->tag,
	};
	const struct ksu_manifest_item *theirs = ksu_manifest_find(s->needs->target, &key);

	if (field_fits(field, theirs, field->limit))
		return true;
	if (value && !field_fits(field, theirs, value))
		refuse_field(s, ksu_schema_of(type)->name, field, theirs, value);
	return false;
}

/* The next kernel's reader rejects an unknown type by itself, so the image lists only the kind. */
static bool need_type(struct ksu_save *s, u32 type)
{
	struct ksu_manifest_item key = { .what = KSU_MANIFEST_RECORD, .number = type };
	struct ksu_needs *needs = s->needs;

	if (ksu_manifest_find(needs->target, &key))
		return need_numbered(s, KSU_MANIFEST_KIND, type);
	refuse_item(s, ksu_manifest_find(needs->own, &key), NULL, 1);
	return false;
}

void ksu_need_record(struct ksu_save *s, unsigned int type, const void *rec)
{
	const struct ksu_field *field;
	bool safe = true;

	if (test_bit(type, s->needs->safe) || !need_type(s, type))
		return;

	ksu_for_each_field(field, ksu_schema_of(type))
		safe &= need_field(s, type, field, measure(field, rec));
	__assign_bit(type, s->needs->safe, safe);
}

int ksu_need_check(struct ksu_restore *r, const struct ksu_need_rec *rec)
{
	const struct ksu_manifest *own = ksu_manifest_own();
	struct ksu_manifest_item key = { .what = rec->what, .number = rec->number };
	const struct ksu_manifest_item *ours;

	if (IS_ERR(own))
		return PTR_ERR(own);

	strscpy(key.name, rec->name, sizeof(key.name));
	ours = ksu_manifest_find(own, &key);
	if (ours && ours->value >= rec->value)
		return 0;
	return ksu_restore_fail(r, -EOPNOTSUPP, "the image needs %s \"%s\", which this kernel %s",
				noun(rec->what), rec->name,
				ours && ours->value ? "has too few of" : "lacks");
}

/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KSU_IMAGE_TOOL_H
#define KSU_IMAGE_TOOL_H

#include "lib/text.h"
#include "lib/util.h"
#include "shim.h"

#include <ksu/engine/kind.h>
#include <ksu/image/frames.h>

#include "../../../kernel/ksu/image/header.h"
#include "../../../kernel/ksu/image/reader.h"
#include "../../../kernel/ksu/image/schema.h"

/* An image from a file. ksu_header() and the frames are those of the last one opened. */
struct dump {
	struct ksu_source source;
	struct ksu_image image;
	char why[KSU_REASON_LEN];
};

/* file.c */
const char *dump_identify(const void *data, size_t size);
const char *dump_open(struct dump *dump, void *data, size_t size);
void dump_close(struct dump *dump);
void use_region(void *data, size_t size);

/* show.c */
u64 field_number(const struct ksu_field *field, const void *rec);
struct ksu_bytes field_bytes(const struct ksu_field *field, const void *rec);
void show_text(FILE *out, const struct ksu_image *image, bool with_data);
void show_json(FILE *out, const struct ksu_image *image, bool with_data);
void show_schema(FILE *out);

#endif /* KSU_IMAGE_TOOL_H */

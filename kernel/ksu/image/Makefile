# SPDX-License-Identifier: GPL-2.0

obj-y += cmdline.o dump.o features.o header.o manifest.o reader.o schema.o writer.o

# SPDX-License-Identifier: GPL-2.0

obj-y += file.o layers.o listing.o name.o superblock.o

# SPDX-License-Identifier: GPL-2.0
#
# This folder has the entry points and the phases of an update. They call the
# kinds, the kinds call the engine, and the engine calls the image code. No
# layer calls one above it.

obj-y += boot.o pause.o restore.o syscalls.o update.o
obj-y += changed_files.o disks.o
obj-$(CONFIG_MODULES) += module_options.o
obj-$(CONFIG_SWAP) += swap_discard.o
obj-y += kinds/ engine/ image/

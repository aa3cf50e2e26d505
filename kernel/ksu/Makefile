# SPDX-License-Identifier: GPL-2.0
#
# A source file that is listed in no Makefile is compiled as part of the file
# whose private structures it needs, and says so at its top.

obj-y += blockers.o cmdline.o disks.o dump.o fallback.o features.o header.o kinds.o manifest.o
obj-y += mark.o need.o park.o permit.o reader.o restore.o schema.o syscalls.o
obj-y += loss.o machine.o update.o walk.o writer.o
obj-$(CONFIG_FAULT_INJECTION_DEBUG_FS) += fault.o
obj-y += held.o subtree_rules.o tie.o

obj-y += task/ time/ resume/ mm/ fs/ net/ dev/

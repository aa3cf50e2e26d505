# SPDX-License-Identifier: GPL-2.0
#
# The decompressor's Makefile includes this. It copies the manifest and the ELF notes
# out of vmlinux, so that kernel_info can contain them.

targets += ksu_manifest.bin ksu_notes.bin

OBJCOPYFLAGS_ksu_manifest.bin := -O binary -j .ksu_manifest
OBJCOPYFLAGS_ksu_notes.bin := -O binary -j .notes
$(obj)/ksu_manifest.bin $(obj)/ksu_notes.bin: vmlinux FORCE
	$(call if_changed,objcopy)

$(obj)/kernel_info.o: $(obj)/ksu_manifest.bin $(obj)/ksu_notes.bin

# SPDX-License-Identifier: GPL-2.0
#
# Included by the decompressor's Makefile: the manifest, for kernel_info.

targets += ksu_manifest.bin

OBJCOPYFLAGS_ksu_manifest.bin := -O binary -j .ksu_manifest
$(obj)/ksu_manifest.bin: vmlinux FORCE
	$(call if_changed,objcopy)

$(obj)/kernel_info.o: $(obj)/ksu_manifest.bin

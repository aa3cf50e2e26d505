# SPDX-License-Identifier: GPL-2.0

obj-y += access.o blockers.o disks.o fallback.o fallback_load.o kinds.o loss.o machine.o
obj-y += mark.o need.o objects.o save.o slot.o target.o
obj-$(CONFIG_FAULT_INJECTION_DEBUG_FS) += fault.o

# SPDX-License-Identifier: GPL-2.0

obj-y += blockers.o disks.o fallback.o kinds.o loss.o machine.o mark.o need.o save.o
obj-$(CONFIG_FAULT_INJECTION_DEBUG_FS) += fault.o

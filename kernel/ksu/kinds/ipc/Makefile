# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_IPC_NS) += namespace.o
obj-$(CONFIG_SYSVIPC) += sysv.o

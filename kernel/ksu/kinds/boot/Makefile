# SPDX-License-Identifier: GPL-2.0

obj-y += attachment.o identity.o load.o
obj-$(CONFIG_PRINTK) += kmsg.o log.o

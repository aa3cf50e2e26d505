# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_IO_URING) += io_uring.o

# SPDX-License-Identifier: GPL-2.0

obj-y += await.o devices.o options.o rtnl.o socket.o
obj-y += reset.o

obj-$(CONFIG_UNIX) += unix.o unix_queue.o unix_redeliver.o

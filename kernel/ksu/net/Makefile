# SPDX-License-Identifier: GPL-2.0

obj-y += await.o options.o socket.o
obj-y += reset.o

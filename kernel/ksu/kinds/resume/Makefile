# SPDX-License-Identifier: GPL-2.0

obj-y += call.o obstacle.o restart.o socket.o transfer.o

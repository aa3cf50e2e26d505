# SPDX-License-Identifier: GPL-2.0

obj-y += call.o restart.o socket.o transfer.o unresumable.o

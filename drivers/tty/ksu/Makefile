# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_TTY) += input.o serial.o session.o terminal.o

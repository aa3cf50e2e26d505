# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_TTY) += file.o hvc.o input.o port.o serial.o session.o terminal.o
obj-$(CONFIG_UNIX98_PTYS) += pty.o pty_place.o
obj-$(CONFIG_VT) += font.o keyboard_signal.o vt.o

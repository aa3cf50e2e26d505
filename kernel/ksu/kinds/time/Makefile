# SPDX-License-Identifier: GPL-2.0

obj-y += clock.o itimer.o posix_timer.o

obj-$(CONFIG_TIME_NS) += time_ns.o

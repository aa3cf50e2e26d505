# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_BPF_SYSCALL) += descriptor.o map.o stray.o
obj-$(CONFIG_CGROUP_BPF) += attachment.o program.o socket_cgroup.o source.o

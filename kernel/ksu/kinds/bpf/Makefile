# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_BPF_SYSCALL) += btf.o descriptor.o map.o stray.o
obj-$(CONFIG_CGROUP_BPF) += attachment.o link.o program.o socket_cgroup.o source.o

# SPDX-License-Identifier: GPL-2.0

obj-y += attributes.o cgroup.o cred.o pid.o process.o puppet.o registers.o
obj-y += scheduling.o task.o tree.o usage.o

# SPDX-License-Identifier: GPL-2.0

obj-y += cgroup.o cgroup_freeze.o cgroup_ns.o cgroup_system.o cgroup_xattr.o
obj-y += async_io.o attributes.o cred.o init.o namespaces.o park.o pid.o
obj-y += process.o puppet.o registers.o scheduling.o signal.o task.o tree.o usage.o

obj-$(CONFIG_CGROUP_BPF) += device_filter.o
obj-$(CONFIG_KEYS) += keys.o
obj-$(CONFIG_MEMCG) += cgroup_memory.o
obj-$(CONFIG_PID_NS) += pid_ns.o
obj-$(CONFIG_SECURITY_APPARMOR) += apparmor.o
obj-$(CONFIG_USER_NS) += user_namespace.o
obj-$(CONFIG_UTS_NS) += uts.o

CFLAGS_apparmor.o += -I$(srctree)/security/apparmor

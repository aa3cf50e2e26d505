// SPDX-License-Identifier: GPL-2.0
/* Lists the system calls in this kernel's manifest. */

#include <ksu/image/manifest.h>

#define __SYSCALL(nr, call) \
	KSU_MANIFEST_ENTRY(SYSCALL, nr, !!__builtin_strcmp(#call, "sys_ni_syscall"), #call),
#define __SYSCALL_NORETURN __SYSCALL

static const struct ksu_manifest_entry syscalls[] __ksu_manifest = {
#include <asm/syscalls_64.h>
};

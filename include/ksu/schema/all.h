/* SPDX-License-Identifier: GPL-2.0 */
/* The whole schema. No include guard: kernel/ksu/image/schema.c reads it repeatedly. */

#include <ksu/schema/core.h>
#include <ksu/schema/task.h>
#include <ksu/schema/time.h>
#include <ksu/schema/resume.h>
#include <ksu/schema/mm.h>
#include <ksu/schema/hugetlb.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/notify.h>
#include <ksu/schema/net.h>
#include <ksu/schema/link.h>
#include <ksu/schema/unix.h>
#include <ksu/schema/netlink.h>
#include <ksu/schema/netlink_client.h>
#include <ksu/schema/raw.h>
#include <ksu/schema/tty.h>
#include <ksu/schema/console.h>
#include <ksu/schema/mount.h>
#include <ksu/schema/container_mount.h>
#include <ksu/schema/overlay.h>
#include <ksu/schema/sandbox.h>
#include <ksu/schema/ipc.h>
#include <ksu/schema/ring.h>
#include <ksu/schema/kernfs.h>
#include <ksu/schema/kernel_file.h>
#include <ksu/schema/bpf.h>
#include <ksu/schema/isolation.h>
#include <ksu/schema/boot.h>
#include <ksu/schema/crypt.h>
#include <ksu/schema/device.h>
#include <ksu/schema/watchdog.h>
#include <ksu/schema/tty_port.h>
#include <ksu/schema/pid.h>
#include <ksu/schema/time_ns.h>

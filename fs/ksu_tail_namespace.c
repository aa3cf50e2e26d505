// SPDX-License-Identifier: GPL-2.0
#include "ksu_filesystem.c"
#include "ksu_mount.c"
#include "ksu_mount_ns.c"
#include "ksu_mount_peers.c"

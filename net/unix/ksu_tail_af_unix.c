// SPDX-License-Identifier: GPL-2.0
#include "ksu_unix.c"
#include "ksu_unix_queue.c"
#include "ksu_unix_redeliver.c"

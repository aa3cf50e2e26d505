// SPDX-License-Identifier: GPL-2.0
#include "ksu_dm_minor.c"
#include "ksu_major.c"

// SPDX-License-Identifier: GPL-2.0
#include "ksu/target.c"
#include "ksu/fallback_load.c"

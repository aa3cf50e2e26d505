// SPDX-License-Identifier: GPL-2.0
#include "ksu/engine/target.c"
#include "ksu/engine/fallback_load.c"

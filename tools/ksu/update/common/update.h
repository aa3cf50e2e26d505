/* SPDX-License-Identifier: GPL-2.0 */
/*
 * ksu-update checks what it is asked for, writes it down as a record and has
 * systemd start ksu-worker, which does the update and fills the record in.
 * They share nothing else, so either can die, or be carried, without the other.
 */
#ifndef KSU_UPDATE_H
#define KSU_UPDATE_H

#include <linux/ksu.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "common/json.h"
#include "common/record.h"
#include "common/util.h"

#define STATE_DIR	"/var/lib/ksu"
#define RUN_DIR		"/run/ksu"
#define JOB_RECORD	RUN_DIR "/job"
#define WORKER_DIR	"/run/ksu-update"
#define WORKER_UNIT	"ksu-update.service"
#define RESTORE_UNIT	"ksu-restore.service"
#define POLL_US		100000
#define USEC_PER_SEC	1000000LL

#endif /* KSU_UPDATE_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* The files and units of ksu-update. */
#ifndef KSU_PATHS_H
#define KSU_PATHS_H

#define STATE_DIR	"/var/lib/ksu"
#define RUN_DIR		"/run/ksu"
#define JOB_RECORD	RUN_DIR "/job"
#define WORKER_DIR	"/run/ksu-update"
#define WORKER_UNIT	"ksu-update.service"
#define RESTORE_UNIT	"ksu-restore.service"

#endif /* KSU_PATHS_H */

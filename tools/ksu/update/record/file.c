// SPDX-License-Identifier: GPL-2.0
/* A record on the disk. A failure is -1, with errno set. */
#include <unistd.h>

#include "record/attend.h"
#include "record/file.h"
#include "record/json.h"
#include "record/store.h"

/* Replaces all of @rec. If it fails, that is blank but for its path. */
int record_load(struct record *rec, const char *path)
{
	char *text __autofree = NULL;
	int ret;

	record_clear(rec);
	text = store_read(path);
	ret = text ? record_from_json(rec, text) : -1;
	rec->path = intern(path);
	return ret;
}

int record_load_last(struct record *rec)
{
	char *path __autofree = store_path(store_last_id());

	return record_load(rec, path);
}

/* Succeeds if this boot can read it back, whatever the state of the disk. */
int record_save(struct record *rec)
{
	char *text __autofree = record_to_json(rec);

	return store_write(rec->path, text, false);
}

int record_save_for_next_boot(struct record *rec)
{
	char *text __autofree = record_to_json(rec);

	return store_write(rec->path, text, true);
}

int record_reserve_room(struct record *rec)
{
	char *text __autofree = record_to_json(rec);

	return store_reserve(rec->path, text);
}

static int save_as_last(struct record *rec)
{
	char *path __autofree = NULL;

	rec->id = store_last_id() + 1;
	store_make_way(rec->id);
	path = store_path(rec->id);
	rec->path = intern(path);
	return record_save(rec);
}

/* Saves the record of an update that is about to run. Needs lock_records(). */
int record_begin(struct record *rec)
{
	record_start(rec);
	if (!rec->dry_run)
		return save_as_last(rec);
	rec->path = internf(RUN_DIR "/dry-run-%d.json", getpid());
	return record_save(rec);
}

/* Makes the dry run @trial, which no update follows, the outcome of the update @rec. */
void record_take_over(struct record *rec, struct record *trial)
{
	int lock = lock_records();

	record_copy(rec, trial);
	rec->dry_run = false;
	if ((rec->outcome == OUTCOME_BLOCKED || rec->outcome == OUTCOME_FAILED) &&
	    !update_is_running())
		save_as_last(rec);
	close(lock);
}

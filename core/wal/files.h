/*
 * The files in the log's directory:
 *
 *   0000000012.log  a segment
 *   spare.0 ...     old or prewritten files, for new segments. A sync is two to three times
 *                   quicker in a file whose blocks have been written before.
 *   reserve         a segment for acks when the disk is full
 *   rescue          a segment for a checkpoint when even that is used up (upkeep.h)
 *   new.*           a file that is being made
 *   damaged.*       a segment that a repair has set aside
 *
 * Whoever renames a file has it, so none of this needs a lock.
 */
#ifndef CORE_WAL_FILES_H
#define CORE_WAL_FILES_H

#include "core/store.h"
#include "core/wal/format.h"

struct file_name {
    char text[40];
};

struct file_name segment_name(uint32_t number);

/* Returns 0 for any other name. */
uint32_t segment_number(const char *name);

/* For a new store, whose identity has yet to be written: sets its secret and writes segment 1. */
int log_create(rlq_store *store);

int log_dir_create(const rlq_store *store);

/* Returns -EUCLEAN if it is missing. */
int log_dir_open(rlq_store *store);

int log_dir_remove(const struct store_dir *dir);

/* Of the segments that a recovery would read. */
static inline uint64_t log_bytes_in_use(const struct log_state *log)
{
    return less(atomic_load(&log->started_bytes), atomic_load(&log->obsolete_bytes));
}

uint64_t log_dir_bytes(const rlq_store *store);
uint64_t log_dir_room_bytes(const rlq_store *store);

/* The most that its spares, reserves and unfinished segments take. */
uint64_t log_dir_slack_bytes(const rlq_store *store);

/* These return 0, or a negative errno with no sentence. */

/* Makes the segment durably: of the rescue file if asked, and of the reserve if it must. */
int files_add_segment(rlq_store *store, uint32_t number, bool is_rescue);

/* Sets *out to 0 if there is no such segment. */
int files_highest_below(const rlq_store *store, uint32_t number, uint32_t *out);

/*
 * Removes segments that do not count, durably. They never become spares: their numbers may come
 * again.
 */
int files_abandon(rlq_store *store, uint32_t first, uint32_t last);

/* Retires every segment before this one. With `wipe`, no old file is kept even as a spare. */
int files_retire_before(rlq_store *store, uint32_t number, bool wipe);

/*
 * Makes the rescue file and the reserve if they are missing or small, and sets is_full by whether
 * that worked.
 */
int files_keep_reserve(rlq_store *store);

/* Removes spares that are too large for a lowered disk budget. Returns whether the segment is. */
bool files_keep_to_budget(const rlq_store *store);

/* 0 if there is none. */
uint64_t files_rescue_bytes(const rlq_store *store);

bool files_has_spare(const rlq_store *store);

/* Prewrites a spare, calling `pause` now and then. */
int files_add_spare(rlq_store *store, void (*pause)(void *context), void *context);

/* Removes what dead clients were making. */
void files_reap(rlq_store *store, bool all_are_dead);

int files_set_aside(rlq_store *store, uint32_t number);

#endif

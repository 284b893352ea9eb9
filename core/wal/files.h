/*
 * The files in the log's directory:
 *
 *   0000000012.log  a segment
 *   spare.0 ...     old or prewritten files, for new segments. A sync is two to three times
 *                   quicker in a file whose blocks have been written before.
 *   reserve         the segment of last resort, so that a full disk can be drained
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

int log_dir_create(const rlq_store *store);

/* Returns -EUCLEAN if it is missing. */
int log_dir_open(rlq_store *store);

int log_dir_remove(const struct store_dir *dir);
uint64_t log_dir_bytes(const rlq_store *store);

/* These return 0, or a negative errno with no sentence. */

/* Makes the segment durably, from the reserve if it must. */
int files_add_segment(rlq_store *store, uint32_t number);

/* Takes a segment out of the log, durably. It is `reusable` if no write to it can still land. */
int files_retire(rlq_store *store, uint32_t number, bool reusable);

/* Retires every segment before this one. With `wipe`, no old file is kept even as a spare. */
int files_retire_before(rlq_store *store, uint32_t number, bool wipe);

/* Makes the reserve if it is missing, and sets is_full by whether that worked. */
int files_keep_reserve(rlq_store *store);

/* 0 if there is none. */
uint64_t files_spare_bytes(const rlq_store *store);

/* Prewrites a spare, calling `pause` now and then. */
int files_add_spare(rlq_store *store, void (*pause)(void *context), void *context);

/* Removes what dead clients were making. */
void files_reap(rlq_store *store, bool all_are_dead);

int files_set_aside(rlq_store *store, uint32_t number);

#endif

/* Picking out of the log the entries that still stand. */
#ifndef CORE_WAL_SIFT_H
#define CORE_WAL_SIFT_H

#include "core/wal/survey.h"

/*
 * Calls `visit` for each queue by rising id, then for each shared body that is needed, and then for
 * each live record in the order of its lane. Parts follow their record. Ends at the first non-zero
 * result. A delivery that was under way is marked ENTRY_IS_TAKEN. Memory follows the number of
 * entries, at 24 to 48 bytes for each, and about twice that for one that shares a body.
 */
int sift_log(struct survey *survey, int (*visit)(struct log_entry *entry, void *context),
             void *context);

#endif

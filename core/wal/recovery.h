/*
 * Rebuilding a store's memory from its log. Shared memory outlives processes, so this happens
 * only after a reboot or the loss of the memory file. It writes to no segment: a torn tail
 * is cut by the next one, which says where the one before it ends.
 */
#ifndef CORE_WAL_RECOVERY_H
#define CORE_WAL_RECOVERY_H

#include "core/wal/survey.h"

/* As memory_build() and memory_publish(), with the queues filled in between. */
int recovery_build_memory(rlq_store *store, struct salvage *salvage);

/* Surveys the log of a live store, as far as it has been flushed, and calls `use` on that. */
int recovery_with_live_log(rlq_store *store, int (*use)(struct survey *survey, void *context),
                           void *context);

static inline int recovery_check_log(rlq_store *store)
{
    return recovery_with_live_log(store, NULL, NULL);
}

#endif

/*
 * Keeping the log small, and ready for more.
 *
 * A checkpoint notes where the log ends, copies every live record from memory into the
 * journal, and then logs that reading may begin at that place. Others go on meanwhile. A
 * record that moves may be missed or copied stale, but its move is logged, in full, after
 * that place, and a logged change always outranks a copy. Shared bodies are copied apart from
 * their records (bodies.h).
 *
 * One is made when the log is twice the size of what is live, so it copies no more than
 * was written since the last, and the log peaks at three times that size.
 *
 * On a full disk the journal may hold more than can ever be written. Once consumers have
 * drained the queues far enough, a checkpoint goes to the rescue file and takes the place
 * of both the log and that journal.
 */
#ifndef CORE_WAL_UPKEEP_H
#define CORE_WAL_UPKEEP_H

#include "core/wal/journal.h"

/* Whether the log is failing, or is behind the memory. */
static inline bool log_is_ailing(const struct log_state *log)
{
    return atomic_load(&log->error) != 0 || atomic_load(&log->is_full) ||
           atomic_load(&log->skips) != atomic_load(&log->skips_mended);
}

/*
 * Among many queues, closing clients look whether a checkpoint is due only once for this much log,
 * unless something has happened that the log's growth does not show.
 */
#define MANY_QUEUES 1000
#define BYTES_PER_LOOK MIB

static inline void upkeep_look_soon(struct log_state *log)
{
    atomic_store(&log->next_look_at, 0);
}

static inline uint64_t log_bytes_when_due(const struct log_state *log, uint64_t live_bytes)
{
    return 2 * (live_bytes + atomic_load(&log->segment_bytes));
}

/* Does whatever is due. With `for_more`, that includes making a spare segment. */
void upkeep_run(rlq_queue *journal, bool for_more);

/* Makes a checkpoint now, if the log allows, whoever else may be making one. */
void upkeep_mend(rlq_queue *journal);

/* Makes a checkpoint in a new segment, and removes every older file. */
int upkeep_rewrite(rlq_queue *journal, int (*before_removing)(void *context), void *context);

/* For a call that would add to the log: tries to cure it, then is log_check_writable(). */
int upkeep_admit(rlq_store *store);

/* For a sweep: flushes what a client that has died left in the journal. */
void upkeep_flush_leftovers(rlq_store *store);

#endif

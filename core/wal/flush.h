/*
 * Group commit with no daemon: whoever needs the journal on disk writes all of it.
 *
 * Flushers take turns by one word, which also hands out segment numbers. A second word,
 * the tail, says where the last whole flush ended. A flush goes:
 *
 *   1. take the turn, let the last flush's waiters run (sleepers.h), read the tail, and check
 *      that the turn is still ours
 *   2. write frames, changing the turn before each to show that we are alive
 *   3. exchange the tail for the new end
 *   4. raise the durable position, give up the turn, and wake the waiters
 *
 * A turn that stands still for too long is taken over. Its flusher may be dead, stopped or
 * slow, and its write may land at any time. So the successor seals the tail, which makes
 * step 3 fail, and starts a new segment, with a higher number, that continues from there.
 * The older ones are never reused. A failed write is handled in the same way, so nothing
 * more is confirmed in its file.
 */
#ifndef CORE_WAL_FLUSH_H
#define CORE_WAL_FLUSH_H

#include "core/wal/journal.h"

/*
 * Flushes, or waits for whoever does, until the entries before `position` are durable.
 * If `cancelled` is given, setting it ends the wait. Returns as rlq_sync() does.
 */
int flush_wait(rlq_queue *journal, uint64_t position, int64_t timeout_ns, _Atomic bool *cancelled);

/* Returns -EIO, with the sentence for a wait that has failed. */
int flush_fail_unknown(const rlq_queue *journal);

static inline int flush_all(rlq_queue *journal)
{
    return flush_wait(journal, journal_tail(journal), RLQ_FOREVER, NULL);
}

/*
 * Writes the journal from a checkpoint's first entry on, as the start of a new chain, and
 * leaves out all that is before it. Returns the new segment's number, or 0.
 */
uint32_t flush_rescue(rlq_queue *journal, uint64_t from);

/* Flushes unless someone else is doing so. */
void flush_if_free(rlq_queue *journal);

/* Waits if this handle has got too far ahead of the disk. Returns 0 or -EIO. */
int flush_keep_pace(rlq_queue *journal);

/* Makes the next flush start a new segment. */
void flush_seal(struct log_state *log);

/* Where the last whole flush ended. */
struct log_place flush_tail(const struct log_state *log);

/* For a store that nobody else can see yet. Segments up to `highest` exist or may have. */
void flush_resume(struct log_state *log, struct log_place end, uint32_t highest);

/* The enum rlq_log_io that a flush from this process would use. */
uint32_t flush_describe_io(rlq_store *store);

#endif

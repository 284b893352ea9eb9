/*
 * The journal: log entries in shared memory, on their way to the disk.
 *
 * It is the ring of a hidden queue. A change to a durable queue writes its entries in a
 * cell of that ring as one more part of its atomic move. So the journal holds exactly the
 * changes that happened, in an order that agrees with what anyone saw, and whoever
 * flushes it finishes the logging of a process that has died.
 *
 * A cell holds entries as they will be on disk. A body in a block is not copied: its
 * entry is followed by a struct record_block. A position in the ring serves as a ticket.
 */
#ifndef CORE_WAL_JOURNAL_H
#define CORE_WAL_JOURNAL_H

#include "core/handle.h"
#include "core/wal/format.h"

/* Positive, beside 0 and negative errnos: there is no room until it has been flushed. */
#define JOURNAL_FULL 4

/* In a store that nobody else can see yet. */
int journal_create(rlq_store *store);

int journal_attach(rlq_store *store, rlq_queue **out);

/* The handle on the journal that goes with a queue handle, made on first use. */
static inline int journal_of(rlq_queue *queue, rlq_queue **out)
{
    rlq_queue *leader = handle_leader(queue);
    int rc = 0;
    if (leader->journal == NULL && (rc = journal_attach(queue->store, &leader->journal)) == 0)
        leader->journal->is_unpaced = queue->store->log.is_async;
    *out = queue->journal = leader->journal;
    return rc;
}

static inline struct log_state *log_of(const rlq_queue *queue)
{
    return &queue->store->header->log;
}

/* Writing ----------------------------------------------------------------- */

/* A claimed cell. */
struct journal_cell {
    rlq_queue *journal;
    uint32_t bytes;
    char *entries;
    bool was_skipped; /* Instead of being claimed. */
};

/* Returns 0, JOURNAL_FULL or an error. Fill it, commit or lock it, and call journal_end(). */
int journal_claim(rlq_queue *journal, uint32_t bytes, struct journal_cell *out);

/* Each returns false if a flusher has passed the cell. */
bool journal_commit(const struct journal_cell *cell);
bool journal_lock(const struct journal_cell *cell, struct move *move);

/* Returns the position after the cell. */
uint64_t journal_end(const struct journal_cell *cell);

/* All of that, for entries that go with no move. `bytes` is a multiple of 8. */
int journal_append(rlq_queue *journal, const void *entries, uint32_t bytes, uint64_t *end);

/* Reading ----------------------------------------------------------------- */

/* A position that is after every cell that has been claimed. */
uint64_t journal_tail(rlq_queue *journal);

/*
 * Calls `visit` for each committed cell from one such position to another, which `visit`
 * may raise, deciding those that are unfinished. Returns its first non-zero result, or
 * -EAGAIN if someone has trimmed those cells meanwhile.
 */
int journal_read(rlq_queue *journal, uint64_t from, const uint64_t *to,
                 int (*visit)(const char *entries, uint32_t bytes, void *context), void *context);

/* Lets go of the cells before a position. */
void journal_trim(rlq_queue *journal, uint64_t position);

#endif

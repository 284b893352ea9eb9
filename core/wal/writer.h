/* Turning the journal's cells into frames, and writing them. Steps 2 and 3 are flush.c's. */
#ifndef CORE_WAL_WRITER_H
#define CORE_WAL_WRITER_H

#include "core/wal/journal.h"

/*
 * A flush leaves its segment open for the next, which saves a tenth of a small one's time. An idle
 * client must not keep a deleted file on the disk, so it does that only while the client has
 * WANT_FLUSH_LATER. Whoever clears that want calls this afterwards.
 */
void writer_close_segment(rlq_store *store);

/* Frees all that a store keeps between flushes. */
void writer_forget(rlq_store *store);

/* One flush. */
struct writing {
    rlq_queue *journal;
    uint64_t from;
    uint64_t to;            /* May be raised. */
    struct log_place place; /* Where the next frame goes. */
    bool needs_segment;
    bool is_rescue; /* It starts a new chain, in the rescue file. */

    /* Called before each write, and with `number` for a new segment's. False ends the flush. */
    bool (*keep_turn)(struct writing *writing, uint32_t *number);

    uint32_t first_added; /* Of the segments that it has added; 0 for none. */
    uint64_t bytes;
    int64_t slowest_write_ns;
};

/* Returns 0, -EAGAIN if someone else has got ahead, or a negative errno with no sentence. */
int writer_run(struct writing *writing);

#endif

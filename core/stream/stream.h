/* A stream handle. bookmark.h says what a stream is. */
#ifndef CORE_STREAM_STREAM_H
#define CORE_STREAM_STREAM_H

#include "core/stream/finger.h"

/* How an entry that carries its stamp gets it. */
enum naming {
    NAMING_BY_DATE,
    NAMING_BY_MS,
    NAMING_BY_ID,
    NAMING_KEPT /* It comes from the log, with its number. */
};

struct rlq_stream {
    rlq_queue queue;

    /* These two go with the ring's cursors, and may lag. */
    struct bookmark tail;
    struct bookmark front;
    struct memo_version memo;

    /* Appending. */
    enum naming naming;
    struct stamp given;
    struct stamp stamp; /* Of the first entry of the latest run. */

    /* Retention. */
    int64_t aged_at_ns;
    struct progress head_end; /* Of the segment that the front was last seen in. */
    struct slowest {
        uint64_t count; /* Every reader has passed this many entries and bytes, */
        uint64_t bytes;
        uint64_t as_of; /* unless there has been a seek or a new policy since. */
    } slowest;

    struct reader {
        enum {
            READER_NEW,
            READER_FORWARD,
            READER_BACKWARD,
            READER_DONE
        } state;
        struct finger finger;

        /* The least id that it wants; backward, the greatest before its trail. */
        rlq_entry_id bound;
        bool is_short;         /* The finger has yet to come to that. */
        bool is_for_group;     /* So it holds no writer back. */
        uint64_t missed;       /* And not yet reported. */
        uint64_t was_early_at; /* A resume_at that it came to before some other reader. */

        /* Backward: the entries in the finger's segment that it has yet to read. */
        struct step {
            struct stamp before;
            uint32_t offset;
        } * trail;
        size_t trail_length;
        size_t trail_capacity;
    } reader;
};

static inline rlq_stream *as_stream(rlq_queue *queue)
{
    return (rlq_stream *)queue;
}

static inline struct ring_view *stream_ring(rlq_stream *stream)
{
    return &stream->queue.rings[RING_FRESH];
}

/* The history as far as the memo has it. */
static inline const rlq_stream_history *stream_memo(rlq_stream *stream)
{
    if (unlikely(atomic_load(&stream->queue.shared->memo) != stream->memo.word))
        memo_read(&stream->queue, &stream->memo);
    return &stream->memo.value.history;
}

static inline void history_include(rlq_stream_history *history, struct stamp stamp)
{
    history->last_id = id_max(history->last_id, stamp.id);
    history->entries_added = MAX(history->entries_added, stamp.number);
}

static inline void history_merge(rlq_stream_history *history, const rlq_stream_history *other)
{
    history_include(history, (struct stamp){other->last_id, other->entries_added});
    history->max_deleted_id = id_max(history->max_deleted_id, other->max_deleted_id);
}

#endif

/*
 * Removing a stream's entries.
 *
 * A trimmer reads the word of the first entry, then works out how many may go, and removes them
 * with one exchange on that word. If that succeeds nobody else has trimmed meanwhile, so any number
 * may trim at once and never remove too many.
 *
 * The rest of a segment can go as one run, by the next one's preface, with no look at its cells. A
 * deleter locks the memo before it changes that first word, so such a trimmer sees one or the
 * other.
 *
 * In a lossless stream each reader posts how far it has read. To go back, it posts that, counts a
 * seek, and changes the first entry's word: a trimmer either sees the count or fails its exchange.
 */
#ifndef CORE_STREAM_TRIM_H
#define CORE_STREAM_TRIM_H

#include "core/stream/front.h"

/* Positive: the stream is over a limit, for the sake of a reader. */
#define HELD_BACK 1

struct cut {
    uint64_t keep[GAUGE_MEMORY]; /* The most entries and bytes to leave. */
    uint64_t before_ms;
    rlq_entry_id before_id;
    uint64_t left; /* The most entries that may still be removed. */
    bool spares_readers;
    bool only_segments; /* It stops at the first that cannot go whole. */
};

static inline uint64_t date_before_ms(int64_t age_ns)
{
    return (uint64_t)MAX(wall_now_ns() - age_ns, 0) / MILLISECOND;
}

/* Whether an entry after stream->front may have been deleted, which bookmarks know nothing of. */
static inline bool trim_may_meet_gaps(rlq_stream *stream)
{
    return id_is_before(stream->front.before.last.id, stream_memo(stream)->max_deleted_id);
}

/* Updates stream->slowest if there has been a seek, or if it is no further than `count`. */
const struct slowest *trim_slowest(rlq_stream *stream, uint64_t count);

/* Goes by stream->tail as it is. Returns 0, HELD_BACK or an error. */
int trim(rlq_stream *stream, struct cut *cut);

#endif

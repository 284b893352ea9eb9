/*
 * Removing a stream's entries.
 *
 * A trimmer reads the word of the first entry, then works out how many may go, and removes them
 * with one exchange on that word. If that succeeds nobody else has trimmed meanwhile, so any number
 * may trim at once and never remove too many.
 *
 * In a lossless stream each reader posts how far it has read. To go back, it posts that, counts a
 * seek, and changes the first entry's word: a trimmer either sees the count or fails its exchange.
 */
#ifndef CORE_STREAM_TRIM_H
#define CORE_STREAM_TRIM_H

#include "core/stream/stream.h"

/* Positive: the stream is over a limit, for the sake of a reader. */
#define HELD_BACK 1

/*
 * Moves stream->front to the first entry. Returns 0, with a use of the take cursor's pin unless the
 * stream has no segment; or -EUCLEAN. seen->label is 0 if there is no entry.
 */
int front_hold(rlq_stream *stream, struct sighting *seen);

/* Moves the ring's head past entries that have been deleted. */
void front_free_passed(rlq_stream *stream);

/* Sets *first to the first entry's stamp. If there is none, that is 0-0 with the next number. */
int front_describe(rlq_stream *stream, struct stamp *first);

/* For a reader of a lossless stream that has just posted an earlier place. */
int front_stop_trimmers(rlq_stream *stream);

/* Returns 0, HELD_BACK or an error. */
int retention_apply(rlq_stream *stream);

/* For a reader, which must not be given an entry that is too old. Returns 0 or an error. */
static inline int retention_keep_age(rlq_stream *stream, int64_t coarse_ns)
{
    if (likely(stream->queue.policy.max_age_ns == 0) || stream->aged_at_ns == coarse_ns)
        return 0;
    stream->aged_at_ns = coarse_ns;
    return MIN(retention_apply(stream), 0);
}

#endif

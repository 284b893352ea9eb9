/*
 * Claiming cells at a stream's end.
 *
 * An id depends on every cell before it, so a writer first decides all of those, passing a stalled
 * writer as a consumer would, and then claims exactly the next one. If that claim succeeds, nothing
 * has come between. Likewise a segment is linked only once the one before it is decided.
 */
#ifndef CORE_STREAM_TAIL_H
#define CORE_STREAM_TAIL_H

#include "core/segments.h"
#include "core/stream/stream.h"

/* As segments_claim(), for `count` entries that carry no stamp. Also returns -ERANGE. */
int tail_claim(rlq_queue *queue, uint32_t span, uint32_t count, enum purpose purpose);

/* After those have been committed. */
void tail_pass_own(rlq_queue *queue, uint32_t span, struct tally tally, uint64_t put_at_ms);

/* As tail_claim(), for an entry that carries the stream's `stamp`, which this sets. */
int tail_claim_stamped(rlq_queue *queue, uint32_t span, uint64_t put_at_ms, enum purpose purpose);

/* Returns RING_NEEDS_SEGMENT having filled in `start`, 0 if none is needed after all, or an error.
 */
int tail_preface(rlq_queue *queue, struct segment_start *start);

/* Brings stream->tail up to date. Returns 0 or -EUCLEAN. */
int tail_update(rlq_stream *stream);

/* As of stream->tail. */
rlq_stream_history tail_history(rlq_stream *stream);

#endif

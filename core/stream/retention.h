/*
 * Retention: the trim that a stream's settings call for.
 *
 * To remove entries as it adds others, a writer would have to fetch their cells back from its
 * readers' caches, which can halve its rate. So where the stream is long and in memory alone, it
 * removes only whole segments. What is over the limits is then in the head segment, and whoever
 * looks there or counts applies retention first. So it is exact as far as anyone can tell.
 *
 * A wake-up costs a writer as much as a hundred appends. So one that a lossless stream holds back
 * posts resume_at, a count a quarter of the way from its slowest reader to the tail, and then looks
 * at the readers again. Each posts its place and then reads resume_at, and the last to get there
 * wakes the writer. If they stop short of it, the writer's bounded sleep finds what room there is.
 */
#ifndef CORE_STREAM_RETENTION_H
#define CORE_STREAM_RETENTION_H

#include "core/stream/trim.h"

/* Returns 0, HELD_BACK or an error. */
int retention_apply(rlq_stream *stream);

/* After an append. */
void retention_follow(rlq_stream *stream);

/* After one that found the share full, of which entries over the limits may have some. */
bool retention_makes_room(rlq_stream *stream);

/* Before one, in a lossless stream. Returns as retention_apply() does. */
int retention_check_readers(rlq_stream *stream);

/* For a reader that has posted its place and found writers waiting. */
bool retention_may_resume(rlq_stream *stream);

static inline bool retention_has_limit(const rlq_stream *stream)
{
    const uint64_t *keep = stream->queue.policy.retention;
    return (keep[GAUGE_MESSAGES] | keep[GAUGE_BYTES]) != 0;
}

/* Whether a finger is where entries may be over the limits and still there. */
static inline bool retention_may_lag_at(rlq_stream *stream, const struct finger *finger)
{
    const struct ring *ring = stream_ring(stream)->shared;
    return retention_has_limit(stream) && atomic_load(&ring->head) == finger->at.segment.ref &&
           atomic_load(&ring->tail) != finger->at.segment.ref;
}

/* Applies max_age_ns, once for each tick of the coarse clock. Returns 0 or an error. */
static inline int retention_keep_age(rlq_stream *stream, int64_t coarse_ns)
{
    if (likely(stream->queue.policy.max_age_ns == 0) || stream->aged_at_ns == coarse_ns)
        return 0;
    stream->aged_at_ns = coarse_ns;
    return MIN(retention_apply(stream), 0);
}

#endif

#include "core/stream/retention.h"

#include "core/stream/tail.h"

/* Below this, the segment that a writer would leave is too large a part of the stream. */
#define MIN_LONG_FOOTPRINT (4 * MAX_STREAM_SEGMENT_BYTES)

/* Whether the stream would be within its limits if it began after `count` entries and `bytes`. */
static bool fits_from(const rlq_stream *stream, uint64_t count, uint64_t bytes)
{
    const uint64_t *keep = stream->queue.policy.retention;
    const struct progress *tail = &stream->tail.before;
    return (keep[GAUGE_MESSAGES] == 0 || less(tail->count, count) <= keep[GAUGE_MESSAGES]) &&
           (keep[GAUGE_BYTES] == 0 || less(tail->bytes, bytes) <= keep[GAUGE_BYTES]);
}

static struct cut cut_of(const struct policy *policy)
{
    struct cut cut = {.left = UINT64_MAX, .spares_readers = policy->flags & POLICY_LOSSLESS};
    for (enum gauge gauge = 0; gauge < GAUGE_MEMORY; gauge++)
        cut.keep[gauge] = policy->retention[gauge] != 0 ? policy->retention[gauge] : UINT64_MAX;
    return cut;
}

int retention_apply(rlq_stream *stream)
{
    const struct policy *policy = &stream->queue.policy;
    if (!retention_has_limit(stream) && policy->max_age_ns == 0)
        return 0;

    /* The real front is no earlier than ours. */
    int rc = tail_update(stream);
    if (rc != 0 || (policy->max_age_ns == 0 &&
                    fits_from(stream, stream->front.before.count, stream->front.before.bytes)))
        return rc;
    struct cut cut = cut_of(policy);
    cut.before_ms = policy->max_age_ns != 0 ? date_before_ms(policy->max_age_ns) : 0;
    return trim(stream, &cut);
}

static bool may_lag(rlq_stream *stream)
{
    const struct progress *front = &stream->front.before;
    const struct progress *tail = &stream->tail.before;
    return !stream->queue.is_logged && tail->blocks == front->blocks &&
           less(tail->footprint, front->footprint) >= MIN_LONG_FOOTPRINT &&
           !trim_may_meet_gaps(stream);
}

void retention_follow(rlq_stream *stream)
{
    if (stream->queue.policy.max_age_ns != 0)
        (void)retention_keep_age(stream, coarse_now_ns());

    /* An append that carries its stamp leaves the tail just before its entry. */
    if (!retention_has_limit(stream) ||
        (id_is_before(stream->tail.before.last.id, stream->stamp.id) && tail_update(stream) != 0))
        return;

    if (may_lag(stream) && !fits_from(stream, stream->head_end.count, stream->head_end.bytes)) {
        struct cut cut = cut_of(&stream->queue.policy);
        cut.only_segments = true;
        (void)trim(stream, &cut);
    }
    if (!may_lag(stream))
        (void)retention_apply(stream);
}

bool retention_makes_room(rlq_stream *stream)
{
    uint64_t count = stream->front.before.count;
    return !stream->queue.is_logged && retention_apply(stream) >= 0 &&
           stream->front.before.count != count;
}

int retention_check_readers(rlq_stream *stream)
{
    int rc = tail_update(stream);
    const struct slowest *slowest = trim_slowest(stream, 0);
    if (rc != 0 || fits_from(stream, slowest->count, slowest->bytes))
        return rc;

    _Atomic uint64_t *resume_at = &stream->queue.shared->resume_at;
    for (;;) {
        uint64_t posted = atomic_load(resume_at);
        slowest = trim_slowest(stream, UINT64_MAX);
        if (fits_from(stream, slowest->count, slowest->bytes))
            return 0;
        if (slowest->count < posted)
            return retention_apply(stream);
        uint64_t unread = less(stream->tail.before.count, slowest->count);
        cas64(resume_at, posted, slowest->count + MAX(unread / 4, 1));
    }
}

bool retention_may_resume(rlq_stream *stream)
{
    uint64_t resume_at = atomic_load(&stream->queue.shared->resume_at);
    struct reader *reader = &stream->reader;
    if (reader->finger.at.before.count < resume_at || reader->was_early_at == resume_at)
        return false;
    bool is_last = trim_slowest(stream, UINT64_MAX)->count >= resume_at;
    reader->was_early_at = is_last ? 0 : resume_at;
    return is_last;
}

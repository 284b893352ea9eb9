#include "core/timers.h"

#include "core/expiry.h"
#include "core/lanes.h"
#include "core/overflow.h"
#include "core/redeliver.h"
#include "core/schedule.h"
#include "core/transfer.h"

/* Bounds what one put or take pays, at about 2 ms. */
#define FIRINGS_PER_CALL 4096

/* Looking for room in a full store is slow. */
#define REST_NS (10 * MILLISECOND)

static int fire(struct source *source, int64_t now)
{
    int64_t expires_ns = source->parcel.extra.expires_ns;
    switch (source->kind) {
    case KIND_DELAYED:
        return (expires_ns != 0 && expires_ns <= now) ||
                       (source->parcel.extra.is_fleeting &&
                        !overflow_has_consumer_for_one(source->queue))
                   ? expire(source)
                   : make_ready(source, 0);
    case KIND_SCHEDULE:
        return schedule_fire(source, now);
    case KIND_PENDING:
        return redeliver(source, (struct ending){.cause = RLQ_CAUSE_TIMED_OUT});
    case KIND_DEDUP_KEY:
        return transfer_out(source, 0);
    default:
        return ring_fail_damaged();
    }
}

static void run(rlq_queue *queue, uint64_t max_firings)
{
    int64_t now = now_ns();
    queue->timers_rest_until_ns = 0;
    if (atomic_load(&queue->shared->next_expiry_ns) <= now)
        expiry_run(queue, now);

    struct bay bay;
    struct look_ahead ahead = {INT64_MIN, 0};
    for (uint64_t i = 0; i < max_firings && parking_first_due(&queue->lot, now, &bay); i++) {
        if (i > 0)
            parking_look_ahead(&queue->lot, bay.due_ns, now, &ahead);
        struct source source;
        int rc = source_from_bay(queue, &bay, &source);
        if (rc == 0)
            rc = fire(&source, now);
        source_let_go(&source);
        if (rc < 0) {
            queue->timers_rest_until_ns = now_ns() + REST_NS;
            break;
        }
    }
    queue->coarse_ns = coarse_now_ns();
}

void timers_run(rlq_queue *queue)
{
    run(queue, FIRINGS_PER_CALL);
}

void timers_catch_up(rlq_queue *queue)
{
    run(queue, UINT64_MAX);
    if (atomic_load(&queue->shared->has_ttls))
        timers_expire_heads(queue);
    overflow_trim(queue);
}

int timers_expire_head(rlq_queue *queue, struct ring_view *ring, uint64_t *put_at_ms)
{
    for (;;) {
        struct source source;
        int rc = source_at_head(queue, ring, &source);
        if (rc != 0)
            return rc;

        int64_t expires_ns = source.parcel.extra.expires_ns;
        queue->coarse_ns = coarse_now_ns();
        bool is_good = expires_ns == 0 || !time_has_come(expires_ns, queue->coarse_ns);
        *put_at_ms = source.parcel.put_at_ms;
        rc = is_good ? 0 : expire(&source);
        source_let_go(&source);
        if (is_good || rc < 0)
            return rc;
    }
}

uint64_t timers_expire_heads(rlq_queue *queue)
{
    uint64_t earliest_ms = UINT64_MAX;
    FOR_EACH_HINTED_RING (number, queue->shared) {
        struct ring_view *ring;
        uint64_t put_at_ms;
        if (lanes_ring(queue, (uint32_t)number, &ring) == 0 &&
            timers_expire_head(queue, ring, &put_at_ms) == 0)
            earliest_ms = MIN(put_at_ms, earliest_ms);
    }
    return earliest_ms;
}

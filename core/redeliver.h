/* What becomes of a message that was not acked, or that has waited too long. */
#ifndef CORE_REDELIVER_H
#define CORE_REDELIVER_H

#include "core/source.h"

#include <ringlane/jobs.h>

/* How a lease ended. */
struct ending {
    enum rlq_cause cause;
    const char *reason; /* For a fail, a bury or a rejection. */
    int64_t delay_ns;   /* For RLQ_CAUSE_RELEASED. */
    bool in_company;    /* Other leases of its holder ended with it. */
};

/* Each of these returns 0, SOURCE_GONE, -ENOSPC or another error. */

/* Makes a leased message or a pending entry ready, delays it, buries it or gives it up. */
int redeliver(struct source *lease, struct ending ending);

/* `parcel` is the source as it is to be kept. */
int bury(struct source *source, struct parcel *parcel, event_set counted);

/* Makes a delayed or buried message ready. */
int make_ready(struct source *parked, event_set counted);

/* Sends on, buries or discards a ready or delayed message. */
int make_dead_letter(struct source *source, enum rlq_cause cause, event_set counted);

static inline int expire(struct source *source)
{
    return make_dead_letter(source, RLQ_CAUSE_EXPIRED, EVENT(COUNT_EXPIRED));
}

/* Makes a parcel a new message of `queue`, with the payload, priority and put time that it has. */
void parcel_renew(struct parcel *parcel, rlq_queue *queue);

/* Whether a suspect is on an attempt that could be its last. */
static inline bool is_on_trial(const rlq_queue *queue, const struct record_extra *extra)
{
    uint64_t max_attempts = queue->policy.max_attempts;
    return extra->is_suspect && max_attempts != 0 &&
           extra->deliveries + UINT64_C(1) >= max_attempts;
}

#endif

#include "core/order.h"

#include "core/headers.h"
#include "core/limits.h"
#include "core/names.h"
#include "core/overflow.h"
#include "core/policy.h"
#include "core/stream/bookmark.h"

#include <inttypes.h>
#include <stdlib.h>

/* How long a message with a ttl of RLQ_AT_ONCE waits for the consumer that had room for it. */
#define HANDOVER_NS SECOND

static int check_times(const rlq_put_options *options)
{
    if (options->delay_ns != 0 && options->deliver_at_ns != 0)
        return fail(EINVAL, "a message may have delay_ns or deliver_at_ns, but not both");
    if (options->deliver_at_ns < 0 ||
        (options->deliver_at_ns != 0 && options->deliver_at_ns - wall_now_ns() > RLQ_MAX_DELAY_NS))
        return fail(EINVAL,
                    "deliver_at_ns is %" PRId64
                    ", and must be in nanoseconds since 1970 and at most "
                    "3650 days ahead",
                    options->deliver_at_ns);
    int rc = check_duration("delay_ns", options->delay_ns, RLQ_MAX_DELAY_NS);
    return rc < 0 || options->ttl_ns == RLQ_FOREVER || options->ttl_ns == RLQ_AT_ONCE
               ? rc
               : check_duration("ttl_ns", options->ttl_ns, RLQ_MAX_DELAY_NS);
}

int order_read_unusual(rlq_queue *queue, const rlq_put_options *options, struct order *out)
{
    if (options->priority > RLQ_MAX_PRIORITY)
        return fail(EINVAL, "a priority must be from 0 to %d, not %u", RLQ_MAX_PRIORITY,
                    options->priority);
    int rc = check_times(options);
    if (rc == 0 && options->dedup_key != NULL)
        rc = name_check("a deduplication key", options->dedup_key);
    if (rc != 0)
        return rc;

    if (options->header_count > 0) {
        if (queue->headers == NULL && (queue->headers = malloc(RLQ_MAX_HEADER_BYTES)) == NULL)
            return fail(ENOMEM, "out of memory for a message's headers");
        rc = headers_encode(options->headers, options->header_count, queue->headers);
        if (rc < 0)
            return rc;
        out->headers = queue->headers;
        out->header_bytes = (uint16_t)rc;
    }
    out->delay_ns = options->delay_ns;
    out->deliver_at_ns = options->deliver_at_ns;
    out->ttl_ns = options->ttl_ns != RLQ_FOREVER ? options->ttl_ns : 0;
    out->dedup_key = options->dedup_key;
    out->was_duplicate = options->was_duplicate;
    if (out->was_duplicate != NULL)
        *out->was_duplicate = 0;
    return 0;
}

int order_check_body(const rlq_queue *queue, const struct order *order, const void *data,
                     size_t size)
{
    if (data == NULL && size > 0)
        return fail(EINVAL, "a body of %zu bytes is at a NULL address", size);
    return limits_check_size(queue, size, order->header_bytes);
}

/*
 * The date is read first, so that the result errs late. One producer's equal times keep their
 * order.
 */
static int64_t due_ns_for_date(rlq_queue *queue, int64_t date_ns)
{
    int64_t left_ns = date_ns - wall_now_ns();
    if (left_ns <= 0)
        return 0;
    int64_t due_ns = now_ns() + left_ns;
    if (date_ns == queue->last_deliver_at_ns && llabs(due_ns - queue->last_due_ns) < COARSE_LAG_NS)
        due_ns = queue->last_due_ns + 2;
    queue->last_deliver_at_ns = date_ns;
    return queue->last_due_ns = due_ns;
}

void parcel_fit(struct parcel *parcel, rlq_queue *queue, uint32_t priority, int64_t ttl_ns,
                int64_t due_ns)
{
    parcel->lane = handle_lane_for(queue, priority);
    parcel->extra.put_priority = priority > parcel->lane ? (uint8_t)priority : 0;

    int64_t queue_ttl_ns = queue->policy.ttl_ns;
    ttl_ns = ttl_ns != 0 && queue_ttl_ns != 0 ? MIN(ttl_ns, queue_ttl_ns) : ttl_ns + queue_ttl_ns;
    if (ttl_ns == 0)
        return;
    parcel->extra.is_fleeting = ttl_ns == RLQ_AT_ONCE;
    if (parcel->extra.is_fleeting)
        ttl_ns = due_ns != 0 || overflow_has_consumer_for_one(queue) ? HANDOVER_NS : 0;
    parcel->extra.expires_ns = (due_ns != 0 ? due_ns : now_ns()) + ttl_ns;
    handle_note_ttl(queue);
}

int64_t order_stamp(rlq_queue *queue, const struct order *order, const void *data, size_t size,
                    struct parcel *out)
{
    *out = (struct parcel){.extra.header_bytes = order->header_bytes,
                           .extra.note_bytes = order->stamp != NULL ? sizeof *order->stamp : 0,
                           .note = order->stamp,
                           .put_at_ms = handle_put_time_ms(queue),
                           .size = (uint32_t)size,
                           .body = data,
                           .headers = order->headers,
                           .is_plain = order_is_plain(queue, order)};
    int64_t due_ns = order->delay_ns != 0        ? now_ns() + order->delay_ns
                     : order->deliver_at_ns != 0 ? due_ns_for_date(queue, order->deliver_at_ns)
                                                 : 0;
    parcel_fit(out, queue, order->lane, order->ttl_ns, due_ns);
    return due_ns;
}

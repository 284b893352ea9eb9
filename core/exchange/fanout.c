#include "core/exchange/fanout.h"

#include "core/body.h"
#include "core/limits.h"
#include "core/put.h"
#include "core/wal/upkeep.h"

/* A shared block is whole pages, and counts in full against each of its queues. */
#define MIN_SHARED_BYTES (16 * KIB)

/* The one before `outlet` has its block, if it needs one. */
static int find_block(const struct fanout *fanout, struct outlet *outlet, size_t bytes)
{
    rlq_queue *queue = outlet->queue;
    int rc = handle_ensure_pins(queue);
    if (rc != 0)
        return rc;
    if (bytes < MIN_SHARED_BYTES || fanout->count < 2 || fanout->count * bytes <= PAGE_BYTES)
        return body_new(queue, bytes, &outlet->block);

    if (outlet > fanout->outlets &&
        ((rc = body_share(queue, outlet[-1].block->block, &outlet->block)) != 0 ||
         outlet->block != NULL))
        return rc;
    return body_new_shared(queue, bytes, (uint32_t)(fanout->outlets + fanout->count - outlet),
                           &outlet->block);
}

static int make_room(const struct fanout *fanout, struct outlet *outlet,
                     const struct parcel *message, bool is_delayed)
{
    rlq_queue *queue = outlet->queue;
    struct tally step = {{1, message->size}};
    int rc = limits_probe(queue, step);
    if (rc == 0 && outlet->block == NULL &&
        !body_fits_inline(queue, message->size, message->extra.header_bytes))
        rc = find_block(fanout, outlet, (size_t)message->size + message->extra.header_bytes);
    if (rc != 0)
        return rc;

    struct parcel record = *message;
    record.is_plain = false;
    record.block = outlet->block != NULL ? outlet->block->block.ref : 0;
    uint32_t bytes = parcel_record_bytes(&record);
    rc = is_delayed ? limits_draw_memory(queue, parking_footprint(bytes))
                    : put_find_room(queue, message->lane, bytes);
    if (rc == 0 && queue->has_exact_limit)
        queue->is_admitted = (rc = limits_admit(queue, step)) == 0;
    return rc;
}

static int prepare(const struct fanout *fanout, struct outlet *outlet, const struct parcel *message,
                   bool is_delayed)
{
    rlq_queue *queue = outlet->queue;
    int rc = handle_check_live(queue);
    if (rc != 0 ||
        (rc = limits_check_size(queue, message->size, message->extra.header_bytes)) != 0 ||
        (queue->is_logged && (rc = upkeep_admit(queue->store)) != 0))
        return rc;
    while ((rc = make_room(fanout, outlet, message, is_delayed)) == -EAGAIN &&
           room_by_dropping(queue))
        continue;
    return rc;
}

static void release(struct outlet *outlet)
{
    rlq_queue *queue = outlet->queue;
    if (queue->is_admitted) {
        queue->is_admitted = false;
        ledger_decide(&queue->holder->ledger, false);
        announce_room(queue);
    }
    if (outlet->block != NULL)
        body_free(queue, outlet->block);
    outlet->block = NULL;
}

/* So that none discards a message to make room for one that another queue then refuses. */
static void put_droppers_last(struct fanout *fanout)
{
    for (size_t i = fanout->count, end = i; i-- > 0;) {
        struct outlet outlet = fanout->outlets[i];
        if (outlet.queue->policy.flags & RLQ_QUEUE_DROP_OLDEST) {
            fanout->outlets[i] = fanout->outlets[--end];
            fanout->outlets[end] = outlet;
        }
    }
}

int fanout_prepare(struct fanout *fanout, const struct parcel *message, bool is_delayed)
{
    put_droppers_last(fanout);
    for (size_t i = 0; i < fanout->count;) {
        struct outlet *outlet = &fanout->outlets[i];
        int rc = prepare(fanout, outlet, message, is_delayed);
        CRASH_POINT("fanout.prepared");
        if (rc == 0) {
            i++;
        } else if (rc == -EIDRM) {
            release(outlet);
            *outlet = fanout->outlets[--fanout->count];
        } else {
            fanout->full = outlet->queue;
            fanout_release(fanout);
            return rc;
        }
    }

    const char *filled = NULL;
    for (size_t i = 0; i < fanout->count; i++) {
        const struct pin *block = fanout->outlets[i].block;
        if (block != NULL && block->block.data != filled) {
            struct parcel payload = *message;
            body_fill(block, &payload);
            filled = block->block.data;
        }
    }
    return 0;
}

void fanout_release(struct fanout *fanout)
{
    for (size_t i = 0; i < fanout->count; i++)
        release(&fanout->outlets[i]);
}

/* The quick ways to put one small message, which try the cursor and do nothing else. */
#include "core/lanes.h"
#include "core/put.h"
#include "core/put_run.h"

#define FLOOD_PUTS_PER_TICK 4096
#define FLOOD_PUTS_PER_READING 128

static NOINLINE void read_tick(struct tick *tick, uint64_t puts)
{
    uint64_t now_ms = put_time_ms();
    if (now_ms != tick->ms)
        *tick = (struct tick){.ms = now_ms, .first_put = puts};
    else if (puts - tick->first_put >= FLOOD_PUTS_PER_TICK)
        tick->flood_second = (time_t)(now_ms / 1000);
}

/*
 * Even the coarse clock would add a third to a put, and time() adds a twentieth. So a producer
 * that has shown itself to be in a flood reads the former only now and then.
 */
ALWAYS_INLINE uint64_t flood_time_ms(rlq_queue *queue)
{
    time_t second = time(NULL);
    uint64_t puts = load_relaxed(&queue->holder->ledger.done[COUNT_IN + GAUGE_MESSAGES]);
    if (unlikely(second != queue->tick.flood_second || puts % FLOOD_PUTS_PER_READING == 0))
        read_tick(&queue->tick, puts);
    return queue->tick.ms;
}

/* The common case on its own: a small body, no limit or timer to check, and room at the cursor. */
ALWAYS_INLINE bool may_put_quickly(const rlq_queue *queue, const void *data)
{
    return handle_is_usable(queue) && data != NULL &&
           handle_is_at(queue, queue->plain_put_version) &&
           load_relaxed(&queue->shared->next_due_ns) >= FAR_NS;
}

/* Returns false, having done nothing, if there is no room at the cursor. */
ALWAYS_INLINE bool put_quickly(rlq_queue *queue, struct ring_view *ring, uint32_t number,
                               const void *data, size_t size, rlq_headers headers)
{
    uint64_t put_at_ms = flood_time_ms(queue);
    struct iovec body = {(void *)data, size};
    size_t other_bytes = headers.size != 0 ? sizeof(struct record_extra) + headers.size : 0;
    struct run run = plan_run(queue, NULL, &(struct iovec){body.iov_base, size + other_bytes}, 1);
    run.bodies = &body;
    run.headers = headers;
    run.tally.of[GAUGE_BYTES] = size;
    run.put_at_ms = put_at_ms;
    ledger_begin(&queue->holder->ledger, COUNT_IN, run.tally);

    struct claim claim;
    if (likely(ring_claim_at_cursor(ring, run.span, &claim))) {
        lanes_set_hint(queue->shared, number);
        if (likely(fill_and_commit(queue, ring, claim, &run, NULL))) {
            announce_messages(queue, 1);
            return true;
        }
    }
    ledger_begin(&queue->holder->ledger, COUNT_IN, (struct tally){0});
    return false;
}

bool put_quickly_with_headers(rlq_queue *queue, uint32_t lane, const void *data, size_t size,
                              rlq_headers headers)
{
    uint32_t number = ring_number(lane, RING_FRESH);
    struct ring_view *ring = lanes_known_ring(queue, number);
    return likely(headers.size != 0 && ring != NULL && may_put_quickly(queue, data) &&
                  lane <= queue->highest_lane && body_fits_inline(queue, size, headers.size) &&
                  put_quickly(queue, ring, number, data, size, headers));
}

static NOINLINE int put_with_options(rlq_queue *queue, const void *data, size_t size,
                                     const rlq_put_options *options)
{
    if (likely(options_allow_quick_put(options) && options->ticket == NULL &&
               may_put_quickly(queue, data) && size <= queue->max_inline_bytes &&
               options->priority <= queue->highest_lane)) {
        uint32_t number = ring_number(options->priority, RING_FRESH);
        struct ring_view *ring = lanes_known_ring(queue, number);
        if (likely(ring != NULL && put_quickly(queue, ring, number, data, size, (rlq_headers){0})))
            return 0;
    }
    return put_one(queue, data, size, options);
}

ALWAYS_INLINE int put_plain(rlq_queue *queue, const void *data, size_t size, bool is_short)
{
    return likely(may_put_quickly(queue, data) && (is_short || size <= queue->max_inline_bytes) &&
                  put_quickly(queue, &queue->rings[RING_FRESH], 0, data, size, (rlq_headers){0}))
               ? 0
               : put_one(queue, data, size, NULL);
}

/* Apart, so that a short put need not save its registers for memcpy(). */
static NOINLINE int put_long(rlq_queue *queue, const void *data, size_t size)
{
    return put_plain(queue, data, size, false);
}

int rlq_put(rlq_queue *queue, const void *data, size_t size, const rlq_put_options *options)
{
    if (unlikely(options != NULL))
        return put_with_options(queue, data, size, options);
    return likely(size <= MAX_SHORT_BYTES) ? put_plain(queue, data, size, true)
                                           : put_long(queue, data, size);
}

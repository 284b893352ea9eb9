/* Consuming: leasing runs of ready messages. */
#include "core/take.h"

#include "core/lease.h"
#include "core/settle.h"
#include "core/sweep.h"
#include "core/wait.h"

/* The longest cell, with the padding that may follow it. */
#define MAX_CELL_BYTES (2 * CELL_UNIT + MAX_INLINE_BYTES + CACHE_LINE)

/*
 * A consumer that reads right behind a busy producer takes each cache line from
 * it while it is still writing there. Falling a little behind triples the rate.
 */
#define STREAK_OF_A_STREAM 2
#define BACK_OFF_PAUSES 64

/* Returns the size of the body's block, or 0. */
ALWAYS_INLINE uint32_t describe(const rlq_queue *queue, const struct cursor *run, uint32_t offset,
                                uint64_t token, rlq_message *out)
{
    struct record *record = record_at(run->pin->block.data, offset);
    struct record_origin origin = record_origin(run->pin->block.data, offset);
    *out = (rlq_message){record_payload(record),      record->size, origin.id, origin.attempt, 0,
                         {run->pin->block.ref, token}};
    if (likely(!(record->flags & RECORD_IN_BLOCK)))
        return 0;

    const struct record_block *block = out->data;
    out->data = block_address(queue->pins.heap, block->ref, block->bytes);
    return block->bytes;
}

ALWAYS_INLINE uint64_t pinned_bytes(const rlq_queue *queue)
{
    return queue->pins.segment_bytes + queue->leased_block_bytes;
}

/* Returns how many messages it leased, or a negative errno; on 0, *ring_state says why. */
ALWAYS_INLINE int take_run(rlq_queue *queue, struct ring_view *ring, rlq_message *out,
                           uint32_t capacity, int *ring_state)
{
    for (;;) {
        uint64_t first;
        *ring_state = ring_peek(ring, &first);
        if (unlikely(*ring_state != 0))
            return MIN(*ring_state, 0);

        const struct cursor run = ring->take;
        uint64_t run_token = token_of_run(&run);
        uint64_t block_bytes = 0;
        uint32_t count = 0;
        uint32_t span = 0;
        for (uint64_t word = first;;) {
            uint32_t offset = run.offset + span;
            span += cell_span(word);
            if (unlikely(cell_span(word) == 0 || !cursor_fits(&run, span))) {
                pin_unuse(&queue->pins, run.pin);
                return ring_fail_damaged();
            }
            block_bytes +=
                describe(queue, &run, offset, token_of_cell(run_token, offset, count), &out[count]);

            if (++count == capacity || span > MAX_RUN_BYTES - MAX_CELL_BYTES ||
                (block_bytes != 0 && pinned_bytes(queue) + block_bytes >= queue->max_pinned_bytes))
                break;
            /* Acquire: pairs with ring_commit(), as this may be the start of another put. */
            word = load_acquire(cell_at(run.pin->block.data, run.offset + span));
            if (cell_state(word) != CELL_READY)
                break;
        }

        if (likely(ring_take(ring, first, span, count))) {
            queue->leases += count;
            queue->leased_block_bytes += block_bytes;
            store_relaxed(&queue->holder->leases, queue->leases); /* Only statistics read it. */
            return (int)count;
        }
        pin_unuse(&queue->pins, run.pin);
    }
}

/*
 * A mover sets the hint after claiming its cell and before committing it. So
 * either our second look finds that cell, or the mover's store cancels our clear.
 */
static void clear_returned_hint(rlq_queue *queue)
{
    _Atomic uint32_t *hint = &queue->shared->returned_hint;
    struct ring_view *ring = &queue->rings[RING_RETURNED];
    uint32_t clearing = queue->pins.holder + 1;
    atomic_store(hint, clearing);
    CRASH_POINT("take.hint_clearing");

    uint64_t word;
    int state = ring_peek(ring, &word);
    if (state == 0)
        pin_unuse(&queue->pins, ring->take.pin);
    if (state == RING_EMPTY)
        cas32(hint, clearing, HINT_CLEAR);
    CRASH_POINT("take.hint_cleared");
}

static NOINLINE int take_returned(rlq_queue *queue, rlq_message *out, uint32_t capacity)
{
    int ring_state;
    int count = take_run(queue, &queue->rings[RING_RETURNED], out, capacity, &ring_state);
    if (ring_state == RING_EMPTY)
        clear_returned_hint(queue);
    return count;
}

ALWAYS_INLINE int take_next(rlq_queue *queue, rlq_message *out, uint32_t capacity)
{
    if (unlikely(atomic_load(&queue->shared->returned_hint) != HINT_CLEAR)) {
        int count = take_returned(queue, out, capacity);
        if (count != 0)
            return count;
    }
    int ring_state;
    return take_run(queue, &queue->rings[RING_FRESH], out, capacity, &ring_state);
}

ALWAYS_INLINE bool holds_too_much(const rlq_queue *queue)
{
    return queue->leases >= queue->max_leases ||
           (queue->leases > 0 && pinned_bytes(queue) >= queue->max_pinned_bytes);
}

static NOINLINE int check_lease_limits(rlq_queue *queue)
{
    handle_fit_to_share(queue); /* The budget may have been raised. */
    if (!holds_too_much(queue))
        return 0;
    return fail(ENOBUFS, "this handle holds %u messages, which %s; ack or release some first",
                queue->leases,
                queue->leases >= queue->max_leases ? "is its max_leases"
                                                   : "pin half of the queue's share of memory");
}

/* One try for one run. Returns how many messages it leased, or a negative errno. */
ALWAYS_INLINE int try_take(rlq_queue *queue, rlq_message *out, size_t capacity)
{
    int rc = unlikely(holds_too_much(queue)) ? check_lease_limits(queue) : 0;
    if (likely(rc == 0))
        rc = handle_ensure_pins(queue);
    if (unlikely(rc != 0))
        return rc;

    uint32_t allowed = MIN(queue->max_leases - queue->leases, MAX_RUN_CELLS);
    return take_next(queue, out, capacity == 1 ? 1 : (uint32_t)MIN(capacity, allowed));
}

static NOINLINE int take_waiting(rlq_queue *queue, int64_t timeout_ns, rlq_message *out,
                                 size_t capacity)
{
    if (queue->unannounced_bytes != 0)
        announce_room(queue);
    if (queue->streak >= STREAK_OF_A_STREAM && timeout_ns != 0) {
        for (int i = 0; i < BACK_OFF_PAUSES; i++)
            cpu_relax();
    }
    queue->streak = 0;

    struct wait wait = {.queue = queue, .side = SIDE_TAKE, .timeout_ns = timeout_ns};
    int rc;
    while ((rc = wait_step(&wait)) == 0 && (rc = handle_check(queue)) == 0 &&
           (rc = try_take(queue, out, capacity)) == 0)
        sweep_if_clock_moved(queue);
    wait_end(&wait, rc > 0);

    if (rc == -EAGAIN)
        error_set("no message was ready");
    return rc;
}

/* Returns how many messages it leased, at least 1, or a negative errno. */
ALWAYS_INLINE int take_first_run(rlq_queue *queue, int64_t timeout_ns, rlq_message *out,
                                 size_t capacity)
{
    int rc = handle_check(queue);
    if (likely(rc == 0))
        rc = check_timeout(timeout_ns);
    if (unlikely(rc != 0))
        return rc;

    sweep_if_clock_moved(queue);
    rc = try_take(queue, out, capacity);
    if (unlikely(rc == 0))
        rc = take_waiting(queue, timeout_ns, out, capacity);
    queue->streak += rc > 0 && queue->streak < STREAK_OF_A_STREAM;
    return rc;
}

int rlq_take(rlq_queue *queue, int64_t timeout_ns, rlq_message *out)
{
    if (unlikely(out == NULL))
        return fail(EINVAL, "rlq_take() needs somewhere to put the message");

    rlq_message message;
    int rc = take_first_run(queue, timeout_ns, &message, 1);
    if (unlikely(rc < 0))
        return rc;
    *out = message;
    return 0;
}

int rlq_take_batch(rlq_queue *queue, int64_t timeout_ns, rlq_message *out, size_t capacity,
                   size_t *count)
{
    if (count != NULL)
        *count = 0;
    if (out == NULL || capacity == 0 || count == NULL)
        return fail(EINVAL, "rlq_take_batch() needs room for at least one message, and a count");

    int rc = take_first_run(queue, timeout_ns, out, capacity);
    if (rc < 0)
        return rc;

    size_t taken = (size_t)rc;
    while (taken < capacity && !holds_too_much(queue) &&
           (rc = try_take(queue, out + taken, capacity - taken)) > 0)
        taken += (size_t)rc;
    *count = taken;
    return 0;
}

bool take_would_not_wait(rlq_queue *queue)
{
    if (handle_is_dropped(queue))
        return true;

    bool ready = false;
    for (int name = 0; name < RINGS_PER_ROSTER; name++) {
        struct ring_view *ring = &queue->rings[name];
        uint64_t word;
        int state = ring_peek(ring, &word);
        if (state == 0)
            pin_unuse(&queue->pins, ring->take.pin);
        ready |= state <= 0;
    }
    return ready;
}

bool discard_oldest(rlq_queue *queue)
{
    rlq_message message;
    return take_next(queue, &message, 1) > 0 && settle_as_dropped(queue, &message) == 0;
}

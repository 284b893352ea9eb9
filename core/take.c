/* Consuming: leasing runs of ready messages. */
#include "core/take.h"

#include "core/holder.h"
#include "core/lease.h"
#include "core/segments.h"
#include "core/settle.h"
#include "core/sweep.h"
#include "core/wait.h"

/* The longest cell, with the padding that may follow it. */
#define MAX_CELL_BYTES (2 * CELL_UNIT + MAX_INLINE_BYTES + CACHE_LINE)

/*
 * A consumer that reads right behind a busy producer takes each cache line from
 * it while it is still writing there, which can cost both three quarters of their
 * rate. So one that catches up waits, the longer the more it has just taken in a
 * row. A lone request never waits.
 */
#define MIN_BACK_OFF_NS 1500
#define BACK_OFF_NS_PER_TAKE 50
#define MAX_STREAK 256

/* Returns the size of the body's block, or 0. */
ALWAYS_INLINE uint32_t describe(const rlq_queue *queue, const struct cursor *run, uint32_t offset,
                                uint64_t token, rlq_message *out)
{
    struct cell *record = cell_at(run->pin->block.data, offset);
    struct record_origin origin = record_origin(run->pin->block.data, offset);
    *out = (rlq_message){record_payload(record),
                         record->size,
                         origin.id,
                         origin.attempt,
                         0,
                         {token_of_segment(queue, run->pin), token}};
    cell_prefetch_after(record, record_span(record));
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

/* Returns how many messages it leased, or a negative errno; on 0, *state says why. */
ALWAYS_INLINE int take_run(rlq_queue *queue, struct ring_view *ring, rlq_message *out,
                           uint32_t capacity, int *state)
{
    for (;;) {
        struct sighting first;
        *state = ring_peek(ring, &first);
        if (unlikely(*state != 0))
            return MIN(*state, 0);

        const struct cursor run = ring->take;
        uint64_t run_token = token_of_run(&run);
        uint64_t block_bytes = 0;
        uint32_t count = 0;
        uint32_t span = 0;
        for (uint32_t cell_bytes = first.span; cell_bytes != 0;) {
            uint32_t offset = run.offset + span;
            span += cell_bytes;
            if (unlikely(!cursor_fits(&run, span))) {
                pin_unuse(&queue->pins, run.pin);
                return ring_fail_damaged();
            }
            block_bytes +=
                describe(queue, &run, offset, token_of_cell(run_token, offset, count), &out[count]);

            if (++count == capacity || span > MAX_RUN_BYTES - MAX_CELL_BYTES ||
                (block_bytes != 0 && pinned_bytes(queue) + block_bytes >= queue->max_pinned_bytes))
                break;
            cell_bytes = cell_span_if_joinable(cell_at(run.pin->block.data, run.offset + span));
        }

        if (likely(ring_take(ring, first.word, span, count))) {
            handle_count_leases(queue, (int32_t)count, (int64_t)block_bytes);
            return (int)count;
        }
        pin_unuse(&queue->pins, run.pin);
        ring_stand_aside(ring);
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

    if (ring_state(ring) == RING_EMPTY)
        cas32(hint, clearing, HINT_CLEAR);
    CRASH_POINT("take.hint_cleared");
}

static NOINLINE int take_returned(rlq_queue *queue, rlq_message *out, uint32_t capacity)
{
    int state;
    int count = take_run(queue, &queue->rings[RING_RETURNED], out, capacity, &state);
    if (state == RING_EMPTY)
        clear_returned_hint(queue);
    return count;
}

ALWAYS_INLINE int take_next(rlq_queue *queue, rlq_message *out, uint32_t capacity)
{
    if (unlikely(!queue->is_taker)) {
        queue->is_taker = true;
        holder_start_taking(queue->shared, queue->holder);
        segments_prepare_for_returns(queue);
    }
    if (unlikely(atomic_load(&queue->shared->returned_hint) != HINT_CLEAR)) {
        int count = take_returned(queue, out, capacity);
        if (count != 0)
            return count;
    }
    int state;
    return take_run(queue, &queue->rings[RING_FRESH], out, capacity, &state);
}

ALWAYS_INLINE bool holds_too_much(const rlq_queue *queue)
{
    return handle_leases(queue) >= queue->max_leases ||
           (handle_leases(queue) > 0 && pinned_bytes(queue) >= queue->max_pinned_bytes);
}

static NOINLINE int check_lease_limits(rlq_queue *queue)
{
    handle_fit_to_share(queue); /* The budget may have been raised. */
    if (!holds_too_much(queue))
        return 0;
    return fail(ENOBUFS, "this handle holds %u messages, which %s; ack or release some first",
                handle_leases(queue),
                handle_leases(queue) >= queue->max_leases
                    ? "is its max_leases"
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

    uint32_t allowed = MIN(queue->max_leases - handle_leases(queue), MAX_RUN_CELLS);
    return take_next(queue, out, capacity == 1 ? 1 : (uint32_t)MIN(capacity, allowed));
}

static void back_off(rlq_queue *queue, int64_t timeout_ns)
{
    int64_t pause_ns = MAX(MIN_BACK_OFF_NS, (int64_t)queue->streak * BACK_OFF_NS_PER_TAKE);
    bool may_spin = queue->spin_ns != 0 && (timeout_ns == RLQ_FOREVER || timeout_ns > pause_ns);
    if (queue->streak > 1 && may_spin)
        spin_ns(pause_ns);
    queue->streak = 0;
}

static NOINLINE int take_waiting(rlq_queue *queue, int64_t timeout_ns, rlq_message *out,
                                 size_t capacity)
{
    if (unannounced_bytes(queue) != 0)
        announce_room(queue);
    back_off(queue, timeout_ns);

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

ALWAYS_INLINE void extend_streak(rlq_queue *queue)
{
    if (unlikely(queue->streak < MAX_STREAK))
        queue->streak++;
}

/* Returns how many messages it leased, at least 1, or a negative errno. */
static NOINLINE int take_all(rlq_queue *queue, int64_t timeout_ns, rlq_message *out,
                             size_t capacity)
{
    int rc = handle_check(queue);
    if (rc == 0)
        rc = check_timeout(timeout_ns);
    if (rc != 0)
        return rc;

    sweep_if_clock_moved(queue);
    rc = try_take(queue, out, capacity);
    if (rc == 0)
        rc = take_waiting(queue, timeout_ns, out, capacity);
    if (rc < 0)
        return rc;
    extend_streak(queue);

    int taken = rc;
    while ((size_t)taken < capacity && !holds_too_much(queue) &&
           (rc = try_take(queue, out + taken, capacity - (size_t)taken)) > 0)
        taken += rc;
    return taken;
}

static NOINLINE int take_one(rlq_queue *queue, int64_t timeout_ns, rlq_message *out)
{
    if (out == NULL)
        return fail(EINVAL, "rlq_take() needs somewhere to put the message");

    return MIN(take_all(queue, timeout_ns, out, 1), 0);
}

/* Takes a small, fresh message that is waiting at the cursor, or does nothing and returns false. */
ALWAYS_INLINE bool take_at_cursor(rlq_queue *queue, rlq_message *out)
{
    struct ring_view *ring = &queue->rings[RING_FRESH];
    const struct cursor run = ring->take;
    if (unlikely(holds_too_much(queue) || queue->pins.free_count <= SPARE_PINS || run.pin == NULL ||
                 atomic_load(&queue->shared->returned_hint) != HINT_CLEAR))
        return false;

    struct sighting seen = {0};
    if (likely(cursor_wake(&ring->take, &ring->shared->head)))
        seen = cell_look(cursor_cell(&run));
    if (unlikely(seen.span == 0 || cursor_cell(&run)->flags != 0 || !cursor_fits(&run, seen.span) ||
                 !ring_take(ring, seen.word, seen.span, 1))) {
        pin_unuse_kept(run.pin);
        return false;
    }
    describe(queue, &run, run.offset, token_of_cell(token_of_run(&run), run.offset, 0), out);
    handle_count_leases(queue, 1, 0);
    extend_streak(queue);
    return true;
}

static NOINLINE int take_with_clock(rlq_queue *queue, int64_t timeout_ns, rlq_message *out)
{
    sweep_if_clock_moved(queue);
    return take_at_cursor(queue, out) ? 0 : take_one(queue, timeout_ns, out);
}

int rlq_take(rlq_queue *queue, int64_t timeout_ns, rlq_message *out)
{
    if (unlikely(!handle_is_usable(queue) || timeout_ns < RLQ_FOREVER || out == NULL ||
                 !queue->is_taker))
        return take_one(queue, timeout_ns, out);

    /* The only consumer has no rival whose death it must notice, and can skip the clock. */
    if (load_relaxed(&queue->shared->takers) != 1)
        return take_with_clock(queue, timeout_ns, out);
    return likely(take_at_cursor(queue, out)) ? 0 : take_one(queue, timeout_ns, out);
}

int rlq_take_batch(rlq_queue *queue, int64_t timeout_ns, rlq_message *out, size_t capacity,
                   size_t *count)
{
    if (count != NULL)
        *count = 0;
    if (out == NULL || capacity == 0 || count == NULL)
        return fail(EINVAL, "rlq_take_batch() needs room for at least one message, and a count");

    int rc = take_all(queue, timeout_ns, out, MIN(capacity, INT_MAX));
    *count = (size_t)MAX(rc, 0);
    return MIN(rc, 0);
}

bool take_would_not_wait(rlq_queue *queue)
{
    if (handle_is_dropped(queue))
        return true;

    bool ready = false;
    for (int name = 0; name < RINGS_PER_ROSTER; name++)
        ready |= ring_state(&queue->rings[name]) <= 0;
    return ready;
}

bool discard_oldest(rlq_queue *queue)
{
    rlq_message message;
    return take_next(queue, &message, 1) > 0 && settle_as_dropped(queue, &message) == 0;
}

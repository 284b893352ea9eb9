/* Consuming: leasing runs of ready messages. */
#include "core/take.h"

#include "core/expiry.h"
#include "core/holder.h"
#include "core/holdings.h"
#include "core/lanes.h"
#include "core/lease.h"
#include "core/policy.h"
#include "core/redeliver.h"
#include "core/segments.h"
#include "core/settle.h"
#include "core/sweep.h"
#include "core/wait.h"

/* Clearing a hint and setting it again cost far more than a few looks at an empty ring. */
#define IDLE_LOOKS_BEFORE_CLEARING 32

/*
 * A consumer that reads right behind a busy producer takes each cache line from
 * it while it is still writing there, which can cost both three quarters of their
 * rate. So one that catches up waits, the longer the more it has just taken in a
 * row. A lone request never waits.
 */
#define MIN_BACK_OFF_NS 1500
#define BACK_OFF_NS_PER_TAKE 50
#define MAX_STREAK 256

/* See let_flood_pass(). It begins once about one take in 16 is from a lane that was just empty. */
#define CHASE_WEIGHT 16
#define MAX_CHASES (4 * CHASE_WEIGHT)
#define FLOOD_STEP_NS 1000
#define MAX_FLOOD_STEPS 50

/* One try at filling the caller's array. */
struct request {
    rlq_message *out;
    uint32_t capacity;
    bool is_first; /* The call has nothing yet. */
};

/* What a record asks of the run that takes it. */
enum handling {
    JOINS_RUN,
    NEEDS_OWN_RUN, /* Its body has to be pinned. */
    IS_SUSPECT,
    IS_ON_TRIAL,
    HAS_EXPIRED,
    IS_DAMAGED
};

/* Ready cells that one exchange is about to take. */
struct run {
    uint32_t count;
    uint32_t span;
    uint64_t block_bytes;
    block_ref last_block;
    enum handling handling; /* Of the first. */
};

ALWAYS_INLINE bool takes_timed(const rlq_queue *queue)
{
    return queue->policy.ttr_ns != 0 && !queue->auto_acks;
}

ALWAYS_INLINE uint64_t pinned_bytes(const rlq_queue *queue)
{
    return queue->pins.segment_bytes + queue->leased_block_bytes;
}

/* What all the messages of a run share. It is read once, since each atomic forces a new load. */
struct setting {
    char *segment;
    uint64_t first_position;
    uint64_t segment_token;
    uint64_t run_token;
    uint32_t lane;
};

ALWAYS_INLINE struct setting setting_of(const rlq_queue *queue, const struct cursor *run,
                                        uint32_t lane)
{
    return (struct setting){run->pin->block.data, cursor_segment(run)->first_position,
                            token_of_segment(queue, run->pin), token_of_run(run), lane};
}

/* As if it were a plain record. */
ALWAYS_INLINE void describe(const struct setting *setting, struct cell *record, uint32_t offset,
                            uint32_t place, uint64_t label, rlq_message *out)
{

    *out =
        (rlq_message){record + 1,
                      label_inline_size(label),
                      setting->first_position + offset / CELL_UNIT,
                      1,
                      setting->lane,
                      {setting->segment_token, token_of_cell(setting->run_token, offset, place)}};
    cell_prefetch_after(record, label_span(label));
}

static enum handling describe_unusual(const rlq_queue *queue, const struct cell *record,
                                      rlq_message *out, struct record_block *block)
{
    struct parcel parcel;
    parcel_read(queue->pins.heap, record, out->id, 0, &parcel);
    if (!parcel_is_sound(queue->pins.heap, &parcel, record))
        return IS_DAMAGED;
    out->data = parcel.body;
    out->size = parcel.size;
    out->id = parcel.extra.id;
    out->attempt = parcel.extra.deliveries + 1;
    *block = (struct record_block){parcel.block, parcel.block_bytes, 0};

    if (parcel.extra.expires_ns != 0 && time_has_come(parcel.extra.expires_ns, queue->coarse_ns))
        return HAS_EXPIRED;
    if (parcel.extra.is_suspect && !queue->auto_acks)
        return is_on_trial(queue, &parcel.extra) ? IS_ON_TRIAL : IS_SUSPECT;
    return parcel.block != 0 && (takes_timed(queue) || queue->auto_acks) ? NEEDS_OWN_RUN
                                                                         : JOINS_RUN;
}

/* Returns whether more cells may join the run after this one, or -1 if this one may not. */
static NOINLINE int add_unusual(const rlq_queue *queue, const struct cell *record, bool is_first,
                                rlq_message *out, struct run *run)
{
    struct record_block block = {0};
    enum handling handling = describe_unusual(queue, record, out, &block);
    if (handling != JOINS_RUN && !is_first)
        return -1;
    run->handling = handling;
    run->last_block = block.ref;
    run->block_bytes += block.bytes;
    return handling == JOINS_RUN &&
           pinned_bytes(queue) + run->block_bytes < queue->max_pinned_bytes;
}

/* Describes as many ready cells as can be taken together, from the one at the cursor. */
ALWAYS_INLINE struct run plan_run(const rlq_queue *queue, const struct ring_view *ring,
                                  uint64_t label, rlq_message *out, uint32_t capacity)
{
    const struct setting setting = setting_of(queue, &ring->take, lane_of(ring->number));
    struct cell *const first = cursor_cell(&ring->take);
    const struct cell *end = cell_at(setting.segment, MIN(ring->take.pin->block.bytes - CACHE_LINE,
                                                          ring->take.offset + MAX_RUN_BYTES));
    struct run run = {0};
    struct cell *record = first;
    uint32_t count = 0;
    do {
        struct cell *next = cell_at(record, label_span(label));
        if (unlikely(next == record || next > end))
            break;
        describe(&setting, record, (uint32_t)((char *)record - setting.segment), count, label,
                 &out[count]);
        if (unlikely(label & RECORD_FLAGS)) {
            int more = add_unusual(queue, record, count == 0, &out[count], &run);
            if (more < 0)
                break;
            capacity = more ? capacity : 0;
        }
        record = next;
    } while (likely(++count < capacity && (label = cell_label_if_joinable(record)) != 0));

    run.count = count;
    run.span = (uint32_t)(record - first) * CELL_UNIT;
    if (unlikely(count == 0))
        run.handling = IS_DAMAGED;
    return run;
}

ALWAYS_INLINE uint64_t taken_word(const rlq_queue *queue, uint32_t span, uint32_t count,
                                  bool is_timed)
{
    return is_timed ? cell_word(CELL_TIMED, span, queue->pins.holder,
                                deadline_detail(
                                    lease_deadline_ns(queue->coarse_ns, queue->policy.ttr_ns)))
                    : cell_word(CELL_TAKEN, span, queue->pins.holder,
                                (uint32_t)((UINT64_C(1) << count) - 1));
}

/* Lost leases do not count: a handle that asks for more is not stuck on those. */
static bool holds_live_lease(rlq_queue *queue)
{
    return handle_leases(queue) > 0 && count_live_leases(queue, queue->pins.holder, 1) > 0;
}

static int fail_for_trial(void)
{
    return fail(ENOBUFS, "a message that may have crashed or hung its consumers is on its last "
                         "attempt, and must be held alone; settle what this handle holds first");
}

/* Returns 0 if the run may be taken, 1 to look again, or an error. Only 0 keeps the pin's use. */
static NOINLINE int handle_specially(rlq_queue *queue, struct ring_view *ring,
                                     enum handling handling, bool is_first)
{
    bool may_take = handling == NEEDS_OWN_RUN || (handling == IS_SUSPECT && is_first) ||
                    (handling == IS_ON_TRIAL && is_first && !holds_live_lease(queue));
    if (may_take)
        return 0;

    pin_unuse(&queue->pins, ring->take.pin);
    if (handling != HAS_EXPIRED)
        return handling == IS_DAMAGED ? ring_fail_damaged() : fail_for_trial();
    int rc = timers_expire_head(queue, ring, &(uint64_t){0});
    return rc < 0 ? rc : 1;
}

/* Returns false if we were so slow that the lease is lost and the body gone. */
static NOINLINE bool finish_specially(rlq_queue *queue, struct run run, const rlq_message *message)
{
    if (takes_timed(queue) && run.last_block != 0) {
        struct pin *body = pin_watch_body(&queue->pins, run.last_block);
        if (body == NULL) {
            (void)rlq_ack(queue, message);
            return false;
        }
        handle_lend(queue, body);
    }
    queue->took_suspect = run.handling >= IS_SUSPECT;
    if (run.handling == IS_ON_TRIAL)
        queue->lease_limit = 0;
    return true;
}

static NOINLINE void note_empty(rlq_queue *queue, struct ring_view *ring)
{
    ring->idle_looks = 0;
    if (ring->number != 0)
        lanes_clear_hint(queue, ring);
}

/* Returns how many messages it leased, or a negative errno. */
ALWAYS_INLINE int take_run(rlq_queue *queue, struct ring_view *ring, struct request request)
{
    for (;;) {
        struct sighting first;
        int rc = ring_peek(ring, &first);
        if (unlikely(rc != 0)) {
            if (rc == RING_EMPTY && ++ring->idle_looks >= IDLE_LOOKS_BEFORE_CLEARING)
                note_empty(queue, ring);
            return MIN(rc, 0);
        }

        struct pin *pin = ring->take.pin;
        struct run run = plan_run(queue, ring, first.label, request.out, request.capacity);
        if (unlikely(run.handling != JOINS_RUN) &&
            (rc = handle_specially(queue, ring, run.handling, request.is_first)) != 0) {
            if (rc < 0)
                return rc;
            continue;
        }

        bool is_timed = takes_timed(queue);
        if (unlikely(
                !ring_take(ring, first.word, taken_word(queue, run.span, run.count, is_timed)))) {
            pin_unuse(&queue->pins, pin);
            ring_stand_aside(ring);
            continue;
        }
        ring->idle_looks = 0;
        pin->uses += is_timed ? run.count - 1 : 0;
        handle_count_leases(queue, (int32_t)run.count, is_timed ? 0 : (int64_t)run.block_bytes);
        if (likely(run.handling == JOINS_RUN) || finish_specially(queue, run, request.out))
            return (int)run.count;
    }
}

ALWAYS_INLINE int take_from(rlq_queue *queue, int number, struct request request)
{
    struct ring_view *ring;
    int rc = lanes_ring(queue, (uint32_t)number, &ring);
    return likely(rc == 0) ? take_run(queue, ring, request) : rc;
}

/* Goes on down from the lane whose turn it is, and then starts again from the top. */
static NOINLINE int take_in_turn(rlq_queue *queue, struct request request)
{
    uint32_t resume = ring_number(queue->turn_lane + (queue->turn_left > 0), RING_FRESH);
    for (int pass = 0; pass < 2; pass++) {
        for (int number =
                 lanes_next(queue->shared, pass == 0 ? resume : rings_in_use(queue->shared));
             number != NO_RING; number = lanes_next(queue->shared, (uint32_t)number)) {
            uint32_t lane = lane_of((uint32_t)number);
            uint32_t left = pass == 0 && lane == queue->turn_lane
                                ? queue->turn_left
                                : policy_weight(&queue->policy, lane);
            struct request share = {request.out, MIN(request.capacity, left), request.is_first};
            int count = take_from(queue, number, share);
            if (count > 0) {
                queue->turn_lane = lane;
                queue->turn_left = left - (uint32_t)count;
            }
            if (count != 0)
                return count;
        }
    }
    return 0;
}

ALWAYS_INLINE int take_by_priority(rlq_queue *queue, struct request request)
{
    FOR_EACH_HINTED_RING(number, queue->shared)
    {
        int count = take_from(queue, number, request);
        if (count != 0)
            return count;
    }
    return 0;
}

ALWAYS_INLINE bool holds_too_much(const rlq_queue *queue)
{
    return handle_leases(queue) >= queue->lease_limit ||
           (handle_leases(queue) > 0 && pinned_bytes(queue) >= queue->max_pinned_bytes);
}

static NOINLINE int check_lease_limits(rlq_queue *queue)
{
    if (queue->lease_limit == 0 && holds_live_lease(queue))
        return fail_for_trial();
    queue->lease_limit = queue->max_leases;
    handle_fit_to_share(queue); /* The budget may have been raised. */
    if (holds_too_much(queue))
        lanes_leave(queue);
    if (!holds_too_much(queue))
        return 0;
    return fail(ENOBUFS, "this handle holds %u messages, which %s; ack or release some first",
                handle_leases(queue),
                handle_leases(queue) >= queue->max_leases
                    ? "is its max_leases"
                    : "pin half of the queue's share of memory");
}

/* One try for one run. Returns how many messages it leased, or a negative errno. */
static int try_take(rlq_queue *queue, rlq_message *out, size_t capacity, bool is_first)
{
    int rc = unlikely(holds_too_much(queue)) ? check_lease_limits(queue) : 0;
    if (likely(rc == 0))
        rc = handle_ensure_pins(queue);
    if (unlikely(rc != 0))
        return rc;

    uint32_t allowed = MIN(queue->max_leases - handle_leases(queue), (uint32_t)MAX_RUN_CELLS);
    struct request request = {out, (uint32_t)MIN(capacity, (size_t)allowed), is_first};
    rc = unlikely(queue->policy.weight_count != 0) ? take_in_turn(queue, request)
                                                   : take_by_priority(queue, request);
    if (unlikely(queue->auto_acks) && rc > 0)
        settle_on_loan(queue, out, (uint32_t)rc);
    return rc;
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

    /* Timers that found no room may have it, now that the queue has been drained. */
    int rc = 0;
    if (unlikely(queue->timers_rest_until_ns != 0)) {
        timers_run(queue);
        rc = try_take(queue, out, capacity, true);
    }

    struct wait wait = {.queue = queue, .side = SIDE_TAKE, .timeout_ns = timeout_ns};
    while (rc == 0 && (rc = wait_step(&wait)) == 0 && (rc = handle_check(queue)) == 0) {
        keep_time(queue);
        rc = try_take(queue, out, capacity, true);
    }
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

static NOINLINE void end_loans(rlq_queue *queue)
{
    uint64_t pinned_before = pinned_bytes(queue);
    handle_end_loans(queue);
    if (pinned_bytes(queue) != pinned_before)
        announce_room(queue);
}

static NOINLINE void start_taking(rlq_queue *queue)
{
    queue->is_taker = true;
    holder_start_taking(queue->shared, queue->holder);
    handle_read_policy(queue);
    segments_prepare_for_returns(queue);

    /* Or consumers that each take one message and leave would all start at the top. */
    uint32_t turn = load_relaxed(&queue->shared->last_turn);
    queue->turn_lane = turn % LANES;
    queue->turn_left = turn / LANES;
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
    if (unlikely(!queue->is_taker))
        start_taking(queue);
    if (unlikely(queue->auto_acks))
        end_loans(queue);

    keep_time(queue);
    queue->took_suspect = false;
    rc = try_take(queue, out, capacity, true);
    if (rc == 0)
        rc = take_waiting(queue, timeout_ns, out, capacity);
    if (rc < 0)
        return rc;
    extend_streak(queue);

    int taken = rc;
    while ((size_t)taken < capacity && !queue->took_suspect && !holds_too_much(queue) &&
           (rc = try_take(queue, out + taken, capacity - (size_t)taken, false)) > 0)
        taken += rc;
    return taken;
}

static NOINLINE int take_one(rlq_queue *queue, int64_t timeout_ns, rlq_message *out)
{
    if (out == NULL)
        return fail(EINVAL, "rlq_take() needs somewhere to put the message");

    return MIN(take_all(queue, timeout_ns, out, 1), 0);
}

/* The quick ways, for one plain message that is waiting at a cursor ---------- */

enum look {
    LOOK_TOOK,
    LOOK_FOUND_EMPTY,
    LOOK_NEEDS_SEARCH
};

ALWAYS_INLINE enum look take_at_cursor(rlq_queue *queue, struct ring_view *ring, uint32_t lane,
                                       bool is_timed, rlq_message *out)
{
    struct cursor run = ring->take;
    if (unlikely(run.pin == NULL))
        return LOOK_NEEDS_SEARCH;

    struct segment *segment = cursor_segment(&run);
    struct cell *record = cell_at(segment, run.offset);
    struct sighting seen = {.word = CELL_SEALED};
    if (likely(cursor_wake(&run, &ring->shared->head)))
        seen = cell_look(record);

    uint32_t span = label_span(seen.label);
    if (likely(span != 0 && !(seen.label & RECORD_FLAGS) && cursor_fits(&run, span))) {
        if (likely(ring_take_at(ring, segment, run.offset, span, seen.word,
                                taken_word(queue, span, 1, is_timed)))) {
            const struct setting setting = setting_of(queue, &run, lane);
            describe(&setting, record, run.offset, 0, seen.label, out);
            handle_count_leases(queue, 1, 0);
            extend_streak(queue);
            return LOOK_TOOK;
        }
    }
    pin_unuse_kept(run.pin);
    return seen.word == CELL_EMPTY ? LOOK_FOUND_EMPTY : LOOK_NEEDS_SEARCH;
}

ALWAYS_INLINE bool may_take_quickly(const rlq_queue *queue)
{
    return !holds_too_much(queue) && queue->pins.free_count > SPARE_PINS;
}

/*
 * Strict priority has a consumer look at the end of each higher lane before every take. That
 * costs a producer who floods those lanes a cache miss for each put. So a consumer that keeps
 * finding new messages there lets the flood run on for a little, and then has many to take.
 */
static NOINLINE void let_flood_pass(rlq_queue *queue, struct ring_view *ring)
{
    queue->chases = 0;
    for (int step = 0; step < MAX_FLOOD_STEPS && queue->spin_ns != 0; step++) {
        uint64_t before = ring_put_progress(ring);
        spin_ns(FLOOD_STEP_NS);
        if (ring_put_progress(ring) == before)
            break;
    }
}

static NOINLINE int take_with_clock(rlq_queue *queue, int64_t timeout_ns, rlq_message *out)
{
    keep_time(queue);
    if (unlikely(!may_take_quickly(queue)))
        return take_one(queue, timeout_ns, out);

    FOR_EACH_HINTED_RING(number, queue->shared)
    {
        struct ring_view *ring = lanes_known_ring(queue, (uint32_t)number);
        enum look look = likely(ring != NULL)
                             ? take_at_cursor(queue, ring, lane_of((uint32_t)number),
                                              queue->policy.ttr_ns != 0, out)
                             : LOOK_NEEDS_SEARCH;
        if (likely(look == LOOK_TOOK)) {
            queue->chases = ring->idle_looks != 0 ? queue->chases + CHASE_WEIGHT
                                                  : (uint32_t)less(queue->chases, 1);
            ring->idle_looks = 0;
            if (unlikely(queue->chases >= MAX_CHASES) && queue->streak == MAX_STREAK)
                let_flood_pass(queue, ring);
            return 0;
        }
        if (look == LOOK_NEEDS_SEARCH || ring->idle_looks + 1 >= IDLE_LOOKS_BEFORE_CLEARING)
            break;
        ring->idle_looks++;
    }
    return take_one(queue, timeout_ns, out);
}

int rlq_take(rlq_queue *queue, int64_t timeout_ns, rlq_message *out)
{
    if (unlikely(!handle_is_usable(queue) || timeout_ns < RLQ_FOREVER || out == NULL ||
                 !handle_is_at(queue, queue->plain_take_version)))
        return take_one(queue, timeout_ns, out);

    /* With no rival whose death it must notice and no timer, a consumer can skip the clock. */
    if (load_relaxed(&queue->shared->takers) != 1 || queue->policy.ttr_ns != 0 ||
        load_relaxed(&queue->shared->next_due_ns) < FAR_NS || !lanes_are_quiet(queue->shared))
        return take_with_clock(queue, timeout_ns, out);
    return likely(may_take_quickly(queue) &&
                  take_at_cursor(queue, &queue->rings[RING_FRESH], 0, false, out) == LOOK_TOOK)
               ? 0
               : take_one(queue, timeout_ns, out);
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
    if (handle_check(queue) != 0)
        return true;
    timers_poll(queue);

    FOR_EACH_HINTED_RING(number, queue->shared)
    {
        struct ring_view *ring;
        int rc = lanes_ring(queue, (uint32_t)number, &ring);
        if (rc < 0 || (rc = ring_state(ring)) <= 0)
            return true;
        if (rc == RING_EMPTY && ++ring->idle_looks >= IDLE_LOOKS_BEFORE_CLEARING)
            note_empty(queue, ring);
    }
    return false;
}

/* A store whose budget is spent can always be drained. */
#include "support/jobs.h"
#include "support/suite.h"

/* Leaves no room for a message of any size. Returns how many it put. */
static uint64_t fill_to_the_brim(rlq_queue *queue, size_t largest_size)
{
    uint64_t count = 0;
    for (size_t size = largest_size; size >= 8; size /= 2)
        count += fill(queue, size);
    require_error(try_put(queue, 0, 8, NO_WAIT), EAGAIN, "budget");
    return count;
}

/* Runs `scenario` on a full queue "jobs" of `count` messages, for several budgets and sizes. */
static void in_full_stores(void (*scenario)(rlq_store *store, rlq_queue *queue, uint64_t count))
{
    static const size_t sizes[] = {SMALL, 2 * KIB, LARGE};
    for (uint64_t budget_bytes = MIB; budget_bytes <= 4 * MIB; budget_bytes *= 4) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            rlq_store *store = store_open(budget_bytes);
            rlq_queue *queue = queue_open_greedy(store, "jobs");
            scenario(store, queue, fill_to_the_brim(queue, sizes[i]));

            require_le(allocated_bytes(store), budget_bytes);
            require_working(queue);
            rlq_queue_close(queue);
            require_sound(store);
            store_close(store);
            require_ok(rlq_destroy(fixture.store.text));
        }
    }
}

static void drain_as_newcomer(rlq_store *store, rlq_queue *queue, uint64_t count)
{
    (void)store, (void)queue;
    pid_t child = child_fork();
    if (child == 0) {
        rlq_store *own = store_open(0);
        for (int i = 0; i < 48; i++)
            queue = queue_open(own, "jobs");
        require_sound(own);
        require_eq(drain(queue), count);
        _exit(0);
    }
    child_join(child);
}

TEST(full, new_consumers_can_open_check_and_drain_it)
{
    in_full_stores(drain_as_newcomer);
}

static void release_each_once(rlq_store *store, rlq_queue *queue, uint64_t count)
{
    (void)store;
    for (uint64_t i = 0; i < count; i++) {
        rlq_message message = take(queue);
        require_ok(rlq_release(queue, &message));
        message = take(queue);
        require_eq(message.attempt, 2);
        require_ok(rlq_ack(queue, &message));
    }
    require_empty(queue);
}

TEST(full, every_message_can_be_released)
{
    in_full_stores(release_each_once);
}

static void release_one_for_ever(rlq_store *store, rlq_queue *queue, uint64_t count)
{
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.max_attempts = RLQ_UNLIMITED)));
    for (int i = 0; i < 10000; i++) {
        rlq_message message = take(queue);
        require_ok(rlq_release(queue, &message));
    }
    require_eq(drain(queue), count);
}

TEST(full, releases_do_not_wear_out_the_reserve)
{
    in_full_stores(release_one_for_ever);
}

static void release_all_at_once(rlq_store *store, rlq_queue *queue, uint64_t count)
{
    (void)store;
    static rlq_message held[4096];
    size_t taken;
    require_ok(rlq_take_batch(queue, 0, held, COUNT_OF(held), &taken));

    /* From the end, and leaving some, so that little of their old space comes free. */
    for (size_t step = 0; step < taken; step++) {
        size_t i = taken - 1 - step;
        int rc = i % 3 == 0 ? 0 : rlq_release(queue, &held[i]);
        if (rc == 0)
            continue;
        require_error(rc, ENOSPC, "reserve");
        require_ok(rlq_ack(queue, &held[i]));
        count--;
    }
    for (size_t i = 0; i < taken; i += 3, count--)
        require_ok(rlq_ack(queue, &held[i]));
    require_eq(drain(queue), count);
}

TEST(full, a_refused_release_leaves_the_lease_held)
{
    in_full_stores(release_all_at_once);
}

static void kill_a_greedy_consumer(rlq_store *store, rlq_queue *queue, uint64_t count)
{
    (void)store;
    pid_t child = child_fork();
    if (child == 0) {
        for (queue = jobs_open(); rlq_take(queue, 0, &(rlq_message){0}) == 0;)
            continue;
        child_stop();
        _exit(0);
    }
    child_await_stop(child);
    child_kill(child);

    for (uint64_t i = 0; i < count; i++) {
        rlq_message message = take_within(queue, RECOVERY_NS);
        tag_of(&message);
        require_ok(rlq_ack(queue, &message));
    }
    require_empty(queue);
}

TEST(full, all_that_a_dead_consumer_held_is_recovered)
{
    in_full_stores(kill_a_greedy_consumer);
}

TEST(full, a_draft_that_was_reserved_before_it_filled_can_be_committed)
{
    rlq_store *store = store_open(2 * MIB);
    rlq_queue *queue = queue_open(store, "jobs");
    rlq_draft draft = draft_of(queue, 0, LARGE);
    fill_to_the_brim(queue_open_greedy(store, "hog"), LARGE);
    require_ok(rlq_commit(queue, &draft));
    consume(queue, 0, LARGE);
}

TEST(full, another_queue_is_refused_and_a_drop_makes_room)
{
    rlq_store *store = store_open(MIB);
    rlq_queue *hog = queue_open_greedy(store, "hog");
    fill_to_the_brim(hog, LARGE);

    rlq_queue *queue;
    int rc = 0;
    for (int i = 0; rc == 0; i++) {
        rc = rlq_queue_open(store, FORMAT("%d", i), QUEUE_OPTIONS(.flags = RLQ_QUEUE_MEMORY),
                            &queue);
    }
    require_error(rc, ENOSPC, "budget");
    require_le(allocated_bytes(store), MIB);

    /* Those handles may have used up the headroom, and the store must still be manageable. */
    require_sound(store);
    require_ok(rlq_drop(store, "hog"));
    require_working(queue_open(store, "jobs"));
}

/* Checking, recovering and dropping each need a handle, which a full store may have no room for. */
TEST(full, many_busy_queues_can_be_checked_recovered_and_dropped)
{
    enum {
        QUEUES = 400
    };
    rlq_store *store = store_open(4 * MIB);
    rlq_queue *queues[QUEUES];
    for (int i = 0; i < QUEUES; i++) {
        queues[i] = queue_open(store, FORMAT("%d", i));
        put(queues[i], 0, SMALL);
    }
    pid_t child = child_fork();
    if (child == 0) {
        store = store_open(0);
        for (int i = 0; i < QUEUES; i++)
            take(queue_open(store, FORMAT("%d", i)));
        child_stop();
        _exit(0);
    }
    child_await_stop(child);
    fill_to_the_brim(queue_open_greedy(store, "hog"), LARGE);

    require_sound(store);
    child_kill(child);
    for (int i = 0; i < QUEUES; i++) {
        rlq_message message = take_within(queues[i], RECOVERY_NS);
        require_ok(rlq_ack(queues[i], &message));
    }
    require_ok(rlq_drop(store, "hog"));
}

TEST(full, drained_rings_give_the_reserve_back)
{
    /* Each redelivery is too large for a ring's first segment, and needs the reserve. */
    enum {
        QUEUES = 200,
        SIZE = 2000
    };
    rlq_store *store = store_open(16 * MIB);
    rlq_queue *queues[QUEUES];
    rlq_message held[QUEUES];
    for (int i = 0; i < QUEUES; i++) {
        queues[i] = queue_open(store, FORMAT("%d", i));
        put_many(queues[i], 2, SIZE);
        held[i] = take(queues[i]);
    }
    fill_to_the_brim(queue_open_greedy(store, "hog"), LARGE);

    for (int i = 0; i < QUEUES; i++) {
        require_ok(rlq_release(queues[i], &held[i]));
        consume(queues[i], 0, SIZE);
    }
}

/* Acks only where the store has no room for anything else, and then kicks and drains the rest. */
static void set_back_each_then_drain(rlq_store *store, rlq_queue *queue, uint64_t count,
                                     enum settlement first, enum settlement last)
{
    uint64_t acked = 0;
    rlq_message message;
    for (uint64_t i = 0; i < count && rlq_take(queue, 0, &message) == 0; i++) {
        int rc = settle(queue, &message, first + (enum settlement)(i % (last - first + 1)));
        if (rc == 0)
            continue;
        require_error(rc, ENOSPC, "reserve");
        require_ok(rlq_ack(queue, &message));
        acked++;
    }
    for (acked += drain(queue); acked < count;) {
        int rc = rlq_kick_all(queue, RLQ_BURIED | RLQ_DELAYED, RLQ_UNLIMITED, NULL);
        require(rc == 0 || rc == -ENOSPC);
        uint64_t drained = drain(queue);
        require_ge(drained, 1);
        acked += drained;
    }
    require_eq(acked, count);
    require_states(store, "jobs", 0);
}

static void fail_each(rlq_store *store, rlq_queue *queue, uint64_t count)
{
    set_back_each_then_drain(store, queue, count, BY_FAIL, BY_FAIL);
}

TEST(full, every_message_can_fail_and_none_is_lost)
{
    in_full_stores(fail_each);
}

static void fail_until_one_is_not_delayed(rlq_store *store, rlq_queue *queue, uint64_t count)
{
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.backoff_ns = HOUR)));
    rlq_message failed;
    do {
        failed = take(queue);
        require_ok(rlq_fail(queue, &failed, "it broke"));
        count--;
    } while (peek(queue, failed.id).state == RLQ_DELAYED);

    for (; count > 0; count--) {
        rlq_message message = take(queue);
        require_eq(message.attempt, 1);
        require_ok(rlq_ack(queue, &message));
    }
    rlq_message last = take(queue);
    require(last.id == failed.id && last.attempt == 2);
    require_ok(rlq_ack(queue, &last));
    require_ok(rlq_purge(queue, RLQ_DELAYED, NULL));
}

TEST(full, a_failed_message_that_cannot_be_delayed_goes_to_the_end_of_its_lane)
{
    in_full_stores(fail_until_one_is_not_delayed);
}

static void bury_each(rlq_store *store, rlq_queue *queue, uint64_t count)
{
    set_back_each_then_drain(store, queue, count, BY_BURY, BY_BURY);
}

TEST(full, what_was_buried_can_be_kicked_and_drained)
{
    in_full_stores(bury_each);
}

static void set_back_in_every_way(rlq_store *store, rlq_queue *queue, uint64_t count)
{
    set_back_each_then_drain(store, queue, count, BY_RELEASE, BY_BURY);
}

TEST(full, it_can_be_drained_while_workers_release_delay_fail_and_bury)
{
    in_full_stores(set_back_in_every_way);
}

static void purge_it(rlq_store *store, rlq_queue *queue, uint64_t count)
{
    uint64_t purged;
    require_ok(rlq_purge(queue, NOT_TAKEN, &purged));
    require_eq(purged, count);
    require_states(store, "jobs", 0);
}

TEST(full, it_can_be_purged)
{
    in_full_stores(purge_it);
}

/* Publishing to several queues when memory is short: it fits where puts would, and spares others.
 */
#include "support/exchanges.h"
#include "support/stream_suite.h"

#define SMALL_BUDGET_BYTES (4 * MIB)

struct pair {
    rlq_store *store;
    rlq_exchange *events;
    rlq_queue *first;
    rlq_queue *second;
};

/* The first queue has no share to speak of. */
static struct pair pair_open(uint64_t budget_bytes, uint64_t second_share_bytes)
{
    struct pair pair = {.store = store_open(budget_bytes)};
    pair.events = exchange_open(pair.store, "events", RLQ_EXCHANGE_TOPIC);
    pair.first = subscribe_with(pair.store, "#", QUEUE_OPTIONS(.max_memory_bytes = RLQ_UNLIMITED));
    pair.second =
        subscribe_with(pair.store, "#", QUEUE_OPTIONS(.max_memory_bytes = second_share_bytes));
    return pair;
}

static void consume_both(const struct pair *pair, uint64_t tag, size_t size)
{
    consume(pair->first, tag, size);
    consume(pair->second, tag, size);
}

TEST(tight_targets, an_empty_queue_accepts_a_body_that_is_larger_than_its_share)
{
    struct pair pair = pair_open(0, 128 * KIB);
    require_eq(publish(pair.events, "a", 0, MIB), 2);
    require_error(try_publish(pair.events, "a", 1, MIB, NO_WAIT, NULL), EAGAIN, "memory");
    consume_both(&pair, 0, MIB);
}

TEST(tight_targets, a_body_takes_no_more_of_a_share_for_having_many_queues)
{
    enum {
        QUEUES = 130
    };
    rlq_store *store = store_open(0);
    rlq_queue *queues[QUEUES];
    for (size_t i = 0; i < QUEUES; i++)
        queues[i] = subscribe_with(store, "#", QUEUE_OPTIONS(.max_memory_bytes = 128 * KIB));
    rlq_exchange *events = events_open();
    require_eq(publish(events, "a", 0, 16 * KIB), QUEUES);
    require_eq(publish(events, "a", 1, SMALL), QUEUES);
    for (size_t i = 0; i < QUEUES; i++)
        require_eq(drain(queues[i]), 2);
}

TEST(tight_targets, a_queue_that_is_full_of_deduplication_keys_stops_every_copy)
{
    struct pair pair = pair_open(0, 128 * KIB);
    bind_queue(pair.events, owned_open(pair.store, "last"), "#");
    uint64_t tag = 0;
    int rc;
    while ((rc = try_publish(pair.events, "a", tag, SMALL,
                             PUT_OPTIONS(.flags = RLQ_PUT_NO_WAIT, .dedup_key = FORMAT("%lu", tag)),
                             NULL)) == 0)
        consume_both(&pair, tag++, SMALL);
    require_error(rc, EAGAIN, "memory");
    require_empty(pair.first);
    require_states(pair.store, "last", .ready = tag);
}

TEST(tight_targets, delayed_messages_leave_the_reserve_for_settling)
{
    struct pair pair = pair_open(SMALL_BUDGET_BYTES, RLQ_UNLIMITED);
    rlq_queue *jobs = queue_open(pair.store, "jobs");
    rlq_message held = put_taken(jobs, 0, SMALL);
    int rc;
    while ((rc = try_publish(pair.events, "a", 0, SMALL,
                             PUT_OPTIONS(.flags = RLQ_PUT_NO_WAIT, .delay_ns = HOUR), NULL)) == 0)
        continue;
    require_error(rc, EAGAIN, "budget");
    fill(jobs, SMALL);
    require_ok(rlq_bury(jobs, &held, NULL));
}

TEST(tight_targets, publishers_leave_each_queue_a_place_for_a_consumer_in_a_full_store)
{
    enum {
        QUEUES = 100
    };
    rlq_store *store = store_open(SMALL_BUDGET_BYTES);
    rlq_exchange *publishers[] = {events_open(), events_open()};
    for (int i = 0; i < QUEUES; i++)
        rlq_queue_close(bind_queue(publishers[0], queue_open(store, FORMAT("%d", i)), "#"));
    for (size_t i = 0; i < COUNT_OF(publishers); i++)
        require_eq(publish(publishers[i], "a", i, SMALL), QUEUES);

    fill(queue_open_greedy(store, "filler"), KIB);
    for (int i = 0; i < QUEUES; i++)
        consume(queue_open(store, FORMAT("%d", i)), 0, SMALL);
}

/* Waiting ----------------------------------------------------------------- */

/* Once resumed, the child waits to publish the tag 7, which must reach `count` queues. */
static pid_t stopped_publisher(const struct pair *pair, size_t size, uint32_t count)
{
    pid_t child = child_fork();
    if (child == 0) {
        rlq_exchange *events = events_open();
        require_eq(publish(events, "a", 0, SMALL), 2);
        child_stop();
        uint32_t queue_count = 0;
        require_ok(try_publish(events, "a", 7, size, PATIENTLY, &queue_count));
        require_eq(queue_count, count);
        _exit(0);
    }
    child_await_stop(child);
    consume_both(pair, 0, SMALL);
    return child;
}

TEST(tight_targets, a_publisher_with_room_for_only_one_copy_sleeps)
{
    struct pair pair = pair_open(SMALL_BUDGET_BYTES, RLQ_UNLIMITED);
    pid_t publisher = stopped_publisher(&pair, LARGE, 2);
    rlq_queue *filler = queue_open_greedy(pair.store, "filler");
    fill(filler, LARGE);
    consume(filler, 0, LARGE);

    child_resume(publisher);
    await_sleep(publisher);
    require_empty(pair.first);
    drain(filler);
    child_join(publisher);
    consume_both(&pair, 7, LARGE);
}

TEST(tight_targets, a_waiting_publisher_gets_the_room_that_a_closed_subscriber_held)
{
    const size_t size = SMALL_BUDGET_BYTES / 2;
    struct pair pair = pair_open(SMALL_BUDGET_BYTES, RLQ_UNLIMITED);
    pid_t publisher = stopped_publisher(&pair, size, 1);
    require_eq(publish(pair.events, "a", 1, size), 2);
    consume(pair.first, 1, size);
    take(pair.second);

    child_resume(publisher);
    await_sleep(publisher);
    rlq_queue_close(pair.second);
    child_join(publisher);
    consume(pair.first, 7, size);
}

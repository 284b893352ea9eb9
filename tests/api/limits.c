/* A queue's limits in messages, bytes and memory, and dropping the oldest. */
#include "support/suite.h"

TEST(limits, a_message_counts_until_it_is_acked)
{
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.max_messages = 10));
    require_eq(fill(queue, SMALL), 10);
    require_error(try_put(queue, 0, LARGE, NO_WAIT), EAGAIN, "limited to 10 messages");

    rlq_message message = take(queue);
    require_eq(fill(queue, SMALL), 0);
    require_ok(rlq_release(queue, &message));
    require_eq(fill(queue, SMALL), 0);
    consume(queue, 0, SMALL);
    require_eq(fill(queue, LARGE), 1);
}

TEST(limits, bytes_are_exact)
{
    rlq_queue *queue =
        queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.max_bytes = LARGE + 100));
    require_error(try_put(queue, 0, LARGE + 101, NULL), EMSGSIZE, "10100");
    put(queue, 0, LARGE);
    require_error(try_put(queue, 0, 101, NO_WAIT), EAGAIN, "bytes");
    require_eq(fill(queue, 1), 100);
    put(queue, 0, 0);
    consume(queue, 0, LARGE);
    require_eq(fill(queue, 1000), 10);
}

TEST(limits, a_small_body_can_be_too_large_as_well)
{
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.max_bytes = 10));
    require_error(try_put(queue, 0, 11, PATIENTLY), EMSGSIZE, "jobs");
    require_error(rlq_reserve(queue, 11, PATIENTLY, &(rlq_draft){0}), EMSGSIZE, "jobs");

    char data[11] = "";
    size_t count;
    struct iovec bodies[] = {{data, 5}, {data, 11}};
    require_error(rlq_put_batch(queue, bodies, 2, PATIENTLY, &count), EMSGSIZE, "jobs");
    require_eq(count, 1);
}

static int put_hundred(rlq_queue *queue, const rlq_put_options *options, size_t *count)
{
    uint64_t tags[100];
    struct iovec bodies[COUNT_OF(tags)];
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        tags[i] = i;
        bodies[i] = (struct iovec){&tags[i], sizeof tags[i]};
    }
    return rlq_put_batch(queue, bodies, COUNT_OF(tags), options, count);
}

TEST(limits, a_batch_puts_exactly_what_fits)
{
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.max_messages = 37));
    size_t count;
    require_error(put_hundred(queue, NO_WAIT, &count), EAGAIN, "full");
    require_eq(count, 37);
    consume_all(queue, 37, 8);
}

TEST(limits, a_batch_larger_than_the_limit_waits_its_way_through)
{
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.max_messages = 3));
    pid_t child = child_fork();
    if (child == 0) {
        require_ok(put_hundred(jobs_open(), NULL, NULL));
        _exit(0);
    }
    for (uint64_t tag = 0; tag < 100; tag++) {
        rlq_message message = take_within(queue, PATIENCE_NS);
        require_eq(tag_of(&message), tag);
        require_ok(rlq_ack(queue, &message));
    }
    child_join(child);
}

/* Each round, producers race to fill the queue. Exactly `capacity` messages must get in. */
static void race_to_fill(const rlq_queue_options *options, size_t size, uint64_t capacity)
{
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", options);
    pid_t producers[4];
    for (size_t i = 0; i < COUNT_OF(producers); i++) {
        if ((producers[i] = child_fork()) == 0) {
            for (queue = jobs_open();; fill(queue, size))
                child_stop();
        }
        child_await_stop(producers[i]);
    }

    for (int round = 0; round < 50; round++) {
        for (size_t i = 0; i < COUNT_OF(producers); i++)
            child_resume(producers[i]);
        for (size_t i = 0; i < COUNT_OF(producers); i++)
            child_await_stop(producers[i]);
        require_eq(drain(queue), capacity);
    }
    for (size_t i = 0; i < COUNT_OF(producers); i++)
        child_kill(producers[i]);
}

TEST(limits, messages_are_exact_under_concurrent_producers)
{
    race_to_fill(QUEUE_OPTIONS(.max_messages = 10007), SMALL, 10007);
}

TEST(limits, bytes_are_exact_under_concurrent_producers)
{
    race_to_fill(QUEUE_OPTIONS(.max_bytes = 1009 * 3000 + 2999), 3000, 1009);
}

TEST(limits, a_limit_holds_at_every_moment_while_messages_flow)
{
    enum {
        LIMIT = 7,
        EACH = 10000
    };
    _Atomic int64_t *puts_returned = shared_memory(sizeof *puts_returned);
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.max_messages = LIMIT));
    pid_t producers[3];
    for (size_t i = 0; i < COUNT_OF(producers); i++) {
        if ((producers[i] = child_fork()) == 0) {
            queue = jobs_open();
            for (uint64_t tag = 0; tag < EACH; tag++, ++*puts_returned)
                require_ok(try_put(queue, tag, SMALL, PATIENTLY));
            _exit(0);
        }
    }

    for (uint64_t acked = 0; acked < EACH * COUNT_OF(producers); acked++) {
        rlq_message message = take_within(queue, PATIENCE_NS);
        require_le(*puts_returned, acked + LIMIT);
        require_ok(rlq_ack(queue, &message));
    }
    children_join(producers, COUNT_OF(producers));
}

TEST(limits, by_default_a_queue_leaves_half_of_the_budget_to_others)
{
    rlq_store *store = store_open(16 * MIB);
    rlq_queue *hog = queue_open(store, "hog");
    rlq_queue *other = queue_open(store, "other");
    require_eq(stats_of(store, "hog").max_memory_bytes, 8 * MIB);

    static const size_t sizes[] = {8, SMALL, 2 * KIB, 2 * KIB + 1, LARGE, 65 * KIB, MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t count = fill(hog, sizes[i]);
        require_error(try_put(hog, 0, sizes[i], NO_WAIT), EAGAIN, "'hog' is full");
        require_ge(stats_of(store, "hog").memory_bytes, 7 * MIB);
        require_le(info_of(store).used_bytes, 9 * MIB);
        put(other, 0, 4 * MIB);
        consume(other, 0, 4 * MIB);
        consume_all(hog, count, sizes[i]);
    }
}

TEST(limits, an_empty_queue_accepts_one_message_beyond_its_share)
{
    rlq_queue *queue =
        queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.max_memory_bytes = 128 * KIB));
    for (int round = 0; round < 3; round++) {
        require_eq(fill(queue, MIB), 1);
        consume_all(queue, 1, MIB);
        uint64_t count = fill(queue, SMALL);
        require(count * SMALL >= 32 * KIB && count * SMALL <= 128 * KIB);
        consume_all(queue, count, SMALL);
    }
}

TEST(limits, open_drafts_count_against_the_share)
{
    rlq_queue *queue =
        queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.max_memory_bytes = MIB));
    rlq_draft draft = draft_of(queue, 0, 600 * KIB);
    require_eq(fill(queue, 600 * KIB), 0);
    require_ok(rlq_abort(queue, &draft));
    require_eq(fill(queue, 600 * KIB), 1);
}

#define DROPPING(...) QUEUE_OPTIONS(.flags = RLQ_QUEUE_DROP_OLDEST, __VA_ARGS__)

/* Returns how many of 5,000 messages were kept, which must be the newest. */
static uint64_t overflow(const rlq_queue_options *options, size_t size)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open_with(store, "jobs", options);
    put_many(queue, 5000, size);

    rlq_queue_stats stats = stats_of(store, "jobs");
    require_eq(stats.ready + stats.total_dropped, 5000);
    require_eq(stats.total_acked, 0);
    for (uint64_t tag = stats.total_dropped; tag < 5000; tag++)
        consume(queue, tag, size);
    require_empty(queue);
    require_ok(rlq_drop(store, "jobs"));
    return stats.ready;
}

TEST(limits, drop_oldest_keeps_the_newest_and_counts_the_rest)
{
    static const size_t sizes[] = {SMALL, LARGE};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        require_eq(overflow(DROPPING(.max_messages = 10), sizes[i]), 10);
        require_eq(overflow(DROPPING(.max_bytes = 11 * sizes[i] - 1), sizes[i]), 10);
        uint64_t kept = overflow(DROPPING(.max_memory_bytes = 256 * KIB), sizes[i]);
        require(kept * sizes[i] >= 64 * KIB && kept * sizes[i] <= 256 * KIB);
    }
}

TEST(limits, drop_oldest_drops_no_more_than_a_batch_needs)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open_with(store, "jobs", DROPPING(.max_messages = 30));
    require_ok(put_hundred(queue, NO_WAIT, NULL));
    require_eq(stats_of(store, "jobs").total_dropped, 70);
    consume(queue, 70, 8);
}

TEST(limits, drop_oldest_drops_nothing_for_a_message_that_never_comes)
{
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", DROPPING(.max_bytes = 2 * LARGE));
    put_many(queue, 2, LARGE);
    require_error(try_put(queue, 0, 2 * LARGE + 1, NULL), EMSGSIZE, "limit");
    consume_all(queue, 2, LARGE);
}

TEST(limits, drop_oldest_spares_taken_messages)
{
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", DROPPING(.max_messages = 2));
    put_many(queue, 2, LARGE);
    rlq_message first = take(queue);
    put(queue, 2, LARGE);
    rlq_message last = take(queue);
    require_error(try_put(queue, 3, LARGE, NO_WAIT), EAGAIN, "full");
    require(tag_of(&first) == 0 && tag_of(&last) == 2);
}

TEST(limits, drop_oldest_never_drops_for_another_queues_sake)
{
    rlq_store *store = store_open(2 * MIB);
    rlq_queue *queue = queue_open_with(store, "jobs", DROPPING(.max_messages = 10));
    put_many(queue, 10, LARGE);
    fill(queue_open_greedy(store, "hog"), LARGE);
    consume_all(queue, 10, LARGE);
}

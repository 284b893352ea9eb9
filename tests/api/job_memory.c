/* Memory follows the messages and keys that are live, not those that have passed. */
#include "support/job_suite.h"

#define MILLION (SANITIZED ? 100000U : 1000000U)

/* Allows for records, timers and spare blocks; far less than the traffic would leave. */
static void require_room_for_only(rlq_store *store, uint64_t live, size_t size)
{
    require_le(info_of(store).used_bytes, live * (size + size / 2 + 512) + 2 * MIB);
}

static void flow_past_one_in_a_hundred(rlq_store *store, rlq_queue *queue, size_t size,
                                       bool at_the_put)
{
    uint64_t count = MILLION * SMALL / MAX(size / 4, SMALL);
    for (uint64_t tag = 0; tag < count; tag++) {
        bool is_delayed = tag % 100 == 0;
        PUT(queue, tag, size, .delay_ns = is_delayed && at_the_put ? HOUR : 0);
        if (is_delayed && at_the_put)
            continue;
        rlq_message message = take(queue);
        require_ok(is_delayed ? rlq_release_after(queue, &message, HOUR)
                              : rlq_ack(queue, &message));
    }
    uint64_t live = (count + 99) / 100;
    require_room_for_only(store, live, size);
    time_pass(HOUR + SECOND);
    await_states(store, "jobs", .ready = live);
    require_eq(drain(queue), live);
    require_room_for_only(store, 0, size);
}

SIZED_TEST(job_memory, one_in_a_hundred_is_put_with_an_hour_s_delay)
{
    flow_past_one_in_a_hundred(store, queue, size, true);
}

SIZED_TEST(job_memory, one_in_a_hundred_is_released_with_an_hour_s_delay)
{
    flow_past_one_in_a_hundred(store, queue, size, false);
}

/* As timeouts are, which are set and then cancelled. A few are never cancelled. */
JOB_TEST(job_memory, delayed_messages_are_put_and_deleted_a_million_times)
{
    uint64_t random = random_seed();
    uint64_t live[1000] = {0};
    for (uint64_t tag = 0; tag < MILLION; tag++) {
        uint64_t *id = &live[random_below(&random, COUNT_OF(live))];
        if (*id != 0 && tag % 1000 != 0)
            require_ok(rlq_delete(queue, *id));
        *id = PUT(queue, tag, size, .delay_ns = HOUR + (int64_t)random_below(&random, DAY));
    }
    require_room_for_only(store, 2000, size);
    require_le(info_of(store).backed_bytes, 8 * MIB);
}

JOB_TEST(job_memory, it_comes_back_once_a_million_delayed_messages_are_purged)
{
    skip_unless_room_for(GIB);
    uint64_t random = random_seed();
    for (uint64_t tag = 0; tag < MILLION; tag++)
        PUT(queue, tag, size, .delay_ns = HOUR + (int64_t)random_below(&random, DAY));
    uint64_t count;
    require_ok(rlq_purge(queue, RLQ_DELAYED, &count));
    require_eq(count, MILLION);
    require_eq(stats_of(store, "jobs").memory_bytes, 0);
    require_room_for_only(store, 0, size);
}

JOB_TEST(job_memory, keys_are_forgotten_once_their_window_has_passed)
{
    for (uint64_t tag = 0; tag < MILLION / 5; tag++) {
        PUT(queue, tag, size, .dedup_key = FORMAT("%lu", tag));
        consume(queue, tag, size);
        if (tag % 1000 == 0)
            time_pass(5 * MINUTE);
    }
    require_room_for_only(store, 2000, size);
    time_pass(6 * MINUTE);
    await(stats_of(store, "jobs").dedup_keys == 0);
    require_eq(stats_of(store, "jobs").memory_bytes, 0);
}

SIZED_TEST(job_memory, delayed_messages_count_against_the_queue_s_share, .max_memory_bytes = MIB)
{
    const rlq_put_options *later = PUT_OPTIONS(.flags = RLQ_PUT_NO_WAIT, .delay_ns = HOUR);
    uint64_t count = 0;
    while (try_put(queue, count, size, later) == 0)
        require_le(++count, 2 * MIB / size);
    require_error(try_put(queue, count, size, later), EAGAIN, "memory");
    require_le(info_of(store).used_bytes, 2 * MIB);
    time_pass(HOUR + SECOND);
    for (uint64_t tag = 0; tag < count; tag++)
        finish(queue, tag, 1);
}

TEST(job_memory, a_store_that_is_full_of_delayed_messages_delivers_them_all)
{
    rlq_queue *queue = queue_open_greedy(store_open(MIB), "jobs");
    uint64_t count = 0;
    while (try_put(queue, count, SMALL,
                   PUT_OPTIONS(.flags = RLQ_PUT_NO_WAIT, .delay_ns = 100 * MILLISECOND,
                               .priority = count % 8)) == 0)
        count++;
    require_ge(count, 1000);
    for (uint64_t i = 0; i < count; i++) {
        rlq_message message = take_within(queue, PATIENCE_NS);
        require_ok(rlq_ack(queue, &message));
    }
    require_empty(queue);
}

/* The time to live: what it discards, and what it must not. */
#include "support/job_suite.h"

SIZED_TEST(ttl, a_message_past_it_is_counted_and_never_delivered)
{
    for (uint64_t tag = 0; tag < 30; tag++)
        PUT(queue, tag, size, .ttl_ns = (int64_t)(tag % 3) * HOUR);
    time_pass(HOUR + SECOND);

    rlq_message batch[30];
    size_t count = 0;
    for (size_t taken; rlq_take_batch(queue, 0, batch + count, 30 - count, &taken) == 0;)
        count += taken;
    require_eq(count, 20);
    for (size_t i = 0; i < count; i++)
        require_eq(tag_of(&batch[i]), i / 2 * 3 + i % 2 * 2);
    require_states(store, "jobs", .taken = 20);
    require_eq(stats_of(store, "jobs").total_expired, 10);
}

JOB_TEST(ttl, the_queue_s_is_the_longest_that_any_message_gets, .ttl_ns = HOUR)
{
    require_near(peek(queue, put(queue, 0, size)).expires_at_ns, wall_now_ns() + HOUR);
    require_near(peek(queue, PUT(queue, 1, size, .ttl_ns = DAY)).expires_at_ns,
                 wall_now_ns() + HOUR);
    require_near(peek(queue, PUT(queue, 2, size, .ttl_ns = MINUTE)).expires_at_ns,
                 wall_now_ns() + MINUTE);
    put_batch_with(queue, 20, size, NULL);
    rlq_draft draft = draft_of(queue, 3, size);
    require_ok(rlq_commit(queue, &draft));
    time_pass(HOUR + SECOND);
    require_empty(queue);
    require_eq(stats_of(store, "jobs").total_expired, 24);
}

SIZED_TEST(ttl, the_ack_succeeds_if_it_passes_during_the_work, .ttl_ns = HOUR, .ttr_ns = DAY)
{
    rlq_message message = put_taken(queue, 0, size);
    time_pass(2 * HOUR);
    require_empty(jobs_open());
    require_states(store, "jobs", .taken = 1);
    require_ok(rlq_touch(queue, &message));
    require_body(&message, 0, size);
    require_ok(rlq_ack(queue, &message));
    require_eq(stats_of(store, "jobs").total_expired, 0);
}

SIZED_TEST(ttl, a_message_past_it_is_not_delivered_again, .ttl_ns = HOUR, .ttr_ns = 3 * HOUR)
{
    rlq_message held[BY_BURY];
    for (enum settlement how = 0; how < BY_BURY; how++)
        held[how] = put_taken(queue, how, size);
    put_taken(queue, 8, size);
    put(queue, 9, size);
    pid_t child = child_holding(1);

    time_pass(2 * HOUR);
    child_kill(child);
    for (enum settlement how = 0; how < BY_BURY; how++)
        require_ok(settle(queue, &held[how], how));
    time_pass(2 * HOUR);
    await(drain(queue) > 0 || stats_of(store, "jobs").total_expired == BY_BURY + 2);
    require_eq(stats_of(store, "jobs").total_acked, 0);
    require_states(store, "jobs", 0);
}

SIZED_TEST(ttl, it_starts_at_the_end_of_the_delay)
{
    uint64_t id = PUT(queue, 0, size, .delay_ns = DAY, .ttl_ns = HOUR);
    PUT(queue, 1, size, .delay_ns = DAY + MINUTE, .ttl_ns = HOUR);
    require_near(peek(queue, id).expires_at_ns, wall_now_ns() + DAY + HOUR);
    time_pass(DAY + 59 * MINUTE);
    finish(queue, 0, 1);
    time_pass(3 * MINUTE);
    require_empty(queue);
    await_states(store, "jobs", 0);
}

SIZED_TEST(ttl, a_buried_message_is_kept_and_a_kick_lifts_it, .ttl_ns = HOUR)
{
    uint64_t id = put_buried(queue, 0, size);
    time_pass(DAY);
    require_empty(queue);
    require_states(store, "jobs", .buried = 1);
    require_ok(rlq_kick(queue, id));
    require_eq(peek(queue, id).expires_at_ns, 0);
    time_pass(DAY);
    finish(queue, 0, 1);
}

SIZED_TEST(ttl, expired_messages_make_room_with_no_consumer, .ttl_ns = HOUR, .max_messages = 10)
{
    require_eq(fill(queue, size), 10);
    time_pass(HOUR + SECOND);
    await(try_put(queue, 99, size, NO_WAIT) == 0);
    finish(queue, 99, 1);
}

JOB_TEST(ttl, an_expired_message_counts_as_ready_until_it_is_first_in_its_lane)
{
    put(queue, 0, size);
    PUT(queue, 1, size, .ttl_ns = HOUR);
    time_pass(DAY);
    require_states(store, "jobs", .ready = 2);
    finish(queue, 0, 1);
    await_states(store, "jobs", 0);
}

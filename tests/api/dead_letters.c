/* Messages that are given up or expire go to the dead-letter queue, or else are kept. */
#include "support/job_suite.h"

#define ONE_ATTEMPT_THEN(name) .max_attempts = 1, .dead_letter = (name)

static rlq_queue *existing(rlq_store *store, const char *name)
{
    return queue_open_with(store, name, QUEUE_OPTIONS(.flags = RLQ_QUEUE_EXISTING));
}

static void fail_next(rlq_queue *queue)
{
    rlq_message message = take(queue);
    require_ok(rlq_fail(queue, &message, "it broke"));
}

SIZED_TEST(dead_letters, one_is_a_new_message_that_says_why_and_whence, .max_attempts = 3,
           .dead_letter = "failed", .backoff = RLQ_BACKOFF_NONE)
{
    rlq_queue *failed = existing(store, "failed");
    uint64_t id = put_in_state(queue, RLQ_READY, 5, size);
    rlq_details before = peek(queue, id);
    require(*before.origin == '\0' && before.origin_id == 0 && before.origin_attempts == 0);
    time_pass(HOUR);
    for (int attempt = 1; attempt <= 3; attempt++) {
        require_empty(failed);
        fail_next(queue);
    }
    require_gone(queue, id);
    churn(queue, size);

    rlq_message letter = take_exactly(failed, 5, 1);
    rlq_details details = inspect(failed, &letter);
    require_text(details.origin, "jobs");
    require(details.origin_id == id && details.origin_attempts == 3 && details.priority == 7);
    require_eq(details.cause, RLQ_CAUSE_FAILED);
    require_text(details.reason, "it broke");
    require_near(details.put_at_ns, before.put_at_ns);
    require_label(details.headers);

    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.total_given_up == 1 && stats.total_dead_lettered == 1);
    require_eq(stats.total_done, stats.total_put);
    require_eq(stats_of(store, "failed").total_put, 1);
}

static void require_letter(rlq_queue *failed, uint64_t tag, uint32_t cause, uint32_t attempts)
{
    rlq_message letter = take_exactly(failed, tag, 1);
    require_eq(inspect(failed, &letter).cause, cause);
    require_eq(inspect(failed, &letter).origin_attempts, attempts);
    require_ok(rlq_ack(failed, &letter));
}

SIZED_TEST(dead_letters, a_release_a_death_the_ttr_and_the_ttl_all_lead_there,
           ONE_ATTEMPT_THEN("failed"), .ttr_ns = HOUR)
{
    rlq_queue *failed = existing(store, "failed");
    rlq_message message = put_taken(queue, 0, size);
    require_ok(rlq_release(queue, &message));
    require_letter(failed, 0, RLQ_CAUSE_RELEASED, 1);

    put(queue, 1, size);
    child_kill(child_holding(1));
    require_letter(failed, 1, RLQ_CAUSE_ABANDONED, 1);

    message = put_taken(queue, 2, size);
    time_pass(HOUR + SECOND);
    require_letter(failed, 2, RLQ_CAUSE_TIMED_OUT, 1);
    churn(failed, size);
    require_body(&message, 2, size);

    PUT(queue, 3, size, .ttl_ns = HOUR);
    time_pass(HOUR + SECOND);
    require_letter(failed, 3, RLQ_CAUSE_EXPIRED, 0);
    require_states(store, "jobs", 0);
    require_eq(stats_of(store, "jobs").total_dead_lettered, 4);
}

JOB_TEST(dead_letters, a_message_that_is_buried_on_purpose_stays, ONE_ATTEMPT_THEN("failed"))
{
    put_buried(queue, 0, size);
    require_states(store, "jobs", .buried = 1);
    require_states(store, "failed", 0);
}

SIZED_TEST(dead_letters, the_message_is_buried_if_that_queue_is_full, ONE_ATTEMPT_THEN("failed"))
{
    require_ok(rlq_configure(store, "failed", QUEUE_OPTIONS(.max_messages = 1)));
    put_many(queue, 2, size);
    fail_next(queue);
    fail_next(queue);
    uint64_t expiring = PUT(queue, 2, size, .ttl_ns = HOUR);
    time_pass(DAY);
    require_empty(queue);
    require_states(store, "jobs", .buried = 2);
    require_eq(peek(queue, expiring).cause, RLQ_CAUSE_EXPIRED);
    consume_all(existing(store, "failed"), 1, size);
}

SIZED_TEST(dead_letters, the_message_is_buried_while_that_queue_is_dropped,
           ONE_ATTEMPT_THEN("failed"))
{
    put_many(queue, 3, size);
    fail_next(queue);
    require_ok(rlq_drop(store, "failed"));
    fail_next(queue);
    require_states(store, "jobs", .ready = 1, .buried = 1);

    rlq_queue *failed = queue_open(store, "failed");
    fail_next(queue);
    finish(failed, 2, 1);
}

SIZED_TEST(dead_letters, two_queues_that_name_each_other_keep_the_message_and_come_to_rest,
           ONE_ATTEMPT_THEN("other"), .ttl_ns = HOUR)
{
    require_ok(
        rlq_configure(store, "other", QUEUE_OPTIONS(ONE_ATTEMPT_THEN("jobs"), .ttl_ns = HOUR)));
    rlq_queue *other = existing(store, "other");
    put_many(queue, 2, size);
    fail_next(queue);
    fail_next(other);
    require_states(store, "other", .buried = 1);

    for (int i = 0; i < 5; i++) {
        time_pass(DAY);
        require_empty(queue);
        require_states(store, "jobs", 0);
    }
    await_states(store, "other", .buried = 2);
    require_eq(stats_of(store, "jobs").total_put, 2);
}

SIZED_TEST(dead_letters, a_chain_ends_after_64_and_remembers_the_first_origin,
           ONE_ATTEMPT_THEN("1"))
{
    uint64_t id = put(queue, 0, size);
    for (int link = 1; link <= 64; link++) {
        struct path name = path_format("%d", link);
        queue_open(store, FORMAT("%d", link + 1));
        require_ok(rlq_configure(store, name.text,
                                 QUEUE_OPTIONS(ONE_ATTEMPT_THEN(FORMAT("%d", link + 1)))));
        fail_next(queue);
        queue = existing(store, name.text);
    }
    rlq_message letter = take_exactly(queue, 0, 1);
    require_text(inspect(queue, &letter).origin, "jobs");
    require_eq(inspect(queue, &letter).origin_id, id);
    require_ok(rlq_fail(queue, &letter, NULL));
    require_states(store, "64", .buried = 1);
    require_states(store, "65", 0);
}

SIZED_TEST(dead_letters, they_can_be_replayed_and_given_up_again, ONE_ATTEMPT_THEN("failed"))
{
    rlq_queue *failed = existing(store, "failed");
    put_many(queue, 10, size);
    for (int replay = 0; replay < 12; replay++) {
        for (int i = 0; i < 10; i++)
            fail_next(queue);
        uint64_t count;
        require_ok(rlq_move_all(failed, RLQ_READY, RLQ_UNLIMITED, queue, &count));
        require_eq(count, 10);
    }
    consume_all(queue, 10, size);
}

JOB_TEST(dead_letters, a_sleeping_consumer_of_that_queue_gets_one, ONE_ATTEMPT_THEN("failed"))
{
    pid_t watcher = child_fork();
    if (watcher == 0) {
        rlq_message letter = take_within(existing(store_open(0), "failed"), PATIENCE_NS);
        require_eq(tag_of(&letter), 5);
        _exit(0);
    }
    await(stats_of(store, "failed").waiting_consumers == 1);
    put(queue, 5, size);
    fail_next(queue);
    child_join(watcher);
}

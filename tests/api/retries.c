/* Failures, back-off, and running out of attempts in a queue with no dead-letter queue. */
#include "support/job_suite.h"

/* Fails the one message at this attempt, and returns how long it is then delayed. */
static int64_t fail_once(rlq_queue *queue, uint32_t attempt)
{
    rlq_message message = take_exactly(queue, 0, attempt);
    int64_t failed_at_ns = wall_now_ns();
    require_ok(rlq_fail(queue, &message, NULL));
    rlq_details details = peek(queue, message.id);
    require_eq(details.state, RLQ_DELAYED);
    return details.due_at_ns - failed_at_ns;
}

/* Also requires that the message comes back neither early nor late. */
static void require_backoff(rlq_queue *queue, uint32_t attempt, int64_t low_ns, int64_t high_ns)
{
    int64_t delay_ns = fail_once(queue, attempt);
    require_between(delay_ns, low_ns - SECOND, high_ns + PATIENCE_NS);
    time_pass(delay_ns - MINUTE);
    require_empty(queue);
    time_pass(MINUTE);
}

SIZED_TEST(retries, the_back_off_doubles_up_to_its_cap, .backoff_ns = HOUR,
           .max_backoff_ns = 20 * HOUR, .max_attempts = RLQ_UNLIMITED)
{
    put(queue, 0, size);
    int64_t full_ns = HOUR;
    for (uint32_t attempt = 1; attempt <= 100; attempt++) {
        require_backoff(queue, attempt, full_ns / 4 * 3, full_ns);
        full_ns = MIN(2 * full_ns, 20 * HOUR);
    }
}

JOB_TEST(retries, the_first_delay_is_never_cut_to_the_cap, .backoff_ns = DAY)
{
    put(queue, 0, size);
    require_backoff(queue, 1, DAY / 4 * 3, DAY);
}

JOB_TEST(retries, messages_that_fail_together_come_back_spread_out, .backoff_ns = 4 * HOUR)
{
    int64_t least_ns = INT64_MAX;
    int64_t most_ns = 0;
    for (int i = 0; i < 200; i++) {
        put(queue, 0, size);
        int64_t delay_ns = fail_once(queue, 1);
        least_ns = MIN(least_ns, delay_ns);
        most_ns = MAX(most_ns, delay_ns);
    }
    require_between(least_ns, 3 * HOUR - SECOND, 3 * HOUR + 15 * MINUTE);
    require_between(most_ns, 4 * HOUR - 15 * MINUTE, 4 * HOUR + PATIENCE_NS);
}

JOB_TEST(retries, a_fixed_back_off_is_the_same_each_time, .backoff = RLQ_BACKOFF_FIXED,
         .backoff_ns = HOUR)
{
    put(queue, 0, size);
    for (uint32_t attempt = 1; attempt <= 10; attempt++)
        require_backoff(queue, attempt, HOUR, HOUR);
}

static void require_buried(rlq_queue *queue, uint64_t id, uint32_t attempts, uint32_t cause)
{
    rlq_details details = peek(queue, id);
    tag_in(&details);
    require_eq(details.state, RLQ_BURIED);
    require_eq(details.attempts, attempts);
    require_eq(details.cause, cause);
    require_empty(queue);
}

SIZED_TEST(retries, a_message_gets_twenty_attempts_and_keeps_its_latest_reason,
           .backoff = RLQ_BACKOFF_NONE)
{
    uint64_t id = PUT(queue, 0, size, LABELLED);
    for (uint32_t attempt = 1; attempt <= 20; attempt++) {
        rlq_message message = take(queue);
        rlq_details details = inspect(queue, &message);
        require_eq(details.attempts, attempt);
        require_eq(details.cause, attempt == 1 ? RLQ_CAUSE_NONE : RLQ_CAUSE_FAILED);
        require_text(details.reason, attempt == 1 ? "" : FORMAT("failure %u", attempt - 1));
        require_label(details.headers);
        require_ok(rlq_fail(queue, &message, FORMAT("failure %u", attempt)));
    }
    require_buried(queue, id, 20, RLQ_CAUSE_FAILED);
    require_text(peek(queue, id).reason, "failure 20");
}

SIZED_TEST(retries, a_plain_release_changes_neither_cause_nor_reason, .backoff = RLQ_BACKOFF_NONE)
{
    rlq_message message = put_taken(queue, 0, size);
    require_ok(rlq_release(queue, &message));
    require_eq(peek(queue, message.id).cause, RLQ_CAUSE_NONE);
    message = take(queue);
    require_ok(rlq_fail(queue, &message, "no route"));
    for (enum settlement how = BY_RELEASE; how <= BY_RELEASE_AFTER; how++) {
        message = take(queue);
        require_ok(settle(queue, &message, how));
        require_eq(peek(queue, message.id).cause, RLQ_CAUSE_FAILED);
        require_text(peek(queue, message.id).reason, "no route");
    }
}

SIZED_TEST(retries, a_null_reason_reads_as_empty_and_a_reason_may_be_the_old_one,
           .backoff = RLQ_BACKOFF_NONE)
{
    rlq_message message = put_taken(queue, 0, size);
    require_ok(rlq_fail(queue, &message, "no route"));
    message = take(queue);
    require_ok(rlq_fail(queue, &message, inspect(queue, &message).reason + 3));
    message = take(queue);
    require_text(inspect(queue, &message).reason, "route");
    require_ok(rlq_bury(queue, &message, NULL));
    require_buried(queue, message.id, 3, RLQ_CAUSE_BURIED);
    require_text(peek(queue, message.id).reason, "");
}

SIZED_TEST(retries, a_long_reason_is_cut_between_characters)
{
    static const char clef[4] = "\xf0\x9d\x84\x9e";
    for (size_t lead = 0; lead <= sizeof clef; lead++) {
        char reason[3 * RLQ_MAX_REASON_BYTES] = "";
        memset(reason, 'x', lead);
        for (size_t at = lead; at + sizeof clef < sizeof reason; at += sizeof clef)
            memcpy(reason + at, clef, sizeof clef);

        rlq_message message = put_taken(queue, lead, size);
        require_ok((lead % 2 ? rlq_fail : rlq_bury)(queue, &message, reason));
        reason[RLQ_MAX_REASON_BYTES - (sizeof clef - lead) % sizeof clef] = '\0';
        rlq_details details = peek(queue, message.id);
        require_text(details.reason, reason);
        require_eq(tag_in(&details), lead);
        require_ok(rlq_delete(queue, message.id));
    }
}

SIZED_TEST(retries, every_way_to_lose_the_last_attempt_buries_the_message_and_says_why,
           .max_attempts = 1, .ttr_ns = HOUR)
{
    static const uint32_t causes[] = {RLQ_CAUSE_RELEASED, RLQ_CAUSE_RELEASED, RLQ_CAUSE_FAILED};
    for (enum settlement how = 0; how < COUNT_OF(causes); how++) {
        rlq_message message = put_taken(queue, how, size);
        require_ok(settle(queue, &message, how));
        require_buried(queue, message.id, 1, causes[how]);
    }
    uint64_t id = put_taken(queue, 3, size).id;
    require_ok(rlq_release_all(queue));
    require_buried(queue, id, 1, RLQ_CAUSE_RELEASED);

    rlq_queue *closing = queue_open(store, "jobs");
    id = put_taken(closing, 4, size).id;
    rlq_queue_close(closing);
    require_buried(queue, id, 1, RLQ_CAUSE_ABANDONED);

    id = put_taken(queue, 5, size).id;
    time_pass(HOUR + SECOND);
    await_states(store, "jobs", .buried = 6);
    require_buried(queue, id, 1, RLQ_CAUSE_TIMED_OUT);
    require_eq(stats_of(store, "jobs").total_given_up, 6);
}

SIZED_TEST(retries, a_message_that_kills_each_worker_runs_out_and_is_kept, .max_attempts = 3)
{
    uint64_t id = put(queue, 0, size);
    for (int worker = 0; worker < 3; worker++)
        child_kill(child_holding(1));
    await_states(store, "jobs", .buried = 1);
    require_buried(queue, id, 3, RLQ_CAUSE_ABANDONED);
}

SIZED_TEST(retries, a_retry_that_is_due_goes_ahead_of_undelivered_messages)
{
    put_many(queue, 3, size);
    rlq_message held[] = {take(queue), take(queue)};
    require_ok(rlq_fail(queue, &held[0], NULL));
    require_ok(rlq_release_after(queue, &held[1], HOUR));
    time_pass(HOUR + SECOND);
    await_states(store, "jobs", .ready = 3);
    require_eq(take(queue).attempt, 2);
    require_eq(take(queue).attempt, 2);
    finish(queue, 2, 1);
}

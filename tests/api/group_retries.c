/* A group redelivers by itself: the ttr, back-off, burial and dead letters. */
#include "support/stream_suite.h"

#include <ringlane/exchange.h>

static void take_and_fail(rlq_group *group, uint64_t n, uint32_t attempt, const char *reason)
{
    take_nth(group, "ann", n, attempt);
    require_ok(rlq_group_fail(group, "ann", NTH(n), reason));
}

SIZED_STREAM_TEST(group_retries, past_the_ttr_another_gets_the_entry_and_the_first_is_told)
{
    rlq_group *group = WORKERS(store, .ttr_ns = HOUR);
    append_range(stream, 1, 2, size);
    rlq_entry held = take_nth(WORKERS(store), "ann", 1, 1);
    time_pass(HOUR - MINUTE);
    require_group_states(group, .taken = 1);
    time_pass(2 * MINUTE);
    await_group_states(group, .ready = 1);
    require_pending(group, 1, RLQ_READY, "ann", 1);
    require_error(try_ack(group, "ann", NTH(1)), ETIMEDOUT, "");

    take_nth(group, "bob", 1, 2);
    require_error(rlq_group_fail(group, "ann", NTH(1), NULL), ETIMEDOUT, "");
    ack_range(group, "bob", 1, 1);
    require_error(rlq_group_fail(group, "bob", NTH(1), NULL), ENOENT, "pending");
    require_entry_body(&held, 1, size);
    require_eq(group_stats_of(group).total_timed_out, 1);
}

STREAM_TEST(group_retries, a_claim_starts_the_ttr_afresh_whatever_its_idle_time)
{
    rlq_group *group = WORKERS(store, .ttr_ns = HOUR);
    append_range(stream, 1, 1, size);
    take_nth(group, "ann", 1, 1);
    for (int touch = 0; touch < 4; touch++) {
        time_pass(HOUR - MINUTE);
        require_no_work(group);
        CLAIM(group, "ann", 1, .flags = RLQ_CLAIM_UNCOUNTED, .idle_ns = DAY);
    }
    time_pass(HOUR + MINUTE);
    await_group_states(group, .ready = 1);
    take_nth(group, "bob", 1, 2);
}

STREAM_TEST(group_retries, a_waiting_consumer_gets_a_dead_ones_entry_and_its_own_retry)
{
    rlq_group *group = WORKERS(store, .ttr_ns = 30 * MILLISECOND, .backoff_ns = 10 * MILLISECOND);
    append_range(stream, 1, 1, size);
    pid_t child = child_fork();
    if (child == 0) {
        take_nth(WORKERS(store_open(0)), "ann", 1, 1);
        crash();
    }
    child_await_crash(child);
    require_ok(rlq_group_configure(group, GROUP_OPTIONS(.ttr_ns = RLQ_FOREVER)));
    for (uint32_t attempt = 2; attempt <= 3; attempt++) {
        rlq_entry entry;
        require_ok(try_take_entry(group, "bob", PATIENCE_NS, &entry));
        require_eq(entry.attempt, attempt);
        require_ok(rlq_group_fail(group, "bob", NTH(1), NULL));
    }
}

STREAM_TEST(group_retries, the_back_off_doubles_up_to_its_cap_and_holds_up_no_other_entry)
{
    rlq_group *group = WORKERS(store, .backoff_ns = HOUR, .max_backoff_ns = 10 * HOUR);
    append_range(stream, 1, 1, size);
    int64_t full_ns = HOUR;
    for (uint32_t attempt = 1; attempt <= 8; attempt++) {
        append_range(stream, attempt + 1, attempt + 1, size);
        take_and_fail(group, 1, attempt, FORMAT("failure %u", attempt));
        time_pass(full_ns / 4 * 3 - MINUTE);
        take_nth(group, "bob", attempt + 1, 1);
        require_pending(group, 1, RLQ_DELAYED, "ann", attempt);
        require_text(pending_of(group, NTH(1)).reason, FORMAT("failure %u", attempt));
        time_pass(full_ns / 4 + 2 * MINUTE);
        await_group_states(group, .ready = 1, .taken = attempt);
        full_ns = MIN(2 * full_ns, 10 * HOUR);
    }
    require_eq(group_stats_of(group).total_failed, 8);
}

STREAM_TEST(group_retries, a_reason_is_cut_to_its_limit_and_null_reads_as_empty)
{
    rlq_group *group = WORKERS(store, .backoff = RLQ_BACKOFF_NONE);
    append_range(stream, 1, 1, size);
    char reason[2 * RLQ_MAX_REASON_BYTES] = "";
    memset(reason, 'x', sizeof reason - 1);
    take_and_fail(group, 1, 1, reason);
    reason[RLQ_MAX_REASON_BYTES] = '\0';
    require_text(pending_of(group, NTH(1)).reason, reason);
    take_and_fail(group, 1, 2, NULL);
    require_text(pending_of(group, NTH(1)).reason, "");
}

/* Entries 1, 2 and 3 lose their one attempt by a failure, a release and the ttr. */
static void give_up_three(rlq_stream *stream, rlq_group *group, size_t size)
{
    require_ok(rlq_group_configure(group, GROUP_OPTIONS(.max_attempts = 1, .ttr_ns = HOUR)));
    for (uint64_t n = 1; n <= 3; n++)
        APPEND(stream, n, size, WITH_ID(NTH(n)), LABELLED);
    take_and_fail(group, 1, 1, "no route");
    take_nth(group, "bob", 2, 1);
    require_ok(rlq_group_release(group, "bob", NTH(2)));
    take_nth(group, "ann", 3, 1);
    time_pass(HOUR + MINUTE);
    await(group_stats_of(group).total_given_up == 3);
    require_no_work(group);
}

STREAM_TEST(group_retries, every_way_to_lose_the_last_attempt_buries_the_entry)
{
    rlq_group *group = WORKERS(store);
    give_up_three(stream, group, size);
    time_pass(100 * DAY);
    require_no_work(group);
    require_group_states(group, .buried = 3);
    require_pending(group, 1, RLQ_BURIED, "ann", 1);
    require_error(try_ack(group, "ann", NTH(1)), ETIMEDOUT, "");
    require_eq(group_stats_of(group).total_dead_lettered, 0);
}

static void require_three_dead_letters(rlq_store *store, const char *name, size_t size)
{
    static const uint32_t causes[] = {RLQ_CAUSE_FAILED, RLQ_CAUSE_RELEASED, RLQ_CAUSE_TIMED_OUT};
    rlq_queue *queue;
    require_ok(rlq_queue_open(store, name, QUEUE_OPTIONS(.flags = RLQ_QUEUE_EXISTING), &queue));
    for (uint64_t n = 1; n <= 3; n++) {
        rlq_message message = take_exactly(queue, n, 1);
        rlq_details details = inspect(queue, &message);
        require_eq(details.size, size);
        require_label(details.headers);
        require_text(details.origin, "events");
        require(details.origin_id == n && details.origin_attempts == 1);
        require_eq(details.cause, causes[n - 1]);
        require_text(details.reason, n == 1 ? "no route" : "");
    }
    require_empty(queue);
}

SIZED_STREAM_TEST(group_retries, a_dead_letter_says_where_it_is_from_and_outlasts_its_entry)
{
    rlq_group *group = WORKERS(store, .dead_letter = "failed");
    require_eq(stats_of(store, "failed").flags, variant.flags ? RLQ_QUEUE_MEMORY : 0);
    give_up_three(stream, group, size);
    await_group_states(group, 0);
    require_eq(group_stats_of(group).total_dead_lettered, 3);
    require_events(store, 1, 3);

    trim_to(stream, 0);
    append_range(stream, 4, 200, size);
    require_three_dead_letters(store, "failed", size);
}

STREAM_TEST(group_retries, an_exchange_routes_dead_letters_by_the_groups_key)
{
    rlq_exchange *exchange;
    require_ok(rlq_exchange_open(store, "morgue", NULL, &exchange));
    static const char *const keys[] = {"dead.*", "#", "events"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        queue_open(store, FORMAT("%zu", i));
        require_ok(rlq_bind(exchange,
                            OPTIONS(rlq_binding, .destination = FORMAT("%zu", i), .key = keys[i])));
    }
    rlq_group *group =
        WORKERS(store, .dead_letter_exchange = "morgue", .dead_letter_key = "dead.event");
    give_up_three(stream, group, size);
    await_group_states(group, 0);
    require_three_dead_letters(store, "0", size);
    require_three_dead_letters(store, "1", size);
    require_states(store, "2", 0);
}

STREAM_TEST(group_retries, an_entry_is_buried_if_its_dead_letter_has_nowhere_to_go)
{
    queue_open_with(store, "failed", QUEUE_OPTIONS(.max_messages = 1));
    rlq_group *group = WORKERS(store, .max_attempts = 1, .dead_letter = "failed");
    append_range(stream, 1, 4, size);
    take_and_fail(group, 1, 1, "there is room");
    take_and_fail(group, 2, 1, "it is full");
    require_states(store, "failed", .ready = 1);
    require_ok(rlq_drop(store, "failed"));
    take_and_fail(group, 3, 1, "it was dropped");
    require_ok(rlq_group_configure(group, GROUP_OPTIONS(.dead_letter_exchange = "absent")));
    require_text(group_stats_of(group).dead_letter, "");
    take_and_fail(group, 4, 1, "there is no such exchange");
    require_group_states(group, .buried = 3);
    require_eq(group_stats_of(group).total_dead_lettered, 1);
}

STREAM_TEST(group_retries, a_retry_whose_entry_has_gone_is_counted_and_passed_over,
            .max_entries = 4)
{
    rlq_group *group = WORKERS(store, .ttr_ns = HOUR);
    append_range(stream, 1, 4, size);
    take_range(group, "ann", 1, 4);
    require_ok(rlq_group_fail(group, "ann", NTH(2), NULL));
    append_range(stream, 5, 6, size);
    require_ok(rlq_stream_delete(stream, NTH(4)));
    time_pass(HOUR + MINUTE);
    await(group_stats_of(group).taken + group_stats_of(group).delayed == 0);

    take_nth(group, "bob", 3, 2);
    take_range(group, "bob", 5, 6);
    require_group_states(group, .taken = 3);
    require_eq(group_stats_of(group).total_dropped, 3);
}

STREAM_TEST(group_retries, an_entry_that_has_gone_makes_no_dead_letter_and_is_not_lost_in_silence)
{
    rlq_group *group = WORKERS(store, .max_attempts = 1, .dead_letter = "failed");
    append_range(stream, 1, 1, size);
    take_nth(group, "ann", 1, 1);
    trim_to(stream, 0);
    require_ok(rlq_group_fail(group, "ann", NTH(1), NULL));
    require_states(store, "failed", 0);
    rlq_group_stats stats = group_stats_of(group);
    require_eq(stats.buried + stats.total_dropped, 1);
}

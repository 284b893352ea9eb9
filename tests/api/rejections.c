/* rlq_reject(), a dead letter's history, and the cycles that a rejection allows. */
#include "support/exchanges.h"
#include "support/job_suite.h"

#define BY_KEY(key) .flags = RLQ_QUEUE_DEAD_LETTER_BY_KEY, .dead_letter_key = (key)

static void reject_next(rlq_queue *queue)
{
    rlq_message message = take_soon(queue);
    require_ok(rlq_reject(queue, &message, "no"));
}

/* As "queue cause count exchange/key", with a star before the first. */
static struct path history_of(const rlq_details *details)
{
    struct path text = {""};
    rlq_deaths deaths = details->deaths;
    rlq_death death;
    while (rlq_death_next(&deaths, &death) == 0) {
        text =
            path_format("%s%s%s %s %lu %s/%s; ", text.text, death.is_first ? "*" : "", death.queue,
                        death.cause == RLQ_CAUSE_REJECTED  ? "rejected"
                        : death.cause == RLQ_CAUSE_EXPIRED ? "expired"
                                                           : "other",
                        death.count, death.exchange, death.routing_key);
    }
    require_error(rlq_death_next(&deaths, &death), ENOENT, "no more");
    return text;
}

SIZED_TEST(rejections, a_rejected_message_is_dead_lettered_at_once_and_says_so,
           .dead_letter = "failed")
{
    uint64_t id = PUT(queue, 1, size, LABELLED);
    reject_next(queue);
    require_gone(queue, id);

    rlq_queue *failed = queue_open(store, "failed");
    rlq_message letter = take_exactly(failed, 1, 1);
    rlq_details details = inspect(failed, &letter);
    require(details.cause == RLQ_CAUSE_REJECTED && details.origin_id == id);
    require_text(details.reason, "no");
    require_text(history_of(&details).text, "*jobs rejected 1 /jobs; ");
    require_label(details.headers);
    rlq_death death;
    require_ok(rlq_death_next(&details.deaths, &death));
    require_near(death.at_ns, details.put_at_ns);

    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.total_rejected == 1 && stats.total_dead_lettered == 1 && stats.total_taken == 1);
    require(stats.total_acked == 0 && stats.total_given_up == 0);
}

SIZED_TEST(rejections, with_no_target_or_no_route_it_is_discarded_and_counted)
{
    put_many(queue, 3, size);
    reject_next(queue);
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.dead_letter_exchange = "events")));
    reject_next(queue);
    subscribe(store, "other");
    reject_next(queue);
    require_states(store, "jobs", 0);
    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.total_rejected == 3 && stats.total_done == 3 && stats.total_dead_lettered == 0);
}

JOB_TEST(rejections, it_is_buried_if_its_target_is_full_or_refuses, .dead_letter = "failed",
         .flags = RLQ_QUEUE_DISCARD_UNROUTED)
{
    put(queue_open(store, "failed"), 9, SMALL);
    put_many(queue, 2, SMALL);
    require_ok(rlq_configure(store, "failed", QUEUE_OPTIONS(.max_messages = 1)));
    reject_next(queue);
    require_ok(rlq_configure(
        store, "failed",
        QUEUE_OPTIONS(.max_messages = 9, .max_ready = 1, .overflow = RLQ_OVERFLOW_REFUSE)));
    reject_next(queue);
    require_states(store, "jobs", .buried = 2);
    require_states(store, "failed", .ready = 1);
}

JOB_TEST(rejections, a_queue_that_discards_unrouted_letters_buries_none, .max_attempts = 1,
         .dead_letter_exchange = "events", .flags = RLQ_QUEUE_DISCARD_UNROUTED)
{
    rlq_message message = put_taken(queue, 0, SMALL);
    require_ok(rlq_release(queue, &message));
    PUT(queue, 1, SMALL, .ttl_ns = HOUR);
    time_pass(DAY);
    require_states(store, "jobs", 0);
    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.total_given_up == 1 && stats.total_expired == 1 && stats.total_done == 2);
}

DEFINE_JOB_TEST(rejections, the_retry_loop_goes_round_any_number_of_times, PUBLISHED_SIZES,
                .dead_letter_exchange = "retry")
{
    rlq_queue *wait = queue_open_with(store, "wait", QUEUE_OPTIONS(BY_KEY("jobs"), .ttl_ns = HOUR));
    bind_queue(exchange_open(store, "retry", RLQ_EXCHANGE_FANOUT), wait, "");
    bind_queue(events_open(), queue, "#");
    PUBLISH(events_open(), "order", 1, size, LABELLED);
    for (int round = 0; round < 100; round++) {
        reject_next(queue);
        time_pass(2 * HOUR);
    }
    rlq_message message = take_exactly(queue, 1, 1);
    rlq_details details = inspect(queue, &message);
    require_text(history_of(&details).text,
                 "wait expired 100 retry/order; *jobs rejected 100 events/order; ");
    require_text(FORMAT("%s/%s", details.exchange, details.routing_key), "/jobs");
    require_label(details.headers);
}

JOB_TEST(rejections, by_key_a_rejection_can_go_to_the_end_of_its_own_queue_but_an_expiry_cannot,
         BY_KEY(""), .max_messages = 2)
{
    PUT(queue, 0, SMALL);
    PUT(queue, 1, SMALL, .ttl_ns = HOUR);
    reject_next(queue);
    time_pass(DAY);
    finish(queue, 0, 1);
    require_states(store, "jobs", .buried = 1);
}

JOB_TEST(rejections, by_key_no_queue_is_created, BY_KEY("later"))
{
    put_many(queue, 2, SMALL);
    reject_next(queue);
    require_eq(info_of(store).queues, 1);
    rlq_queue *later = queue_open(store, "later");
    reject_next(queue);
    consume_published(later, 1, "", "later");

    require_error(rlq_configure(store, "jobs", QUEUE_OPTIONS(BY_KEY(""), .dead_letter = "x")),
                  EINVAL, "BY_KEY");
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.dead_letter = "")));
    require_eq(stats_of(store, "jobs").flags, RLQ_QUEUE_MEMORY);
}

JOB_TEST(rejections, the_key_can_be_empty, .dead_letter_exchange = "events",
         .flags = RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY)
{
    rlq_queue *target = subscribe(store, "");
    put(queue, 0, SMALL);
    reject_next(queue);
    consume_published(target, 0, "events", "");
}

JOB_TEST(rejections, a_cycle_of_expiries_ends_even_after_a_rejection, BY_KEY("a"))
{
    queue_open_with(store, "a", QUEUE_OPTIONS(BY_KEY("b"), .ttl_ns = HOUR));
    queue_open_with(store, "b", QUEUE_OPTIONS(BY_KEY("a"), .ttl_ns = RLQ_AT_ONCE));
    put(queue, 0, SMALL);
    reject_next(queue);
    time_pass(DAY);
    require_states(store, "a", 0);
    require_states(store, "b", .buried = 1);
}

JOB_TEST(rejections, with_no_room_for_a_history_a_cycle_still_ends, BY_KEY("other"),
         .ttl_ns = RLQ_AT_ONCE)
{
    static const char filler[RLQ_MAX_HEADER_BYTES - 7];
    queue_open_with(store, "other", QUEUE_OPTIONS(BY_KEY("jobs"), .ttl_ns = RLQ_AT_ONCE));
    PUT(queue, 0, SMALL, WITH_HEADERS({"x", RLQ_HEADER_BYTES, sizeof filler, .data = filler}));
    await(stats_of(store, "jobs").buried == 1);
    require_eq(stats_of(store, "other").total_put, 32);
}

JOB_TEST(rejections, a_move_forgets_the_history, .dead_letter = "failed")
{
    bind_queue(events_open(), queue, "#");
    publish(events_open(), "key", 0, LARGE);
    reject_next(queue);
    require_ok(rlq_move_all(queue_open(store, "failed"), RLQ_READY, 1, queue, NULL));
    rlq_message message = take_exactly(queue, 0, 1);
    rlq_details details = inspect(queue, &message);
    require_eq(details.deaths.size, 0);
    require_text(details.routing_key, "key");
}

TEST(rejections, the_history_and_the_settings_survive_a_reboot)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = durable_open_with(store, "jobs", QUEUE_OPTIONS(BY_KEY("")));
    put(queue, 0, LARGE);
    reject_next(queue);

    queue = durable_open(power_cycle(), "jobs");
    reject_next(queue);
    rlq_message message = take_exactly(queue, 0, 1);
    rlq_details details = inspect(queue, &message);
    require_text(history_of(&details).text, "*jobs rejected 2 /jobs; ");
}

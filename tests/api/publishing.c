/* What a published message carries, and what a put's options mean for each of its queues. */
#include "support/exchanges.h"
#include "support/job_suite.h"

static const size_t sizes[] = {PUBLISHED_SIZES};

/* "events", with "jobs" and one more queue bound to all of it. */
struct pair {
    rlq_exchange *events;
    rlq_queue *queues[2];
};

static struct pair pair_of(rlq_queue *first, rlq_queue *second)
{
    rlq_exchange *events = events_open();
    return (struct pair){events, {bind_queue(events, first, "#"), bind_queue(events, second, "#")}};
}

JOB_TEST(publishing, each_copy_has_the_body_the_headers_the_lane_and_the_route)
{
    static const size_t edges[] = {
        0, 1, 2 * KIB, 2 * KIB + 1, 16 * KIB - 1, 16 * KIB, 16 * KIB + 1, MIB + 3};
    struct pair pair = pair_of(queue, durable_open(store, "durable"));
    for (size_t tag = 0; tag < COUNT_OF(edges); tag++) {
        require_eq(PUBLISH(pair.events, "a.b", tag, edges[tag], .priority = 7, LABELLED), 2);
        for (size_t i = 0; i < COUNT_OF(pair.queues); i++) {
            require_eq(stats_of(store, rlq_queue_name(pair.queues[i])).body_bytes, edges[tag]);
            rlq_message message = take(pair.queues[i]);
            require_body(&message, tag, edges[tag]);
            rlq_details details = inspect(pair.queues[i], &message);
            require(details.priority == 7 && details.attempts == 1);
            require_text(details.exchange, "events");
            require_text(details.routing_key, "a.b");
            require_text(details.origin, "");
            require_label(details.headers);
            require_near(details.put_at_ns, wall_now_ns());
            require_ok(rlq_ack(pair.queues[i], &message));
        }
    }
}

JOB_TEST(publishing, a_plain_put_has_no_route_and_a_publish_no_header_of_its_own)
{
    struct pair pair = pair_of(queue, queue_open(store, "other"));
    put(queue, 0, SMALL);
    consume_published(queue, 0, "", "");

    publish(pair.events, "a", 1, SMALL);
    rlq_message message = take(queue);
    rlq_headers headers = inspect(queue, &message).headers;
    require_eq(rlq_header_next(&headers, &(rlq_header){0}), -ENOENT);
}

JOB_TEST(publishing, a_message_that_matches_nothing_is_reported)
{
    rlq_exchange *events = events_open();
    bind_queue(events, queue, "a");
    require_error(try_publish(events, "nobody.listens", 0, SMALL, NULL, NULL), ENXIO,
                  "nobody.listens");
    require_ok(try_publish(events, "a", 1, SMALL, NULL, NULL));
    consume_published(queue, 1, "events", "a");
}

JOB_TEST(publishing, publishes_and_puts_keep_their_order_whatever_their_size)
{
    struct pair pair = pair_of(queue, queue_open(store, "other"));
    for (uint64_t tag = 0; tag < 100; tag++) {
        if (tag % 4 == 3)
            put(queue, tag, SMALL);
        else
            publish(pair.events, "a", tag, sizes[tag % 4]);
    }
    for (uint64_t tag = 0; tag < 100; tag++)
        finish(queue, tag, 1);
    require_eq(drain(pair.queues[1]), 75);
    require_eq(stats_of(store, "jobs").total_put, 100);
}

JOB_TEST(publishing, a_delay_and_a_ttl_apply_in_each_queue_under_its_own_longest_ttl,
         .ttl_ns = HOUR)
{
    struct pair pair = pair_of(queue, queue_open(store, "patient"));
    for (size_t tag = 0; tag < COUNT_OF(sizes); tag++)
        PUBLISH(pair.events, "a", tag, sizes[tag], .delay_ns = HOUR, .ttl_ns = DAY);
    require_states(store, "jobs", .delayed = 3);
    require_states(store, "patient", .delayed = 3);

    time_pass(3 * HOUR);
    finish(pair.queues[1], 0, 1);
    require_empty(queue);
    await_states(store, "jobs", 0);
    time_pass(DAY);
    require_empty(pair.queues[1]);
    await_states(store, "patient", 0);
    require_eq(stats_of(store, "jobs").total_expired, 3);
    require_eq(stats_of(store, "patient").total_expired, 2);
}

JOB_TEST(publishing, the_route_stays_through_retries_burial_and_peeks, .backoff = RLQ_BACKOFF_NONE)
{
    struct pair pair = pair_of(queue, queue_open(store, "other"));
    for (size_t tag = 0; tag < COUNT_OF(sizes); tag++) {
        publish(pair.events, "a.b", tag, sizes[tag]);
        for (enum settlement how = 0; how <= BY_BURY; how++) {
            rlq_message message = take_exactly(queue, tag, how + 1);
            require_ok(settle(queue, &message, how));
            require_text(peek(queue, message.id).routing_key, "a.b");
            require_ok(rlq_kick_all(queue, RLQ_BURIED | RLQ_DELAYED, RLQ_UNLIMITED, NULL));
        }
        consume_published(queue, tag, "events", "a.b");
    }
}

JOB_TEST(publishing, each_queue_s_alignment_is_kept, .alignment = 4096)
{
    struct pair pair = pair_of(queue_open(store, "loose"), queue);
    for (size_t tag = 0; tag < 8; tag++) {
        PUBLISH(pair.events, "a", tag, (tag % 2 ? LARGE : SHARED) + 1024 * tag, LABELLED);
        require_eq((uintptr_t)take_exactly(queue, tag, 1).data % 4096, 0);
        require_eq((uintptr_t)take_exactly(pair.queues[0], tag, 1).data % 1024, 0);
    }
}

JOB_TEST(publishing, a_deduplication_key_stops_only_the_queues_that_have_seen_it)
{
    struct pair pair = pair_of(queue, durable_open(store, "durable"));
    for (size_t tag = 0; tag < COUNT_OF(sizes); tag++) {
        struct path key = path_format("key %zu", tag);
        int was_duplicate = -1;
        const rlq_put_options *once =
            PUT_OPTIONS(.dedup_key = key.text, .was_duplicate = &was_duplicate);
        PUT(pair.queues[tag % 2], tag, sizes[tag], .dedup_key = key.text);

        require_eq(publish_with(pair.events, "a", tag, sizes[tag], once), 2);
        require_eq(was_duplicate, 0);
        require_eq(publish_with(pair.events, "a", tag, sizes[tag], once), 2);
        require_eq(was_duplicate, 1);
        consume_published(pair.queues[tag % 2], tag, "", "");
        consume_published(pair.queues[1 - tag % 2], tag, "events", "a");
    }
}

JOB_TEST(publishing, a_full_queue_that_has_the_key_does_not_hold_back_the_others, .max_messages = 1)
{
    struct pair pair = pair_of(queue, queue_open(store, "other"));
    PUT(queue, 0, SMALL, .dedup_key = "key");
    require_eq(PUBLISH(pair.events, "a", 0, SMALL, .dedup_key = "key"), 2);
    consume_all(pair.queues[0], 1, SMALL);
    consume_all(pair.queues[1], 1, SMALL);
}

JOB_TEST(publishing, sleeping_consumers_of_every_queue_are_woken)
{
    struct pair pair = pair_of(queue, queue_open(store, "other"));
    pid_t consumers[COUNT_OF(pair.queues)];
    for (size_t i = 0; i < COUNT_OF(consumers); i++) {
        struct path name = path_format("%s", rlq_queue_name(pair.queues[i]));
        if ((consumers[i] = child_fork()) == 0) {
            rlq_message message = take_within(queue_open(store_open(0), name.text), PATIENCE_NS);
            require_body(&message, 5, SHARED);
            _exit(0);
        }
        await(stats_of(store, name.text).waiting_consumers == 1);
    }
    publish(pair.events, "a", 5, SHARED);
    children_join(consumers, COUNT_OF(consumers));
}

JOB_TEST(publishing, a_ticket_is_zero_unless_a_queue_is_durable)
{
    rlq_exchange *events = events_open();
    bind_queue(events, queue, "#");
    bind_queue(events, durable_open(store, "durable"), "durable");
    uint64_t ticket = 77;
    PUBLISH(events, "memory", 0, SMALL, .ticket = &ticket);
    require_eq(ticket, 0);
    PUBLISH(events, "durable", 0, SMALL, .ticket = &ticket);
    require_ge(ticket, 1);
    require_ge(rlq_confirmed(rlq_exchange_handle(events)), ticket);
}

JOB_TEST(publishing, a_poller_hears_when_asynchronous_publishes_are_confirmed)
{
    rlq_exchange *events = exchange_open(store, "events", RLQ_EXCHANGE_FANOUT);
    bind_queue(events, durable_open(store, "first"), "");
    bind_queue(events, durable_open(store, "second"), "");
    bind_queue(events, queue, "");
    rlq_queue *handle = rlq_exchange_handle(events);
    rlq_poller *poller = poller_watching(store, handle, RLQ_POLL_CONFIRMED);
    for (uint64_t tag = 0; tag < 6; tag++) {
        uint64_t ticket = 0;
        PUBLISH(events, "", tag, sizes[tag % 3], .flags = RLQ_PUT_ASYNC, .ticket = &ticket);
        require_ge(ticket, 1);
        do {
            rlq_poll_event event;
            require_ok(rlq_poller_wait(poller, PATIENCE_NS, &event, 1, &(size_t){0}));
            require(event.queue == handle && event.events == RLQ_POLL_CONFIRMED);
        } while (rlq_confirmed(handle) < ticket);
        require_ok(rlq_sync(handle, ticket, 0));
    }
}

JOB_TEST(publishing, timers_that_a_publisher_runs_go_by_the_queue_s_latest_settings)
{
    rlq_exchange *events = events_open();
    bind_queue(events, queue, "#");
    subscribe(store, "#");
    require_eq(publish(events, "a", 0, SMALL), 2);
    consume(queue, 0, SMALL);

    rlq_queue *dead = queue_open(store, "dead");
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.dead_letter = "dead")));
    PUT(queue, 1, SMALL, .delay_ns = MILLISECOND, .ttl_ns = MILLISECOND);
    time_pass(25 * MILLISECOND); /* Too little for a sweep to come first. */
    require_eq(publish(events, "a", 2, SMALL), 2);
    finish(dead, 1, 1);
}

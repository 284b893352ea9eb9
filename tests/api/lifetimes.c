/* Consumers, and queues and exchanges that go by themselves or on a condition. */
#include "support/exchanges.h"
#include "support/job_suite.h"

#define GETTER QUEUE_OPTIONS(.flags = RLQ_QUEUE_GETTER)

static bool exists(rlq_store *store, const char *name)
{
    return rlq_stat(store, name, OPTIONS(rlq_queue_stats)) == 0;
}

static rlq_exchange *auto_delete_exchange(rlq_store *store, const char *name)
{
    return exchange_open_with(store, name, EXCHANGE_OPTIONS(.flags = RLQ_EXCHANGE_AUTO_DELETE));
}

JOB_TEST(lifetimes, a_take_or_a_call_makes_a_consumer_but_a_getter_s_take_does_not)
{
    rlq_queue *getter = queue_open_with(store, "jobs", GETTER);
    rlq_message held = put_taken(getter, 0, SMALL);
    require_eq(stats_of(store, "jobs").consumers, 0);
    require_empty(queue);
    require_ok(rlq_consume(getter, 0));
    require_ok(rlq_consume(getter, 5));
    require_eq(stats_of(store, "jobs").consumers, 2);

    require_ok(rlq_stop_consuming(getter));
    require_empty(getter);
    rlq_queue_close(queue);
    require_eq(stats_of(store, "jobs").consumers, 0);
    require_ok(rlq_ack(getter, &held));
}

JOB_TEST(lifetimes, a_new_max_unused_time_does_not_drop_a_queue_that_getters_were_using)
{
    time_pass(DAY);
    require_empty(queue_open_with(store, "jobs", GETTER));
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.max_unused_ns = HOUR)));
    time_pass(MINUTE);
    require(exists(store, "jobs"));
    time_pass(HOUR);
    require(!exists(store, "jobs"));
}

JOB_TEST(lifetimes, an_auto_delete_queue_goes_with_its_last_consumer,
         .flags = RLQ_QUEUE_AUTO_DELETE)
{
    rlq_queue *getter = queue_open_with(store, "jobs", GETTER);
    require_empty(getter);
    rlq_queue_close(getter);
    time_pass(DAY);
    require(exists(store, "jobs"));

    rlq_queue *other = jobs_open();
    require_ok(rlq_consume(other, 1));
    rlq_message held = put_taken(queue, 0, LARGE);
    rlq_queue_close(other);
    require(exists(store, "jobs"));
    require_ok(rlq_stop_consuming(queue));
    require_error(rlq_consume(queue, 1), EIDRM, "dropped");
    require_body(&held, 0, LARGE);
    require_ok(rlq_ack(queue, &held));
}

JOB_TEST(lifetimes, so_it_does_if_that_consumer_dies, .flags = RLQ_QUEUE_AUTO_DELETE)
{
    put(queue, 0, SMALL);
    pid_t child = child_holding(1);
    time_pass(DAY);
    require(exists(store, "jobs"));
    child_kill(child);
    time_pass(RECOVERY_NS);
    require(!exists(store, "jobs"));
}

JOB_TEST(lifetimes, a_consumer_a_take_or_a_renewal_keeps_a_queue_but_a_put_does_not,
         .max_unused_ns = 3 * HOUR)
{
    rlq_queue *getter = queue_open_with(store, "jobs", GETTER);
    require_ok(rlq_consume(queue, 0));
    time_pass(DAY);
    require(exists(store, "jobs"));
    for (int step = 0; step < 5; step++) {
        if (step == 0)
            require_ok(rlq_stop_consuming(queue));
        else if (step == 1)
            require_ok(rlq_renew(queue));
        else
            put_taken(getter, 0, SMALL);
        time_pass(2 * HOUR);
        require(exists(store, "jobs"));
    }
    put(jobs_open(), 0, SMALL);
    time_pass(2 * HOUR);
    require(!exists(store, "jobs"));
}

JOB_TEST(lifetimes, a_drop_can_be_conditional_and_counts_what_was_ready)
{
    uint64_t ready;
    put_taken(queue, 0, SMALL);
    uint64_t delayed = PUT(queue, 1, SMALL, .delay_ns = HOUR);
    require_error(rlq_drop_if(store, "jobs", RLQ_IF_UNUSED, &ready), EBUSY, "consumer");
    require_error(rlq_drop_if(store, "jobs", RLQ_IF_EMPTY, &ready), ENOTEMPTY, "1 messages");
    require_error(rlq_drop_if(store, "jobs", 4, &ready), EINVAL, "conditions");
    require_ok(rlq_delete(queue, delayed));
    require_ok(rlq_drop_if(store, "jobs", RLQ_IF_EMPTY, NULL));
    require_error(rlq_drop_if(store, "jobs", 0, &ready), ENOENT, "jobs");

    put_many(jobs_open(), 3, SMALL);
    require_ok(rlq_drop_if(store, "jobs", RLQ_IF_UNUSED, &ready));
    require(ready == 3 && !exists(store, "jobs"));
}

JOB_TEST(lifetimes, an_auto_delete_exchange_goes_with_its_last_binding)
{
    rlq_exchange *events = auto_delete_exchange(store, "events");
    time_pass(DAY);
    require(exchange_exists(store, "events"));
    bind_queue(events, queue, "a");
    bind_queue(events, queue, "b");
    require_ok(rlq_unbind(events, BINDING(.destination = "jobs", .key = "a")));
    require_error(rlq_exchange_drop_if_unused(store, "events"), EBUSY, "binding");
    require_ok(rlq_unbind(events, BINDING(.destination = "jobs", .key = "b")));
    require_error(try_publish(events, "", 0, SMALL, NULL, NULL), EIDRM, "dropped");
}

JOB_TEST(lifetimes, a_queue_s_drop_takes_a_chain_of_such_exchanges_along)
{
    rlq_exchange *first = auto_delete_exchange(store, "first");
    rlq_exchange *plain = exchange_open(store, "plain", 0);
    bind_queue(auto_delete_exchange(store, "second"), queue, "");
    bind_exchange(first, "second", "");
    bind_exchange(plain, "first", "");
    require_ok(rlq_drop(store, "jobs"));
    require_error(try_publish(first, "", 0, SMALL, NULL, NULL), EIDRM, "dropped");
    require_eq(info_of(store).exchanges, 1);
    require_ok(rlq_exchange_drop_if_unused(store, "plain"));
}

JOB_TEST(lifetimes, an_internal_exchange_routes_only_for_others, .dead_letter_exchange = "inner")
{
    rlq_exchange *inner =
        exchange_open_with(store, "inner", EXCHANGE_OPTIONS(.flags = RLQ_EXCHANGE_INTERNAL));
    rlq_queue *target = bind_queue(inner, owned_open(store, "target"), "#");
    require_error(try_publish(inner, "", 0, SMALL, NULL, NULL), EPERM, "internal");
    bind_exchange(events_open(), "inner", "#");
    publish(events_open(), "key", 1, SMALL);
    consume_published(target, 1, "events", "key");
    rlq_message message = put_taken(queue, 2, SMALL);
    require_ok(rlq_reject(queue, &message, NULL));
    consume_published(target, 2, "inner", "jobs");
}

static void require_only_the_lasting(bool compacts)
{
    rlq_store *store = store_open(0);
    rlq_queue *brief = queue_open_with(store, "brief", QUEUE_OPTIONS(.flags = RLQ_QUEUE_TRANSIENT));
    require_ok(rlq_configure(store, "brief", QUEUE_OPTIONS(.max_ready = 5)));
    rlq_exchange *passing =
        exchange_open_with(store, "passing", EXCHANGE_OPTIONS(.flags = RLQ_EXCHANGE_TRANSIENT));
    bind_queue(events_open(), brief, "#");
    bind_queue(passing, durable_open(store, "jobs"), "#");
    publish(passing, "key", 1, SMALL);
    require_eq(stats_of(store, "brief").flags, RLQ_QUEUE_MEMORY | RLQ_QUEUE_TRANSIENT);
    if (compacts)
        require_ok(rlq_compact(store));

    store = power_cycle();
    require(info_of(store).queues == 1 && info_of(store).exchanges == 1);
    require_eq(binding_count(events_open()), 0);
    consume_published(durable_open(store, "jobs"), 1, "passing", "key");
}

TEST(lifetimes, a_reboot_removes_what_is_transient_and_keeps_what_went_through_it)
{
    require_only_the_lasting(false);
    require_only_the_lasting(true);
}

TEST(lifetimes, labels_and_flags_survive_a_reboot_and_must_match)
{
    struct path longest = text_repeat("x", RLQ_MAX_LABEL_BYTES, "");
    const uint32_t flags = RLQ_QUEUE_AUTO_DELETE | RLQ_QUEUE_DISCARD_UNROUTED;
    rlq_store *store = store_open(0);
    durable_open_with(store, "jobs",
                      QUEUE_OPTIONS(.flags = flags, .label = longest.text, .max_unused_ns = DAY));
    require_empty(durable_open_with(store, "used", QUEUE_OPTIONS(.flags = flags)));
    exchange_open_with(store, "events",
                       EXCHANGE_OPTIONS(.flags = RLQ_EXCHANGE_INTERNAL, .label = "mine"));

    store = power_cycle();
    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.flags == flags && stats.max_unused_ns == DAY && !exists(store, "used"));
    require_text(stats.label, longest.text);
    require_text(exchange_stats_of(store, "events").label, "mine");
    require_eq(exchange_stats_of(store, "events").flags, RLQ_EXCHANGE_INTERNAL);

    rlq_queue *queue;
    require_error(rlq_queue_open(store, "jobs", QUEUE_OPTIONS(.label = "x"), &queue), EEXIST,
                  "label");
    require_error(rlq_configure(store, "jobs", QUEUE_OPTIONS(.flags = RLQ_QUEUE_TRANSIENT)), EINVAL,
                  "not transient");
    require_error(
        rlq_queue_open(store, "new", QUEUE_OPTIONS(.label = FORMAT("%sx", longest.text)), &queue),
        EINVAL, "55");
    require_error(rlq_exchange_open(store, "events",
                                    EXCHANGE_OPTIONS(.flags = RLQ_EXCHANGE_AUTO_DELETE),
                                    &(rlq_exchange *){NULL}),
                  EEXIST, "not auto-delete");
}

TEST(lifetimes, after_a_reboot_an_exchange_still_goes_with_its_last_binding)
{
    rlq_store *store = store_open(0);
    bind_queue(auto_delete_exchange(store, "events"), durable_open(store, "jobs"), "#");
    auto_delete_exchange(store, "never bound");
    store = power_cycle();
    require_eq(info_of(store).exchanges, 2);
    require_ok(rlq_drop(store, "jobs"));
    require(!exchange_exists(store, "events"));
    require_eq(info_of(power_cycle()).exchanges, 1);
}

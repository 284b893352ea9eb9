/* A publisher remembers where a key led. That must never change where its messages go. */
#include "support/exchanges.h"
#include "support/job_suite.h"

struct wiring {
    rlq_store *store;
    rlq_exchange *publisher;
    rlq_exchange *binder; /* Through another client. */
    rlq_queue *jobs;
};

static const uint32_t types[] = {RLQ_EXCHANGE_DIRECT, RLQ_EXCHANGE_FANOUT};

/* Several in a row, so that the later ones take the shortcut. */
static void require_only_route(rlq_exchange *publisher, const char *key, rlq_queue *queue)
{
    for (uint64_t tag = 0; tag < 3; tag++) {
        require_eq(publish(publisher, key, tag, SMALL), 1);
        consume_published(queue, tag, "events", key);
    }
}

/* The publisher has a shortcut from the key "a" to "jobs". */
static struct wiring wire(uint32_t type)
{
    struct wiring wiring = {.store = store_open(0)};
    wiring.publisher = exchange_open(store_open(0), "events", type);
    wiring.binder = exchange_open(wiring.store, "events", type);
    wiring.jobs = bind_queue(wiring.binder, queue_open(wiring.store, "jobs"), "a");
    require_only_route(wiring.publisher, "a", wiring.jobs);
    return wiring;
}

TEST(shortcuts, they_follow_binds_unbinds_and_drops)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct wiring wiring = wire(types[i]);
        rlq_queue *other = bind_queue(wiring.binder, owned_open(wiring.store, "other"), "a");
        require_eq(publish(wiring.publisher, "a", 7, SMALL), 2);
        consume(wiring.jobs, 7, SMALL);
        consume(other, 7, SMALL);

        require_ok(rlq_unbind(wiring.binder, BINDING(.destination = "jobs", .key = "a")));
        require_only_route(wiring.publisher, "a", other);
        require_empty(wiring.jobs);

        rlq_queue_close(other);
        other = owned_open(wiring.store, "other");
        require_eq(publish(wiring.publisher, "a", 8, SMALL), 0);
        require_only_route(wiring.publisher, "a", bind_queue(wiring.binder, other, "a"));
        require_eq(exchange_stats_of(wiring.store, "events").total_published, 10);

        require_ok(rlq_exchange_drop(wiring.store, "events"));
        require_error(try_publish(wiring.publisher, "a", 9, SMALL, NULL, NULL), EIDRM, "events");
        require_empty(other);
        stores_close_all();
    }
}

TEST(shortcuts, a_key_that_was_idle_through_a_change_follows_it_too)
{
    struct wiring wiring = wire(RLQ_EXCHANGE_DIRECT);
    require_ok(rlq_unbind(wiring.binder, BINDING(.destination = "jobs", .key = "a")));
    require_only_route(wiring.publisher, "b", bind_queue(wiring.binder, wiring.jobs, "b"));
    require_eq(publish(wiring.publisher, "a", 0, SMALL), 0);
}

TEST(shortcuts, they_follow_the_queue_s_settings)
{
    clocks_reset();
    struct wiring wiring = wire(RLQ_EXCHANGE_DIRECT);
    require_ok(rlq_configure(wiring.store, "jobs", QUEUE_OPTIONS(.max_messages = 1)));
    require_eq(publish(wiring.publisher, "a", 0, SMALL), 1);
    require_error(try_publish(wiring.publisher, "a", 1, SMALL, NO_WAIT, NULL), EAGAIN, "jobs");
    consume(wiring.jobs, 0, SMALL);

    require_ok(rlq_configure(wiring.store, "jobs", QUEUE_OPTIONS(.max_messages = RLQ_UNLIMITED)));
    require_only_route(wiring.publisher, "a", wiring.jobs);
    require_ok(rlq_configure(wiring.store, "jobs", QUEUE_OPTIONS(.ttl_ns = HOUR)));
    require_eq(publish(wiring.publisher, "a", 2, SMALL), 1);
    time_pass(2 * HOUR);
    require_empty(wiring.jobs);
}

TEST(shortcuts, they_keep_each_message_s_own_options)
{
    struct wiring wiring = wire(RLQ_EXCHANGE_DIRECT);
    PUBLISH(wiring.publisher, "a", 0, SMALL, .delay_ns = HOUR);
    PUBLISH(wiring.publisher, "a", 1, SMALL, LABELLED);
    for (uint64_t tag = 2; tag <= 3; tag++)
        PUBLISH(wiring.publisher, "a", tag, SMALL, .priority = 5);
    finish(wiring.jobs, 2, 1);
    finish(wiring.jobs, 3, 1);
    rlq_message labelled = take_exactly(wiring.jobs, 1, 1);
    require_label(inspect(wiring.jobs, &labelled).headers);
    require_states(wiring.store, "jobs", .taken = 1, .delayed = 1);
}

/* Whichever bytes choose a key's shortcut, some of these keys share one. */
TEST(shortcuts, keys_that_differ_in_any_one_byte_are_kept_apart)
{
    static const size_t lengths[] = {1, 16, 90, RLQ_MAX_KEY_BYTES};
    struct wiring wiring = wire(RLQ_EXCHANGE_DIRECT);
    rlq_queue *even = owned_open(wiring.store, "even");
    rlq_queue *odd = owned_open(wiring.store, "odd");
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        struct path key = text_repeat("k", lengths[i], "");
        bind_queue(wiring.binder, even, key.text);
        for (size_t at = 0; at < lengths[i]; at++) {
            struct path twin = key;
            twin.text[at] = 'x';
            bind_queue(wiring.binder, odd, twin.text);
            require_only_route(wiring.publisher, key.text, even);
            require_only_route(wiring.publisher, twin.text, odd);
            twin.text[at] = 'y';
            require_eq(publish(wiring.publisher, twin.text, 0, SMALL), 0);
        }
    }
}

/* Bad arguments, handles of the wrong kind and inherited handles are refused, and change nothing.
 */
#include "support/exchanges.h"
#include "support/suite.h"

#include <ringlane/stream.h>

#define LONGEST(letter) (text_repeat(letter, RLQ_MAX_KEY_BYTES, "").text)
#define TOO_LONG (text_repeat("x", RLQ_MAX_KEY_BYTES + 1, "").text)

static int try_open(rlq_store *store, const char *name, const rlq_exchange_options *options)
{
    rlq_exchange *untouched = NULL;
    int rc = rlq_exchange_open(store, name, options, &untouched);
    require(untouched == NULL);
    return rc;
}

TEST(exchange_arguments, bad_options_create_nothing)
{
    rlq_store *store = store_open(0);
    require_error(try_open(store, NULL, NULL), EINVAL, "name");
    require_error(try_open(store, "", NULL), EINVAL, "name");
    require_error(try_open(store, TOO_LONG, NULL), ENAMETOOLONG, "255");
    require_error(try_open(store, "e", &(rlq_exchange_options){0}), EINVAL, "struct_size");
    require_error(try_open(store, "e", EXCHANGE_OPTIONS(.flags = 1U << 30)), EINVAL, "flags");
    require_error(try_open(store, "e", EXCHANGE_OPTIONS(.type = 5)), EINVAL, "type");
    require_error(try_open(store, "e", EXCHANGE_OPTIONS(.alternate = TOO_LONG)), ENAMETOOLONG,
                  "255");
    require_error(try_open(store, "absent", EXCHANGE_OPTIONS(.flags = RLQ_EXCHANGE_EXISTING)),
                  ENOENT, "absent");
    require_error(rlq_exchange_open(store, "e", NULL, NULL), EINVAL, "");
    require_eq(info_of(store).exchanges, 0);
}

TEST(exchange_arguments, the_longest_names_and_keys_work_and_any_bytes_do)
{
    rlq_store *store = store_open(0);
    rlq_exchange *exchange =
        exchange_open_with(store, LONGEST("/"), EXCHANGE_OPTIONS(.alternate = LONGEST("\xff")));
    rlq_exchange *alternate = exchange_open(store, LONGEST("\xff"), RLQ_EXCHANGE_DIRECT);
    bind_queue(exchange, durable_open(store, LONGEST(" ")), LONGEST("."));
    bind_queue(alternate, durable_open(store, LONGEST(" ")), LONGEST("\n"));

    store = power_cycle();
    exchange = exchange_open(store, LONGEST("/"), 0);
    rlq_queue *queue = durable_open(store, LONGEST(" "));
    publish(exchange, LONGEST("."), 0, SMALL);
    consume_published(queue, 0, LONGEST("/"), LONGEST("."));
    publish(exchange, LONGEST("\n"), 1, SHARED);
    consume_published(queue, 1, LONGEST("/"), LONGEST("\n"));
}

TEST(exchange_arguments, a_bad_binding_is_neither_added_nor_removed)
{
    rlq_store *store = store_open(0);
    rlq_exchange *exchange = exchange_open(store, "events", RLQ_EXCHANGE_HEADERS);
    queue_open(store, "jobs");
    int (*const calls[])(rlq_exchange *, const rlq_binding *) = {rlq_bind, rlq_unbind};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
#define CALL(...) calls[i](exchange, BINDING(__VA_ARGS__))
        require_error(calls[i](exchange, NULL), EINVAL, "");
        require_error(calls[i](exchange, &(rlq_binding){.destination = "jobs"}), EINVAL,
                      "struct_size");
        require_error(CALL(.destination = NULL), EINVAL, "");
        require_error(CALL(.destination = ""), EINVAL, "");
        require_error(CALL(.destination = TOO_LONG), ENAMETOOLONG, "255");
        require_error(CALL(.destination = "jobs", .flags = 1U << 30), EINVAL, "flags");
        require_error(CALL(.destination = "jobs", .key = TOO_LONG), ENAMETOOLONG, "255");
        require_error(CALL(.destination = "jobs", .header_count = 1), EINVAL, "header");
        require_error(CALL(.destination = "jobs", WITH_HEADERS(VOID_HEADER(""))), EINVAL, "header");
        require_error(CALL(.destination = "jobs", WITH_HEADERS({"n", .type = 99})), EINVAL, "type");
        require_error(CALL(.destination = "absent"), ENOENT, "absent");
        require_error(CALL(.destination = "events"), ENOENT, "events");
        require_error(CALL(.destination = "jobs", .flags = RLQ_BIND_EXCHANGE), ENOENT, "jobs");
    }
    require_eq(binding_count(exchange), 0);
    require(info_of(store).queues == 1 && info_of(store).exchanges == 1);
}

TEST(exchange_arguments, a_stream_is_no_destination)
{
    rlq_stream *stream;
    require_ok(rlq_stream_open(store_open(0), "history", NULL, &stream));
    require_error(rlq_bind(events_open(), BINDING(.destination = "history")), EPROTOTYPE, "stream");
}

static void require_bad_publishes_fail(rlq_exchange *events)
{
    static const char large[RLQ_MAX_HEADER_BYTES];
#define REFUSED(...) rlq_publish(events, "a", "", 0, PUT_OPTIONS(__VA_ARGS__), NULL)
    require_error(rlq_publish(events, TOO_LONG, "", 0, NULL, NULL), ENAMETOOLONG, "255");
    require_error(rlq_publish(events, "a", NULL, 1, NULL, NULL), EINVAL, "NULL");
    require_error(rlq_publish(events, "a", "", SIZE_MAX, NULL, NULL), EMSGSIZE, "1 GiB");
    require_error(rlq_publish(events, "a", "", 0, &(rlq_put_options){0}, NULL), EINVAL,
                  "struct_size");
    require_error(REFUSED(.ids = &(uint64_t){0}), EINVAL, "ids");
    require_error(REFUSED(.flags = 1U << 30), EINVAL, "flags");
    require_error(REFUSED(.priority = 256), EINVAL, "255");
    require_error(REFUSED(.delay_ns = -1), EINVAL, "delay");
    require_error(REFUSED(.dedup_key = ""), EINVAL, "key");
    require_error(REFUSED(.header_count = 1), EINVAL, "header");
    require_error(REFUSED(WITH_HEADERS(VOID_HEADER(NULL))), EINVAL, "header");
    require_error(REFUSED(WITH_HEADERS({"n", RLQ_HEADER_STRING, 1, .data = NULL})), EINVAL,
                  "header");

    /* A put could carry this one, but the route counts as one more. */
    require_error(REFUSED(WITH_HEADERS({"n", RLQ_HEADER_BYTES, sizeof large - 7, .data = large})),
                  EMSGSIZE, "header");
}

TEST(exchange_arguments, a_bad_publish_is_refused_however_many_queues_would_get_it)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = exchange_open(store, "events", RLQ_EXCHANGE_HEADERS);
    rlq_queue *queues[2];
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        queues[i] = subscribe(store, "");
        require_bad_publishes_fail(events);
    }
    require_ok(rlq_publish(events, NULL, NULL, 0, NULL, NULL));
    consume_all(queues[0], 1, 0);
    consume_all(queues[1], 1, 0);
    require_eq(exchange_stats_of(store, "events").total_unroutable, 0);
}

TEST(exchange_arguments, a_bad_subscription_leaves_no_queue)
{
    rlq_store *store = store_open(0);
    rlq_queue *untouched = NULL;
    require_error(rlq_subscribe(store, NULL, "#", NULL, &untouched), EINVAL, "name");
    require_error(rlq_subscribe(store, "events", TOO_LONG, NULL, &untouched), ENAMETOOLONG, "255");
    require_error(rlq_subscribe(store, "events", "#", &(rlq_queue_options){0}, &untouched), EINVAL,
                  "struct_size");
    require_error(rlq_subscribe(store, "events", "#", QUEUE_OPTIONS(.alignment = 3), &untouched),
                  EINVAL, "power of two");
    require_error(rlq_subscribe(store, "events", "#", NULL, NULL), EINVAL, "");
    require(untouched == NULL);
    require_eq(info_of(store).queues, 0);
}

TEST(exchange_arguments, calls_that_inspect_need_somewhere_to_put_the_answer)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = events_open();
    require_error(rlq_exchange_stat(store, "events", NULL), EINVAL, "");
    require_error(rlq_exchange_stat(store, "events", &(rlq_exchange_stats){0}), EINVAL,
                  "struct_size");
    require_error(rlq_exchange_stat(store, NULL, OPTIONS(rlq_exchange_stats)), EINVAL, "name");
    require_error(rlq_exchange_drop(store, NULL), EINVAL, "name");
    require_error(rlq_list_exchanges(store, NULL, NULL), EINVAL, "");
    require_error(rlq_list_bindings(events, NULL, NULL), EINVAL, "");
}

TEST(exchange_arguments, calls_on_queues_refuse_an_exchange_s_handle)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = exchange_open(store, "events", RLQ_EXCHANGE_TOPIC);
    rlq_queue *handle = rlq_exchange_handle(events);
    rlq_queue *queue = subscribe(store, "#");
    rlq_message message = put_taken(queue, 0, SMALL);
    uint64_t id = put(queue, 1, SMALL);
    rlq_lane_stats lanes[RLQ_MAX_PRIORITY + 1];

    require_error(rlq_put(handle, "", 0, NULL), EINVAL, "");
    require_error(rlq_put_batch(handle, &(struct iovec){0}, 1, NULL, NULL), EINVAL, "");
    require_error(rlq_reserve(handle, 1, NULL, &(rlq_draft){0}), EINVAL, "");
    require_error(rlq_take(handle, 0, &(rlq_message){0}), EINVAL, "");
    require_error(rlq_take_batch(handle, 0, &(rlq_message){0}, 1, &(size_t){0}), EINVAL, "");
    require_error(rlq_ack(handle, &message), EINVAL, "");
    for (enum settlement how = 0; how < SETTLEMENTS; how++)
        require_error(settle(handle, &message, how), EINVAL, "");
    require_error(rlq_release_all(handle), EINVAL, "");
    require_error(rlq_ack_and_put(queue, &message, handle, "", 0, NULL), EINVAL, "");
    require_error(rlq_move(queue, id, handle), EINVAL, "");
    require_error(rlq_move_all(queue, RLQ_READY, 1, handle, NULL), EINVAL, "");
    require_error(rlq_peek(handle, id, OPTIONS(rlq_details)), EINVAL, "");
    require_error(rlq_purge(handle, RLQ_READY, NULL), EINVAL, "");
    require_error(rlq_stat_lanes(handle, lanes), EINVAL, "");
    require_error(rlq_schedule(handle, "a", "", 0, SCHEDULE_OPTIONS(.period_ns = HOUR)), EINVAL,
                  "");
    require_error(rlq_stat(store, "events", OPTIONS(rlq_queue_stats)), ENOENT, "events");

    require_eq(publish(events, "a", 2, SMALL), 1);
    require_states(store, rlq_queue_name(queue), .ready = 2, .taken = 1);
}

static int never_an_exchange(const rlq_exchange_stats *stats, void *context)
{
    (void)context;
    fail_at(HERE, "visited %s", stats->name);
}

static int never_a_binding(const rlq_binding *binding, void *context)
{
    (void)context;
    fail_at(HERE, "visited a binding to %s", binding->destination);
}

static void require_each_call_fails(rlq_store *store, rlq_exchange *events, int error,
                                    const char *words)
{
    const rlq_binding *binding = BINDING(.destination = "jobs", .key = "#");
    require_error(rlq_publish(events, "a", "", 0, NULL, NULL), error, words);
    require_error(rlq_bind(events, binding), error, words);
    require_error(rlq_unbind(events, binding), error, words);
    require_error(rlq_list_bindings(events, never_a_binding, NULL), error, words);
    require_error(rlq_sync(rlq_exchange_handle(events), 0, 0), error, words);
    require_error(try_open(store, "events", NULL), error, words);
    require_error(rlq_exchange_drop(store, "events"), error, words);
    require_error(rlq_exchange_stat(store, "events", OPTIONS(rlq_exchange_stats)), error, words);
    require_error(rlq_list_exchanges(store, never_an_exchange, NULL), error, words);
    require_error(rlq_subscribe(store, "events", "#", NULL, &(rlq_queue *){0}), error, words);
    rlq_exchange_close(events);
}

TEST(exchange_arguments, a_null_handle_is_refused_by_every_call)
{
    require_each_call_fails(NULL, NULL, EINVAL, "NULL");
    require_text(rlq_queue_name(NULL), "");
}

TEST(exchange_arguments, a_forked_child_needs_handles_of_its_own_and_harms_none_of_its_parent_s)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = exchange_open(store, "events", RLQ_EXCHANGE_TOPIC);
    rlq_queue *queues[] = {bind_queue(events, queue_open(store, "jobs"), "#"),
                           subscribe(store, "#")};
    publish(events, "a", 0, SHARED);

    pid_t child = child_fork();
    if (child == 0) {
        require_each_call_fails(store, events, ECHILD, "fork");
        rlq_queue_close(queues[1]);
        store_close(store);
        require_eq(publish(events_open(), "a", 1, SHARED), 2);
        _exit(0);
    }
    child_join(child);
    require_eq(publish(events, "a", 2, SHARED), 2);
    consume_all(queues[0], 3, SHARED);
    consume_all(queues[1], 3, SHARED);
}

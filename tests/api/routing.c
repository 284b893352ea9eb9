/*
 * Random binds, unbinds, drops and publishes, against a naive router. Each publisher is a client of
 * its own that keeps its handles, and some publish so seldom that thousands of changes pass
 * between. $RINGLANE_ROUTING_STEPS makes the runs longer.
 */
#include "support/naive_router.h"
#include "support/suite.h"

#include <stdlib.h>

enum {
    /* The first exchanges are never dropped, so that handles on them grow old. */
    LASTING_EXCHANGES = 4,
    /* The first queues outlive a power loss, and the others are owned. */
    LASTING_QUEUES = 2,
};

/* How many steps pass between the turns of each publisher. */
static const uint64_t pauses[] = {2, 31, 500, 4000};

struct client {
    rlq_store *store;
    rlq_exchange *exchanges[NAIVE_EXCHANGES];
};

static struct {
    uint64_t random;
    uint32_t exchange_count;
    size_t usual_bindings;
    struct naive_router model;
    struct client admin;
    struct client publishers[COUNT_OF(pauses)];
    rlq_queue *queues[NAIVE_QUEUES];
    uint64_t published, unroutable, fanned_out;
} run;

#define EXCHANGE_NAME(number) FORMAT("e%u", number)
#define QUEUE_NAME(number) FORMAT("q%u", number)

static uint32_t below(uint64_t bound)
{
    return (uint32_t)random_below(&run.random, bound);
}

static rlq_exchange *handle_of(struct client *client, uint32_t number)
{
    if (client->exchanges[number] == NULL) {
        client->exchanges[number] = exchange_open_with(
            client->store, EXCHANGE_NAME(number), EXCHANGE_OPTIONS(.flags = RLQ_EXCHANGE_EXISTING));
    }
    return client->exchanges[number];
}

static uint32_t any_exchange(void)
{
    uint32_t number;
    while (run.model.exchanges[number = below(run.exchange_count)].type == 0)
        continue;
    return number;
}

/* Few words, so that keys often match; wildcards are more common in bindings. */
static void invent_key(char *key, bool is_pattern, uint32_t max_words)
{
    static const char *const words[] = {"a", "a", "a", "b", "b", "ab", "", "a*", "*", "#"};
    char *end = stpcpy(key, "");
    for (uint32_t i = 0, count = below(max_words + 1); i < count; i++) {
        uint32_t word = is_pattern && below(4) == 0 ? 8 + below(2) : below(COUNT_OF(words));
        end = stpcpy(stpcpy(end, i > 0 ? "." : ""), words[word]);
    }
}

/* Changes ----------------------------------------------------------------- */

static struct naive_binding invent_binding(void)
{
    struct naive_binding binding = {.source = any_exchange()};
    uint32_t type = run.model.exchanges[binding.source].type;
    bool is_to_exchange = run.exchange_count > 1 && below(6) == 0;
    binding.flags = is_to_exchange ? RLQ_BIND_EXCHANGE : 0;
    binding.destination = is_to_exchange ? any_exchange() : below(NAIVE_QUEUES);
    invent_key(binding.key, true, type == RLQ_EXCHANGE_TOPIC ? 6 : 2);
    if (type != RLQ_EXCHANGE_HEADERS)
        return binding;

    binding.flags |= below(2) * RLQ_BIND_MATCH_ANY | below(2) * RLQ_BIND_MATCH_X;
    for (uint32_t name = 0; name < NAIVE_HEADER_NAMES; name++) {
        if (below(2) == 0) {
            binding.headers.each[binding.headers.count++] =
                (struct naive_header){name, below(NAIVE_HEADER_VALUES)};
        }
    }
    return binding;
}

static int call_with(int (*call)(rlq_exchange *, const rlq_binding *),
                     const struct naive_binding *binding)
{
    size_t order[NAIVE_HEADER_NAMES];
    rlq_header headers[NAIVE_HEADER_NAMES];
    random_order(&run.random, order, binding->headers.count);
    for (uint32_t i = 0; i < binding->headers.count; i++)
        headers[i] = naive_header_for_library(binding->headers.each[order[i]]);

    /* The busiest publisher makes some of the changes itself. */
    struct client *client = below(4) == 0 ? &run.publishers[0] : &run.admin;
    return call(handle_of(client, binding->source),
                BINDING(.flags = binding->flags, .key = binding->key, .headers = headers,
                        .header_count = binding->headers.count,
                        .destination = binding->flags & RLQ_BIND_EXCHANGE
                                           ? EXCHANGE_NAME(binding->destination)
                                           : QUEUE_NAME(binding->destination)));
}

/* Sometimes it adds one that is there, or removes one that is not. */
static void change_a_binding(void)
{
    size_t count = run.model.binding_count;
    bool is_bind = below(2 * run.usual_bindings) >= count;
    bool is_known = count > 0 && is_bind == (below(8) == 0);
    struct naive_binding binding = is_known ? run.model.bindings[below(count)] : invent_binding();
    if (is_bind) {
        naive_bind(&run.model, &binding);
        require_ok(call_with(rlq_bind, &binding));
    } else {
        require_eq(call_with(rlq_unbind, &binding),
                   naive_unbind(&run.model, &binding) ? 0 : -ENOENT);
    }
}

static void open_queue(uint32_t number)
{
    rlq_store *store = run.admin.store;
    run.queues[number] = number >= LASTING_QUEUES ? owned_open(store, QUEUE_NAME(number))
                         : number == 0            ? durable_open(store, QUEUE_NAME(number))
                                                  : queue_open(store, QUEUE_NAME(number));
}

static void replace_a_queue(void)
{
    uint32_t number = below(NAIVE_QUEUES);
    if (number < LASTING_QUEUES || below(2) == 0)
        require_ok(rlq_drop(run.admin.store, QUEUE_NAME(number)));
    rlq_queue_close(run.queues[number]);
    naive_drop_queue(&run.model, number);
    open_queue(number);
}

static void create_exchange(uint32_t number, uint32_t type)
{
    uint32_t alternate = below(2) == 0 ? below(run.exchange_count) : number;
    run.model.exchanges[number].type = type;
    run.model.exchanges[number].alternate = alternate != number ? alternate : NO_ALTERNATE;
    run.admin.exchanges[number] = exchange_open_with(
        run.admin.store, EXCHANGE_NAME(number),
        EXCHANGE_OPTIONS(.type = type,
                         .alternate = alternate != number ? EXCHANGE_NAME(alternate) : NULL));
}

static void close_dropped(struct client *client, uint32_t number)
{
    if (client->exchanges[number] != NULL)
        require_eq(try_publish(client->exchanges[number], "a", 0, SMALL, NULL, NULL), -EIDRM);
    rlq_exchange_close(client->exchanges[number]);
    client->exchanges[number] = NULL;
}

static void create_or_drop_an_exchange(void)
{
    uint32_t number = LASTING_EXCHANGES + below(run.exchange_count - LASTING_EXCHANGES);
    if (run.model.exchanges[number].type == 0) {
        create_exchange(number, RLQ_EXCHANGE_DIRECT + below(4));
        return;
    }
    require_ok(rlq_exchange_drop(run.admin.store, EXCHANGE_NAME(number)));
    naive_drop_exchange(&run.model, number);
    close_dropped(&run.admin, number);
    for (size_t i = 0; i < COUNT_OF(run.publishers); i++)
        close_dropped(&run.publishers[i], number);
}

static void change_something(void)
{
    uint32_t dice = below(200);
    if (dice < 2)
        replace_a_queue();
    else if (dice < 4 && run.exchange_count > LASTING_EXCHANGES)
        create_or_drop_an_exchange();
    else
        change_a_binding();
}

/* Checks ------------------------------------------------------------------ */

static void publish_and_compare(struct client *client)
{
    uint32_t exchange = any_exchange();
    char key[32];
    invent_key(key, false, below(2) == 0 ? 2 : 7);
    struct naive_headers message = {.count = below(NAIVE_HEADER_NAMES + 1)};
    rlq_header headers[NAIVE_HEADER_NAMES];
    for (uint32_t i = 0; i < message.count; i++) {
        message.each[i].name = below(NAIVE_HEADER_NAMES);
        message.each[i].value = below(NAIVE_HEADER_VALUES);
        headers[i] = naive_header_for_library(message.each[i]);
    }

    uint64_t tag = run.published++;
    uint32_t expected = naive_route(&run.model, exchange, key, &message);
    uint32_t count =
        PUBLISH(handle_of(client, exchange), key, tag, below(100) ? SMALL : 16 * KIB,
                .flags = RLQ_PUT_ASYNC, .headers = headers, .header_count = message.count);
    if (count != (uint32_t)__builtin_popcount(expected)) {
        fail_at(HERE, "message %lu, '%s' on e%u, reached %u queues and not the set %#x", tag, key,
                exchange, count, expected);
    }
    /* With the count right, a stray copy would leave one of these without its own. */
    struct path name = path_format("%s", EXCHANGE_NAME(exchange));
    for (uint32_t i = 0; i < NAIVE_QUEUES; i++) {
        if (expected >> i & 1)
            consume_published(run.queues[i], tag, name.text, key);
    }
    run.unroutable += count == 0;
    run.fanned_out += count > 1;
}

static void compare_through_a_new_client(int publishes)
{
    struct client fresh = {.store = store_open(0)};
    for (int i = 0; i < publishes; i++)
        publish_and_compare(&fresh);

    uint64_t counts[NAIVE_EXCHANGES] = {0};
    for (size_t i = 0; i < run.model.binding_count; i++)
        counts[run.model.bindings[i].source]++;
    for (uint32_t i = 0; i < run.exchange_count; i++) {
        require_eq(exchange_exists(fresh.store, EXCHANGE_NAME(i)),
                   run.model.exchanges[i].type != 0);
        if (run.model.exchanges[i].type != 0) {
            require_eq(binding_count(handle_of(&fresh, i)), counts[i]);
            require_eq(exchange_stats_of(fresh.store, EXCHANGE_NAME(i)).bindings, counts[i]);
        }
    }
    for (uint32_t i = 0; i < NAIVE_QUEUES; i++)
        require_empty(run.queues[i]);
    store_close(fresh.store);
}

/* Runs -------------------------------------------------------------------- */

static void attach(void)
{
    run.admin = (struct client){.store = store_open(0)};
    for (size_t i = 0; i < COUNT_OF(run.publishers); i++)
        run.publishers[i] = (struct client){.store = store_open(0)};
    for (uint32_t i = 0; i < NAIVE_QUEUES; i++)
        open_queue(i);
}

static void take_steps(uint64_t steps)
{
    for (uint64_t step = 0; step <= steps; step++) {
        change_something();
        for (size_t i = 0; i < COUNT_OF(pauses); i++) {
            for (uint64_t j = 0; step % pauses[i] == 0 && j < MIN(pauses[i] / 2, 50U); j++)
                publish_and_compare(&run.publishers[i]);
        }
        if (step % 1000 == 999)
            compare_through_a_new_client(20);
        if (below(3000) == 0)
            require_ok(rlq_compact(run.admin.store));
    }
}

/* The exchanges take the four types in turn, from `first_type`. */
static void run_with(uint32_t first_type, uint32_t exchange_count, size_t usual_bindings)
{
    const char *steps = getenv("RINGLANE_ROUTING_STEPS");
    run.random = random_seed();
    run.exchange_count = exchange_count;
    run.usual_bindings = usual_bindings;
    attach();
    for (uint32_t i = 0; i < exchange_count; i++)
        create_exchange(i, RLQ_EXCHANGE_DIRECT + (first_type - RLQ_EXCHANGE_DIRECT + i) % 4);
    take_steps(steps != NULL ? strtoull(steps, NULL, 10) : 4000);
    require_sound(run.admin.store);
    note("%lu published: %lu to no queue, %lu to several", run.published, run.unroutable,
         run.fanned_out);
    require_ge(run.fanned_out, run.published / 20);

    power_off();
    for (uint32_t i = LASTING_QUEUES; i < NAIVE_QUEUES; i++)
        naive_drop_queue(&run.model, i);
    attach();
    compare_through_a_new_client(200);
    take_steps(200);
}

TEST(routing, a_direct_exchange_agrees_with_the_naive_router)
{
    run_with(RLQ_EXCHANGE_DIRECT, 1, 60);
}

TEST(routing, a_fanout_exchange_agrees_with_the_naive_router)
{
    run_with(RLQ_EXCHANGE_FANOUT, 1, 4);
}

TEST(routing, a_topic_exchange_agrees_with_the_naive_router)
{
    run_with(RLQ_EXCHANGE_TOPIC, 1, 40);
}

TEST(routing, a_headers_exchange_agrees_with_the_naive_router)
{
    run_with(RLQ_EXCHANGE_HEADERS, 1, 12);
}

TEST(routing, a_network_with_cycles_and_alternates_agrees_with_the_naive_router)
{
    run_with(RLQ_EXCHANGE_DIRECT, NAIVE_EXCHANGES, 60);
}

TEST(routing, several_keys_reach_each_queue_once_and_the_alternate_only_if_none_matches)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = exchange_open_with(
        store, "events", EXCHANGE_OPTIONS(.type = RLQ_EXCHANGE_DIRECT, .alternate = "rest"));
    rlq_queue *rest = bind_queue(exchange_open(store, "rest", 0), owned_open(store, "rest"), "y");
    rlq_queue *both = bind_queue(events, bind_queue(events, owned_open(store, "both"), "a"), "b");
    uint64_t body = 7;
    uint32_t count;
    require_ok(
        rlq_publish_keys(events, (const char *[]){"x", "a", "b"}, 3, &body, 8, NULL, &count));
    require_eq(count, 1);
    consume_published(both, 7, "events", "x");
    require_eq(publish(events, "x", 0, SMALL), 0);
    require_ok(rlq_publish_keys(events, (const char *[]){"x", "y"}, 2, &body, 8, NULL, NULL));
    consume_published(rest, 7, "events", "x");

    require_error(rlq_publish_keys(events, NULL, 0, &body, 8, NULL, NULL), EINVAL, "one key");
    require_error(rlq_publish_keys(events, (const char *[]){"a", NULL}, 2, &body, 8, NULL, NULL),
                  EINVAL, "NULL");
}

#define OPAQUE_HEADER(text)                                                                        \
    {                                                                                              \
        "table", RLQ_HEADER_OPAQUE, 2, .data = (text)                                              \
    }

TEST(routing, opaque_headers_equal_only_their_like_and_tell_any_bindings_apart)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = owned_open(store, "jobs");
    for (uint32_t type = RLQ_EXCHANGE_DIRECT; type <= RLQ_EXCHANGE_HEADERS; type++) {
        rlq_exchange *exchange = exchange_open(store, FORMAT("%u", type), type);
        require_ok(
            rlq_bind(exchange, BINDING(.destination = "jobs", WITH_HEADERS(OPAQUE_HEADER("\0a")))));
        require_ok(
            rlq_bind(exchange, BINDING(.destination = "jobs", WITH_HEADERS(OPAQUE_HEADER("ab")))));
        require_ok(rlq_unbind(exchange,
                              BINDING(.destination = "jobs", WITH_HEADERS(OPAQUE_HEADER("\0a")))));
        require_eq(PUBLISH(exchange, "", 0, SMALL, WITH_HEADERS(OPAQUE_HEADER("ab"))), 1);
        require_eq(PUBLISH(exchange, "", 0, SMALL, WITH_HEADERS(STRING_HEADER("table", "ab"))),
                   type != RLQ_EXCHANGE_HEADERS);
    }
    rlq_message message = take(queue);
    rlq_headers headers = inspect(queue, &message).headers;
    rlq_header header;
    require_ok(rlq_header_next(&headers, &header));
    require(header.type == RLQ_HEADER_OPAQUE && header.size == 2);
    require_text(header.data, "ab");
}

/* Exchanges, bindings and published messages through a power loss, a compaction and an export. */
#include "support/exchanges.h"
#include "support/suite.h"

#include <sys/mman.h>

static const size_t sizes[] = {PUBLISHED_SIZES};

#define PDF_REPORT                                                                                 \
    WITH_HEADERS(STRING_HEADER("x-format", "pdf"), INTEGER_HEADER("pages", 3), VOID_HEADER("seen"))
#define BY_HEADERS BINDING(.flags = RLQ_BIND_MATCH_X, .destination = "jobs", PDF_REPORT)

/* One exchange of each type, and around them much that must not come back. */
static void network_add(rlq_store *store)
{
    rlq_queue *jobs = durable_open(store, "jobs");
    rlq_queue *memory = queue_open(store, "memory");
    rlq_exchange *direct = exchange_open_with(
        store, "direct", EXCHANGE_OPTIONS(.type = RLQ_EXCHANGE_DIRECT, .alternate = "fanout"));
    rlq_exchange *events = exchange_open(store, "events", RLQ_EXCHANGE_TOPIC);
    bind_queue(direct, jobs, "work");
    bind_queue(exchange_open(store, "fanout", RLQ_EXCHANGE_FANOUT), memory, "");
    require_ok(rlq_bind(exchange_open(store, "headers", RLQ_EXCHANGE_HEADERS), BY_HEADERS));
    bind_queue(events, jobs, "both.#");
    bind_queue(events, memory, "both.*");
    bind_exchange(events, "headers", "report");
    for (size_t tag = 0; tag < COUNT_OF(sizes); tag++)
        require_eq(PUBLISH(events, "both.a", tag, sizes[tag], LABELLED), 2);

    subscribe(store, "#");
    bind_queue(events, durable_open(store, "replaced"), "#");
    require_ok(rlq_drop(store, "replaced"));
    durable_open(store, "replaced");
    for (int i = 0; i < 2; i++) {
        const char *name = i == 0 ? "dropped" : "replaced";
        bind_queue(exchange_open(store, name, RLQ_EXCHANGE_FANOUT), jobs, "");
        bind_exchange(events, name, "#");
        require_ok(rlq_exchange_drop(store, name));
    }
    exchange_open(store, "replaced", RLQ_EXCHANGE_DIRECT);
    bind_queue(events, jobs, "#");
    require_ok(rlq_unbind(events, BINDING(.destination = "jobs", .key = "#")));
}

static rlq_exchange *require_exchange(rlq_store *store, const char *name, uint32_t type,
                                      uint64_t bindings)
{
    rlq_exchange_stats stats = exchange_stats_of(store, name);
    require_eq(stats.type, type);
    require_eq(stats.bindings, bindings);
    require_eq(stats.total_published, 0);
    return exchange_open(store, name, type);
}

static void require_network(rlq_store *store)
{
    require(info_of(store).exchanges == 5 && info_of(store).queues == 3);
    rlq_exchange *direct = require_exchange(store, "direct", RLQ_EXCHANGE_DIRECT, 1);
    rlq_exchange *events = require_exchange(store, "events", RLQ_EXCHANGE_TOPIC, 3);
    rlq_exchange *headers = require_exchange(store, "headers", RLQ_EXCHANGE_HEADERS, 1);
    require_exchange(store, "fanout", RLQ_EXCHANGE_FANOUT, 1);
    require_exchange(store, "replaced", RLQ_EXCHANGE_DIRECT, 0);

    rlq_queue *jobs = durable_open(store, "jobs");
    for (size_t tag = 0; tag < COUNT_OF(sizes); tag++) {
        rlq_message message = take_exactly(jobs, tag, 1);
        rlq_details details = inspect(jobs, &message);
        require_text(FORMAT("%s %s", details.exchange, details.routing_key), "events both.a");
        require_label(details.headers);
        require_ok(rlq_ack(jobs, &message));
    }

    require_eq(publish(direct, "work", 0, SMALL), 1);
    consume_published(jobs, 0, "direct", "work");
    require_eq(publish(direct, "play", 1, SMALL), 1);
    consume_published(queue_open(store, "memory"), 1, "direct", "play");
    require_eq(PUBLISH(events, "report", 2, SMALL, PDF_REPORT), 1);
    consume_published(jobs, 2, "events", "report");
    require_eq(publish(events, "report", 3, SMALL), 0);
    require_eq(publish(events, "both.b", 4, SMALL), 2);
    require_ok(rlq_unbind(headers, BY_HEADERS));
    require_sound(store);
}

static void add_network(void)
{
    network_add(store_open(0));
}

TEST(exchange_reboot, what_has_returned_survives_a_power_loss)
{
    require_network(power_cycle_after(add_network));
}

static void add_network_and_compact(void)
{
    add_network();
    require_ok(rlq_compact(store_open(0)));
}

TEST(exchange_reboot, it_survives_a_compaction_of_live_memory_and_of_rebuilt_memory)
{
    require_ok(rlq_compact(power_cycle_after(add_network_and_compact)));
    require_network(power_cycle());
}

static void unbind_last(void)
{
    require_ok(rlq_unbind(events_open(), BINDING(.destination = "jobs", .key = "both.#")));
}

static void bind_last(void)
{
    bind_exchange(events_open(), "direct", "work");
}

static void drop_last(void)
{
    require_ok(rlq_exchange_drop(store_open(0), "headers"));
}

static void create_last(void)
{
    exchange_open(store_open(0), "new", RLQ_EXCHANGE_HEADERS);
}

TEST(exchange_reboot, each_change_after_a_compaction_is_on_disk_when_it_returns)
{
    power_cycle_after(add_network_and_compact);
    require_exchange(power_cycle_after(unbind_last), "events", RLQ_EXCHANGE_TOPIC, 2);
    require_exchange(power_cycle_after(bind_last), "events", RLQ_EXCHANGE_TOPIC, 3);
    require_exchange(power_cycle_after(drop_last), "events", RLQ_EXCHANGE_TOPIC, 2);
    require_exchange(power_cycle_after(create_last), "new", RLQ_EXCHANGE_HEADERS, 0);
}

static void publish_asynchronously(void)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = events_open();
    bind_queue(events, durable_open(store, "first"), "#");
    bind_queue(events, durable_open(store, "second"), "#");
    subscribe(store, "#");
    uint64_t ticket = 0;
    for (uint64_t tag = 0; tag < 500; tag++)
        PUBLISH(events, "a", tag, SMALL, .flags = RLQ_PUT_ASYNC, .ticket = &ticket);
    require_ok(rlq_sync(rlq_exchange_handle(events), ticket, PATIENCE_NS));
}

TEST(exchange_reboot, a_ticket_covers_every_durable_copy)
{
    rlq_store *store = power_cycle_after(publish_asynchronously);
    consume_all(durable_open(store, "first"), 500, SMALL);
    consume_all(durable_open(store, "second"), 500, SMALL);
}

/* Returns a file that holds an export of the network. */
static int network_export(void)
{
    rlq_store *store = store_open(0);
    network_add(store);
    int fd = require_system(memfd_create("export", 0));
    require_ok(rlq_export(store, fd, NULL));
    return fd;
}

static rlq_store *other_store(void)
{
    return store_open_at(IN_FIXTURE("other"), STORE_OPTIONS());
}

static int import_from(int fd, rlq_store *store)
{
    require_system(lseek(fd, 0, SEEK_SET));
    return rlq_import(store, fd, NULL);
}

TEST(exchange_reboot, an_import_binds_the_right_queues_in_a_store_that_has_had_others)
{
    int fd = network_export();
    rlq_store *other = other_store();
    for (int i = 0; i < 3; i++) {
        durable_open(other, "earlier");
        require_ok(rlq_drop(other, "earlier"));
    }
    require_ok(import_from(fd, other));
    require_network(other);
}

TEST(exchange_reboot, an_import_is_on_disk)
{
    require_ok(import_from(network_export(), other_store()));
    power_off();
    require_network(other_store());
}

TEST(exchange_reboot, an_import_that_fails_leaves_no_exchange)
{
    int fd = network_export();
    rlq_store *other = other_store();
    durable_open(other, "replaced");
    require_error(import_from(fd, other), EEXIST, "replaced");
    require(info_of(other).exchanges == 0 && info_of(other).queues == 1);

    require_ok(rlq_drop(other, "replaced"));
    require_system(ftruncate(fd, lseek(fd, 0, SEEK_END) - 1));
    require_error(import_from(fd, other), EUCLEAN, "");
    require(info_of(other).exchanges == 0 && info_of(other).queues == 0);
    power_off();
    require_eq(info_of(other_store()).exchanges, 0);
}

#include "tests/crash/audit.h"

#include "tests/crash/leaks.h"
#include "tests/crash/require.h"
#include "tests/crash/tracked.h"

#include <ringlane/admin.h>
#include <ringlane/exchange.h>
#include <ringlane/stream.h>

#include <inttypes.h>
#include <stdlib.h>

struct census {
    uint32_t published;    /* Known to be: the put returned, or someone saw the message. */
    uint32_t puts_unknown; /* The others that were in flight. */
    uint32_t acked;
    uint32_t acks_unknown;
    uint32_t missing;
    uint32_t last_missing;
};

static struct census take_census(uint32_t queue)
{
    struct census census = {0};
    for (uint32_t number = 0; number < the_ledger->entry_count; number++) {
        const struct entry *entry = &the_ledger->entries[number];
        if (entry->put_state == UNPUBLISHED || entry->queue != queue)
            continue;
        if (entry->put_state == PUTTING && entry->attempt == 0) {
            census.puts_unknown++;
            continue;
        }

        enum lease_state state = lease_state_of(entry->lease);
        census.published++;
        census.acked += state == ACKED;
        census.acks_unknown += state == ACKING;
        if (state == UNHELD || (state < ACKING && lease_is_of_the_dead(entry->lease))) {
            census.missing++;
            census.last_missing = number;
        }
    }
    return census;
}

static void fail_on_fault(const char *fault, void *context)
{
    (void)context;
    require_fail("rlq_check: %s", fault);
}

void audit_check(rlq_store *store)
{
    REQUIRE_OK(rlq_check(store, fail_on_fault, NULL));
}

void audit_drained(uint32_t queue, uint32_t first_since_stop)
{
    uint32_t unawares = 0;
    for (uint32_t actor = 0; actor < the_ledger->actor_count; actor++)
        unawares += the_ledger->actors[actor].doomed ? 0 : the_ledger->actors[actor].taking;

    struct census census = take_census(queue);
    REQUIRE(census.missing == 0 ||
                (census.missing <= unawares && census.last_missing < first_since_stop),
            "%u committed messages cannot be taken, such as message %u", census.missing,
            census.last_missing);
}

static void audit_batches(uint32_t queue)
{
    for (uint32_t number = 0; number < the_ledger->entry_count; number++) {
        const struct entry *entry = &the_ledger->entries[number];
        REQUIRE(entry->queue != queue || entry->attempt == 0 || entry->batch_before == 0 ||
                    entry[-1].attempt != 0,
                "message %u was put without the one before it in its batch", number);
    }
}

/* Only a discard can hide which way a call in flight went. */
static void audit_totals(uint32_t queue, const rlq_queue_stats *stats)
{
    struct census census = take_census(queue);
    REQUIRE(stats->ready == 0 && stats->taken == 0 &&
                (stats->memory_bytes == 0 || stats->dedup_keys > 0) &&
                stats->total_put == stats->total_acked + stats->total_dropped &&
                stats->waiting_consumers == 0 && stats->waiting_producers == 0,
            "the drained queue '%s' does not count as empty", stats->name);
    REQUIRE(stats->total_put >= census.published &&
                stats->total_put <= census.published + census.puts_unknown &&
                stats->total_acked >= census.acked &&
                stats->total_acked <= census.acked + census.acks_unknown,
            "queue '%s' counts %" PRIu64 " puts and %" PRIu64 " acks, not %u and %u", stats->name,
            stats->total_put, stats->total_acked, census.published, census.acked);
    if (stats->flags & RLQ_QUEUE_DROP_OLDEST)
        return;

    REQUIRE(stats->total_dropped == 0, "queue '%s' discarded messages", stats->name);
    audit_drained(queue, 0);
    audit_batches(queue);
}

static void audit_queue(rlq_store *store, uint32_t queue)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    if (REQUIRE_OK_OR(-ENOENT, rlq_stat(store, tracked_name(queue), &stats)) != 0) {
        REQUIRE(the_ledger->queues[queue].may_be_dropped || take_census(queue).published == 0,
                "queue '%s' has vanished", tracked_name(queue));
        return;
    }

    /* Otherwise rlq_check() would not have audited it. */
    REQUIRE(stats.handles == 0, "queue '%s' still has %u handles", stats.name, stats.handles);
    tracked_drain_queue(store, queue);
    REQUIRE_OK(rlq_stat(store, tracked_name(queue), &stats));
    audit_totals(queue, &stats);
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void audit_ids(uint32_t queue)
{
    uint64_t *ids = calloc(the_ledger->entry_count + 1, sizeof *ids);
    REQUIRE(ids != NULL, "out of memory");
    size_t count = 0;
    for (uint32_t number = 0; number < the_ledger->entry_count; number++) {
        if (the_ledger->entries[number].id != 0 && the_ledger->entries[number].queue == queue)
            ids[count++] = the_ledger->entries[number].id;
    }
    qsort(ids, count, sizeof *ids, compare_ids);
    for (size_t i = 1; i < count; i++)
        REQUIRE(ids[i] != ids[i - 1], "two messages have the id %" PRIu64, ids[i]);
    free(ids);
}

static int drop_queue(const rlq_queue_stats *stats, void *store)
{
    return rlq_drop(store, stats->name);
}

static int drop_stream(const rlq_stream_stats *stats, void *store)
{
    return rlq_drop(store, stats->name);
}

static int drop_exchange(const rlq_exchange_stats *stats, void *store)
{
    return rlq_exchange_drop(store, stats->name);
}

void audit_drop_everything(rlq_store *store)
{
    REQUIRE_OK(rlq_list(store, drop_queue, store));
    REQUIRE_OK(rlq_list_streams(store, drop_stream, store));
    REQUIRE_OK(rlq_list_exchanges(store, drop_exchange, store));
}

void audit_and_drain(rlq_store *store)
{
    audit_check(store);
    for (uint32_t queue = 0; queue < LEDGER_QUEUES; queue++) {
        audit_queue(store, queue);
        audit_ids(queue);
    }
}

uint32_t audit_and_empty(rlq_store *store)
{
    audit_and_drain(store);
    audit_check(store);
    audit_drop_everything(store);
    require_no_leaks(store);

    uint32_t delivered = 0;
    for (uint32_t number = 0; number < the_ledger->entry_count; number++)
        delivered += the_ledger->entries[number].attempt != 0;
    return delivered;
}

/*
 * A call on one message or queue touches few pages, however much else the store holds. A new client
 * has none of them mapped, so its page faults count them.
 */
#include "support/backlog.h"
#include "support/stream_suite.h"

#include <sys/resource.h>

#define BACKLOG 100000 /* Of KIB each: 200 segments or more. */
#define PROBES 10

static uint64_t faults(void)
{
    struct rusage usage;
    require_system(getrusage(RUSAGE_THREAD, &usage));
    return (uint64_t)usage.ru_minflt;
}

static rlq_store *roomy_store(void)
{
    if (SANITIZED)
        cr_skip_test("a sanitizer has page faults of its own");
    skip_unless_room_for(600 * MIB);
    clocks_reset();
    return store_open(GIB);
}

static void put_backlog(rlq_queue *queue, uint64_t ids[BACKLOG])
{
    for (uint64_t tag = 0; tag < BACKLOG; tag++)
        ids[tag] = PUT_ASYNC(queue, tag, KIB, .priority = tag % 10 == 0);
    require_ok(rlq_sync(queue, RLQ_EVERYTHING, PATIENCE_NS));
}

#define NO_TAG UINT64_MAX

/* With a sweep, which any call may have to make. */
static uint64_t faults_of_peek(uint64_t id, uint64_t tag)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue;
    require_ok(rlq_queue_open(store, "jobs", NULL, &queue));
    time_pass(SECOND);
    uint64_t before = faults();
    rlq_details details = {.struct_size = sizeof details};
    int rc = rlq_peek(queue, id, &details);
    uint64_t count = faults() - before;
    require_eq(rc, tag == NO_TAG ? -ENOENT : 0);
    if (rc == 0)
        require_eq(tag_in(&details), tag);
    store_close(store);
    return count;
}

static void require_cheap_peeks(const uint64_t ids[BACKLOG], uint64_t first)
{
    /* These free the segments that were emptied, of the journal too, which is done only once. */
    for (int sweep = 0; sweep < 2; sweep++)
        faults_of_peek(ids[first], first);
    for (uint64_t probe = 0; probe <= PROBES; probe++) {
        uint64_t tag = first + (BACKLOG - 1 - first) * probe / PROBES;
        require_le(faults_of_peek(ids[tag], tag), 100);
    }
    require_le(faults_of_peek(first > 0 ? ids[first - 1] : 1, NO_TAG), 100);
    require_le(faults_of_peek(UINT64_C(1) << 60, NO_TAG), 100);
}

static void require_cheap_misses(rlq_queue *queue, const uint64_t ids[BACKLOG])
{
    for (uint64_t tag = 2; tag < BACKLOG; tag += BACKLOG / PROBES) {
        require_ok(rlq_delete(queue, ids[tag]));
        require_le(faults_of_peek(ids[tag], NO_TAG), 100);
    }
}

/* Each tag that is a multiple of `period` comes `lag` puts late. */
static void require_cheap_strays(rlq_queue *queue, uint64_t period, uint64_t lag)
{
    static uint64_t ids[BACKLOG];
    for (uint64_t tag = 0; tag < BACKLOG + lag; tag++) {
        if (tag < BACKLOG)
            ids[tag] = PUT_ASYNC(queue, tag, KIB, .delay_ns = tag % period == 0 ? HOUR : 0);
        if (tag >= lag && (tag - lag) % period == 0)
            require_ok(rlq_kick(queue, ids[tag - lag]));
    }
    require_ok(rlq_sync(queue, RLQ_EVERYTHING, PATIENCE_NS));
    require_cheap_peeks(ids, 0);
    for (uint64_t tag = 0; tag < BACKLOG; tag += BACKLOG / PROBES)
        require_le(faults_of_peek(ids[tag], tag), 100);
    require_cheap_misses(queue, ids);
}

TEST(touched_pages, a_peek_skips_a_backlog_with_two_kicks_in_it)
{
    require_cheap_strays(queue_open(roomy_store(), "jobs"), BACKLOG / 2, BACKLOG / 3);
}

TEST(touched_pages, a_peek_skips_a_durable_backlog_of_which_a_tenth_came_late)
{
    require_cheap_strays(durable_open(roomy_store(), "jobs"), 10, BACKLOG / 10);
}

TEST(touched_pages, a_peek_skips_a_backlog_of_returned_messages)
{
    static uint64_t ids[BACKLOG];
    rlq_queue *queue = queue_open(roomy_store(), "jobs");
    for (uint64_t tag = 0; tag < BACKLOG; tag++) {
        rlq_message message = put_taken(queue, tag, KIB);
        ids[tag] = message.id;
        require_ok(rlq_release_after(queue, &message, HOUR));
    }
    for (uint64_t tag = 0; tag < BACKLOG; tag++)
        require_ok(rlq_kick(queue, ids[tag]));
    require_cheap_peeks(ids, 0);
    require_cheap_misses(queue, ids);
}

TEST(touched_pages, a_peek_skips_a_memory_queues_backlog)
{
    static uint64_t ids[BACKLOG];
    put_backlog(queue_open(roomy_store(), "jobs"), ids);
    require_cheap_peeks(ids, 0);
}

TEST(touched_pages, a_peek_skips_a_durable_backlog_after_a_reboot_and_with_its_front_gone)
{
    static uint64_t ids[BACKLOG];
    put_backlog(durable_open(roomy_store(), "jobs"), ids);
    require_cheap_peeks(ids, 0);

    rlq_queue *queue = durable_open(power_cycle(), "jobs");
    require_cheap_peeks(ids, 0);

    for (uint64_t tag = 0; tag < BACKLOG / 4; tag++)
        require_ok(rlq_delete(queue, ids[tag]));
    rlq_message first = take(queue); /* Frees the segments that it passes. */
    require_gone(queue, ids[0]);
    require_ok(rlq_release(queue, &first));
    require_cheap_peeks(ids, BACKLOG / 4);
}

static uint64_t faults_of_drop(const char *name)
{
    rlq_store *store = store_open(0);
    uint64_t before = faults();
    require_ok(rlq_drop(store, name));
    uint64_t count = faults() - before;
    store_close(store);
    return count;
}

TEST(touched_pages, a_drop_searches_only_where_its_queue_has_been)
{
    rlq_store *store = roomy_store();
    rlq_queue_close(queue_open(store, "alone"));
    uint64_t alone = faults_of_drop("alone");

    rlq_queue *small = queue_open(store, "small");
    put(small, 0, MIB);
    put_many(queue_open_greedy(store, "large"), 500, MIB);
    put(small, 1, MIB);
    rlq_queue_close(small);

    uint64_t used_bytes = info_of(store).used_bytes;
    require_le(faults_of_drop("small"), alone + 30);
    require_le(info_of(store).used_bytes, used_bytes - 2 * MIB);
}

TEST(touched_pages, neither_a_durable_put_nor_a_brief_look_reads_the_other_queues)
{
    store_close(roomy_store());
    rlq_store *store = store_open_at(fixture.store.text, NO_WAITS);
    for (int i = 0; i < 10000; i++)
        rlq_queue_close(durable_open(store, FORMAT("queue-%d", i)));
    rlq_queue *large = durable_open(store, "queue-1");
    for (uint64_t tag = 0; tag < BACKLOG; tag++)
        PUT_ASYNC(large, tag, KIB);
    store_close(store);

    uint64_t before = faults();
    store = store_open(0);
    rlq_store_info info = {.struct_size = sizeof info};
    require_ok(rlq_info_brief(store, &info));
    require(info.queues == 10000 && strcmp(info.path, fixture.store.text) == 0);
    put(durable_open(store, "queue-0"), 0, SMALL);
    store_close(store);
    require_le(faults() - before, 250);
}

/* As a new client, of a store that has just been swept. */
static uint64_t faults_of_info(rlq_store_info *info)
{
    rlq_store *store = store_open(0);
    (void)info_of(store);
    store_close(store);

    store = store_open(0);
    uint64_t before = faults();
    *info = info_of(store);
    uint64_t count = faults() - before;
    store_close(store);
    return count;
}

TEST(touched_pages, counting_the_bytes_in_use_skips_a_backlogs_segments)
{
    rlq_store *store = roomy_store();
    rlq_queue *queue = queue_open_greedy(store, "jobs");
    rlq_store_info info;
    uint64_t when_empty = faults_of_info(&info);

    put_many(queue, 4 * BACKLOG, KIB);
    require_le(faults_of_info(&info), when_empty + 25);
    require_ge(info.used_bytes, 4 * BACKLOG * KIB);
    require_eq(drain(queue), 4 * BACKLOG);
    require_le(info_of(store).used_bytes, 2 * MIB);
}

static rlq_store *store_of_closed_queues(void)
{
    store_close(roomy_store());
    rlq_store *store = store_open_at(fixture.store.text, NO_WAITS);
    for (int i = 0; i < 10000; i++) {
        rlq_queue *queue = durable_open(store, FORMAT("queue-%d", i));
        put(queue, 0, SMALL);
        rlq_queue_close(queue);
    }
    return store;
}

TEST(touched_pages, finding_the_largest_body_skips_the_records_of_closed_queues)
{
    store_close(store_of_closed_queues());
    rlq_queue *queue = queue_open_greedy(store_open(0), "large");
    uint64_t before = faults();
    require_error(rlq_reserve(queue, GIB - MIB, NULL, &(rlq_draft){0}), EMSGSIZE, "budget");
    require_le(faults() - before, 100);
}

TEST(touched_pages, weighing_the_log_skips_the_records_of_closed_queues)
{
    store_close(store_of_closed_queues());
    rlq_store_info info;
    require_le(faults_of_info(&info), 300);
}

TEST(touched_pages, among_many_queues_a_closing_client_still_compacts_after_a_drop)
{
    rlq_store *store = store_open_at(fixture.store.text, NO_WAITS);
    for (int i = 0; i < 1500; i++)
        rlq_queue_close(durable_open(store, FORMAT("queue-%d", i)));
    put_many(durable_open(store, "large"), 100, MIB);
    uint64_t compactions = info_of(store).log_compactions;
    store_close(store);

    store = store_open(0);
    require_ok(rlq_drop(store, "large"));
    store_close(store);
    require_eq(info_of(store_open(0)).log_compactions, compactions + 1);
}

static rlq_stream *long_stream(rlq_store *store, uint64_t entries, size_t size)
{
    rlq_stream *stream =
        stream_open_with(store, "events", STREAM_OPTIONS(.flags = RLQ_STREAM_MEMORY));
    append_range(stream, 1, entries, size);
    return stream;
}

static uint64_t faults_of_idle_claim(size_t expected)
{
    rlq_store *store = store_open(0);
    rlq_group *group = WORKERS(store);
    rlq_entry entries[2];
    size_t count;
    uint64_t before = faults();
    require_ok(rlq_group_claim_idle(group, "bob", CLAIM_OPTIONS(.min_idle_ns = HOUR), &NO_ID,
                                    entries, COUNT_OF(entries), &count));
    uint64_t spent = faults() - before;
    require_eq(count, expected);
    store_close(store);
    return spent;
}

TEST(touched_pages, a_claim_of_the_idle_skips_the_other_pending_entries)
{
    const uint64_t pending = 4 * (uint64_t)BACKLOG;
    rlq_store *store = roomy_store();
    long_stream(store, pending, 8);
    rlq_group *group = WORKERS(store);
    take_range(group, "ann", 1, pending);
    require_le(faults_of_idle_claim(0), 100);

    /* These leave hints that are too early, which one look corrects. */
    for (uint64_t n = 1; n <= pending; n += 100) {
        CLAIM(group, "ann", n, .idle_ns = 2 * HOUR);
        CLAIM(group, "ann", n, .idle_ns = 0);
    }
    faults_of_idle_claim(0);
    CLAIM(group, "ann", pending / 2, .idle_ns = 2 * HOUR);
    require_le(faults_of_idle_claim(1), 200);
}

static uint64_t faults_of_page(uint64_t from)
{
    rlq_store *store = store_open(0);
    rlq_group *group = WORKERS(store);
    rlq_entry_id cursor = NTH(from);
    rlq_entry entry;
    size_t count;
    uint64_t before = faults();
    require_ok(rlq_group_claim_idle(
        group, "bob", CLAIM_OPTIONS(.min_idle_ns = HOUR, .looks_left = &(uint64_t){10}), &cursor,
        &entry, 1, &count));
    uint64_t spent = faults() - before;
    require_id(cursor, NTH(from + 10));
    store_close(store);
    return spent;
}

TEST(touched_pages, a_page_of_pending_entries_skips_those_before_its_cursor)
{
    const uint64_t pending = 4 * (uint64_t)BACKLOG;
    rlq_store *store = roomy_store();
    long_stream(store, pending, 8);
    rlq_group *group = WORKERS(store);
    take_range(group, "ann", 1, pending - 100);
    require_le(faults_of_page(pending - 200), 100);

    /* A high id passes through many early slabs, and leaves hints that one look corrects. */
    for (uint64_t n = 1; n < pending - 200; n += 100) {
        ack_range(group, "ann", n, n);
        CLAIM(group, "ann", pending, .flags = RLQ_CLAIM_FORCE);
        ack_range(group, "ann", pending, pending);
        CLAIM(group, "ann", n, .flags = RLQ_CLAIM_FORCE);
    }
    faults_of_page(pending - 200);
    require_le(faults_of_page(pending - 200), 100);
}

static uint64_t faults_of_lag(uint64_t expected)
{
    rlq_store *store = store_open(0);
    rlq_group *group = WORKERS(store);
    uint64_t before = faults();
    require_eq(group_stats_of(group).lag, expected);
    uint64_t spent = faults() - before;
    store_close(store);
    return spent;
}

TEST(touched_pages, a_lag_reads_only_where_entries_were_deleted_since_the_last)
{
    rlq_store *store = roomy_store();
    rlq_stream *stream = long_stream(store, BACKLOG, KIB);
    require_ok(rlq_stream_delete(stream, NTH(BACKLOG - 1)));
    uint64_t lag = BACKLOG - 1;
    require_le(faults_of_lag(lag), 100);

    for (uint64_t n = 10; n < BACKLOG; n += 20, lag--)
        require_ok(rlq_stream_delete(stream, NTH(n)));
    faults_of_lag(lag);
    require_le(faults_of_lag(lag), 100);
    require_ok(rlq_stream_delete(stream, NTH(BACKLOG / 3)));
    require_le(faults_of_lag(lag - 1), 100);
}

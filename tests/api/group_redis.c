/* What groups and streams have for the sake of Redis's commands. */
#include "support/stream_suite.h"

#define UNKNOWN RLQ_UNLIMITED

#define require_read_count(group, expected) require_eq(group_stats_of(group).read_count, expected)

static rlq_entry take_acked(rlq_group *group, const char *consumer)
{
    rlq_entry entry;
    require_ok(rlq_group_take_acked(group, consumer, 0, &entry, 1, &(size_t){0}));
    return entry;
}

/* The entries that one sweep reports, with a minus before those that have gone. */
static struct path sweep(rlq_group *group, rlq_entry_id *cursor, const rlq_claim_options *options)
{
    rlq_entry entries[4];
    size_t count;
    require_ok(
        rlq_group_claim_idle(group, "bob", options, cursor, entries, COUNT_OF(entries), &count));
    struct path all = {""};
    for (size_t i = 0; i < count; i++)
        all = path_format("%s%s%lu ", all.text, entries[i].data != NULL ? "" : "-",
                          entries[i].id.sequence);
    return all;
}

#define require_swept(expected, ...)                                                               \
    require_text(sweep(group, &cursor, CLAIM_OPTIONS(__VA_ARGS__)).text, expected)

SIZED_STREAM_TEST(group_redis, an_acked_take_leaves_nothing_pending)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 3, size);
    take_range(group, "ann", 1, 2);
    require_ok(rlq_group_release(group, "ann", NTH(1)));
    for (uint64_t n = 1; n <= 3; n += 2) {
        rlq_entry entry = take_acked(group, "bob");
        require_entry_body(&entry, n, size);
    }
    require_no_work(group);
    require_consumers(group, "ann:1 bob:0 ");
    require_eq(group_stats_of(group).total_acked, 2);

    require_ok(rlq_group_seek(group, NTH(1), 0, UNKNOWN));
    require_id(take_acked(group, "bob").id, NTH(2));
    require_pending(group, 2, RLQ_TAKEN, "ann", 1);
}

STREAM_TEST(group_redis, a_consumer_is_added_only_once_it_gets_an_entry)
{
    rlq_group *group = WORKERS(store);
    require_no_work(group);
    require_error(rlq_group_claim(group, "bob", NTH(1), NULL, &(rlq_entry){0}), ENOENT, "");
    require_consumers(group, "");
    append_range(stream, 1, 1, size);
    take_nth(group, "ann", 1, 1);
    CLAIM(group, "bob", 1);
    require_consumers(group, "ann:0 bob:1 ");
}

STREAM_TEST(group_redis, a_skip_only_goes_onward)
{
    rlq_group *group = WORKERS(store, .flags = RLQ_GROUP_COUNTED, .read_count = 7);
    append_range(stream, 1, 5, size);
    require_ok(rlq_group_skip(group, NTH(3)));
    require_ok(rlq_group_skip(group, NTH(1)));
    require_read_count(group, 7);
    take_range(group, "ann", 4, 5);
}

STREAM_TEST(group_redis, a_dropped_consumer_takes_its_entries_with_it)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 3, size);
    take_range(group, "ann", 1, 2);
    take_nth(group, "bob", 3, 1);
    uint64_t dropped = 0;
    require_ok(rlq_group_drop_consumer(group, "ann", &dropped));
    require(dropped == 2 && group_stats_of(group).total_dropped == 2);
    require_error(rlq_group_drop_consumer(group, "ann", NULL), ENOENT, "ann");
    require_no_work(group);
    require_group_states(group, .taken = 1);
    require_consumers(group, "bob:1 ");
}

STREAM_TEST(group_redis, a_sweep_with_a_limit_counts_its_looks_and_drops_what_has_gone)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 8, size);
    take_range(group, "ann", 1, 8);
    CLAIM(group, "ann", 3, .idle_ns = DAY);
    CLAIM(group, "ann", 7, .idle_ns = DAY);
    require_ok(rlq_stream_delete(stream, NTH(2)));

    rlq_entry_id cursor = NO_ID;
    uint64_t looks = 5;
    require_swept("-2 3 ", .flags = RLQ_CLAIM_DROP_GONE, .min_idle_ns = HOUR, .looks_left = &looks);
    require_id(cursor, NTH(6));
    require_eq(looks, 0);
    looks = 5;
    require_swept("7 ", .min_idle_ns = HOUR, .looks_left = &looks);
    require_id(cursor, NO_ID);
    require_eq(looks, 2);
    require_consumers(group, "ann:5 bob:2 ");
    require_eq(group_stats_of(group).total_dropped, 1);
}

STREAM_TEST(group_redis, a_consumer_claims_its_own_again_but_for_those_that_have_gone)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 4, size);
    take_range(group, "bob", 1, 4);
    CLAIM(group, "ann", 2);
    require_ok(rlq_stream_delete(stream, NTH(3)));
    time_pass(HOUR);

    rlq_entry_id cursor = NO_ID;
    require_swept("1 -3 4 ", .flags = RLQ_CLAIM_OWN);
    require_pending(group, 1, RLQ_TAKEN, "bob", 2);
    require_pending(group, 3, RLQ_TAKEN, "bob", 1);
    require(pending_of(group, NTH(1)).idle_ns < MINUTE);
    require_near(pending_of(group, NTH(3)).idle_ns, HOUR);
}

STREAM_TEST(group_redis, the_read_count_is_known_when_redis_would_know_it)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 6, size);
    require_read_count(group, UNKNOWN);
    take_range(group, "ann", 1, 2);
    require_read_count(group, 2);

    require_ok(rlq_stream_delete(stream, NTH(4)));
    take_nth(group, "ann", 3, 1);
    take_nth(group, "ann", 5, 1);
    require_read_count(group, UNKNOWN);
    take_nth(group, "ann", 6, 1);
    require_read_count(group, 6);

    require_ok(rlq_group_seek(group, NTH(4), 0, 70));
    take_nth(group, "ann", 5, 1);
    require_read_count(group, 71);
}

static int require_ids_two_to_four(const rlq_consumer_stats *stats, void *context)
{
    require_id(stats->min_id, NTH(2));
    require_id(stats->max_id, NTH(4));
    return *(int *)context;
}

RESTART_TEST(group_redis, counts_and_idle_times_of_any_size_outlast_the_memory)
{
    rlq_group *group = WORKERS(store, .flags = RLQ_GROUP_COUNTED, .read_count = INT64_MAX - 4);
    append_range(stream, 1, 5, size);
    take_acked(group, "ann");
    take_range(group, "ann", 2, 4);
    CLAIM(group, "ann", 3, .flags = RLQ_CLAIM_SET_ATTEMPTS, .attempts = INT64_MAX,
          .idle_ns = 20000 * DAY);

    group = WORKERS(restart(store, variant.restart));
    require_read_count(group, INT64_MAX);
    require_pending(group, 3, RLQ_TAKEN, "ann", INT64_MAX);
    require_near(pending_of(group, NTH(3)).idle_ns, 20000 * DAY);
    require_eq(rlq_list_consumers(group, require_ids_two_to_four, &(int){42}), 42);
    take_nth(group, "ann", 5, 1);
}

STREAM_TEST(group_redis, an_observer_holds_no_producer_back, .flags = RLQ_STREAM_LOSSLESS,
            .max_entries = 2)
{
    rlq_stream *observer =
        stream_open_with(store, "events", STREAM_OPTIONS(.flags = RLQ_STREAM_OBSERVER));
    append_range(stream, 1, 1, size);
    require_reads(observer, 1, 1);
    append_range(stream, 2, 10, size);
    require_missed(observer, 7);

    rlq_stream_stats stats = {.struct_size = sizeof stats};
    require_ok(rlq_stream_inspect(observer, &stats));
    require(stats.entries == 2 && stats.readers == 0);
    require_id(stats.history.last_id, NTH(10));
}

STREAM_TEST(group_redis, a_rough_trim_removes_whole_lots_or_all)
{
    append_range(stream, 1, 47, size);
    require_eq(TRIM(stream, .flags = RLQ_TRIM_ENTRIES, .max_entries = 38, .step = 10), 0);
    require_eq(TRIM(stream, .flags = RLQ_TRIM_ENTRIES, .max_entries = 37, .step = 10), 10);
    require_eq(trim_to(stream, 34), 3);
    require_eq(TRIM(stream, .flags = RLQ_TRIM_ID, .min_id = NTH(30), .step = 10), 7);
    require_eq(TRIM(stream, .flags = RLQ_TRIM_ENTRIES, .limit = 19, .step = 10), 10);
    require_events(store, 31, 47);
    require_eq(TRIM(stream, .flags = RLQ_TRIM_ID, .min_id = NTH(99), .step = 10), 17);
    require_error(rlq_stream_trim(stream, TRIM_OPTIONS(.flags = RLQ_TRIM_AGE, .step = 10), NULL),
                  EINVAL, "step");
}

STREAM_TEST(group_redis, a_check_tells_whether_a_handle_has_been_dropped)
{
    rlq_queue *group = rlq_group_handle(WORKERS(store));
    require_ok(rlq_queue_check(group));
    require_ok(rlq_queue_check(rlq_stream_handle(stream)));
    require_ok(rlq_drop(store, "events"));
    require_error(rlq_queue_check(group), EIDRM, "");
    require_error(rlq_queue_check(rlq_stream_handle(stream)), EIDRM, "");
}

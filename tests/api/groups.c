/* A group's position, its consumers, and taking and acking. */
#include "support/stream_suite.h"

#define require_progress(group, expected_position, expected_read, expected_lag)                    \
    do {                                                                                           \
        rlq_group_stats progress = group_stats_of(group);                                          \
        require_id(progress.position, expected_position);                                          \
        require_eq(progress.entries_read, expected_read);                                          \
        require_eq(progress.lag, expected_lag);                                                    \
    } while (0)

#define REOPEN(...) rlq_group_open(store, "events", "workers", GROUP_OPTIONS(__VA_ARGS__), &group)

STREAM_TEST(groups, settings_have_a_queues_defaults_and_those_that_are_given_must_match)
{
    rlq_group *group;
    require_error(REOPEN(.flags = RLQ_GROUP_EXISTING), ENOENT, "workers");
    require_ok(REOPEN(.flags = RLQ_GROUP_NEW));
    require_error(REOPEN(.flags = RLQ_GROUP_NEW), EEXIST, "workers");
    rlq_group_stats stats = group_stats_of(group);
    require_text(stats.name, "workers");
    require(stats.ttr_ns == 0 && stats.max_attempts == 20);
    require(stats.backoff == RLQ_BACKOFF_EXPONENTIAL && stats.backoff_ns == SECOND);
    require(stats.max_backoff_ns == 10 * MINUTE && stats.dead_letter[0] == '\0');

    require_ok(rlq_group_configure(group, GROUP_OPTIONS(.ttr_ns = HOUR)));
    require_ok(rlq_group_configure(group, GROUP_OPTIONS(.max_attempts = 3)));
    require_ok(REOPEN(.flags = RLQ_GROUP_EXISTING, .ttr_ns = HOUR, .max_attempts = 3));
    require_error(REOPEN(.ttr_ns = DAY), EEXIST, "ttr");
    require_error(REOPEN(.max_attempts = 20), EEXIST, "max_attempts");
    require_error(REOPEN(.dead_letter = "failed"), EEXIST, "dead");
    require_eq(info_of(store).queues, 0);
}

static int add_lag(const rlq_group_stats *stats, void *total)
{
    *(uint64_t *)total += stats->lag;
    return 0;
}

static int end_list(const rlq_group_stats *stats, void *calls)
{
    (void)stats;
    return ++*(int *)calls + 41;
}

STREAM_TEST(groups, each_starts_where_it_is_told_and_goes_its_own_way)
{
    append_range(stream, 1, 10, size);
    const rlq_group_options starts[] = {*GROUP_OPTIONS(), *GROUP_OPTIONS(.after = NTH(4)),
                                        *GROUP_OPTIONS(.flags = RLQ_GROUP_FROM_END),
                                        *GROUP_OPTIONS(.after = NTH(15))};
    static const uint64_t firsts[] = {1, 5, 11, 16};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        rlq_group_close(group_open_with(store, "events", FORMAT("%zu", i), &starts[i]));
    append_range(stream, 11, 20, size);

    uint64_t lag = 0;
    require_ok(rlq_list_groups(store, "events", add_lag, &lag));
    require_eq(lag, 20 + 16 + 10 + 5);
    require_eq(rlq_list_groups(store, "events", end_list, &(int){0}), 42);
    require_error(rlq_list_groups(store, "absent", add_lag, &lag), ENOENT, "absent");
    require_eq(events_stats(store).groups, COUNT_OF(starts));

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        /* Only a new group heeds where to start. */
        rlq_group *group = group_open_with(store, "events", FORMAT("%zu", i), &starts[2]);
        take_range(group, "ann", firsts[i], 20);
        require_no_work(group);
        ack_range(group, "ann", firsts[i], 20);
        require_progress(group, NTH(20), 20, 0);
    }
    require_events(store, 1, 20);
}

SIZED_STREAM_TEST(groups, batches_are_shared_out_in_order_and_whole)
{
    rlq_group *groups[] = {WORKERS(store), WORKERS(store_open(0))};
    for (uint64_t n = 1; n <= 300; n++)
        APPEND(stream, n, size, WITH_ID(NTH(n)), LABELLED);
    for (uint64_t n = 0, turn = 0; n < 300; turn++) {
        rlq_entry entries[37];
        size_t count;
        require_ok(rlq_group_take(groups[turn % 2], turn % 3 ? "ann" : "bob", 0, entries,
                                  COUNT_OF(entries), &count));
        for (size_t i = 0; i < count; i++) {
            require_entry_body(&entries[i], ++n, size);
            require_label(entries[i].headers);
            require(entries[i].number == n && entries[i].attempt == 1);
        }
        require_progress(groups[0], NTH(n), n, 300 - n);
        require_group_states(groups[1], .taken = n);
    }
}

STREAM_TEST(groups, an_ack_settles_what_it_can_and_tells_of_the_rest)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 7, size);
    take_range(group, "ann", 1, 4);
    take_range(group, "bob", 5, 6);
    size_t acked;
    const rlq_entry_id with_bobs[] = {NTH(2), NTH(5), NTH(1)};
    require_error(rlq_group_ack(group, "ann", with_bobs, 3, &acked), ETIMEDOUT, "");
    require_eq(acked, 2);
    const rlq_entry_id with_repeat[] = {NTH(3), NTH(3), NTH(7), NO_ID, NTH(4)};
    require_error(rlq_group_ack(group, "ann", with_repeat, 5, &acked), ENOENT, "pending");
    require_eq(acked, 2);
    require_error(try_ack(group, "stranger", NTH(5)), ETIMEDOUT, "");

    require_ok(rlq_group_ack(group, NULL, &NTH(5), 1, NULL));
    require_consumers(group, "ann:0 bob:1 ");
    require_eq(group_stats_of(group).total_acked, 5);
    take_nth(group, "ann", 7, 1);
}

STREAM_TEST(groups, a_consumer_keeps_its_entries_when_its_process_is_killed_or_its_handle_closes)
{
    append_range(stream, 1, 6, size);
    pid_t child = child_fork();
    if (child == 0) {
        take_range(WORKERS(store_open(0)), "ann", 1, 3);
        crash();
    }
    child_await_crash(child);
    rlq_group *group = WORKERS(store);
    take_range(group, "bob", 4, 5);
    rlq_group_close(group);
    time_pass(DAY);
    await(info_of(store).clients == 1);

    group = WORKERS(store);
    take_nth(group, "ann", 6, 1);
    require_consumers(group, "ann:4 bob:2 ");
    require_no_work(group);
    require_pending(group, 1, RLQ_TAKEN, "ann", 1);
    ack_range(group, "ann", 1, 3);
    ack_range(group, "bob", 4, 5);
}

static int note_idle_time(const rlq_consumer_stats *stats, void *idle_ns)
{
    *(int64_t *)idle_ns = stats->idle_ns;
    return 42;
}

static int64_t first_consumers_idle_ns(rlq_group *group)
{
    int64_t idle_ns = -1;
    require_eq(rlq_list_consumers(group, note_idle_time, &idle_ns), 42);
    return idle_ns;
}

STREAM_TEST(groups, consumers_are_listed_in_order_and_idle_since_their_latest_take_or_claim)
{
    rlq_group *group = WORKERS(store);
    static const char *const names[] = {"bob", "\xc3\xa9", "ann b", "Zed", "ann"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        require_ok(rlq_group_add_consumer(group, names[i]));
    require_error(rlq_group_add_consumer(group, "ann"), EEXIST, "ann");
    require_consumers(group, "Zed:0 ann:0 ann b:0 bob:0 \xc3\xa9:0 ");
    require_eq(group_stats_of(group).consumers, COUNT_OF(names));

    append_range(stream, 1, 2, size);
    time_pass(HOUR);
    take_nth(group, "ann", 1, 1);
    require_near(first_consumers_idle_ns(group), HOUR);
    take_nth(group, "Zed", 2, 1);
    time_pass(DAY);
    require_near(first_consumers_idle_ns(group), DAY);
    CLAIM(group, "Zed", 1);
    require_near(first_consumers_idle_ns(group), 0);
}

STREAM_TEST(groups, there_can_be_thousands_of_consumers)
{
    enum {
        CONSUMERS = 2000
    };
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, CONSUMERS, size);
    for (uint64_t n = 1; n <= CONSUMERS; n++)
        take_nth(group, FORMAT("consumer %lu", n), n, 1);
    require_eq(group_stats_of(group).consumers, CONSUMERS);
    for (uint64_t n = 1; n <= CONSUMERS; n++)
        ack_range(group, FORMAT("consumer %lu", n), n, n);
}

STREAM_TEST(groups, a_removed_consumers_entries_go_ahead_of_new_ones)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 3, size);
    take_nth(group, "ann", 1, 1);
    take_nth(group, "bob", 2, 1);
    uint64_t released = 0;
    require_ok(rlq_group_remove_consumer(WORKERS(store), "ann", &released));
    require_eq(released, 1);
    require_error(rlq_group_remove_consumer(group, "ann", NULL), ENOENT, "ann");
    require_consumers(group, "bob:1 ");
    require_group_states(group, .ready = 1, .taken = 1);
    require_error(try_ack(group, "ann", NTH(1)), ETIMEDOUT, "");

    take_nth(group, "bob", 1, 2);
    take_nth(group, "ann", 3, 1);
    require_consumers(group, "ann:1 bob:2 ");
}

STREAM_TEST(groups, lag_is_exact_wherever_among_many_segments_entries_are_deleted)
{
    enum {
        ENTRIES = 20000
    };
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, ENTRIES, 8);
    take_range(group, "ann", 1, 10);
    uint64_t lag = ENTRIES - 10;
    for (uint64_t n = ENTRIES; n > 11; n -= 1 + n / 4) {
        require_ok(rlq_stream_delete(stream, NTH(n)));
        require_eq(group_stats_of(group).lag, --lag);
    }
    take_nth(group, "ann", 11, 1);
    require_eq(group_stats_of(group).lag, lag - 1);
}

/* Most deletions are near the end, so that later segments have to inherit their sums. */
STREAM_TEST(groups, lag_is_exact_as_the_stream_grows_past_deletions_and_is_trimmed)
{
    enum {
        ROUNDS = 150,
        STEP = 100
    };
    bool is_gone[ROUNDS * STEP + 1] = {false};
    uint64_t random = random_seed();
    rlq_group *group = WORKERS(store);
    for (uint64_t last = STEP; last <= (uint64_t)ROUNDS * STEP; last += STEP) {
        append_range(stream, last - STEP + 1, last, 200);
        uint64_t n = last - random_below(&random, last % 700 == 0 ? last : STEP);
        if (random_below(&random, 4) == 0 && !is_gone[n]) {
            require_ok(rlq_stream_delete(stream, NTH(n)));
            is_gone[n] = true;
        }
        if (last % 4000 == 0) {
            TRIM(stream, .flags = RLQ_TRIM_ID, .min_id = NTH(last / 3));
            memset(is_gone, true, last / 3);
        }

        uint64_t position = random_below(&random, last);
        uint64_t lag = 0;
        for (n = position + 1; n <= last; n++)
            lag += !is_gone[n];
        require_ok(rlq_group_seek(group, NTH(position), 0, 0));
        require_eq(group_stats_of(group).lag, lag);
    }
}

/* The rival keeps sums, just as each deletion makes those wrong and each append adds to them. */
STREAM_TEST(groups, a_rivals_counts_never_leave_an_old_lag)
{
    enum {
        ENTRIES = 6000
    };
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, ENTRIES, 200);
    pid_t rival = child_fork();
    if (rival == 0) {
        for (group = WORKERS(store_open(STREAM_BUDGET_BYTES));;)
            group_stats_of(group);
    }
    for (uint64_t round = 1; round < ENTRIES; round++) {
        require_ok(rlq_stream_delete(stream, NTH(1 + round * 997 % ENTRIES)));
        append_range(stream, ENTRIES + round, ENTRIES + round, 200);
        require_eq(group_stats_of(group).lag, ENTRIES);
    }
    child_kill(rival);
}

STREAM_TEST(groups, lag_leaves_out_deleted_entries_and_missed_counts_trimmed_ones)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 100, size);
    require_progress(group, NO_ID, 0, 100);
    take_range(group, "ann", 1, 10);
    trim_to(stream, 70);
    require(group_stats_of(group).lag == 70 && group_stats_of(group).missed == 20);
    take_nth(group, "ann", 31, 1);

    static const uint64_t deleted[] = {31, 33, 34, 100};
    for (size_t i = 0; i < COUNT_OF(deleted); i++)
        require_ok(rlq_stream_delete(stream, NTH(deleted[i])));
    require_progress(group, NTH(31), 31, 66);
    require_ok(rlq_group_seek(group, NTH(32), 0, RLQ_UNLIMITED));
    require_progress(group, NTH(32), 34, 65);
    take_nth(group, "ann", 35, 1);
    require_progress(group, NTH(35), 35, 64);
    take_range(group, "ann", 36, 99);
    require_no_work(group);
    require(group_stats_of(group).lag == 0 && group_stats_of(group).missed == 20);

    rlq_group *late = group_open_with(store, "events", "late", NULL);
    take_nth(late, "ann", 32, 1);
    require_eq(group_stats_of(late).missed, 0);
}

STREAM_TEST(groups, a_seek_skips_or_repeats_entries_and_those_start_from_attempt_one)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 10, size);
    take_range(group, "ann", 1, 5);
    ack_range(group, "ann", 4, 4);
    require_eq(CLAIM(group, "ann", 3), 2);

    require_ok(rlq_group_seek(WORKERS(store), NTH(2), 0, RLQ_UNLIMITED));
    require_progress(group, NTH(2), 2, 8);
    require_group_states(group, .taken = 4);
    take_range(group, "bob", 3, 6);
    require_consumers(group, "ann:2 bob:4 ");
    require_error(try_ack(group, "ann", NTH(3)), ETIMEDOUT, "");

    require_ok(rlq_group_seek(group, NTH(8), 0, 3));
    require_progress(group, NTH(8), 8, 2);
    require_ok(rlq_group_seek(group, NTH(1), RLQ_SEEK_END, RLQ_UNLIMITED));
    require_progress(group, NTH(10), 10, 0);
    require_no_work(group);
    append_range(stream, 11, 11, size);
    take_nth(group, "bob", 11, 1);
    require_eq(group_stats_of(group).missed, 0);
}

STREAM_TEST(groups, a_dropped_one_leaves_nothing_to_its_successor)
{
    append_range(stream, 1, 3, size);
    rlq_group *other = group_open_with(store, "events", "other", NULL);
    rlq_group *dropped = WORKERS(store, .max_attempts = 2);
    take_nth(other, "ann", 1, 1);
    rlq_entry held = take_range(dropped, "ann", 1, 2);
    require_ok(rlq_group_drop(store, "events", "workers"));
    require_error(rlq_group_drop(store, "events", "workers"), ENOENT, "workers");
    require_error(rlq_group_drop(store, "absent", "workers"), ENOENT, "absent");
    require_eq(events_stats(store).groups, 1);
    require_entry_body(&held, 2, size);

    rlq_group *successor = WORKERS(store, .flags = RLQ_GROUP_NEW);
    require_error(try_take_entry(dropped, "ann", 0, &held), EIDRM, "dropped");
    require_consumers(successor, "");
    take_range(successor, "bob", 1, 3);
    require_pending(other, 1, RLQ_TAKEN, "ann", 1);

    require_ok(rlq_drop(store, "events"));
    stream_open_with(store, "events", NULL);
    require_eq(events_stats(store).groups, 0);
    require_error(try_take_entry(other, "ann", 0, &held), EIDRM, "dropped");
    require_group_states(WORKERS(store, .flags = RLQ_GROUP_NEW), 0);
}

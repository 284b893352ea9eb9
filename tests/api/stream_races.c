/* Processes that append to, read, trim and share out one stream at the same time. */
#include "support/stream_flow.h"
#include "support/stream_suite.h"

#define RACERS 4

/* The writers start once each of the `followers` has said that it is ready. */
static void race_writers_with(void (*follower)(rlq_store *store, size_t index), size_t followers,
                              size_t max_bytes)
{
    ledger_begin(max_bytes);
    pid_t children[RACERS + WRITERS];
    children_race(children, followers, follower);
    await(ledger->readers_ready == followers);
    children_race(children + followers, WRITERS, write_share);
    children_join(children, followers + WRITERS);
}

STREAM_TEST(stream_races, writers_get_the_rising_ids_that_readers_see)
{
    race_writers_with(read_along, 2, 4 * KIB);
    require_eq(ledger->missed, 0);
    for (uint64_t number = 1; number <= ENTRIES; number++) {
        rlq_entry entry = read_next(stream);
        require_id(entry.id, ledger->ids[entry_tag(&entry)]);
    }
    require_no_entry(stream);
}

STREAM_TEST(stream_races, overtaken_readers_account_for_every_entry_and_see_none_torn,
            .max_entries = 8)
{
    race_writers_with(read_along, 3, 128 * KIB);
    note("the readers missed %lu of %d", ledger->missed, 3 * ENTRIES);
    rlq_stream_stats stats = events_stats(store);
    require(stats.entries == 8 && stats.total_trimmed == ENTRIES - 8);
}

STREAM_TEST(stream_races, readers_of_a_lossless_stream_miss_nothing, .flags = RLQ_STREAM_LOSSLESS,
            .max_entries = 64)
{
    race_writers_with(read_along, 3, 16 * KIB);
    require_eq(ledger->missed, 0);
}

STREAM_TEST(stream_races, each_entry_goes_to_one_consumer_at_a_time)
{
    race_writers_with(work_along, RACERS, 4 * KIB);
    require_all_worked(store);
}

static bool is_written(rlq_store *store)
{
    return events_stats(store).history.entries_added == ENTRIES;
}

static void read_backward_and_delete(rlq_store *store, size_t index)
{
    uint64_t random = ledger->seed + index;
    rlq_stream *stream = events_handle(store);
    for (ledger->readers_ready++; !is_written(store);) {
        require_ok(rlq_stream_seek(stream, NO_ID, RLQ_SEEK_BACKWARD | RLQ_SEEK_END));
        rlq_entry entries[32];
        size_t count;
        for (uint64_t number = UINT64_MAX;
             rlq_stream_read(stream, 0, entries, COUNT_OF(entries), &count) == 0;) {
            int rc = rlq_stream_delete(stream, entries[random_below(&random, count)].id);
            require(rc == 0 || rc == -ENOENT);
            ledger->total += rc == 0;
            for (size_t i = 0; i < count; number = entries[i++].number) {
                entry_tag(&entries[i]);
                require(entries[i].number < number);
            }
        }
        require_no_entry(stream);
    }
}

STREAM_TEST(stream_races, backward_readers_that_delete_see_whole_entries_in_falling_order,
            .max_entries = 100)
{
    race_writers_with(read_backward_and_delete, 2, 16 * KIB);
    rlq_stream_stats stats = events_stats(store);
    require_eq(stats.total_deleted, ledger->total);
    require_eq(stats.entries + stats.total_trimmed + stats.total_deleted, ENTRIES);
    require_le(stats.entries, 100);
}

/* From a seek on, it must get consecutive entries, wherever retention had got to. */
static void rejoin_again_and_again(rlq_store *store, size_t index)
{
    (void)index;
    rlq_stream *stream = events_handle(store);
    ledger->readers_ready++;
    for (uint64_t number = 0; number < ENTRIES;) {
        require_ok(rlq_stream_seek(stream, NO_ID, 0));
        number = read_within(stream, PATIENCE_NS).number;
        for (int i = 0; i < 20 && number < ENTRIES; i++)
            require_eq(read_within(stream, PATIENCE_NS).number, ++number);
        if (number % 2)
            require_ok(rlq_stream_seek(stream, NO_ID, RLQ_SEEK_BACKWARD));
    }
}

STREAM_TEST(stream_races, a_reader_that_goes_back_in_a_lossless_stream_is_not_overtaken,
            .flags = RLQ_STREAM_LOSSLESS, .max_entries = 8)
{
    race_writers_with(rejoin_again_and_again, 1, KIB);
}

static void take_until_the_end(rlq_store *store, size_t index)
{
    (void)index;
    rlq_group *group = WORKERS(store);
    for (ledger->readers_ready++; group_stats_of(group).entries_read < ENTRIES;) {
        for (rlq_entry entry; try_take_entry(group, "ann", MILLISECOND, &entry) == 0;) {
            require_eq(++ledger->wins[entry_tag(&entry)], 1);
            require_ok(try_ack(group, "ann", entry.id));
        }
    }
}

STREAM_TEST(stream_races, a_group_that_is_overtaken_takes_or_misses_each_entry, .max_entries = 20)
{
    race_writers_with(take_until_the_end, 3, 16 * KIB);
    rlq_group_stats stats = group_stats_of(WORKERS(store));
    require_eq(stats.total_acked + stats.missed, ENTRIES);
}

/* Contests: each racer tries the same thing on entries 1 to CONTESTED, and one must win each. */
#define CONTESTED 5000

static void run_contest(void (*racer)(rlq_store *store, size_t index))
{
    ledger_begin(0);
    pid_t children[RACERS];
    children_race(children, RACERS, racer);
    children_join(children, RACERS);
}

static void score(uint64_t n, int rc, int error_of_losers)
{
    if (rc == 0)
        ledger->wins[n]++;
    else
        require_error(rc, error_of_losers, "");
}

static void require_one_winner_each(void)
{
    for (uint64_t n = 1; n <= CONTESTED; n++)
        require_eq(ledger->wins[n], 1);
}

static void append_given_ids(rlq_store *store, size_t index)
{
    rlq_stream *stream = events_handle(store);
    for (uint64_t n = 1; n <= CONTESTED; n++)
        score(n, try_append_nth(stream, n, index == 0 && n % 16 == 0 ? LARGE : SMALL), ERANGE);
}

static void delete_each(rlq_store *store, size_t index)
{
    rlq_stream *stream = events_handle(store);
    for (uint64_t i = 0; i < CONTESTED; i++) {
        uint64_t n = index % 2 ? 1 + i : 1 + (i ^ 7);
        score(n, rlq_stream_delete(stream, NTH(n)), ENOENT);
    }
}

STREAM_TEST(stream_races, one_writer_gets_a_given_id_and_one_deletes_it)
{
    run_contest(append_given_ids);
    require_one_winner_each();
    require_events(store, 1, CONTESTED);
    run_contest(delete_each);
    require_one_winner_each();
    rlq_stream_stats stats = events_stats(store);
    require(stats.entries == 0 && stats.body_bytes == 0 && stats.total_deleted == CONTESTED);
}

static void trim_by_steps(rlq_store *store, size_t index)
{
    rlq_stream *stream = events_handle(store);
    for (uint64_t keep = CONTESTED; keep >= 100; keep -= 2) {
        ledger->total +=
            TRIM(stream, .flags = 1U << (index == 2 ? 3 : index % 2), .max_entries = keep,
                 .max_bytes = keep * SMALL, .min_id = NTH(CONTESTED - keep + 1));
    }
}

STREAM_TEST(stream_races, trimmers_between_them_remove_no_more_than_one_would)
{
    append_range(stream, 1, CONTESTED, size);
    run_contest(trim_by_steps);
    require_eq(ledger->total, CONTESTED - 100);
    require_events(store, CONTESTED - 99, CONTESTED);
}

static void trim_or_delete(rlq_store *store, size_t index)
{
    rlq_stream *stream = events_handle(store);
    for (uint64_t n = 1; n <= CONTESTED; n++) {
        ledger->total += index % 2 ? rlq_stream_delete(stream, NTH(n)) == 0
                                   : TRIM(stream, .flags = RLQ_TRIM_ID, .min_id = NTH(n + 1));
    }
}

STREAM_TEST(stream_races, an_entry_is_trimmed_or_deleted_but_not_both)
{
    append_range(stream, 1, CONTESTED + 10, size);
    run_contest(trim_or_delete);
    require_eq(ledger->total, CONTESTED);
    rlq_stream_stats stats = events_stats(store);
    require_eq(stats.total_trimmed + stats.total_deleted, CONTESTED);
    require_eq(stats.body_bytes, 10 * size);
    require_events(store, CONTESTED + 1, CONTESTED + 10);
}

static void claim_each(rlq_store *store, size_t index)
{
    struct path name = path_format("claimer %zu", index);
    rlq_group *group = WORKERS(store);
    const rlq_claim_options *options = CLAIM_OPTIONS(.min_idle_ns = HOUR);
    rlq_entry entries[256];
    for (uint64_t n = 1; index > 0 && n <= CONTESTED; n++)
        score(n, rlq_group_claim(group, name.text, NTH(n), options, entries), EBUSY);

    rlq_entry_id cursor = NO_ID;
    do {
        size_t count;
        require_ok(rlq_group_claim_idle(group, name.text, options, &cursor, entries,
                                        COUNT_OF(entries), &count));
        for (size_t i = 0; i < count; i++)
            ledger->wins[entry_tag(&entries[i])]++;
    } while (id_precedes(NO_ID, cursor));
}

static void ack_each(rlq_store *store, size_t index)
{
    (void)index;
    rlq_group *group = WORKERS(store);
    for (uint64_t n = 1; n <= CONTESTED; n++)
        score(n, try_ack(group, NULL, NTH(n)), ENOENT);
}

STREAM_TEST(stream_races, one_claimer_gets_an_idle_entry_and_one_ack_counts)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, CONTESTED, size);
    take_range(group, "ann", 1, CONTESTED);
    time_pass(2 * HOUR);
    run_contest(claim_each);
    require_one_winner_each();
    require_group_states(group, .taken = CONTESTED);
    require_eq(group_stats_of(group).total_claimed, CONTESTED);

    run_contest(ack_each);
    require_one_winner_each();
    require_group_states(group, 0);
}

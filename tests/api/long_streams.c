/*
 * Memory streams that keep so much that their writers trim only whole segments. Each call that
 * could notice must find retention exact, so each is tried as the first look after some appends.
 */
#include "support/stream_flow.h"
#include "support/stream_suite.h"

/* About 60 of these fill a segment, and KEPT of them more than eight. */
#define SIZE UINT64_C(480)
#define KEPT UINT64_C(500)

/* Each round appends a step of entries: from a little of a segment to several. */
static const uint64_t steps[] = {2, 3, 5, 17, 29, 41, 59, 61, 67, 131, 250, 0};

/* The stream "events", and the entries that it ought to have. */
static rlq_store *store;
static rlq_stream *writer;
static uint64_t first, last;

static void open_events(rlq_stream_options options)
{
    options.struct_size = sizeof options;
    options.flags |= RLQ_STREAM_MEMORY;
    store = store_open(STREAM_BUDGET_BYTES);
    writer = stream_open_with(store, "events", &options);
    first = 1;
    last = 0;
}

static void append_more(uint64_t count)
{
    append_range(writer, last + 1, last + count, SIZE);
    last += count;
    first = MAX(first, less(last, KEPT) + 1);
}

static void open_full(uint32_t flags)
{
    open_events((rlq_stream_options){.flags = flags, .max_entries = KEPT});
    append_more(KEPT);
}

static rlq_stream *reader_at(rlq_entry_id id, uint32_t flags)
{
    rlq_stream *reader = events_handle(store);
    require_ok(rlq_stream_seek(reader, id, flags));
    return reader;
}

TEST(long_streams, a_stat_and_a_new_reader_find_the_count_exact)
{
    open_full(0);
    for (const uint64_t *step = steps; *step != 0; step++) {
        append_more(*step);
        rlq_stream_stats stats = events_stats(store);
        require_eq(stats.entries, KEPT);
        require_eq(stats.body_bytes, KEPT * SIZE);
        require_eq(stats.total_trimmed, first - 1);
        require_id(stats.first_id, NTH(first));

        append_more(*step);
        require_events(store, first, last);
    }
}

TEST(long_streams, a_reader_misses_exactly_what_is_over_the_limit)
{
    open_full(0);
    rlq_stream *reader = events_handle(store);
    require_reads(reader, 1, 1);
    for (const uint64_t *step = steps; *step != 0; step++) {
        append_more(*step);
        require_missed(reader, *step - 1);
        require_reads(reader, first, first);
    }
}

TEST(long_streams, a_backward_reader_ends_at_the_limit)
{
    open_full(0);
    for (const uint64_t *step = steps; *step != 0; step++) {
        uint64_t start = first + *step + 1;
        rlq_stream *reader = reader_at(NTH(start), RLQ_SEEK_BACKWARD);
        require_reads(reader, start, start);
        append_more(*step);
        require_reads(reader, first, first);
        require_no_entry(reader);
        rlq_stream_close(reader);
    }
}

TEST(long_streams, a_trim_counts_only_what_retention_has_left)
{
    open_full(0);
    for (const uint64_t *step = steps; *step != 0; step++) {
        append_more(KEPT - (last - first + 1) + *step);
        require_eq(TRIM(writer, .flags = RLQ_TRIM_ID, .min_id = NTH(last), .limit = *step), *step);
        first += *step;
        require_events(store, first, last);
    }
}

TEST(long_streams, a_trim_may_end_anywhere_in_a_segment)
{
    open_full(0);
    for (int round = 0; round < 150; round++) {
        require_eq(trim_to(writer, KEPT - 41), 41);
        first += 41;
        append_more(41);
    }
    require_events(store, first, last);
}

TEST(long_streams, a_trim_of_whole_segments_does_not_count_their_deleted_entries)
{
    open_full(0);
    for (uint64_t n = 50; n < KEPT; n += 100)
        require_ok(rlq_stream_delete(writer, NTH(n)));
    require_eq(TRIM(writer, .flags = RLQ_TRIM_ID, .min_id = NTH(KEPT)), KEPT - 6);
    require_events(store, KEPT, KEPT);
}

TEST(long_streams, a_higher_limit_brings_nothing_back)
{
    open_full(0);
    for (const uint64_t *step = steps; *step != 0; step++) {
        append_more(*step);
        require_ok(rlq_stream_configure(store, "events", STREAM_OPTIONS(.max_entries = 2 * KEPT)));
        require_events(store, first, last);
        require_ok(rlq_stream_configure(store, "events", STREAM_OPTIONS(.max_entries = KEPT)));
    }
}

TEST(long_streams, a_delete_neither_finds_nor_brings_back_what_is_over_the_limit)
{
    open_full(0);
    uint64_t deleted = 0;
    for (const uint64_t *step = steps; *step != 0; step++) {
        append_more(*step);
        require_error(rlq_stream_delete(writer, NTH(first - 1)), ENOENT, "");

        append_more(*step);
        require_ok(rlq_stream_delete(writer, NTH(last - 1)));
        rlq_stream_stats stats = events_stats(store);
        require_id(stats.first_id, NTH(first));
        require_eq(stats.entries, KEPT - 1);
        require_eq(stats.total_deleted, ++deleted);
        require_eq(stats.total_trimmed, first - deleted);

        append_more(KEPT); /* Until the gap has gone, the writer trims entry by entry. */
    }
    require_events(store, first, last);
}

TEST(long_streams, a_group_takes_lags_and_misses_by_the_limit)
{
    open_full(0);
    rlq_group *group = WORKERS(store);
    uint64_t taken = 0;
    for (const uint64_t *step = steps; *step != 0; step++) {
        append_more(*step);
        take_nth(group, "ann", first, 1);
        uint64_t pending = first;
        taken++;

        append_more(*step);
        rlq_entry entry;
        require_ok(rlq_group_claim(group, "bob", NTH(pending), NULL, &entry));
        require(entry.data == NULL);

        append_more(*step);
        rlq_group_stats stats = group_stats_of(group);
        require_eq(stats.lag, KEPT);
        require_eq(stats.missed, first - 1 - taken);
    }
}

TEST(long_streams, a_lossless_writer_waits_at_the_limit_and_no_sooner)
{
    const rlq_stream_options limits[] = {{.flags = RLQ_STREAM_LOSSLESS, .max_entries = KEPT},
                                         {.flags = RLQ_STREAM_LOSSLESS, .max_bytes = KEPT * SIZE}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        open_events(limits[i]);
        append_more(KEPT + 20);
        rlq_stream *reader = reader_at(NO_ID, 0);
        uint64_t next = first;
        for (const uint64_t *step = steps; *step != 0; step++) {
            last = append_until_full(writer, last + 1, SIZE);
            require_eq(last, next + KEPT);
            require_reads(reader, next, next + *step - 1);
            next += *step;
        }
        rlq_stream_close(reader);
        require_events(store, last - KEPT + 1, last);
        require_sound(store);
        require_ok(rlq_drop(store, "events"));
    }
}

/* The share has room for the limit and for one new segment, but for nothing over the limit. */
TEST(long_streams, what_is_over_the_limit_does_not_fill_the_share)
{
    open_full(0);
    uint64_t share_bytes = events_stats(store).memory_bytes + 33 * KIB;
    require_ok(
        rlq_stream_configure(store, "events", STREAM_OPTIONS(.max_memory_bytes = share_bytes)));
    append_more(4 * KEPT);
    require_events(store, first, last);
}

/* That entry carries its id, so the writer's bookmark does not pass it by itself. */
TEST(long_streams, the_entry_after_an_advance_overtakes_a_reader_at_the_start_of_a_segment)
{
    static rlq_entry_id ids[3 * KEPT];
    open_events((rlq_stream_options){.max_entries = KEPT});
    while (last < KEPT)
        ids[++last] = APPEND(writer, 0, SIZE, .flags = 0);

    for (uint64_t round = 0; last + 3 < COUNT_OF(ids); round++) {
        uint64_t end = last + 2 + (round % 3 == 0);
        rlq_stream *reader = reader_at(ids[end - KEPT], 0);
        while (last < end - 1)
            ids[++last] = APPEND(writer, 0, SIZE, .flags = 0);
        require_ok(
            rlq_stream_advance(writer, &(rlq_stream_history){.last_id.ms = ids[last].ms + 1}));
        ids[++last] = APPEND(writer, 0, SIZE, .flags = 0);
        require_missed(reader, 1);
        rlq_stream_close(reader);
    }
}

/* Mixed sizes --------------------------------------------------------------- */

#define KEPT_BYTES (200 * KIB)

/* A body in a block is rare enough that the stream is without one for most of the time. */
static size_t size_of(uint64_t n)
{
    return n % 1500 == 0 ? LARGE : n % 7 == 0 ? 0 : 16 + n * 37 % 900;
}

static uint64_t append_mixed(uint64_t count, uint64_t bytes)
{
    for (uint64_t end = last + count; last < end; bytes += size_of(last)) {
        last++;
        if (last % 5 == 0)
            APPEND(writer, last, size_of(last), LABELLED);
        else
            APPEND(writer, last, size_of(last), .flags = 0);
    }
    while (bytes > KEPT_BYTES)
        bytes -= size_of(first++);
    return bytes;
}

TEST(long_streams, the_bytes_are_exact_for_mixed_sizes_and_all_memory_comes_back)
{
    open_events((rlq_stream_options){.max_bytes = KEPT_BYTES});
    uint64_t bytes = append_mixed(2 * KEPT, 0);
    for (int lap = 0; lap < 12; lap++) {
        for (const uint64_t *step = steps; *step != 0; step++) {
            bytes = append_mixed(*step, bytes);
            rlq_stream *reader = events_handle(store);
            rlq_entry entry = read_next(reader);
            require_eq(entry.number, first);
            require_entry_body(&entry, first, size_of(first));
            rlq_stream_close(reader);

            bytes = append_mixed(*step, bytes);
            rlq_stream_stats stats = events_stats(store);
            require_eq(stats.body_bytes, bytes);
            require_eq(stats.entries, last - first + 1);
        }
        require_sound(store);
    }
    require_eq(trim_to(writer, 0), last - first + 1);
    require_eq(events_stats(store).memory_bytes, 0);
}

/* A race -------------------------------------------------------------------- */

#define RACED 1500

/* It goes for the oldest entry, and leaves the writers time to trim segments before the next. */
static void delete_oldest(rlq_store *own)
{
    rlq_stream *stream = events_handle(own);
    ledger->readers_ready++;
    for (rlq_stream_stats stats; (stats = events_stats(own)).history.entries_added < ENTRIES;) {
        int rc = rlq_stream_delete(stream, stats.first_id);
        require(rc == 0 || rc == -ENOENT);
        ledger->total += rc == 0;
        sleep_ns(20 * MICROSECOND);
    }
}

/* An entry that is deleted at the stream's start counts as missed. */
static void read_or_miss(rlq_store *own)
{
    rlq_stream *stream = events_handle(own);
    require_no_entry(stream);
    ledger->readers_ready++;
    for (uint64_t number = 0; number < ENTRIES;) {
        rlq_entry entry;
        size_t count;
        int rc = rlq_stream_read(stream, PATIENCE_NS, &entry, 1, &count);
        if (rc == -EOVERFLOW) {
            number += count;
            continue;
        }
        require_ok(rc);
        require_eq(entry.number, ++number);
        require_eq(++ledger->wins[entry_tag(&entry)], 1);
    }
}

static void follow(rlq_store *own, size_t index)
{
    if (index == 0)
        read_or_miss(own);
    else
        delete_oldest(own);
}

TEST(long_streams, racing_writers_a_reader_and_a_deleter_account_for_every_entry)
{
    open_events((rlq_stream_options){.max_entries = RACED});
    ledger_begin(2 * KIB);
    pid_t children[2 + WRITERS];
    children_race(children, 2, follow);
    await(ledger->readers_ready == 2);
    children_race(children + 2, WRITERS, write_share);
    children_join(children, COUNT_OF(children));

    append_mixed(RACED, 0);
    rlq_stream_stats stats = events_stats(store);
    require_eq(stats.entries, RACED);
    require_eq(stats.total_deleted, ledger->total);
    require_eq(stats.total_trimmed + stats.total_deleted, ENTRIES);
    require_eq(read_next(writer).number, ENTRIES + 1);
    require_eq(trim_to(writer, 0), RACED);
    stats = events_stats(store);
    require(stats.body_bytes == 0 && stats.memory_bytes == 0);
}

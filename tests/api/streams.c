/* Creating, listing and dropping streams; appending to them; and the ids that entries get. */
#include "support/stream_suite.h"

#define GIVEN_MS(given) .flags = RLQ_APPEND_GIVEN_MS, .id.ms = given

static uint64_t date_ms(void)
{
    return (uint64_t)(wall_now_ns() / MILLISECOND);
}

#define require_id_refused(stream, ...)                                                            \
    require_error(try_append(stream, 0, SMALL, APPEND_OPTIONS(__VA_ARGS__)), ERANGE, "id")

STREAM_TEST(streams, a_new_one_is_empty_and_has_no_limits)
{
    rlq_stream_stats stats = events_stats(store);
    require_text(stats.name, "events");
    require_text(rlq_queue_name(rlq_stream_handle(stream)), "events");
    require_eq(stats.flags, variant.flags);
    require_eq(stats.entries + stats.body_bytes + stats.history.entries_added, 0);
    require_eq(stats.readers + stats.groups, 0);
    require(stats.max_entries == 0 && stats.max_bytes == 0 && stats.max_age_ns == 0);
    require_eq(stats.max_memory_bytes, STREAM_BUDGET_BYTES / 2);
    require_id(stats.first_id, NO_ID);
    require_id(stats.history.last_id, NO_ID);
    require_no_entry(stream);
    require_eq(trim_to(stream, 0), 0);
    require(info_of(store).streams == 1 && info_of(store).queues == 0);
}

#define REOPEN(...) rlq_stream_open(store, "events", STREAM_OPTIONS(__VA_ARGS__), &stream)

STREAM_TEST(streams, settings_that_are_given_must_match, .max_entries = 5, .max_bytes = 600,
            .max_age_ns = DAY, .max_memory_bytes = MIB)
{
    require_ok(REOPEN());
    require_ok(REOPEN(.flags = RLQ_STREAM_LOSSY | RLQ_STREAM_NO_SPIN, .max_entries = 5,
                      .max_bytes = 600, .max_age_ns = DAY, .max_memory_bytes = MIB));
    require_error(REOPEN(.max_entries = 6), EEXIST, "max_entries");
    require_error(REOPEN(.max_entries = RLQ_UNLIMITED), EEXIST, "max_entries");
    require_error(REOPEN(.max_bytes = 601), EEXIST, "max_bytes");
    require_error(REOPEN(.max_age_ns = RLQ_FOREVER), EEXIST, "max_age");
    require_error(REOPEN(.max_memory_bytes = 2 * MIB), EEXIST, "max_memory_bytes");
    require_error(REOPEN(.flags = RLQ_STREAM_LOSSLESS), EEXIST, "");
    require_eq(REOPEN(.flags = RLQ_STREAM_MEMORY), variant.flags ? 0 : -EEXIST);

    require_ok(rlq_stream_configure(
        store, "events", STREAM_OPTIONS(.flags = RLQ_STREAM_LOSSLESS, .max_bytes = RLQ_UNLIMITED)));
    rlq_stream_stats stats = events_stats(store);
    require_eq(stats.flags, variant.flags | RLQ_STREAM_LOSSLESS);
    require(stats.max_entries == 5 && stats.max_bytes == 0 && stats.max_age_ns == DAY);
    require_error(REOPEN(.flags = RLQ_STREAM_LOSSY), EEXIST, "");
}

TEST(streams, an_open_can_wait_for_the_stream_to_be_created)
{
    rlq_store *store = store_open(0);
    rlq_stream *stream;
    require_error(REOPEN(.flags = RLQ_STREAM_EXISTING), ENOENT, "events");
    pid_t child = child_fork();
    if (child == 0) {
        store = store_open(0);
        child_stop();
        require_ok(REOPEN(.flags = RLQ_STREAM_EXISTING, .wait_ns = PATIENCE_NS));
        require_id(read_within(stream, PATIENCE_NS).id, NTH(1));
        _exit(0);
    }
    children_start(&child, 1);
    await_sleep(child);
    append_range(stream_open_with(store, "events", NULL), 1, 1, SMALL);
    child_join(child);
}

static int count_listed(const rlq_stream_stats *stats, void *entries)
{
    *(uint64_t *)entries += stats->entries;
    return 0;
}

static int end_list(const rlq_stream_stats *stats, void *calls)
{
    require_eq(stats->struct_size, sizeof *stats);
    return ++*(int *)calls + 41;
}

static int require_jobs(const rlq_queue_stats *stats, void *unused)
{
    (void)unused;
    require_text(stats->name, "jobs");
    return 0;
}

STREAM_TEST(streams, they_are_listed_apart_from_queues)
{
    put(queue_open(store, "jobs"), 0, SMALL);
    append_range(stream, 1, 10, size);
    append_range(stream_open_with(store, "../a b/\xe9\x98\x9f", NULL), 1, 200, size);
    uint64_t entries = 0;
    require_ok(rlq_list_streams(store, count_listed, &entries));
    require_eq(entries, 210);
    require_eq(rlq_list_streams(store, end_list, &(int){0}), 42);
    require_ok(rlq_list(store, require_jobs, NULL));
    require(info_of(store).streams == 2 && info_of(store).queues == 1);
}

SIZED_STREAM_TEST(streams, a_drop_leaves_what_was_read_readable_and_frees_the_name)
{
    append_range(stream, 1, 100, size);
    rlq_entry held = read_next(stream);
    require_ok(rlq_drop(store, "events"));
    require_error(rlq_stream_stat(store, "events", OPTIONS(rlq_stream_stats)), ENOENT, "events");

    rlq_stream *successor = stream_open_with(store, "events", NULL);
    require_no_entry(successor);
    append_range(successor, 2, 200, size);
    require_eq(read_next(successor).number, 1);
    require_entry_body(&held, 1, size);
    require_error(try_read(stream, 0), EIDRM, "dropped");

    require_ok(rlq_drop(store, "events"));
    require_working(queue_open(store, "events"));
}

STREAM_TEST(streams, bodies_of_every_size_come_back_whole_and_aligned)
{
    static const size_t sizes[] = {0, 1, 7, 16, 63, 2047, 2048, 2049, 65536, MIB + 1, 0, 9};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        APPEND(stream, i, sizes[i]);
        APPEND(stream, i, sizes[i], LABELLED);
    }
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        rlq_entry entry = read_next(stream);
        require_entry_body(&entry, i / 2, sizes[i / 2]);
        require_eq(entry.number, i + 1);
        require_eq((uintptr_t)entry.data % 16, 0);
        if (i % 2)
            require_label(entry.headers);
        else
            require_eq(rlq_header_next(&entry.headers, &(rlq_header){0}), -ENOENT);
    }
}

SIZED_STREAM_TEST(streams, a_draft_takes_its_place_and_its_id_at_commit)
{
    rlq_draft drafts[3];
    for (size_t i = 0; i < COUNT_OF(drafts); i++) {
        require_ok(rlq_stream_reserve(stream, size, APPEND_OPTIONS(LABELLED), &drafts[i]));
        body_write(drafts[i].data, i, size);
    }
    require_no_entry(stream);
    rlq_entry_id appended = APPEND(stream, 7, size, WITH_ID(ID(UINT64_MAX, 5)));
    rlq_entry_id id;
    drafts[2].size = 10;
    require_ok(rlq_stream_commit(stream, &drafts[2], &id));
    require_id(id, ID(UINT64_MAX, 6));
    require_ok(rlq_abort(rlq_stream_handle(stream), &drafts[1]));
    require_ok(rlq_stream_commit(stream, &drafts[0], NULL));
    require_error(rlq_stream_commit(stream, &drafts[0], NULL), EINVAL, "draft");

    require_id(read_next(stream).id, appended);
    for (size_t i = 0; i < 2; i++) {
        rlq_entry entry = read_next(stream);
        require_entry_body(&entry, i == 0 ? 2 : 0, i == 0 ? 10 : size);
        require_label(entry.headers);
    }
    require_no_entry(stream);
}

STREAM_TEST(streams, a_dead_writers_draft_is_never_seen_and_is_freed)
{
    uint64_t empty_bytes = events_stats(store).memory_bytes;
    pid_t child = child_fork();
    if (child == 0) {
        require_ok(rlq_stream_reserve(events_handle(store_open(0)), MIB, NULL, &(rlq_draft){0}));
        crash();
    }
    child_await_crash(child);
    time_pass(SECOND);
    await(events_stats(store).memory_bytes < empty_bytes + MIB);
    append_range(stream, 1, 3, size);
    require_events(store, 1, 3);
}

/* Ids --------------------------------------------------------------------- */

STREAM_TEST(streams, an_id_is_the_date_and_never_goes_back_with_it)
{
    uint64_t before_ms = date_ms();
    rlq_entry_id first = APPEND(stream, 1, size);
    require_between(first.ms, (int64_t)before_ms - 20, (int64_t)date_ms());
    require_eq(first.sequence, 0);

    date_shift(-DAY);
    for (uint64_t i = 1; i <= 3; i++) {
        time_pass(SECOND);
        require_id(APPEND(stream, 1, size), ID(first.ms, i));
    }
    date_shift(2 * DAY);
    rlq_entry_id later = APPEND(stream, 1, size);
    require_near((int64_t)(later.ms - first.ms) * MILLISECOND, DAY);
    require_eq(later.sequence, 0);
}

STREAM_TEST(streams, a_given_id_must_be_higher_than_any_before_even_one_that_is_gone)
{
    require_id_refused(stream, WITH_ID(NO_ID));
    require_id(APPEND(stream, 1, size, GIVEN_MS(0)), ID(0, 1));
    require_id(APPEND(stream, 2, size, GIVEN_MS(5)), ID(5, 0));
    require_id(APPEND(stream, 3, size, WITH_ID(ID(5, 9))), ID(5, 9));
    require_id(APPEND(stream, 4, size, GIVEN_MS(5)), ID(5, 10));
    for (int round = 0; round < 2; round++) {
        require_id_refused(stream, WITH_ID(ID(5, 10)));
        require_id_refused(stream, WITH_ID(ID(4, UINT64_MAX)));
        require_id_refused(stream, GIVEN_MS(4));
        trim_to(stream, 0);
    }
    require_id(APPEND(stream, 5, size, WITH_ID(ID(6, 0))), ID(6, 0));
    require_eq(read_next(stream).number, 5);
}

STREAM_TEST(streams, a_sequence_that_runs_out_carries_into_the_milliseconds)
{
    const uint64_t ms = UINT64_MAX / 2;
    APPEND(stream, 1, size, WITH_ID(ID(ms, UINT64_MAX)));
    require_id_refused(stream, GIVEN_MS(ms));
    require_id(APPEND(stream, 2, size), ID(ms + 1, 0));

    const rlq_entry_id expected[] = {{ms + 1, UINT64_MAX - 1}, {ms + 1, UINT64_MAX}, {ms + 2, 0}};
    rlq_entry_id ids[COUNT_OF(expected)];
    require_ok(try_append_batch(stream, 3, COUNT_OF(ids), size,
                                APPEND_OPTIONS(WITH_ID(expected[0]), .ids = ids), NULL));
    require_ok(rlq_stream_seek(stream, ID(ms + 1, 0), RLQ_SEEK_EXCLUSIVE));
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        require_id(ids[i], expected[i]);
        require_id(read_next(stream).id, expected[i]);
    }
}

SIZED_STREAM_TEST(streams, nothing_follows_the_largest_id)
{
    rlq_draft draft;
    require_ok(rlq_stream_reserve(stream, size, NULL, &draft));
    size_t count = SIZE_MAX;
    const rlq_append_options *options = APPEND_OPTIONS(WITH_ID(ID(UINT64_MAX, UINT64_MAX - 1)));
    require_error(try_append_batch(stream, 1, 3, size, options, &count), ERANGE, "id");
    require_eq(events_stats(store).entries, count);
    if (count < 2)
        APPEND(stream, 2, size, WITH_ID(LARGEST_ID));

    require_id_refused(stream);
    require_id_refused(stream, GIVEN_MS(UINT64_MAX));
    require_id_refused(stream, WITH_ID(LARGEST_ID));
    require_error(rlq_stream_commit(stream, &draft, NULL), ERANGE, "id");
    require_ok(rlq_abort(rlq_stream_handle(stream), &draft));

    for (uint32_t direction = 0; direction <= RLQ_SEEK_BACKWARD; direction++) {
        require_ok(rlq_stream_seek(stream, LARGEST_ID, direction));
        require_id(read_next(stream).id, LARGEST_ID);
    }
    require_ok(rlq_stream_seek(stream, LARGEST_ID, RLQ_SEEK_EXCLUSIVE));
    require_no_entry(stream);
    require_ok(rlq_stream_seek(stream, NO_ID, RLQ_SEEK_END));
    require_no_entry(stream);
    require_no_work(WORKERS(store, .after = LARGEST_ID));
    require_ok(rlq_stream_delete(stream, LARGEST_ID));
}

STREAM_TEST(streams, an_advance_raises_each_part_of_the_history_and_lowers_none)
{
    require_ok(rlq_stream_advance(stream, &(rlq_stream_history){NTH(10), 7, NTH(4)}));
    require_ok(rlq_stream_advance(stream, &(rlq_stream_history){NTH(2), 100, NO_ID}));
    require_error(rlq_stream_advance(stream, &(rlq_stream_history){NTH(20), 200, NTH(21)}), ERANGE,
                  "");
    rlq_stream_stats stats = events_stats(store);
    require_id(stats.history.last_id, NTH(10));
    require_id(stats.history.max_deleted_id, NTH(4));
    require(stats.history.entries_added == 100 && stats.entries == 0);

    require_id_refused(stream, WITH_ID(NTH(10)));
    require_id(APPEND(stream, 11, size, GIVEN_MS(1)), NTH(11));
    require_ok(rlq_stream_advance(stream, &(rlq_stream_history){.entries_added = 500}));
    append_range(stream, 12, 12, size);
    require_events(store, 11, 12);
    require_eq(read_next(stream).number, 101);
    require_eq(read_next(stream).number, 501);
}

STREAM_TEST(streams, an_advance_after_each_append_takes_little_memory)
{
    for (uint64_t n = 1; n <= 100; n++) {
        append_range(stream, n, n, size);
        require_ok(rlq_stream_advance(stream, &(rlq_stream_history){.last_id = NTH(n)}));
    }
    require_le(info_of(store).used_bytes, MIB);
    require_events(store, 1, 100);
}

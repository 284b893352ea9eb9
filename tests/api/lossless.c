/* Streams that hold their producers back for their slowest live reader. */
#include "support/stream_suite.h"

#define TEN_LOSSLESS .flags = RLQ_STREAM_LOSSLESS, .max_entries = 10

/* The limit may stop the append that would exceed it, or the one after. Returns the last entry. */
static uint64_t fill_for_reader_at(rlq_store *store, rlq_stream *stream, uint64_t unread,
                                   size_t size)
{
    uint64_t last = append_until_full(stream, events_stats(store).history.entries_added + 1, size);
    require_between(last - unread + 1, 10, 11);
    require_id(events_stats(store).first_id, NTH(unread));
    return last;
}

SIZED_STREAM_TEST(lossless, the_slowest_reader_sets_the_pace, TEN_LOSSLESS)
{
    rlq_stream *slow = events_handle(store);
    rlq_stream *fast = events_handle(store_open(0));
    require_no_entry(slow);
    require_no_entry(fast);
    require_eq(events_stats(store).readers, 2);
    for (uint64_t unread = 1, seen = 0; unread < 300; unread += 3) {
        uint64_t last = fill_for_reader_at(store, stream, unread, size);
        require_reads(fast, seen + 1, last);
        seen = last;
        require_reads(slow, unread, unread + 2);
        require_ok(rlq_stream_seek(slow, NTH(unread + 3), 0));
    }
}

STREAM_TEST(lossless, bytes_hold_a_producer_back_too, .flags = RLQ_STREAM_LOSSLESS,
            .max_bytes = 10 * LARGE)
{
    require_no_entry(stream);
    uint64_t last = fill_for_reader_at(store, stream, 1, LARGE);
    require_reads(stream, 1, last);
    require_no_entry(stream);
    fill_for_reader_at(store, stream, last + 1, LARGE);
}

STREAM_TEST(lossless, groups_and_handles_that_have_not_read_hold_nobody_back, TEN_LOSSLESS)
{
    events_handle(store);
    append_range(stream, 1, 1, size);
    take_nth(WORKERS(store), "ann", 1, 1);
    append_range(stream, 2, 100, size);
    require_eq(events_stats(store).readers, 0);
    require_events(store, 91, 100);
}

STREAM_TEST(lossless, a_late_reader_counts_from_where_it_joins_or_goes_back_to, TEN_LOSSLESS)
{
    append_range(stream, 1, 100, size);
    rlq_stream *reader = events_handle(store);
    require_ok(rlq_stream_seek(reader, NO_ID, RLQ_SEEK_END));
    append_range(stream, 101, 105, size);
    require_ok(rlq_stream_seek(reader, NTH(98), 0));
    require_reads(reader, 98, fill_for_reader_at(store, stream, 98, size));
}

STREAM_TEST(lossless, a_reader_lets_go_by_closing_seeking_backward_or_dying, TEN_LOSSLESS)
{
    rlq_stream *closing = events_handle(store);
    rlq_stream *turning = events_handle(store);
    require_no_entry(closing);
    require_no_entry(turning);
    pid_t child = child_fork();
    if (child == 0) {
        require_no_entry(events_handle(store_open(0)));
        child_stop();
        _exit(0);
    }
    child_await_stop(child);
    uint64_t last = fill_for_reader_at(store, stream, 1, size);

    rlq_stream_close(closing);
    require_ok(rlq_stream_seek(turning, NO_ID, RLQ_SEEK_BACKWARD | RLQ_SEEK_END));
    time_pass(MINUTE); /* One that is stopped is not dead. */
    require_eq(fill_for_reader_at(store, stream, 1, size), last);
    require_eq(events_stats(store).readers, 1);

    child_kill(child);
    require_ok(try_append(stream, last + 1, size,
                          APPEND_OPTIONS(WITH_ID(NTH(last + 1)), .timeout_ns = PATIENCE_NS)));
    append_range(stream, last + 2, 100, size);
    require_eq(events_stats(store).readers, 0);
    require_events(store, 91, 100);
}

STREAM_TEST(lossless, age_spares_what_is_unread_but_a_trim_does_not, .flags = RLQ_STREAM_LOSSLESS,
            .max_entries = 100, .max_age_ns = HOUR)
{
    append_range(stream, 1, 20, size);
    require_ok(rlq_stream_seek(stream, NTH(6), 0));
    time_pass(DAY);
    append_range(stream, 21, 22, size);
    await(events_stats(store).entries <= 17);
    require_events(store, 6, 22);

    require_eq(trim_to(stream, 12), 5);
    require_missed(stream, 5);
    require_reads(stream, 11, 22);
    require_no_entry(stream);
    time_pass(SECOND);
    await(events_stats(store).entries == 2);
}

STREAM_TEST(lossless, deleting_the_oldest_unread_entry_counts_as_a_miss, TEN_LOSSLESS)
{
    require_no_entry(stream);
    append_range(stream, 1, 3, size);
    require_ok(rlq_stream_delete(stream, NTH(1)));
    require_missed(stream, 1);
    require_reads(stream, 2, 3);
}

STREAM_TEST(lossless, it_can_be_turned_off_and_on_under_a_reader, TEN_LOSSLESS)
{
    require_no_entry(stream);
    uint64_t last = fill_for_reader_at(store, stream, 1, size);
    require_ok(rlq_stream_configure(store, "events", STREAM_OPTIONS(.flags = RLQ_STREAM_LOSSY)));
    append_range(stream, last + 1, 50, size);
    require_missed(stream, 40);
    require_ok(rlq_stream_configure(store, "events", STREAM_OPTIONS(.flags = RLQ_STREAM_LOSSLESS)));
    require_reads(stream, 41, fill_for_reader_at(store, stream, 41, size));
}

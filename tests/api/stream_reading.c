/* Seeking and reading in both directions, deleting, and readers that are overtaken. */
#include "support/stream_suite.h"

SIZED_STREAM_TEST(stream_reading, each_reader_gets_every_entry_at_its_own_pace)
{
    rlq_stream *slow = events_handle(store_open(0));
    for (uint64_t round = 0; round < 10; round++) {
        append_range(stream, 30 * round + 1, 30 * round + 30, size);
        require_reads(stream, 30 * round + 1, 30 * round + 30);
        require_no_entry(stream);
        require_reads(slow, round + 1, round + 1);
    }
    require_reads(slow, 11, 300);
    require_events(store, 1, 300);
    require_eq(events_stats(store).body_bytes, 300 * size);
}

STREAM_TEST(stream_reading, entries_are_read_in_place)
{
    append_range(stream, 1, 1, LARGE);
    append_range(stream, 2, 2, SMALL);
    rlq_stream *other = events_handle(store);
    for (int i = 0; i < 2; i++)
        require(read_next(stream).data == read_next(other).data);
}

STREAM_TEST(stream_reading, a_seek_lands_on_or_beside_its_id)
{
    enum {
        BACK = RLQ_SEEK_BACKWARD,
        BUT = RLQ_SEEK_EXCLUSIVE
    };
    const rlq_entry_id ids[] = {{10, 0}, {10, 5}, {20, 0}};
    static const struct {
        rlq_entry_id id;
        uint32_t flags;
        uint64_t number; /* Of the entry that is read first; 0 for none. */
    } cases[] = {
        {{0, 0}, 0, 1},
        {{0, 0}, BUT, 1},
        {{0, 0}, BACK, 0},
        {{0, 0}, BACK | BUT, 0},
        {{10, 0}, 0, 1},
        {{10, 0}, BUT, 2},
        {{10, 0}, BACK, 1},
        {{10, 0}, BACK | BUT, 0},
        {{10, 1}, 0, 2},
        {{10, 1}, BUT, 2},
        {{10, 1}, BACK, 1},
        {{10, UINT64_MAX}, BUT, 3},
        {{20, 0}, BUT, 0},
        {{20, 0}, BACK | BUT, 2},
        {{21, 0}, 0, 0},
        {{21, 0}, BACK, 3},
        {{10, 0}, RLQ_SEEK_END, 0},
        {{10, 0}, RLQ_SEEK_END | BACK, 3},
    };
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        APPEND(stream, i, size, WITH_ID(ids[i]));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        require_ok(rlq_stream_seek(stream, cases[i].id, cases[i].flags));
        if (cases[i].number == 0)
            require_no_entry(stream);
        else
            require_eq(read_next(stream).number, cases[i].number);
    }
}

STREAM_TEST(stream_reading, every_entry_of_a_long_stream_is_found_from_both_sides)
{
    enum {
        ENTRIES = 9000
    };
    append_range(stream, 1, 3000, size);
    trim_to(stream, 1);
    append_range(stream, 3001, ENTRIES, size);
    for (uint64_t n = 3001; n < ENTRIES; n++) {
        require_ok(rlq_stream_seek(stream, NTH(n), 0));
        require_reads(stream, n, n + 1);
        require_ok(rlq_stream_seek(stream, NTH(n + 1), RLQ_SEEK_BACKWARD | RLQ_SEEK_EXCLUSIVE));
        require_reads(stream, n, n - 1);
    }
    require_ok(rlq_stream_seek(stream, NO_ID, RLQ_SEEK_BACKWARD | RLQ_SEEK_END));
    require_reads(stream, ENTRIES, 3000);
    require_error(try_read(stream, RLQ_FOREVER), EAGAIN, "");
}

STREAM_TEST(stream_reading, a_reader_can_start_from_a_time)
{
    APPEND(stream, 1, size);
    time_pass(HOUR);
    uint64_t then_ms = (uint64_t)(wall_now_ns() / MILLISECOND);
    time_pass(HOUR);
    APPEND(stream, 2, size);
    require_ok(rlq_stream_seek(stream, ID(then_ms, 0), 0));
    require_eq(read_next(stream).number, 2);
}

STREAM_TEST(stream_reading, a_seek_to_the_end_or_beyond_holds_for_later_appends)
{
    rlq_stream *ahead = events_handle(store);
    append_range(stream, 1, 5, size);
    require_ok(rlq_stream_seek(stream, NTH(1), RLQ_SEEK_END));
    require_ok(rlq_stream_seek(ahead, NTH(2000), 0));
    append_range(stream, 6, 1000, size);
    require_no_entry(ahead);
    append_range(stream, 1001, 2001, size);
    require_reads(ahead, 2000, 2001);
    require_reads(stream, 6, 2001);
}

STREAM_TEST(stream_reading, after_a_seek_beyond_the_end_no_loss_goes_uncounted, .max_entries = 5)
{
    rlq_stream *ahead = events_handle(store);
    require_ok(rlq_stream_seek(ahead, NTH(51), 0));
    rlq_group *group = WORKERS(store, .after = NTH(50));
    append_range(stream, 1, 40, size);
    require_eq(group_stats_of(group).missed, 0);

    append_range(stream, 41, 110, size);
    size_t missed;
    require_error(rlq_stream_read(ahead, 0, &(rlq_entry){0}, 1, &missed), EOVERFLOW, "events");
    require_between(missed, 55, 105);
    require_reads(ahead, 106, 110);
    require_between(group_stats_of(group).missed, 55, 105);
    take_range(group, "ann", 106, 110);
    require_between(group_stats_of(group).missed, 55, 105);
}

SIZED_STREAM_TEST(stream_reading, deleted_entries_are_passed_over_in_silence)
{
    append_range(stream, 1, 300, size);
    require_reads(stream, 1, 1);
    for (uint64_t n = 300; n >= 2; n--) {
        if (n != 150 && n != 298)
            require_ok(rlq_stream_delete(stream, NTH(n)));
    }
    const rlq_entry_id absent[] = {NO_ID, NTH(0), NTH(2), NTH(300), NTH(301), LARGEST_ID};
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        require_error(rlq_stream_delete(stream, absent[i]), ENOENT, "");

    require_reads(stream, 150, 150);
    require_eq(read_next(stream).number, 298);
    require_no_entry(stream);
    require_ok(rlq_stream_seek(stream, NTH(297), RLQ_SEEK_BACKWARD));
    require_reads(stream, 150, 150);
    require_reads(stream, 1, 1);

    require_ok(rlq_stream_delete(stream, NTH(1)));
    rlq_stream_stats stats = events_stats(store);
    require(stats.entries == 2 && stats.body_bytes == 2 * size);
    require(stats.total_deleted == 298 && stats.total_trimmed == 0);
    require_id(stats.first_id, NTH(150));
    require_id(stats.history.max_deleted_id, NTH(300));
    require_id(stats.history.last_id, NTH(300));
}

SIZED_STREAM_TEST(stream_reading, an_overtaken_reader_is_told_once_how_much_it_missed,
                  .max_entries = 10)
{
    append_range(stream, 1, 10, size);
    require_reads(stream, 1, 3);
    append_range(stream, 11, 13, size);
    require_reads(stream, 4, 4);
    append_range(stream, 14, 15, size);
    require_missed(stream, 1);
    require_reads(stream, 6, 7);

    append_range(stream, 16, 500, size);
    require_missed(stream, 490 - 7);
    append_range(stream, 501, 502, size);
    require_missed(stream, 2);
    require_reads(stream, 493, 495);

    trim_to(stream, 0);
    require_missed(stream, 7);
    require_no_entry(stream);
    append_range(stream, 503, 503, size);
    require_reads(stream, 503, 503);
}

STREAM_TEST(stream_reading, only_a_forward_reader_can_be_overtaken, .max_entries = 10)
{
    rlq_stream *unused = events_handle(store);
    rlq_stream *sought = events_handle(store);
    rlq_stream *backward = events_handle(store);
    append_range(stream, 1, 20, size);
    require_ok(rlq_stream_seek(stream, NO_ID, 0));
    require_ok(rlq_stream_seek(sought, NO_ID, RLQ_SEEK_END));
    require_ok(rlq_stream_seek(backward, NTH(15), RLQ_SEEK_BACKWARD));
    require_reads(backward, 15, 14);

    append_range(stream, 21, 3000, size);
    require_no_entry(backward);
    require_reads(unused, 2991, 3000);
    require_missed(sought, 2970);
    require_ok(rlq_stream_seek(stream, NTH(5), 0));
    require_reads(stream, 2991, 3000);
}

SIZED_STREAM_TEST(stream_reading, what_was_read_outlasts_its_removal, .max_entries = 50)
{
    append_range(stream, 1, 50, size);
    rlq_stream *reader = events_handle(store_open(0));
    rlq_group *group = WORKERS(store);
    rlq_entry entries[2][50];
    size_t counts[2];
    require_ok(rlq_stream_read(reader, 0, entries[0], 50, &counts[0]));
    require_ok(rlq_group_take(group, "ann", 0, entries[1], 50, &counts[1]));
    ack_range(group, "ann", 1, counts[1]);
    require_ok(rlq_stream_delete(reader, NTH(1)));
    trim_to(reader, 0);

    append_range(stream, 51, 51 + MIB / size, size);
    churn(queue_open(store, "jobs"), size);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (size_t n = 1; n <= counts[i]; n++)
            require_entry_body(&entries[i][n - 1], n, size);
    }
}

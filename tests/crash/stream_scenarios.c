/* The scenarios with a stream and no group. */
#include "tests/crash/stream_scenarios.h"

#include "tests/crash/stream_audit.h"

#define KEPT_ENTRIES 6
#define AGE_NS (10 * SECOND)

/* Of LARGEST_INLINE: so many that a writer trims only whole segments. */
#define LONG_ENTRIES 70

/* The subject ---------------------------------------------------------------- */

static void create_stream(rlq_store *store, const struct scenario *scenario)
{
    chronicle_create(store, scenario->stream);
}

static void open_stream(struct stage *stage)
{
    scribe_open(SCRIBE, stage->store);
}

/* A reader that has begun must be able to go on, whatever has happened since. */
static void close_stream(struct stage *stage)
{
    if (SCRIBE->last != NULL)
        scribe_read_all(SCRIBE);
    scribe_close(SCRIBE);
}

/* A lossless stream does wait for a stopped reader, and the witness must not remain one itself. */
static void append_past(struct stage *stage)
{
    bool is_lossless = the_chronicle->options.flags & RLQ_STREAM_LOSSLESS;
    scribe_read_all(SCRIBE);
    uint32_t count = scribe_append(SCRIBE, IN_BLOCK, 2, 0);
    count += scribe_append(SCRIBE, LARGEST_INLINE, 3, 0);
    REQUIRE(count == 5 || (is_lossless && scribe_stat(stage->store).readers > 1),
            "an append is blocked: %s", rlq_last_error());
    REQUIRE(scribe_read_all(SCRIBE) > 0 || count == 0, "a read is blocked");
    if (is_lossless) {
        scribe_close(SCRIBE);
        scribe_open(SCRIBE, stage->store);
    }
}

static void audit_stream(rlq_store *store)
{
    stream_audit(store);
}

static const struct subject streams = {create_stream, open_stream, close_stream,
                                       append_past,   NULL,        audit_stream};

/* Acts ----------------------------------------------------------------------- */

ACT(append, scribe_append(SCRIBE, stage->size, 1, 0) == 1)
ACT(append_a_batch, scribe_append(SCRIBE, stage->size, 5, 0) == 5)
ACT(append_with_an_id, scribe_append(SCRIBE, stage->size, 2, RLQ_APPEND_GIVEN_ID) == 2)
ACT(append_with_a_time, scribe_append(SCRIBE, stage->size, 1, RLQ_APPEND_GIVEN_MS) == 1)
ACT(commit_a_draft, scribe_draft(SCRIBE, stage->size))
ACT(advance, scribe_advance(SCRIBE))
ACT(create_and_drop, scribe_create_and_drop(stage->store))
ACT(compact, desks_compact(stage->store))

ACT(read_one, scribe_read(SCRIBE, 1) == 1)
ACT(read_all, scribe_read_all(SCRIBE) > 0)
ACT(seek_and_read, scribe_seek(SCRIBE, NULL, 0), read_all(stage))
ACT(read_backwards, scribe_seek(SCRIBE, NULL, RLQ_SEEK_BACKWARD | RLQ_SEEK_END), read_all(stage))
ACT(seek_the_middle, scribe_seek(SCRIBE, middle_annal(), 0), read_one(stage))

static bool wait_for_an_entry(struct stage *stage)
{
    SCRIBE->timeout_ns = 80 * MICROSECOND;
    return scribe_read(SCRIBE, 1) == 0;
}

/* Its own handle is the reader that holds it back. */
static bool wait_for_the_reader(struct stage *stage)
{
    SCRIBE->timeout_ns = 80 * MICROSECOND;
    return !fill_segments(stage) && read_all(stage) && append(stage);
}

ACT(delete_the_middle, scribe_delete(SCRIBE, middle_annal()))
ACT(delete_the_last, scribe_delete(SCRIBE, &the_chronicle->annals[the_chronicle->last_confirmed]))
ACT(delete_the_second, scribe_delete(SCRIBE, annals_begin() + 1))
ACT(outgrow_the_stream, fill_many_segments(stage) && fill_many_segments(stage))
ACT(delete_an_early_one, scribe_delete(SCRIBE, annals_begin() + SEGMENTS_OF_ENTRIES / 2))
ACT(delete_and_fill, delete_the_middle(stage) && fill_many_segments(stage))
ACT(trim_by_id,
    scribe_trim(SCRIBE, (rlq_trim_options){.flags = RLQ_TRIM_ID,
                                           .min_id = id_unpack(middle_annal()->id)}) > 0)
ACT(trim_by_bytes,
    scribe_trim(SCRIBE, (rlq_trim_options){.flags = RLQ_TRIM_BYTES, .max_bytes = stage->size}) > 0)
ACT(outlast_the_age, sleep_ns(AGE_NS + SECOND), !read_all(stage))

/* Preparations --------------------------------------------------------------- */

PREPARATION(many_segments, fill_segments(stage))
PREPARATION(very_many_segments, fill_many_segments(stage))
PREPARATION(three_and_many, three_entries(stage), many_segments(stage))
PREPARATION(at_the_limit, three_entries(stage), three_entries(stage))
PREPARATION(with_a_gap, three_entries(stage), delete_the_middle(stage), append(stage))
PREPARATION(reading, three_entries(stage), read_one(stage))
PREPARATION(long_and_reading, reading(stage), fill_segments(stage), fill_segments(stage),
            fill_segments(stage))
PREPARATION(overtaken, reading(stage), many_segments(stage))
PREPARATION(with_a_history, with_a_gap(stage), advance(stage), trim_by_id(stage))

#define UNLIMITED .subject = (&streams)
#define COUNTED UNLIMITED, .stream = {.max_entries = KEPT_ENTRIES}
#define WEIGHED UNLIMITED, .stream = {.max_bytes = KEPT_ENTRIES * IN_BLOCK}
#define LONG UNLIMITED, .stream = {.max_entries = LONG_ENTRIES}
#define AGED UNLIMITED, .stream = {.max_age_ns = AGE_NS}
#define LOSSLESS UNLIMITED, .stream = {.flags = RLQ_STREAM_LOSSLESS, .max_entries = KEPT_ENTRIES}

const struct scenario stream_scenarios[] = {
    ONE(appending, nothing, append, SMALL, UNLIMITED),
    ONE(appending, three_entries, append, IN_BLOCK, UNLIMITED),
    BOTH(appending, three_entries, append_a_batch, UNLIMITED),
    ONE(appending, three_entries, append_with_an_id, IN_BLOCK, UNLIMITED),
    ONE(appending, three_entries, append_with_a_time, SMALL, UNLIMITED),
    ONE(appending, three_entries, commit_a_draft, SHARED_BODY, UNLIMITED),
    ONE(appending, nothing, fill_segments, SMALL, UNLIMITED),
    ONE(appending, three_entries, advance, SMALL, UNLIMITED),
    ONE(appending, many_segments, seek_and_read, SMALL, UNLIMITED),
    ONE(appending, many_segments, read_backwards, SMALL, UNLIMITED),
    ONE(appending, three_entries, seek_the_middle, IN_BLOCK, UNLIMITED),
    ONE(appending, nothing, wait_for_an_entry, SMALL, UNLIMITED),

    BOTH(trimming, at_the_limit, append_a_batch, COUNTED),
    ONE(trimming, at_the_limit, append, IN_BLOCK, WEIGHED),
    ONE(trimming, long_and_reading, fill_segments, LARGEST_INLINE, LONG),
    ONE(trimming, three_entries, outlast_the_age, IN_BLOCK, AGED),
    ONE(trimming, many_segments, trim_by_id, SMALL, UNLIMITED),
    ONE(trimming, with_a_gap, trim_by_bytes, IN_BLOCK, UNLIMITED),
    BOTH(trimming, three_entries, delete_the_middle, UNLIMITED),
    ONE(trimming, overtaken, read_all, IN_BLOCK, COUNTED),
    ONE(trimming, three_entries, seek_and_read, IN_BLOCK, LOSSLESS),
    ONE(trimming, reading, wait_for_the_reader, SMALL, LOSSLESS),
    ONE(trimming, nothing, create_and_drop, SMALL, UNLIMITED),

    DURABLE(durable_streams, three_entries, append_a_batch, SMALL, UNLIMITED),
    ON_DISK(durable_streams, at_the_limit, append, IN_BLOCK, COUNTED),
    ON_DISK(durable_streams, three_entries, trim_all, OWN_SPAN, UNLIMITED),
    ON_DISK(durable_streams, three_entries, delete_the_last, IN_BLOCK, UNLIMITED),
    DURABLE(durable_streams, three_entries, advance, SMALL, UNLIMITED),

    CONTEST(stream_contests, three_entries, append, append, SMALL, UNLIMITED),
    CONTEST(stream_contests, three_entries, append_with_an_id, append_with_an_id, SMALL, UNLIMITED),
    CONTEST(stream_contests, three_entries, append, advance, SMALL, UNLIMITED),
    CONTEST(stream_contests, three_entries, advance, append, SMALL, UNLIMITED),
    CONTEST(stream_contests, nothing, fill_segments, append, SMALL, UNLIMITED),
    CONTEST(stream_contests, at_the_limit, append, append, IN_BLOCK, COUNTED),
    CONTEST(stream_contests, three_entries, read_all, trim_and_refill, IN_BLOCK, UNLIMITED),
    CONTEST(stream_contests, many_segments, read_backwards, trim_and_refill, LARGEST_INLINE,
            UNLIMITED),
    CONTEST(stream_contests, three_entries, delete_the_middle, trim_and_refill, IN_BLOCK,
            UNLIMITED),
    CONTEST(stream_contests, three_entries, trim_all, delete_the_middle, IN_BLOCK, UNLIMITED),
    CONTEST(stream_contests, three_and_many, delete_the_second, trim_by_id, SMALL, UNLIMITED),
    CONTEST(stream_contests, three_and_many, trim_by_id, delete_the_second, SMALL, UNLIMITED),
    CONTEST(stream_contests, very_many_segments, delete_an_early_one, outgrow_the_stream, SMALL,
            UNLIMITED),
    CONTEST(stream_contests, many_segments, fill_segments, delete_and_fill, SMALL, UNLIMITED),
    CONTEST(stream_contests, at_the_limit, append_a_batch, read_one, SMALL, LOSSLESS),
    ON_DISK_CONTEST(stream_contests, with_a_history, compact, trim_and_refill, IN_BLOCK, UNLIMITED),
    DURABLE_CONTEST(stream_contests, three_entries, append, append, UNLIMITED),

    RECOVERY(pubsub_recovery, three_entries, append, IN_BLOCK, "ring.written", 1, UNLIMITED),
    RECOVERY(pubsub_recovery, three_entries, trim_all, IN_BLOCK, "settle.posted", 1, UNLIMITED),
    RECOVERY(pubsub_recovery, three_entries, delete_the_middle, IN_BLOCK, "move.committed", 1,
             UNLIMITED),
    RECOVERY(pubsub_recovery, at_the_limit, seek_and_read, IN_BLOCK, "read.posted", 1, LOSSLESS),
    {0},
};

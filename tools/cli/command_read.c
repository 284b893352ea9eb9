/*
 * ringlane read. It prints the entries with after < id <= until, in either order. Unless it
 * waits, it stops at what was last when it began, so that it ends however fast others append.
 */
#include "entry_id.h"
#include "feed.h"
#include "report.h"
#include "units.h"

#include <errno.h>

struct reader {
    struct feed feed; /* First, so that its callbacks can find the rest. */
    struct start start;
    struct position to;
    uint64_t last_count;
    bool reverse;

    rlq_entry_id after;
    rlq_entry_id until;
    bool is_done;
    rlq_entry entries[OUTPUT_MAX_MESSAGES];
};

static bool is_wanted(const struct reader *reader, rlq_entry_id id)
{
    return rlq_entry_id_compare(id, reader->after) > 0 &&
           rlq_entry_id_compare(id, reader->until) <= 0;
}

static int read_batch(struct feed *feed, int64_t wait_ns, size_t capacity, size_t *count)
{
    struct reader *reader = (struct reader *)feed;
    if (reader->is_done)
        return 0;
    int rc;
    while ((rc = rlq_stream_read(feed->attachment.stream, wait_ns, reader->entries, capacity,
                                 count)) == -EOVERFLOW)
        say("missed %zu %s removed before %s could be read", *count,
            *count == 1 ? "entry, which was" : "entries, which were", *count == 1 ? "it" : "they");
    if (rc < 0)
        return rc;

    rlq_entry_id latest = reader->entries[*count - 1].id;
    reader->is_done = !is_wanted(reader, latest) ||
                      (!reader->reverse && rlq_entry_id_compare(latest, reader->until) == 0);
    while (*count > 0 && !is_wanted(reader, reader->entries[*count - 1].id))
        --*count;
    return 0;
}

static enum status print_batch(struct feed *feed, size_t count, size_t *written)
{
    return output_entries(&feed->output, ((struct reader *)feed)->entries, count, written);
}

/* Nothing more will be printed, so it does no harm to read on. */
static bool is_drained(struct feed *feed)
{
    size_t count = 0;
    int rc = read_batch(feed, 0, 1, &count);
    return rc == -EAGAIN || (rc == 0 && count == 0);
}

/* Move `after` up to leave last_count of the entries that were there at the start. */
static int skip_to_last(struct reader *reader, rlq_entry_id last_id)
{
    rlq_stream *stream = reader->feed.attachment.stream;
    bool ends_early = rlq_entry_id_compare(reader->until, last_id) < 0;
    int rc = rlq_stream_seek(stream, ends_early ? reader->until : last_id, RLQ_SEEK_BACKWARD);
    for (uint64_t left = reader->last_count; rc == 0;) {
        size_t count = 0;
        rc = rlq_stream_read(stream, 0, reader->entries, OUTPUT_MAX_MESSAGES, &count);
        if (rc == 0 && count > left) {
            if (is_wanted(reader, reader->entries[left].id))
                reader->after = reader->entries[left].id;
            break;
        }
        left -= count;
    }
    return rc == -EAGAIN || rc == -EOVERFLOW ? 0 : rc;
}

static int seek_to_range(struct reader *reader)
{
    struct feed *feed = &reader->feed;
    /* All of a stream that we waited for is new. */
    rlq_entry_id last_id =
        feed->attachment.was_awaited ? (rlq_entry_id){0} : feed->attachment.last_id;
    reader->after = id_before_start(&reader->start, last_id);
    reader->until = reader->to.kind == POSITION_NONE ? (rlq_entry_id){UINT64_MAX, UINT64_MAX}
                                                     : id_ending(&reader->to, last_id);
    if (rlq_entry_id_compare(reader->until, last_id) <= 0)
        feed->wait_ns = feed->first_wait_ns = 0;
    else if (feed->wait_ns == 0)
        reader->until = last_id;

    int rc = reader->last_count ? skip_to_last(reader, last_id) : 0;
    if (rc < 0)
        return rc;
    rlq_stream *stream = feed->attachment.stream;
    return reader->reverse ? rlq_stream_seek(stream, reader->until, RLQ_SEEK_BACKWARD)
                           : rlq_stream_seek(stream, reader->after, RLQ_SEEK_EXCLUSIVE);
}

static void check_range(const struct call *call, const struct reader *reader)
{
    const struct position *from = &reader->start.from;
    const struct position *to = &reader->to;
    refuse_together(call, from->kind && reader->start.after.kind, "--from and --after");
    if (from->kind == POSITION_NONE || to->kind != POSITION_IDS)
        return;
    bool to_start = to->last.ms == 0 && to->last.sequence == 0;
    if (from->kind == POSITION_IDS ? rlq_entry_id_compare(from->first, to->last) > 0 : to_start)
        usage_error(call, "--from is after --to%s",
                    reader->reverse ? ": it is the older end, even with --reverse" : "");
}

enum status command_read(struct call *call)
{
    static struct reader reader; /* Too large for the stack. */
    struct feed *feed = &reader.feed;
    bool follow = false;
    const struct flag flags[] = {
        show_id_flag(feed),
        {"from", 0, "POSITION", parse_position, &reader.start.from,
         "The oldest to print: an id, a time, a time ago such as 15m, or $ for new ones"},
        {"after", 0, "POSITION", parse_position, &reader.start.after,
         "The same, but leave that one out"},
        {"to", 0, "POSITION", parse_position, &reader.to, "The newest to print"},
        {"last", 0, "N", parse_count, &reader.last_count, "Begin N entries before the end"},
        {"reverse", 0, NULL, NULL, &reader.reverse, "Print the newest first"},
        {"count", 'n', "N", parse_count, &feed->limit, "Stop after N entries (default: all)"},
        {"follow", 'f', NULL, NULL, &follow, "Go on printing entries as they are appended"},
        {"wait", 0, "DURATION", parse_duration, &feed->wait_ns,
         "The same, until none has come for this long"},
        {0},
    };
    parse_feed_arguments(call, feed, flags);
    refuse_together(call, follow && feed->wait_ns, "--follow and --wait");
    refuse_together(call, reader.reverse && (follow || feed->wait_ns),
                    follow ? "--reverse and --follow" : "--reverse and --wait");
    check_range(call, &reader);
    feed->wants_all = feed->wait_ns == 0;
    if (follow)
        feed->wait_ns = RLQ_FOREVER;

    static const struct feed_source stream = {read_batch, print_batch, is_drained};
    enum status status = feed_attach(call, STREAM, feed);
    if (status != STATUS_OK)
        return status;
    status = report(seek_to_range(&reader));
    return feed_finish(feed, status == STATUS_OK ? feed_run(feed, &stream) : status);
}

/*
 * Taking a message uses up one of its attempts. So nothing is fetched for an output
 * that is known to be broken, and batches grow only as writes succeed. Each batch is
 * written out before the next is waited for.
 */
#include "feed.h"

#include "report.h"
#include "stop.h"
#include "units.h"

#include <errno.h>

/* How often a waiting feed looks whether its reader has left. */
#define WATCH_OUTPUT_NS (INT64_C(250) * 1000 * 1000)

void parse_feed_arguments(struct call *call, struct feed *feed, const struct flag *flags)
{
    bool raw = false;
    const struct flag all_flags[] = {
        {"raw", 0, NULL, NULL, &raw, "Print bodies exactly, with no newline added"},
        MORE_FLAGS(flags),
    };
    parse_arguments(call, all_flags);
    refuse_together(call, raw && call->json, "--raw and --json");
    if (raw && feed->output.has_labels)
        usage_error(call, "--raw prints bodies alone, with no id or key: try --json");
    if (raw || call->json)
        feed->output.format = raw ? OUTPUT_RAW : OUTPUT_JSON;
    else
        feed->output.format = output_line_format();
    if (!feed->limit)
        feed->limit = UINT64_MAX;
}

void parse_taking_arguments(struct call *call, struct feed *feed, const struct flag *flags)
{
    uint64_t count = 0;
    const struct flag all_flags[] = {
        {"count", 'n', "N", parse_count, &count, "Take up to N (default: 1)"},
        {"all", 0, NULL, NULL, &feed->wants_all, "Take until none is ready"},
        {"wait", 0, "DURATION", parse_duration, &feed->wait_ns,
         "Wait this long for each, such as 5s or forever"},
        MORE_FLAGS(flags),
    };
    parse_feed_arguments(call, feed, all_flags);
    refuse_together(call, feed->wants_all && count, "-n and --all");
    if (!feed->wants_all)
        feed->limit = count ? count : 1;
}

struct flag show_id_flag(struct feed *feed)
{
    return (struct flag){.name = "show-id",
                         .target = &feed->output.has_labels,
                         .help = "Start each line with the entry's id and a tab"};
}

enum status feed_attach(const struct call *call, enum subject subject, struct feed *feed)
{
    feed->first_wait_ns = feed->wait_ns;
    return attach(call, subject, &feed->first_wait_ns, &feed->attachment);
}

static size_t batch_capacity(const struct feed *feed)
{
    uint64_t capacity =
        feed->printed < OUTPUT_MAX_MESSAGES ? feed->printed + 1 : OUTPUT_MAX_MESSAGES;
    return capacity < feed->limit - feed->printed ? capacity : feed->limit - feed->printed;
}

/* *count is 0 if there is no more to print. */
static enum status fetch(struct feed *feed, const struct feed_source *source, size_t *count)
{
    int64_t wait_ns = feed->printed ? feed->wait_ns : feed->first_wait_ns;
    int rc;
    do {
        int error = output_known_error();
        if (error) /* A reader that left having read everything is no failure. */
            return wait_ns == 0 && source->is_drained(feed) ? STATUS_OK
                                                            : output_failed(&feed->output, error);

        bool forever = wait_ns == RLQ_FOREVER;
        int64_t slice_ns = forever || wait_ns > WATCH_OUTPUT_NS ? WATCH_OUTPUT_NS : wait_ns;
        rc = source->fetch(feed, slice_ns, batch_capacity(feed), count);
        wait_ns -= forever ? 0 : slice_ns;
    } while (rc == -EAGAIN && wait_ns != 0);
    return rc == -EAGAIN ? STATUS_OK : report(rc);
}

enum status feed_run(struct feed *feed, const struct feed_source *source)
{
    enum status status = STATUS_OK;
    while (status == STATUS_OK && feed->printed < feed->limit) {
        size_t count = 0;
        status = stop_requested() ? STATUS_FAILED : fetch(feed, source, &count);
        if (status != STATUS_OK || count == 0)
            break;
        size_t written = 0;
        status = source->print(feed, count, &written);
        feed->printed += written;
    }
    return status;
}

enum status feed_finish(struct feed *feed, enum status status)
{
    detach(&feed->attachment);
    return status == STATUS_OK && feed->printed == 0 && !feed->wants_all ? STATUS_TIMED_OUT
                                                                         : status;
}

enum status feed_finish_taking(struct feed *feed, enum status status)
{
    const char *consequence = "what was printed may be delivered again after a power loss";
    if (feed->printed > 0)
        status = first_failure(status, confirm_changes(&feed->attachment, consequence));
    return feed_finish(feed, status);
}

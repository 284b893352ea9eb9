/*
 * ringlane take. A message is settled only after its last byte is written, so
 * dying here may print one twice, but never loses one.
 */
#include "feed.h"
#include "report.h"
#include "units.h"

#include <errno.h>
#include <ringlane/admin.h>

struct take {
    struct feed feed; /* First, so that its callbacks can find the rest. */

    /* What to do instead of the ack: at most one of the first four. */
    const char *bury_reason;
    const char *fail_reason;
    const char *reject_reason;
    bool release;
    int64_t delay_ns;

    bool has_unwritten;
    size_t unsettled; /* This many at the start of `messages` are printed and still held. */
    rlq_message messages[OUTPUT_MAX_MESSAGES];
};

/* Such messages are held to the end, or this run could take them again and again. */
static bool gives_back(const struct take *take)
{
    return take->release || take->fail_reason;
}

static int settle_one(const struct take *take, const rlq_message *message)
{
    rlq_queue *queue = take->feed.attachment.queue;
    if (take->bury_reason)
        return rlq_bury(queue, message, take->bury_reason);
    if (take->reject_reason)
        return rlq_reject(queue, message, take->reject_reason);
    if (take->fail_reason)
        return rlq_fail(queue, message, take->fail_reason);
    return rlq_release_after(queue, message, take->delay_ns);
}

static enum status settle_printed(struct take *take)
{
    size_t count = take->unsettled;
    take->unsettled = 0;
    if (!gives_back(take) && !take->bury_reason && !take->reject_reason)
        return count ? report(rlq_ack_batch(take->feed.attachment.queue, take->messages, count))
                     : STATUS_OK;

    enum status status = STATUS_OK;
    for (size_t i = 0; i < count; i++) {
        int rc = settle_one(take, &take->messages[i]);
        if (status == STATUS_OK)
            status = report(rc);
    }
    return status;
}

static bool is_drained(struct feed *feed)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    return rlq_stat(feed->attachment.store, rlq_queue_name(feed->attachment.queue), &stats) == 0 &&
           stats.ready == 0;
}

/* With gives_back(), the limit leaves room in `messages` for all that are held. */
static int take_batch(struct feed *feed, int64_t wait_ns, size_t capacity, size_t *count)
{
    struct take *take = (struct take *)feed;
    int rc = rlq_take_batch(feed->attachment.queue, wait_ns, take->messages + take->unsettled,
                            capacity, count);
    return rc == -ENOBUFS && take->unsettled > 0 ? 0 : rc;
}

static enum status print_batch(struct feed *feed, size_t count, size_t *written)
{
    struct take *take = (struct take *)feed;
    enum status status = output_messages(&feed->output, feed->attachment.queue,
                                         take->messages + take->unsettled, count, written);
    take->unsettled += *written;
    take->has_unwritten = *written < count;
    return gives_back(take) ? status : first_failure(status, settle_printed(take));
}

static enum status print_messages(struct take *take)
{
    static const struct feed_source queue = {take_batch, print_batch, is_drained};
    enum status status = feed_run(&take->feed, &queue);
    status = first_failure(status, settle_printed(take));

    /* Closing would release them too, but would record each as abandoned. */
    if (take->has_unwritten)
        report(rlq_release_all(take->feed.attachment.queue));
    return status;
}

static void check_settlement(const struct call *call, const struct take *take)
{
    refuse_together(
        call, take->release + !!take->fail_reason + !!take->bury_reason + !!take->reject_reason > 1,
        "--release, --fail, --bury and --reject");
    if (take->delay_ns && !take->release)
        usage_error(call, "--delay needs --release");
    if (gives_back(take) && take->feed.limit > OUTPUT_MAX_MESSAGES)
        usage_error(call, "--%s needs a limit: write -n N, with N up to %d",
                    take->release ? "release" : "fail", OUTPUT_MAX_MESSAGES);
}

enum status command_take(struct call *call)
{
    static struct take take; /* Too large for the stack. */
    struct feed *feed = &take.feed;
    const struct flag flags[] = {
        {"release", 0, NULL, NULL, &take.release, "Instead of the ack, give each back"},
        {"delay", 0, "DURATION", parse_delay, &take.delay_ns,
         "With --release, delay each this long"},
        {"fail", 0, "REASON", parse_text, &take.fail_reason,
         "Instead of the ack, have each retried after the back-off"},
        {"bury", 0, "REASON", parse_text, &take.bury_reason,
         "Instead of the ack, set each aside until it is kicked"},
        {"reject", 0, "REASON", parse_text, &take.reject_reason,
         "Instead of the ack, dead-letter or else discard each"},
        {0},
    };
    parse_taking_arguments(call, feed, flags);
    check_settlement(call, &take);
    feed->output.consequence = "what was not written stays in the queue";

    enum status status = feed_attach(call, QUEUE, feed);
    return status == STATUS_OK ? feed_finish_taking(feed, print_messages(&take)) : status;
}

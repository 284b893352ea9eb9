/*
 * ringlane take. A message is settled only after its last byte is written, so
 * dying here may print one twice, but never loses one.
 *
 * Taking a message uses up one of its attempts. So nothing is taken for an output
 * that is known to be broken, and batches grow only as writes succeed.
 */
#include "arguments.h"
#include "attach.h"
#include "output.h"
#include "report.h"
#include "stop.h"
#include "units.h"

#include <errno.h>
#include <ringlane/admin.h>
#include <ringlane/jobs.h>

/* How often a waiting take looks whether its reader has left. */
#define WATCH_OUTPUT_NS (INT64_C(250) * 1000 * 1000)

struct take {
    const char *queue_name;
    struct attachment attachment;
    enum output_format format;
    uint64_t limit;
    int64_t first_wait_ns; /* What waiting for the queue left of wait_ns. */
    int64_t wait_ns;

    /* What to do instead of the ack: at most one of the first three. */
    const char *bury_reason;
    const char *fail_reason;
    bool release;
    int64_t delay_ns;

    uint64_t printed;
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
    rlq_queue *queue = take->attachment.queue;
    if (take->bury_reason)
        return rlq_bury(queue, message, take->bury_reason);
    if (take->fail_reason)
        return rlq_fail(queue, message, take->fail_reason);
    return rlq_release_after(queue, message, take->delay_ns);
}

static enum status settle_printed(struct take *take)
{
    size_t count = take->unsettled;
    take->unsettled = 0;
    if (!gives_back(take) && !take->bury_reason)
        return count ? report(rlq_ack_batch(take->attachment.queue, take->messages, count))
                     : STATUS_OK;

    enum status status = STATUS_OK;
    for (size_t i = 0; i < count; i++) {
        int rc = settle_one(take, &take->messages[i]);
        if (status == STATUS_OK)
            status = report(rc);
    }
    return status;
}

static size_t batch_capacity(const struct take *take)
{
    uint64_t capacity = OUTPUT_MAX_MESSAGES - take->unsettled;
    if (capacity > take->printed + 1)
        capacity = take->printed + 1;
    return capacity < take->limit - take->printed ? capacity : take->limit - take->printed;
}

static bool is_drained(const struct take *take)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    return rlq_stat(take->attachment.store, take->queue_name, &stats) == 0 && stats.ready == 0;
}

/* *count is 0 if there is no more to take. */
static enum status take_batch(struct take *take, size_t *count)
{
    *count = 0;
    int64_t wait_ns = take->printed ? take->wait_ns : take->first_wait_ns;
    int rc;
    do {
        int error = output_known_error();
        if (error) /* A reader that left having read everything is no failure. */
            return wait_ns == 0 && is_drained(take) ? STATUS_OK : output_failed(error);

        bool forever = wait_ns == RLQ_FOREVER;
        int64_t slice_ns = forever || wait_ns > WATCH_OUTPUT_NS ? WATCH_OUTPUT_NS : wait_ns;
        rc = rlq_take_batch(take->attachment.queue, slice_ns, take->messages + take->unsettled,
                            batch_capacity(take), count);
        wait_ns -= forever ? 0 : slice_ns;
    } while (rc == -EAGAIN && wait_ns != 0);
    return rc == -EAGAIN || (rc == -ENOBUFS && take->unsettled > 0) ? STATUS_OK : report(rc);
}

static enum status print_messages(struct take *take)
{
    rlq_queue *queue = take->attachment.queue;
    enum status status = STATUS_OK;
    enum status settled = STATUS_OK;
    size_t count = 0;
    size_t written = 0;
    while (status == STATUS_OK && settled == STATUS_OK && take->printed < take->limit) {
        written = 0;
        count = 0;
        status = stop_requested() ? STATUS_FAILED : take_batch(take, &count);
        if (count == 0)
            break;
        status =
            output_messages(take->format, queue, take->messages + take->unsettled, count, &written);
        take->printed += written;
        take->unsettled += written;
        if (!gives_back(take))
            settled = settle_printed(take);
    }
    if (settled == STATUS_OK)
        settled = settle_printed(take);

    /* Closing would release them too, but would record each as abandoned. */
    if (written < count)
        report(rlq_release_all(queue));
    return first_failure(status, settled);
}

static void check_settlement(const struct call *call, const struct take *take)
{
    refuse_together(call, take->release + !!take->fail_reason + !!take->bury_reason > 1,
                    "--release, --fail and --bury");
    if (take->delay_ns && !take->release)
        usage_error(call, "--delay needs --release");
    if (gives_back(take) && take->limit > OUTPUT_MAX_MESSAGES)
        usage_error(call, "--%s needs a limit: write -n N, with N up to %d",
                    take->release ? "release" : "fail", OUTPUT_MAX_MESSAGES);
}

enum status command_take(struct call *call)
{
    static struct take take; /* Too large for the stack. */
    bool all = false;
    bool raw = false;
    const struct flag flags[] = {
        {"count", 'n', "N", parse_count, &take.limit, "Take up to N messages (default: 1)"},
        {"all", 0, NULL, NULL, &all, "Take messages until none is ready"},
        {"wait", 0, "DURATION", parse_duration, &take.wait_ns,
         "Wait this long for each message, such as 5s or forever"},
        {"raw", 0, NULL, NULL, &raw, "Print bodies exactly, with no newline added"},
        {"release", 0, NULL, NULL, &take.release, "Instead of the ack, give each back"},
        {"delay", 0, "DURATION", parse_delay, &take.delay_ns,
         "With --release, delay each this long"},
        {"fail", 0, "REASON", parse_text, &take.fail_reason,
         "Instead of the ack, have each retried after the back-off"},
        {"bury", 0, "REASON", parse_text, &take.bury_reason,
         "Instead of the ack, set each aside until it is kicked"},
        {0},
    };
    parse_arguments(call, flags);
    refuse_together(call, all && take.limit, "-n and --all");
    refuse_together(call, raw && call->json, "--raw and --json");
    if (!take.limit)
        take.limit = all ? UINT64_MAX : 1;
    check_settlement(call, &take);

    if (raw || call->json)
        take.format = raw ? OUTPUT_RAW : OUTPUT_JSON;
    else
        take.format = output_line_format();
    take.queue_name = call->queue_name;
    take.first_wait_ns = take.wait_ns;

    enum status status = attach_queue(call, &take.first_wait_ns, &take.attachment);
    if (status != STATUS_OK)
        return status;
    status = print_messages(&take);
    if (take.printed > 0) {
        const char *consequence = "what was printed may be delivered again after a power loss";
        status = first_failure(status, confirm_changes(&take.attachment, consequence));
    }
    detach_queue(&take.attachment);
    return status == STATUS_OK && take.printed == 0 && !all ? STATUS_TIMED_OUT : status;
}

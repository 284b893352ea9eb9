/*
 * ringlane take. A message is acked only after its last byte is written, so
 * dying here may print one twice, but never loses one.
 */
#include "arguments.h"
#include "attach.h"
#include "output.h"
#include "report.h"
#include "stop.h"
#include "units.h"

#include <errno.h>

struct take {
    enum output_format format;
    uint64_t limit;
    int64_t first_wait_ns; /* What waiting for the queue left of wait_ns. */
    int64_t wait_ns;
    uint64_t printed;
};

static enum status print_messages(rlq_queue *queue, struct take *take)
{
    static rlq_message messages[OUTPUT_MAX_MESSAGES];
    enum status status = STATUS_OK;
    while (status == STATUS_OK && take->printed < take->limit) {
        if (stop_requested())
            return STATUS_FAILED;

        uint64_t wanted = take->limit - take->printed;
        size_t count;
        int rc =
            rlq_take_batch(queue, take->printed ? take->wait_ns : take->first_wait_ns, messages,
                           wanted < OUTPUT_MAX_MESSAGES ? wanted : OUTPUT_MAX_MESSAGES, &count);
        if (rc < 0)
            return rc == -EAGAIN ? STATUS_OK : report(rc);

        size_t written;
        status = output_messages(take->format, messages, count, &written);
        take->printed += written;
        rc = rlq_ack_batch(queue, messages, written);
        if (rc < 0)
            return report(rc);
    }
    return status;
}

enum status command_take(struct call *call)
{
    struct take take = {.format = OUTPUT_LINES};
    bool all = false;
    bool raw = false;
    const struct flag flags[] = {
        {"count", 'n', "N", parse_count, &take.limit, "Take up to N messages (default: 1)"},
        {"all", 0, NULL, NULL, &all, "Take messages until none is ready"},
        {"wait", 0, "DURATION", parse_duration, &take.wait_ns,
         "Wait this long for each message, such as 5s or forever"},
        {"raw", 0, NULL, NULL, &raw, "Print bodies exactly, with no newline added"},
        {0},
    };
    parse_arguments(call, flags);
    if (all && take.limit)
        usage_error(call, "-n and --all cannot be used together");
    if (raw && call->json)
        usage_error(call, "--raw and --json cannot be used together");

    if (!take.limit)
        take.limit = all ? UINT64_MAX : 1;
    if (raw || call->json)
        take.format = raw ? OUTPUT_RAW : OUTPUT_JSON;
    take.first_wait_ns = take.wait_ns;

    struct attachment attachment;
    enum status status = attach_queue(call, &take.first_wait_ns, &attachment);
    if (status != STATUS_OK)
        return status;
    status = print_messages(attachment.queue, &take);
    detach_queue(&attachment);
    return status == STATUS_OK && take.printed == 0 && !all ? STATUS_TIMED_OUT : status;
}

/* ringlane put. However it ends, the queue holds a prefix of the input's messages. */
#include "arguments.h"
#include "attach.h"
#include "input.h"
#include "queue_list.h"
#include "report.h"
#include "result.h"
#include "stop.h"
#include "units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_MESSAGES = 1024,
    LARGEST_QUEUES_SHOWN = 3,
};

struct put {
    struct attachment attachment;
    int64_t timeout_ns;
    bool explained_wait;
    uint64_t count;
    uint64_t *id; /* Where the id goes, if there is just one message. */
};

/* This only adds to a message that has been printed, so its own failures pass in silence. */
static void show_memory_use(rlq_store *store)
{
    rlq_store_info info = {.struct_size = sizeof info};
    if (rlq_info(store, &info) < 0)
        return;
    say("the store uses %s of its %s; the largest queues are:", format_size(info.used_bytes).text,
        format_size(info.budget_bytes).text);

    struct queue_list list;
    list_queues(store, LARGEST_FIRST, &list);
    for (size_t i = 0; i < list.count && i < LARGEST_QUEUES_SHOWN; i++) {
        const rlq_queue_stats *queue = &list.queues[i];
        if (i > 0 && queue->memory_bytes == 0)
            break;
        say("  %s: %s, %" PRIu64 " ready, %" PRIu64 " taken", queue->name,
            format_size(queue->memory_bytes).text, queue->ready, queue->taken);
    }
    free(list.queues);
}

/* Call just after a put found no room, while rlq_last_error() still says why. */
static int put_after_waiting(struct put *put, const struct iovec *body)
{
    if (!put->explained_wait) {
        say("waiting for room: %s", rlq_last_error());
        show_memory_use(put->attachment.store);
        put->explained_wait = true;
    }
    const rlq_put_options options = {
        .struct_size = sizeof options,
        .timeout_ns = put->timeout_ns,
        .ids = put->id,
    };
    return rlq_put(put->attachment.queue, body->iov_base, body->iov_len, &options);
}

/* Batches never wait, so that a wait can be announced, and timed for one message. */
static enum status put_bodies(struct put *put, const struct iovec *bodies, size_t count)
{
    const rlq_put_options options = {
        .struct_size = sizeof options,
        .flags = RLQ_PUT_NO_WAIT,
        .ids = put->id,
    };
    size_t done = 0;
    int rc = 0;
    while (rc == 0 && done < count) {
        size_t accepted = 0;
        if (stop_requested())
            rc = -ECANCELED;
        else
            rc = rlq_put_batch(put->attachment.queue, bodies + done, count - done, &options,
                               &accepted);
        done += accepted;
        if (rc == -EAGAIN && put->timeout_ns != 0) {
            rc = put_after_waiting(put, &bodies[done]);
            done += rc == 0;
        }
    }
    put->count += done;

    enum status status = report(rc);
    if (rc == -EAGAIN && !put->explained_wait)
        show_memory_use(put->attachment.store);
    return status;
}

static enum status put_input(struct put *put, enum input_format format)
{
    struct input input = {.format = format};
    struct iovec bodies[BATCH_MESSAGES];
    size_t count;
    enum status status;
    do {
        status = input_next(&input, bodies, BATCH_MESSAGES, &count);
        if (status == STATUS_OK)
            status = put_bodies(put, bodies, count);
    } while (status == STATUS_OK && count > 0);
    input_close(&input);

    if (status != STATUS_OK && format != INPUT_WHOLE)
        say("stopped at line %" PRIu64 "; the %" PRIu64 " before it were put", put->count + 1,
            put->count);
    return status;
}

enum status command_put(struct call *call)
{
    struct put put = {.timeout_ns = RLQ_FOREVER};
    bool lines = false;
    bool raw = false;
    bool no_wait = false;
    const struct flag flags[] = {
        {"lines", 0, NULL, NULL, &lines, "Put each line of standard input as a message"},
        {"raw", 0, NULL, NULL, &raw, "With --lines, keep any CR and byte-order mark"},
        {"timeout", 0, "DURATION", parse_duration, &put.timeout_ns,
         "Wait only this long for room (default: forever)"},
        {"no-wait", 0, NULL, NULL, &no_wait, "Fail at once if there is no room"},
        {0},
    };
    parse_arguments(call, flags);
    if (lines && call->body)
        usage_error(call, "--lines reads standard input: write --lines < FILE");
    if (no_wait && put.timeout_ns != RLQ_FOREVER)
        usage_error(call, "--timeout and --no-wait cannot be used together");
    if (no_wait)
        put.timeout_ns = 0;

    uint64_t id = 0;
    put.id = lines ? NULL : &id;
    enum status status = attach_queue(call, &(int64_t){0}, &put.attachment);
    if (status != STATUS_OK)
        return status;
    if (call->body)
        status = put_bodies(&put, &(struct iovec){(void *)call->body, strlen(call->body)}, 1);
    else if (lines)
        status = put_input(&put, raw ? INPUT_RAW_LINES : INPUT_TEXT_LINES);
    else
        status = put_input(&put, INPUT_WHOLE);
    detach_queue(&put.attachment);

    json_t *result = json_object();
    set_number(result, "put", put.count);
    if (!lines && put.count > 0)
        set_id(result, "id", id);
    print_if_json(call, result);
    return status;
}

/*
 * ringlane put. However it ends, the queue holds a prefix of the input's messages.
 * Puts are asynchronous, and nothing tells of success before they are confirmed.
 */
#include "arguments.h"
#include "attach.h"
#include "headers.h"
#include "input.h"
#include "queue_list.h"
#include "report.h"
#include "result.h"
#include "stop.h"
#include "timestamp.h"
#include "units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    BATCH_MESSAGES = 1024,
    LARGEST_QUEUES_SHOWN = 3,
};

struct put {
    struct attachment attachment;
    rlq_put_options options; /* What each message carries. */
    int64_t timeout_ns;
    bool explained_wait;
    uint64_t count;
    bool is_in_doubt; /* Some of those could not be confirmed. */
    bool print_ids;
    uint64_t ids[BATCH_MESSAGES]; /* Of the latest bodies. */
    int was_duplicate;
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
        say("  %s: %s, %" PRIu64 " ready, %" PRIu64 " taken, %" PRIu64 " delayed, %" PRIu64
            " buried",
            queue->name, format_size(queue->memory_bytes).text, queue->ready, queue->taken,
            queue->delayed, queue->buried);
    }
    free(list.queues);
}

/* Call just after a put found no room, while rlq_last_error() still says why. */
static int put_after_waiting(struct put *put, const struct iovec *body, uint64_t *id)
{
    if (!put->explained_wait) {
        say("waiting for room: %s", rlq_last_error());
        show_memory_use(put->attachment.store);
        put->explained_wait = true;
    }
    rlq_put_options options = put->options;
    options.timeout_ns = put->timeout_ns;
    options.ids = id;
    return rlq_put(put->attachment.queue, body->iov_base, body->iov_len, &options);
}

/* Flushed at once, since the reader may be waiting for one before it sends another line. */
static bool print_ids(const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%" PRIu64 "\n", ids[i]);
    return fflush(stdout) == 0 && !ferror(stdout);
}

/* Reports only the first failure, which a later success does not take back. */
static enum status confirm(struct put *put)
{
    if (put->is_in_doubt)
        return STATUS_FAILED;
    if (put->count == 0)
        return STATUS_OK;
    enum status status = confirm_changes(
        &put->attachment, "what was put is in the queue, but may not survive a power loss");
    put->is_in_doubt = status != STATUS_OK;
    return status;
}

/* Batches never wait, so that a wait can be announced, and timed for one message. */
static enum status put_bodies(struct put *put, const struct iovec *bodies, size_t count)
{
    rlq_put_options options = put->options;
    options.flags |= RLQ_PUT_NO_WAIT;
    size_t done = 0;
    int rc = 0;
    while (rc == 0 && done < count) {
        size_t accepted = 0;
        options.ids = &put->ids[done];
        if (stop_requested())
            rc = -ECANCELED;
        else
            rc = rlq_put_batch(put->attachment.queue, bodies + done, count - done, &options,
                               &accepted);
        done += accepted;
        if (rc == -EAGAIN && put->timeout_ns != 0) {
            rc = put_after_waiting(put, &bodies[done], &put->ids[done]);
            done += rc == 0;
        }
    }
    put->count += done;

    enum status status = report(rc);
    if (rc == -EAGAIN && !put->explained_wait)
        show_memory_use(put->attachment.store);
    if (put->print_ids && done > 0 && (confirm(put) != STATUS_OK || !print_ids(put->ids, done)))
        return first_failure(status, STATUS_FAILED);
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

static void print_outcome(const struct call *call, const struct put *put, bool lines)
{
    json_t *result = json_object();
    set_number(result, "put", put->was_duplicate ? 0 : put->count);
    if (!lines && put->count > 0 && !put->is_in_doubt)
        set_id(result, "id", put->ids[0]);
    if (put->options.dedup_key && put->count > 0)
        set_value(result, "duplicate", json_boolean(put->was_duplicate));
    print_if_json(call, result);
}

static enum status put_messages(const struct call *call, struct put *put, enum input_format format)
{
    enum status status = attach_or_create_queue(call, &put->attachment);
    if (status != STATUS_OK)
        return status;
    if (call->body)
        status = put_bodies(put, &(struct iovec){(void *)call->body, strlen(call->body)}, 1);
    else
        status = put_input(put, format);
    status = first_failure(status, confirm(put));
    detach_queue(&put->attachment);
    print_outcome(call, put, format != INPUT_WHOLE);
    return status;
}

static const char *parse_delivery_time(const char *text, void *target)
{
    const char *expected = parse_timestamp(text, target);
    if (!expected && *(int64_t *)target - time(NULL) * INT64_C(1000000000) > RLQ_MAX_DELAY_NS)
        return "a time at most 3650 days ahead";
    return expected;
}

enum status command_put(struct call *call)
{
    struct put put = {.timeout_ns = RLQ_FOREVER, .options.struct_size = sizeof put.options};
    rlq_put_options *options = &put.options;
    struct header_list headers = {0};
    bool lines = false;
    bool raw = false;
    bool no_wait = false;
    const struct flag flags[] = {
        {"lines", 0, NULL, NULL, &lines, "Put each line of standard input as a message"},
        {"raw", 0, NULL, NULL, &raw, "With --lines, keep any CR and byte-order mark"},
        {"priority", 0, "N", parse_priority, &options->priority,
         "Its lane: 0 (the default) to 255, highest first"},
        {"delay", 0, "DURATION", parse_delay, &options->delay_ns, "Deliver it after this long"},
        {"at", 0, "TIME", parse_delivery_time, &options->deliver_at_ns,
         "Deliver it then, such as 2030-01-31T09:30Z or @1896082200"},
        {"ttl", 0, "DURATION", parse_period, &options->ttl_ns,
         "Expire it this long after it is ready"},
        {"header", 0, "NAME=VALUE", parse_header, &headers,
         "Add a header; or NAME:TYPE=VALUE with integer, real, boolean, time or bytes"},
        {"dedup-key", 0, "KEY", parse_name, &options->dedup_key,
         "Put nothing if this key was put within the queue's window"},
        {"print-id", 0, NULL, NULL, &put.print_ids, "Print each message's id on a line"},
        {"timeout", 0, "DURATION", parse_duration, &put.timeout_ns,
         "Wait only this long for room (default: forever)"},
        {"no-wait", 0, NULL, NULL, &no_wait, "Fail at once if there is no room"},
        {0},
    };
    parse_arguments(call, flags);
    if (lines && call->body)
        usage_error(call, "--lines reads standard input: write --lines < FILE");
    refuse_together(call, no_wait && put.timeout_ns != RLQ_FOREVER, "--timeout and --no-wait");
    refuse_together(call, options->delay_ns && options->deliver_at_ns, "--delay and --at");
    refuse_together(call, options->dedup_key && lines, "--dedup-key and --lines");
    refuse_together(call, put.print_ids && call->json, "--print-id and --json");

    if (no_wait)
        put.timeout_ns = 0;
    options->flags = RLQ_PUT_ASYNC;
    options->headers = headers.headers;
    options->header_count = headers.count;
    options->was_duplicate = options->dedup_key ? &put.was_duplicate : NULL;
    enum input_format line_format = raw ? INPUT_RAW_LINES : INPUT_TEXT_LINES;
    enum status status = put_messages(call, &put, lines ? line_format : INPUT_WHOLE);
    header_list_free(&headers);
    return status;
}

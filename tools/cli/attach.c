/* Opens stores and what is in them, and explains how to make missing ones. */
#include "attach.h"

#include "clock.h"
#include "report.h"
#include "request_log.h"
#include "result.h"
#include "stop.h"

#include <ctype.h>
#include <errno.h>
#include <ringlane/admin.h>
#include <string.h>
#include <time.h>

/* A store that does not exist cannot wake us, and the library's wait cannot be cancelled. */
enum {
    RETRY_NS = 20 * 1000 * 1000
};

static void log_request(const rlq_request *request, void *context)
{
    (void)context;
    request_log(request, NULL);
}

int open_store(const struct call *call, const rlq_store_options *options, rlq_store **out)
{
    uint32_t flags =
        (call->traces ? RLQ_TRACE_ALL : 0U) | (call->traces_bodies ? RLQ_TRACE_BODIES : 0U);
    int rc = rlq_open(call->store_path, options, out);
    return rc != 0 ? rc : rlq_set_tracer(*out, flags, log_request, NULL);
}

int attach_store(const struct call *call, rlq_store **out)
{
    const rlq_store_options options = {.struct_size = sizeof options, .flags = RLQ_STORE_EXISTING};
    return open_store(call, &options, out);
}

/* The name if a shell would read it as it is, else `placeholder`: for advice. */
static const char *for_shell(const char *name, const char *placeholder)
{
    for (const char *c = name; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr("._-/:", *c))
            return placeholder;
    }
    return name[0] == '-' ? placeholder : name;
}

int open_existing_queue(rlq_store *store, const char *name, rlq_queue **out)
{
    const rlq_queue_options options = {.struct_size = sizeof options,
                                       .flags = RLQ_QUEUE_EXISTING | RLQ_QUEUE_GETTER};
    return rlq_queue_open(store, name, &options, out);
}

bool is_stream(rlq_store *store, const char *name)
{
    rlq_stream_stats stats = {.struct_size = sizeof stats};
    return rlq_stream_stat(store, name, &stats) == 0;
}

bool names_stream(const struct call *call)
{
    rlq_store *store = NULL;
    bool found = attach_store(call, &store) == 0 && is_stream(store, call->name);
    rlq_close(store);
    return found;
}

bool is_durable(rlq_store *store, const char *name)
{
    rlq_queue_stats queue = {.struct_size = sizeof queue};
    if (rlq_stat(store, name, &queue) == 0)
        return !(queue.flags & RLQ_QUEUE_MEMORY);
    rlq_stream_stats stream = {.struct_size = sizeof stream};
    return rlq_stream_stat(store, name, &stream) < 0 || !(stream.flags & RLQ_STREAM_MEMORY);
}

static int open_stream(const struct call *call, bool may_create, struct attachment *out)
{
    const rlq_stream_options options = {.struct_size = sizeof options,
                                        .flags = may_create ? 0 : RLQ_STREAM_EXISTING};
    rlq_stream_stats stats = {.struct_size = sizeof stats};
    int rc = out->stream ? 0 : rlq_stream_open(out->store, call->name, &options, &out->stream);
    if (rc == 0)
        rc = rlq_stream_stat(out->store, call->name, &stats);
    if (rc < 0)
        return rc;
    out->queue = rlq_stream_handle(out->stream);
    out->is_durable = !(stats.flags & RLQ_STREAM_MEMORY);
    out->last_id = stats.history.last_id;
    return 0;
}

static int open_group(const struct call *call, struct attachment *out)
{
    const rlq_group_options options = {.struct_size = sizeof options, .flags = RLQ_GROUP_EXISTING};
    int rc = open_stream(call, false, out);
    if (rc == 0)
        rc = rlq_group_open(out->store, call->name, call->second_name, &options, &out->group);
    if (rc == 0)
        out->queue = rlq_group_handle(out->group);
    return rc;
}

static int open_exchange(const struct call *call, struct attachment *out)
{
    const rlq_exchange_options options = {.struct_size = sizeof options,
                                          .flags = RLQ_EXCHANGE_EXISTING};
    int rc = rlq_exchange_open(out->store, call->name, &options, &out->exchange);
    if (rc == 0)
        out->queue = rlq_exchange_handle(out->exchange);
    return rc;
}

static int open_queue(const struct call *call, bool may_create, struct attachment *out)
{
    int rc = may_create ? rlq_queue_open(out->store, call->name, NULL, &out->queue)
                        : open_existing_queue(out->store, call->name, &out->queue);
    if (rc == 0)
        out->is_durable = is_durable(out->store, call->name);
    return rc;
}

static int try_attach(const struct call *call, enum subject subject, struct attachment *out)
{
    bool may_create = subject == QUEUE_OR_NEW || subject == STREAM_OR_NEW;
    int rc = 0;
    if (!out->store)
        rc = may_create ? open_store(call, NULL, &out->store) : attach_store(call, &out->store);
    if (rc < 0)
        return rc;
    if (subject == QUEUE || subject == QUEUE_OR_NEW)
        return open_queue(call, may_create, out);
    if (subject == EXCHANGE)
        return open_exchange(call, out);
    return subject == GROUP ? open_group(call, out) : open_stream(call, may_create, out);
}

enum status report_missing(enum subject subject, const char *name)
{
    const char *word = for_shell(name, "NAME");
    if (subject == QUEUE)
        say("there is no queue '%s'; create it with: ringlane create %s", name, word);
    else if (subject == EXCHANGE)
        say("there is no exchange '%s'; create it with: ringlane exchange %s", name, word);
    else
        say("there is no stream '%s'; create it with: ringlane create %s --stream", name, word);
    return STATUS_MISSING;
}

static enum status explain_failure(const struct call *call, enum subject subject, int rc,
                                   const struct attachment *attachment)
{
    bool is_missing = rc == -ENOENT && subject != QUEUE_OR_NEW && subject != STREAM_OR_NEW;
    enum status status = is_missing && attachment->store ? STATUS_MISSING : report(rc);
    if (is_missing && subject == GROUP && attachment->stream)
        say("the stream '%s' has no group '%s'; create it with: ringlane group create %s %s",
            call->name, call->second_name, for_shell(call->name, "STREAM"),
            for_shell(call->second_name, "GROUP"));
    else if (is_missing)
        report_missing(subject, call->name);
    else if (rc == -EPROTOTYPE)
        say("put, take and browse are for queues; append, read and group are for streams");
    return status;
}

static void pause_before_retry(int64_t *wait_ns)
{
    bool forever = *wait_ns == RLQ_FOREVER;
    int64_t start_ns = now_ns();
    nanosleep(&(struct timespec){.tv_nsec = forever || *wait_ns > RETRY_NS ? RETRY_NS : *wait_ns},
              NULL);
    int64_t slept_ns = now_ns() - start_ns;
    if (!forever)
        *wait_ns = slept_ns < *wait_ns ? *wait_ns - slept_ns : 0;
}

enum status attach(const struct call *call, enum subject subject, int64_t *wait_ns,
                   struct attachment *out)
{
    *out = (struct attachment){0};
    stop_catch_signals();

    int rc = try_attach(call, subject, out);
    while (rc == -ENOENT && *wait_ns != 0) {
        out->was_awaited = true;
        pause_before_retry(wait_ns);
        rc = stop_requested() ? -ECANCELED : try_attach(call, subject, out);
    }
    if (rc == 0) {
        stop_watch_queue(out->queue);
        return STATUS_OK;
    }
    enum status status = explain_failure(call, subject, rc, out);
    rlq_close(out->store);
    return status;
}

enum status attach_now(const struct call *call, enum subject subject, struct attachment *out)
{
    return attach(call, subject, &(int64_t){0}, out);
}

enum status attach_second_queue(const struct call *call, struct attachment *attachment,
                                rlq_queue **out)
{
    int rc = open_existing_queue(attachment->store, call->second_name, out);
    if (rc == 0 && is_durable(attachment->store, call->second_name))
        attachment->is_durable = true;
    return rc == -ENOENT ? report_missing(QUEUE, call->second_name) : report(rc);
}

enum status confirm_changes(const struct attachment *attachment, const char *consequence)
{
    /* A memory queue's user must not wait for other queues' writes, or fail with them. */
    if (!attachment->is_durable)
        return STATUS_OK;

    int rc;
    do /* The signal that ends a command also cancels this wait, which is part of ending well. */
        rc = rlq_sync(attachment->queue, RLQ_EVERYTHING, RLQ_FOREVER);
    while (rc == -ECANCELED && !stop_overdue());
    if (rc == 0 || rc == -EIDRM) /* A dropped queue has nothing left to lose. */
        return STATUS_OK;

    enum status status = report(rc);
    say("%s", consequence);
    return status;
}

enum status conclude_changes(const struct call *call, const struct attachment *attachment,
                             enum status status, const char *done_word, uint64_t count)
{
    if (count > 0)
        status = first_failure(status, confirm_changes(attachment, "a power loss may undo this"));
    print_count(call, done_word, count);
    return status;
}

void detach(struct attachment *attachment)
{
    stop_watch_queue(NULL);
    rlq_close(attachment->store);
}

enum status report_and_detach(int rc, struct attachment *attachment)
{
    enum status status = report(rc);
    detach(attachment);
    return status;
}

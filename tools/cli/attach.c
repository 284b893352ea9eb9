/* Opens stores and queues, and explains how to make missing ones. */
#include "attach.h"

#include "clock.h"
#include "report.h"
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

int attach_store(const struct call *call, rlq_store **out)
{
    const rlq_store_options options = {.struct_size = sizeof options, .flags = RLQ_STORE_EXISTING};
    return rlq_open(call->store_path, &options, out);
}

/* The call's queue name if a shell would read it as it is, else "NAME": for advice. */
static const char *name_for_shell(const struct call *call)
{
    for (const char *c = call->queue_name; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr("._-/:", *c))
            return "NAME";
    }
    return call->queue_name[0] == '-' ? "NAME" : call->queue_name;
}

int open_existing_queue(rlq_store *store, const char *name, rlq_queue **out)
{
    const rlq_queue_options options = {.struct_size = sizeof options, .flags = RLQ_QUEUE_EXISTING};
    return rlq_queue_open(store, name, &options, out);
}

static int try_attach(const struct call *call, struct attachment *out)
{
    int rc = out->store ? 0 : attach_store(call, &out->store);
    return rc < 0 ? rc : open_existing_queue(out->store, call->queue_name, &out->queue);
}

static enum status report_missing_queue(const struct call *call)
{
    say("there is no queue '%s'; create it with: ringlane create %s", call->queue_name,
        name_for_shell(call));
    return STATUS_MISSING;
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

bool is_durable(rlq_store *store, const char *name)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    return rlq_stat(store, name, &stats) < 0 || !(stats.flags & RLQ_QUEUE_MEMORY);
}

static enum status finish_attaching(const struct call *call, struct attachment *attachment)
{
    attachment->is_durable = is_durable(attachment->store, call->queue_name);
    stop_watch_queue(attachment->queue);
    return STATUS_OK;
}

enum status attach_queue(const struct call *call, int64_t *wait_ns, struct attachment *out)
{
    *out = (struct attachment){0};
    stop_catch_signals();

    int rc = try_attach(call, out);
    while (rc == -ENOENT && *wait_ns != 0) {
        pause_before_retry(wait_ns);
        rc = stop_requested() ? -ECANCELED : try_attach(call, out);
    }
    if (rc == 0)
        return finish_attaching(call, out);

    enum status status = STATUS_MISSING;
    if (rc != -ENOENT || !out->store)
        status = report(rc);
    if (rc == -ENOENT)
        report_missing_queue(call);
    rlq_close(out->store);
    return status;
}

enum status attach_queue_now(const struct call *call, struct attachment *out)
{
    return attach_queue(call, &(int64_t){0}, out);
}

enum status attach_or_create_queue(const struct call *call, struct attachment *out)
{
    *out = (struct attachment){0};
    stop_catch_signals();

    int rc = rlq_open(call->store_path, NULL, &out->store);
    if (rc == 0)
        rc = rlq_queue_open(out->store, call->queue_name, NULL, &out->queue);
    return rc == 0 ? finish_attaching(call, out) : report_and_close(rc, out->store);
}

enum status attach_second_queue(const struct call *call, struct attachment *attachment,
                                rlq_queue **out)
{
    int rc = open_existing_queue(attachment->store, call->second_name, out);
    if (rc == 0 && is_durable(attachment->store, call->second_name))
        attachment->is_durable = true;
    return rc == -ENOENT ? report_missing_queue(&(struct call){.queue_name = call->second_name})
                         : report(rc);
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

void detach_queue(struct attachment *attachment)
{
    stop_watch_queue(NULL);
    rlq_close(attachment->store);
}

enum status report_and_detach(int rc, struct attachment *attachment)
{
    enum status status = report(rc);
    detach_queue(attachment);
    return status;
}

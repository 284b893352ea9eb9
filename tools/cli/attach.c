/* Opens existing stores and queues, and explains how to make missing ones. */
#include "attach.h"

#include "report.h"
#include "stop.h"

#include <ctype.h>
#include <errno.h>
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

const char *name_for_shell(const struct call *call)
{
    for (const char *c = call->queue_name; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr("._-/:", *c))
            return "NAME";
    }
    return call->queue_name[0] == '-' ? "NAME" : call->queue_name;
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int try_attach(const struct call *call, struct attachment *out)
{
    int rc = out->store ? 0 : attach_store(call, &out->store);
    if (rc < 0)
        return rc;
    const rlq_queue_options options = {.struct_size = sizeof options, .flags = RLQ_QUEUE_EXISTING};
    return rlq_queue_open(out->store, call->queue_name, &options, &out->queue);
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

enum status attach_queue(const struct call *call, int64_t *wait_ns, struct attachment *out)
{
    *out = (struct attachment){0};
    stop_catch_signals();

    int rc = try_attach(call, out);
    while (rc == -ENOENT && *wait_ns != 0) {
        pause_before_retry(wait_ns);
        rc = stop_requested() ? -ECANCELED : try_attach(call, out);
    }
    if (rc == 0) {
        stop_watch_queue(out->queue);
        return STATUS_OK;
    }

    enum status status = STATUS_MISSING;
    if (rc != -ENOENT || !out->store)
        status = report(rc);
    if (rc == -ENOENT)
        say("there is no queue '%s'; create it with: ringlane create %s --memory", call->queue_name,
            name_for_shell(call));
    rlq_close(out->store);
    return status;
}

void detach_queue(struct attachment *attachment)
{
    stop_watch_queue(NULL);
    rlq_close(attachment->store);
}

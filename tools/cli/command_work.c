/*
 * ringlane work: one loop that fills free slots, keeps their leases and settles their
 * jobs. A job is acked only after its handler has exited, so dying here may run one
 * twice, but never loses one.
 */
#include "arguments.h"
#include "attach.h"
#include "clock.h"
#include "report.h"
#include "result.h"
#include "stop.h"
#include "units.h"
#include "work_process.h"
#include "work_slot.h"

#include <errno.h>
#include <ringlane/admin.h>
#include <ringlane/poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    MAX_SLOTS = 1000
};

/* timeout(1) signals us and then our group. That is one request to stop, not two. */
#define SIGNAL_ECHO_NS (SECOND_NS / 5)

struct worker {
    struct job_source source;
    bool until_empty;
    rlq_store *store;
    struct slot slots[MAX_SLOTS];
    size_t slot_count;

    rlq_poller *poller; /* Once we have had to wait for a job. */
    rlq_queue *watched; /* A free slot's handle, while we want a job. */
    int signal_fd;
    int64_t signalled_at_ns;
    int second_signal;

    bool is_stopping; /* It takes nothing more. */
    enum status status;
};

/* Running jobs are finished even after an error. */
static void stop_if_failed(struct worker *worker, enum status status)
{
    if (status != STATUS_OK && worker->status == STATUS_OK) {
        worker->status = status;
        worker->is_stopping = true;
    }
}

/* Not those that await room: it may never come, and closing the store gives them back. */
static size_t count_running(const struct worker *worker)
{
    size_t running = 0;
    for (size_t i = 0; i < worker->slot_count; i++)
        running += worker->slots[i].is_busy && !worker->slots[i].awaits_room;
    return running;
}

/* Returns the handle of a slot that found no job, or NULL if no more are wanted. */
static rlq_queue *fill_slots(struct worker *worker)
{
    for (size_t i = 0; i < worker->slot_count && !worker->is_stopping; i++) {
        struct slot *slot = &worker->slots[i];
        int rc = slot->is_busy ? 0 : slot_take(slot, &worker->source);
        if (rc == -EAGAIN)
            return slot->queue;
        stop_if_failed(worker, report(rc));
    }
    return NULL;
}

/* A worker with no free slot must not be woken in place of one that has. */
static enum status watch(struct worker *worker, rlq_queue *queue)
{
    if (queue == worker->watched)
        return STATUS_OK;
    if (worker->watched)
        rlq_poller_remove(worker->poller, worker->watched);
    int rc = worker->poller ? 0 : rlq_poller_open(worker->store, &worker->poller);
    if (rc == 0 && queue)
        rc = rlq_poller_add(worker->poller, queue, RLQ_POLL_MESSAGE, NULL);
    worker->watched = rc == 0 ? queue : NULL;
    return report(rc);
}

/* The poller's regular wake-ups bring us back here while others finish their jobs. */
static bool is_finished(struct worker *worker)
{
    if (count_running(worker) > 0)
        return false;
    if (worker->is_stopping || !worker->until_empty)
        return worker->is_stopping;
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    stop_if_failed(worker, report(rlq_stat(worker->store, worker->source.queue_name, &stats)));
    return worker->is_stopping || stats.ready + stats.taken + stats.delayed == 0;
}

static void read_signal(struct worker *worker)
{
    struct signalfd_siginfo info;
    if (read(worker->signal_fd, &info, sizeof info) < 0)
        return;
    worker->is_stopping = true;
    if (worker->signalled_at_ns == 0) {
        worker->signalled_at_ns = now_ns();
        size_t running = count_running(worker);
        if (running > 0)
            say("finishing %zu running job%s; a second signal kills the handlers", running,
                running == 1 ? "" : "s");
    } else if (now_ns() - worker->signalled_at_ns > SIGNAL_ECHO_NS) {
        worker->second_signal = (int)info.ssi_signo;
    }
}

/* What it reports does not matter: the next take finds the job, or the error. */
static void rearm_poller(struct worker *worker)
{
    rlq_poll_event event;
    size_t count;
    int rc = rlq_poller_wait(worker->poller, 0, &event, 1, &count);
    stop_if_failed(worker, rc == -EAGAIN ? STATUS_OK : report(rc));
}

static void serve_events(struct worker *worker)
{
    static struct pollfd events[MAX_SLOTS + 2];
    size_t count = worker->slot_count;
    int64_t deadline_ns = NEVER_NS;
    for (size_t i = 0; i < count; i++) {
        const struct slot *slot = &worker->slots[i];
        events[i] = slot->is_busy ? slot_awaits(slot) : (struct pollfd){.fd = -1};
        if (slot->is_busy)
            deadline_ns = MIN(deadline_ns, slot_deadline_ns(slot));
    }
    struct pollfd *signals = &events[count], *jobs = &events[count + 1];
    *signals = (struct pollfd){.fd = worker->signal_fd, .events = POLLIN};
    *jobs = (struct pollfd){worker->watched ? rlq_poller_fd(worker->poller) : -1, POLLIN, 0};
    poll_until(events, count + 2, deadline_ns);

    for (size_t i = 0; i < count; i++) {
        if (events[i].revents)
            stop_if_failed(worker, slot_step(&worker->slots[i]));
        if (worker->slots[i].is_busy)
            stop_if_failed(worker, slot_tend(&worker->slots[i]));
    }
    if (jobs->revents)
        rearm_poller(worker);
    if (signals->revents)
        read_signal(worker);
}

static int open_handles(struct worker *worker, const struct attachment *attachment)
{
    rlq_store_info info = {.struct_size = sizeof info};
    worker->store = attachment->store;
    int rc = rlq_info_brief(worker->store, &info);
    worker->source.store_path = info.path;

    worker->slots[0].queue = attachment->queue;
    for (size_t i = 1; i < worker->slot_count && rc == 0; i++)
        rc = open_existing_queue(worker->store, worker->source.queue_name, &worker->slots[i].queue);
    for (size_t i = 0; i < worker->slot_count && rc == 0; i++)
        rc = rlq_consume(worker->slots[i].queue, 1);
    return rc;
}

static void work(struct worker *worker)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    worker->is_stopping |= stop_requested();
    worker->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (worker->signal_fd < 0) {
        say("cannot wait for signals: %s", strerror(errno));
        stop_if_failed(worker, STATUS_FAILED);
    }

    while (!worker->second_signal) {
        rlq_queue *hungry = fill_slots(worker);
        if (is_finished(worker))
            return;
        enum status status = watch(worker, hungry);
        stop_if_failed(worker, status);
        if (status == STATUS_OK)
            serve_events(worker);
    }
    /* Hand it to stop.c, which has us die of it once everything is closed. */
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    raise(worker->second_signal);
}

static void print_totals(const struct worker *worker)
{
    uint64_t acked = 0, failed = 0;
    for (size_t i = 0; i < worker->slot_count; i++) {
        acked += worker->slots[i].acked;
        failed += worker->slots[i].failed;
    }
    print_json(json_pack("{sIsI}", "acked", (json_int_t)acked, "failed", (json_int_t)failed));
}

static enum status open_slots(struct worker *worker, size_t count, const struct handler *handler)
{
    signal(SIGCHLD, SIG_DFL); /* If it was left ignored, there would be no exit statuses. */
    environment_forget_headers();

    /* Before any take, which would cost a job one of its attempts. */
    int error = try_exec(handler->command);
    if (error != 0) {
        say_cannot_run(handler->command, error);
        return STATUS_FAILED;
    }
    for (; worker->slot_count < count; worker->slot_count++) {
        if (slot_open(worker->slots, worker->slot_count, handler) != STATUS_OK)
            return STATUS_FAILED;
    }
    return STATUS_OK;
}

enum status command_work(struct call *call)
{
    static struct worker worker;
    static struct handler handler = {.timeout_ns = RLQ_FOREVER};
    uint64_t jobs = 1;
    const struct flag flags[] = {
        {"jobs", 'j', "N", parse_count, &jobs, "Run up to N handlers at once (default: 1)"},
        {"timeout", 0, "DURATION", parse_duration, &handler.timeout_ns,
         "Kill a handler that runs longer, and fail its job"},
        {"until-empty", 0, NULL, NULL, &worker.until_empty,
         "Exit once no message is ready, taken or delayed"},
        {0},
    };
    parse_arguments(call, flags);
    if (jobs > MAX_SLOTS)
        usage_error(call, "-j can be at most %d; start several workers for more", MAX_SLOTS);
    if (handler.timeout_ns == 0)
        usage_error(call, "--timeout must be more than 0; leave it out for no limit");
    handler.command = call->handler;
    worker.source.queue_name = call->name;

    struct attachment attachment;
    enum status status = open_slots(&worker, jobs, &handler);
    if (status == STATUS_OK)
        status = attach_now(call, QUEUE, &attachment);
    if (status == STATUS_OK) {
        stop_if_failed(&worker, report(open_handles(&worker, &attachment)));
        work(&worker);
    }
    /* The handlers first: a job must not be given back while it is still running. */
    slots_stop(worker.slots, worker.slot_count);
    if (status == STATUS_OK)
        detach(&attachment);
    slots_close(worker.slots, worker.slot_count);
    if (status != STATUS_OK)
        return status;
    if (call->json)
        print_totals(&worker);
    return worker.status;
}

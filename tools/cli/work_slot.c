/* The worker's side of a keeper's socket, and a job's lease from its take to its settling. */
#include "work_slot.h"

#include "clock.h"
#include "report.h"
#include "units.h"
#include "work_process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHORTEST_TOUCH_INTERVAL_NS (SECOND_NS / 1000)
#define ROOM_RETRY_NS (SECOND_NS / 10)

enum status slot_open(struct slot *slots, size_t index, const struct handler *handler)
{
    int ends[2];
    pid_t keeper = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (keeper < 0) {
        say("cannot start slot %zu: %s; lower -j", index + 1, strerror(errno));
        return STATUS_FAILED;
    }
    slots[index] = (struct slot){.handler = handler, .keeper = keeper, .socket_fd = ends[0]};
    if (keeper == 0) {
        /* Only the worker may hold its ends, or the keepers would not see it go. */
        for (size_t i = 0; i <= index; i++)
            close(slots[i].socket_fd);
        keeper_run(ends[1], handler);
    }
    close(ends[1]);
    return STATUS_OK;
}

static void await_keeper(struct slot *slot)
{
    while (slot->keeper != 0 && waitpid(slot->keeper, NULL, 0) < 0 && errno == EINTR)
        continue;
    slot->keeper = 0;
}

void slots_stop(struct slot *slots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        close(slots[i].socket_fd);
    for (size_t i = 0; i < count; i++) {
        if (slots[i].is_busy)
            await_keeper(&slots[i]);
    }
}

void slots_close(struct slot *slots, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        await_keeper(&slots[i]);
        free(slots[i].variables);
    }
}

/* From the lease's own deadline, since the queue's ttr can be changed at any time. */
static int inspect_and_plan_touch(struct slot *slot, rlq_details *job)
{
    *job = (rlq_details){.struct_size = sizeof *job};
    int rc = rlq_inspect(slot->queue, &slot->message, job);
    slot->touch_at_ns = NEVER_NS;
    if (rc == 0 && job->due_at_ns != 0) {
        int64_t interval_ns = (job->due_at_ns - read_clock_ns(CLOCK_REALTIME)) / 3;
        slot->touch_at_ns = deadline_after(MAX(interval_ns, SHORTEST_TOUCH_INTERVAL_NS));
    }
    return rc;
}

static void note_lost_lease(struct slot *slot)
{
    if (!slot->has_lost_lease)
        say("lost the lease on job %" PRIu64 ": its ttr passed, so this result is ignored "
            "and it may run again",
            slot->message.id);
    slot->has_lost_lease = true;
}

static void keep_lease(struct slot *slot)
{
    if (now_ns() < slot->touch_at_ns)
        return;
    slot->touch_at_ns = NEVER_NS;
    rlq_details job;
    int rc = rlq_touch(slot->queue, &slot->message);
    if (rc == 0)
        rc = inspect_and_plan_touch(slot, &job);
    if (rc == -ETIMEDOUT) /* Any other error is met again at the next settle or take. */
        note_lost_lease(slot);
}

static bool is_sending(const struct slot *slot)
{
    return slot->unsent[0].iov_len + slot->unsent[1].iov_len + slot->unsent[2].iov_len > 0;
}

/* If the keeper has died, drops the rest: waiting for the outcome then finds that out. */
static void send_more(struct slot *slot)
{
    const struct msghdr parts = {.msg_iov = slot->unsent, .msg_iovlen = 3};
    ssize_t result = sendmsg(slot->socket_fd, &parts, MSG_DONTWAIT);
    size_t sent = result >= 0 ? (size_t)result : errno == EAGAIN ? 0 : SIZE_MAX;
    for (struct iovec *part = slot->unsent; part < slot->unsent + 3; part++) {
        size_t size = MIN(sent, part->iov_len);
        *part = (struct iovec){(char *)part->iov_base + size, part->iov_len - size};
        sent -= size;
    }
}

int slot_take(struct slot *slot, const struct job_source *source)
{
    rlq_details job;
    int rc = rlq_take(slot->queue, 0, &slot->message);
    if (rc == 0)
        rc = inspect_and_plan_touch(slot, &job);
    if (rc < 0)
        return rc;

    slot->is_busy = true;
    slot->has_lost_lease = false;
    free(slot->variables);
    slot->variables = environment_of_job(source, &job, &slot->request.variables_bytes);
    slot->request.body_bytes = slot->message.size;
    slot->unsent[0] = (struct iovec){&slot->request, sizeof slot->request};
    slot->unsent[1] = (struct iovec){slot->variables, slot->request.variables_bytes};
    slot->unsent[2] = (struct iovec){(void *)slot->message.data, slot->message.size};
    send_more(slot);
    return 0;
}

struct pollfd slot_awaits(const struct slot *slot)
{
    if (slot->awaits_room)
        return (struct pollfd){.fd = -1};
    return (struct pollfd){.fd = slot->socket_fd, .events = is_sending(slot) ? POLLOUT : POLLIN};
}

static void note_failure(struct slot *slot, const struct outcome *outcome)
{
    char ending[RLQ_MAX_REASON_BYTES - STDERR_TAIL_BYTES - 2];
    int status = outcome->wait_status;
    if (outcome->timed_out)
        snprintf(ending, sizeof ending, "timed out after %s",
                 format_duration(slot->handler->timeout_ns).text);
    else if (WIFSIGNALED(status))
        snprintf(ending, sizeof ending, "killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(ending, sizeof ending, "exit status %d", WEXITSTATUS(status));

    snprintf(slot->reason, sizeof slot->reason, "%s%s%s", ending, *outcome->stderr_tail ? ": " : "",
             outcome->stderr_tail);
    say("job %" PRIu64 " failed on attempt %" PRIu32 ": %s", slot->message.id,
        slot->message.attempt, ending);
}

/* `rc` is from the job's ack or fail. */
static enum status end_job(struct slot *slot, int rc)
{
    slot->is_busy = slot->awaits_room = false;
    if (rc == -ETIMEDOUT)
        note_lost_lease(slot);
    /* A drop is for the next take to report, once rather than for each slot. */
    return rc == -ETIMEDOUT || rc == -EIDRM ? STATUS_OK : report(rc);
}

static enum status fail_job(struct slot *slot)
{
    int rc = rlq_fail(slot->queue, &slot->message, slot->reason);
    slot->failed += rc == 0;
    if (rc != -ENOSPC)
        return end_job(slot, rc);

    if (!slot->awaits_room)
        say("holding job %" PRIu64 " until there is room for its failure: %s", slot->message.id,
            rlq_last_error());
    slot->awaits_room = true;
    slot->fail_again_at_ns = deadline_after(ROOM_RETRY_NS);
    return STATUS_OK;
}

static enum status settle(struct slot *slot, const struct outcome *outcome)
{
    if (outcome->timed_out || outcome->wait_status != 0) {
        note_failure(slot, outcome);
        return fail_job(slot);
    }
    int rc = rlq_ack(slot->queue, &slot->message);
    slot->acked += rc == 0;
    return end_job(slot, rc);
}

enum status slot_step(struct slot *slot)
{
    if (is_sending(slot)) {
        send_more(slot);
        return STATUS_OK;
    }

    struct outcome outcome;
    if (recv(slot->socket_fd, &outcome, sizeof outcome, MSG_WAITALL) != sizeof outcome)
        say("process %d, which was running job %" PRIu64 ", has died", slot->keeper,
            slot->message.id);
    else if (outcome.start_error != 0)
        say_cannot_run(slot->handler->command, outcome.start_error);
    else
        return settle(slot, &outcome);

    /* The fault is ours and not the job's, so another worker should have it at once. */
    rlq_release(slot->queue, &slot->message);
    slot->is_busy = false;
    return STATUS_FAILED;
}

int64_t slot_deadline_ns(const struct slot *slot)
{
    return MIN(slot->touch_at_ns, slot->awaits_room ? slot->fail_again_at_ns : NEVER_NS);
}

enum status slot_tend(struct slot *slot)
{
    keep_lease(slot);
    return slot->awaits_room && now_ns() >= slot->fail_again_at_ns ? fail_job(slot) : STATUS_OK;
}

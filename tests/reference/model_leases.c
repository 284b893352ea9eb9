/* The model's leases: how they begin, and each way in which they end. */
#include "tests/reference/model.h"

#include <errno.h>
#include <string.h>

static bool is_spent(const struct queue *queue, uint32_t attempts)
{
    return queue->stats.max_attempts != 0 && attempts >= queue->stats.max_attempts;
}

static bool must_be_alone(const struct message *ready)
{
    return ready->is_suspect && is_spent(ready->queue, ready->attempts + 1);
}

/* The first lease that is not lost, or NULL. */
static const struct lease *live_lease(const struct holder *holder)
{
    for (size_t i = 0; i < holder->lease_count; i++) {
        if (holder->leases[i].message != NULL)
            return &holder->leases[i];
    }
    return NULL;
}

int model_next(struct holder *holder, struct message **out)
{
    struct queue *queue = holder->queue;
    const struct lease *live = live_lease(holder);
    if (holder->lease_count == holder->max_leases || (live != NULL && live->is_alone))
        return -ENOBUFS;
    while (queue->count > 0 && queue->messages[0]->state == RLQ_READY) {
        *out = queue->messages[0];
        if (!model_ttl_has_passed(*out))
            return must_be_alone(*out) && live != NULL ? -ENOBUFS : 0;
        model_expire(*out);
    }
    return -EAGAIN;
}

static int64_t lease_end_ns(const struct queue *queue)
{
    return queue->stats.ttr_ns != 0 ? model.now_ns + queue->stats.ttr_ns : 0;
}

void model_take(struct holder *holder, struct message *message, const rlq_message *delivery)
{
    struct lease *lease = &holder->leases[holder->lease_count++];
    *lease = (struct lease){message, message->content, must_be_alone(message), *delivery};
    message->attempts++;
    message->due_ns = lease_end_ns(holder->queue);
    model_place(message, RLQ_TAKEN);
    holder->queue->stats.total_taken++;
    if (holder->is_auto_ack)
        model_ack(holder, lease);
}

int model_touch(struct lease *lease)
{
    struct message *message = lease->message;
    if (message == NULL)
        return -ETIMEDOUT;
    int64_t end_ns = lease_end_ns(message->queue);
    if (message->due_ns != 0)
        message->due_ns =
            MAX(message->due_ns, end_ns != 0 ? end_ns : model.now_ns + RLQ_MAX_TTR_NS);
    message->queue->stats.total_touched++;
    return 0;
}

/* Forgets the lease. Returns its message, counted in *total, or NULL if it was lost. */
static struct message *settle(struct holder *holder, struct lease *lease, uint64_t *total)
{
    struct message *message = lease->message;
    const struct lease *last = &holder->leases[--holder->lease_count];
    memmove(lease, lease + 1, (size_t)(last - lease) * sizeof *lease);
    if (message != NULL) {
        message->is_suspect = false;
        ++*total;
    }
    return message;
}

/* Returns what the message has become. */
static struct message *retry(struct message *message, int64_t delay_ns)
{
    message->queue->stats.total_redelivered++;
    message->due_ns = model.now_ns + delay_ns;
    if (message->expires_ns != 0)
        message->due_ns = MIN(message->due_ns, message->expires_ns);
    model_place(message, delay_ns > 0 ? RLQ_DELAYED : RLQ_READY);
    return message;
}

static struct message *retry_or_give_up(struct message *message, int64_t delay_ns, uint32_t cause)
{
    if (!is_spent(message->queue, message->attempts))
        return retry(message, delay_ns);
    message->queue->stats.total_given_up++;
    message->cause = cause;
    return model_send_on(message);
}

int model_ack(struct holder *holder, struct lease *lease)
{
    struct message *message = settle(holder, lease, &holder->queue->stats.total_acked);
    if (message == NULL)
        return -ETIMEDOUT;
    model_remove(message);
    return 0;
}

int model_release(struct holder *holder, struct lease *lease, int64_t delay_ns)
{
    struct message *message = settle(holder, lease, &holder->queue->stats.total_released);
    if (message == NULL)
        return -ETIMEDOUT;
    retry_or_give_up(message, delay_ns, RLQ_CAUSE_RELEASED);
    return 0;
}

int64_t model_backoff_ns(const struct message *message)
{
    const rlq_queue_stats *settings = &message->queue->stats;
    int64_t delay_ns = settings->backoff_ns;
    if (settings->backoff != RLQ_BACKOFF_EXPONENTIAL)
        return settings->backoff == RLQ_BACKOFF_FIXED ? delay_ns : 0;
    for (uint32_t i = 1; i < message->attempts && delay_ns < settings->max_backoff_ns; i++)
        delay_ns = MIN(2 * delay_ns, settings->max_backoff_ns);
    return delay_ns;
}

int model_fail(struct holder *holder, struct lease *lease, const char *reason)
{
    struct message *message = settle(holder, lease, &holder->queue->stats.total_failed);
    if (message == NULL)
        return -ETIMEDOUT;
    message->cause = RLQ_CAUSE_FAILED;
    message->reason = reason;
    retry_or_give_up(message, model_backoff_ns(message), RLQ_CAUSE_FAILED);
    return 0;
}

int model_bury(struct holder *holder, struct lease *lease, const char *reason)
{
    struct message *message = settle(holder, lease, &holder->queue->stats.total_buried);
    if (message == NULL)
        return -ETIMEDOUT;
    message->cause = RLQ_CAUSE_BURIED;
    message->reason = reason;
    model_place(message, RLQ_BURIED);
    return 0;
}

static bool was_on_trial(const struct message *taken)
{
    return taken->is_suspect && is_spent(taken->queue, taken->attempts);
}

static bool is_ended_by(const struct lease *lease, uint32_t cause)
{
    const struct message *message = lease->message;
    return message != NULL && (cause != RLQ_CAUSE_TIMED_OUT ||
                               (message->due_ns != 0 && message->due_ns <= model.now_ns));
}

/* A handle that times out may be stuck on any message that it holds, even a lost one. */
static bool holds_several(const struct holder *holder)
{
    for (size_t i = 1; i < holder->lease_count; i++) {
        if (holder->leases[i].delivery.id != holder->leases[0].delivery.id)
            return true;
    }
    return false;
}

void model_lose(struct holder *holder, uint32_t cause)
{
    size_t count = 0;
    for (size_t i = 0; i < holder->lease_count; i++)
        count += is_ended_by(&holder->leases[i], cause);
    bool in_company = cause == RLQ_CAUSE_TIMED_OUT ? holds_several(holder) : count > 1;

    for (size_t i = 0; i < holder->lease_count; i++) {
        if (!is_ended_by(&holder->leases[i], cause))
            continue;
        struct message *message = holder->leases[i].message;
        holder->leases[i].message = NULL;
        if (cause != RLQ_CAUSE_RELEASED)
            message->cause = cause;
        bool is_excused = in_company && !was_on_trial(message);
        message->is_suspect = in_company || (message->is_suspect && cause != RLQ_CAUSE_RELEASED);
        model_loosen(is_excused ? retry(message, 0) : retry_or_give_up(message, 0, cause));
    }

    rlq_queue_stats *stats = &holder->queue->stats;
    if (cause == RLQ_CAUSE_TIMED_OUT) {
        stats->total_timed_out += count;
        return;
    }
    *(cause == RLQ_CAUSE_RELEASED ? &stats->total_released : &stats->total_abandoned) += count;
    holder->lease_count = 0;
}

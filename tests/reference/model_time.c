/* What the passing of time does in the model, and which times leave the outcome in doubt. */
#include "tests/reference/model.h"

#include <stdlib.h>

int64_t model_schedule_due_ns(const struct schedule *schedule)
{
    if (!schedule->exists)
        return 0;
    return schedule->next_ns - (schedule->cron[0] != '\0' ? model.date_offset_ns : 0);
}

static bool is_near(int64_t deadline_ns, int64_t time_ns)
{
    return llabs(deadline_ns - time_ns) < TOLERANCE_NS;
}

static bool has_passed(int64_t deadline_ns, int64_t time_ns)
{
    return deadline_ns != 0 && deadline_ns <= time_ns;
}

/* The first of the schedule's usual times that is after `time_ns`. */
static int64_t firing_after_ns(const struct schedule *schedule, int64_t time_ns)
{
    int64_t due_ns = model_schedule_due_ns(schedule);
    if (due_ns > time_ns)
        return due_ns;
    return due_ns + ((time_ns - due_ns) / schedule->period_ns + 1) * schedule->period_ns;
}

static bool has_deadline_near(const struct queue *queue, int64_t time_ns)
{
    bool found = false;
    for (size_t i = 0; i < queue->count; i++) {
        found |= is_near(queue->messages[i]->due_ns, time_ns);
        found |= is_near(queue->messages[i]->expires_ns, time_ns);
    }
    for (size_t i = 1; i <= KEY_COUNT; i++)
        found |= is_near(queue->keys[i].until_ns, time_ns);
    for (size_t i = 0; i < SCHEDULE_COUNT; i++) {
        const struct schedule *schedule = &queue->schedules[i];
        if (schedule->exists)
            found |= is_near(firing_after_ns(schedule, time_ns - TOLERANCE_NS), time_ns);
    }
    return found;
}

int64_t model_clear_time_ns(int64_t time_ns)
{
    for (size_t clear = 0; clear < QUEUE_COUNT;) {
        if (has_deadline_near(&model.queues[clear++], time_ns)) {
            time_ns += TOLERANCE_NS;
            clear = 0;
        }
    }
    return time_ns;
}

/* How many messages could leave the queue with no call on them. */
static size_t count_leavers(const struct queue *queue, int64_t time_ns)
{
    size_t count = 0;
    for (size_t i = 0; i < queue->count; i++) {
        const struct message *message = queue->messages[i];
        count += (message->state != RLQ_BURIED && has_passed(message->expires_ns, time_ns)) ||
                 (message->state == RLQ_TAKEN && has_passed(message->due_ns, time_ns));
    }
    return count;
}

bool model_is_contested(const struct queue *queue, int64_t time_ns)
{
    if (queue->stats.max_messages == 0)
        return false;
    size_t arrivals = 0;
    for (size_t i = 0; i < SCHEDULE_COUNT; i++)
        arrivals += has_passed(model_schedule_due_ns(&queue->schedules[i]), time_ns);
    for (size_t i = 0; i < QUEUE_COUNT; i++) {
        if (model.queues[i].dead_letter == queue)
            arrivals += count_leavers(&model.queues[i], time_ns);
    }
    return arrivals > 0 && arrivals + count_leavers(queue, time_ns) > 1 &&
           queue->count + arrivals > queue->stats.max_messages;
}

static void end_delays(struct queue *queue)
{
    for (size_t i = 0; i < queue->count;) {
        struct message *message = queue->messages[i];
        if (message->state != RLQ_DELAYED || message->due_ns > model.now_ns) {
            i++;
        } else if (model_ttl_has_passed(message)) {
            model_expire(message);
            model.is_open = true;
        } else {
            model_place(message, RLQ_READY);
            queue->is_unnoticed = true;
        }
    }
}

static void fire(struct queue *queue, struct schedule *schedule)
{
    int64_t due_ns = model_schedule_due_ns(schedule);
    if (!has_passed(due_ns, model.now_ns) || model_is_full(queue))
        return;
    model_loosen(model_add(queue, &schedule->request));
    schedule->next_ns += firing_after_ns(schedule, model.now_ns) - due_ns;
    schedule->fired++;
    if (schedule->remaining != 0 && --schedule->remaining == 0)
        schedule->exists = false;
}

bool model_is_behind_schedule(const struct queue *queue)
{
    bool found = false;
    for (size_t i = 0; i < SCHEDULE_COUNT; i++)
        found |= has_passed(model_schedule_due_ns(&queue->schedules[i]), model.now_ns);
    return found;
}

void model_fire_schedules(struct queue *queue)
{
    for (size_t i = 0; i < SCHEDULE_COUNT; i++)
        fire(queue, &queue->schedules[i]);
}

void model_catch_up(void)
{
    for (size_t i = 0; i < HOLDER_COUNT; i++)
        model_lose(&model.holders[i], RLQ_CAUSE_TIMED_OUT);
    for (struct queue *queue = model.queues; queue < model.queues + QUEUE_COUNT; queue++) {
        end_delays(queue);
        model.is_open |= model_expired_head(queue) != NULL;
    }
}

struct message *model_expired_head(const struct queue *queue)
{
    for (size_t i = 0; i < queue->count && queue->messages[i]->state == RLQ_READY; i++) {
        struct message *message = queue->messages[i];
        bool is_head = i == 0 || model_order(queue->messages[i - 1], message) != 0;
        if (is_head && model_ttl_has_passed(message))
            return message;
    }
    return NULL;
}

struct message *model_tied(const struct queue *queue)
{
    for (size_t i = 1; i < queue->count; i++) {
        struct message *first = queue->messages[i - 1];
        struct message *second = queue->messages[i];
        if (first->state == RLQ_DELAYED && second->state == RLQ_DELAYED &&
            first->placed_ns != second->placed_ns && second->due_ns - first->due_ns < CALL_NS)
            return first->is_recent ? first : second;
    }
    return NULL;
}

/* The verbs on one message by its id, and on many by their state. */
#include "tests/reference/verbs.h"

/* Mostly an id that the queue has; else one that is gone, or a neighbour that it may never have. */
static uint64_t pick_id(const struct handle *handle)
{
    const struct queue *queue = handle->queue;
    uint64_t id = handle->settled.id + 1;
    if (queue->count > 0 && !pick_one_in(8))
        id = queue->messages[pick_below(queue->count)]->id;
    if (id > 1 && pick_one_in(4))
        id--;
    const struct message *message = model_find(queue, id);
    journal_note("  id %" PRIu64 ", in state %u", id, message != NULL ? message->state : 0);
    return id;
}

static int refusal(const struct message *message)
{
    if (message == NULL)
        return -ENOENT;
    return message->state == RLQ_TAKEN ? -EBUSY : 0;
}

static struct handle *pick_target(const struct handle *handle)
{
    size_t index = (size_t)(handle->queue - model.queues) + 1 + pick_below(QUEUE_COUNT - 1);
    struct queue *target = &model.queues[index % QUEUE_COUNT];
    journal_note("  to %s", target->stats.name);
    return world_handle_on(target);
}

void verb_peek(struct handle *handle)
{
    uint64_t id = pick_id(handle);
    const struct message *message = model_find(handle->queue, id);
    rlq_details details = {.struct_size = sizeof details};
    compare_result(rlq_peek(handle->real, id, &details), message != NULL ? 0 : -ENOENT);
    if (message != NULL) {
        handle->queue->stats.total_peeked++;
        compare_details(&details, message);
    }
}

void verb_delete(struct handle *handle)
{
    uint64_t id = pick_id(handle);
    struct message *message = model_find(handle->queue, id);
    compare_result(rlq_delete(handle->real, id), refusal(message));
    if (refusal(message) == 0) {
        handle->queue->stats.total_deleted++;
        model_remove(message);
    }
}

void verb_kick(struct handle *handle)
{
    uint64_t id = pick_id(handle);
    struct message *message = model_find(handle->queue, id);
    int rc = refusal(message);
    compare_result(rlq_kick(handle->real, id), rc != 0 ? rc : model_kick(message));
}

void verb_move(struct handle *handle)
{
    uint64_t id = pick_id(handle);
    struct handle *target = pick_target(handle);
    struct message *message = model_find(handle->queue, id);
    int rc = refusal(message);
    compare_result(rlq_move(handle->real, id, target->real),
                   rc != 0 ? rc : model_move(message, target->queue));
}

/* The messages that a call on many goes through, in order. */
struct selection {
    uint32_t states;
    uint64_t limit;
    struct message *messages[MAX_MESSAGES];
    size_t count;
};

static const struct selection *pick_selection(const struct queue *queue, uint32_t allowed_states,
                                              bool may_limit)
{
    static struct selection chosen;
    do
        chosen.states = pick_below(ALL_STATES + 1) & allowed_states;
    while (chosen.states == 0);
    chosen.limit = may_limit && pick_one_in(2) ? 1 + pick_below(8) : RLQ_UNLIMITED;
    chosen.count = 0;
    for (size_t i = 0; i < queue->count && chosen.count < chosen.limit; i++) {
        if (queue->messages[i]->state & chosen.states)
            chosen.messages[chosen.count++] = queue->messages[i];
    }
    journal_note("  states %u, limit %" PRId64 ": %zu messages", chosen.states,
                 (int64_t)chosen.limit, chosen.count);
    return &chosen;
}

void verb_purge(struct handle *handle)
{
    const struct selection *chosen = pick_selection(handle->queue, ALL_STATES ^ RLQ_TAKEN, false);
    uint64_t count;
    REQUIRE_OK(rlq_purge(handle->real, chosen->states, &count));
    compare_number("the count", count, chosen->count);
    handle->queue->stats.total_purged += count;
    for (size_t i = 0; i < chosen->count; i++)
        model_remove(chosen->messages[i]);
}

void verb_kick_all(struct handle *handle)
{
    const struct selection *chosen = pick_selection(handle->queue, RLQ_DELAYED | RLQ_BURIED, true);
    uint64_t count;
    REQUIRE_OK(rlq_kick_all(handle->real, chosen->states, chosen->limit, &count));
    for (size_t i = 0; i < chosen->count; i++)
        model_kick(chosen->messages[i]);
    compare_number("the count", count, chosen->count);
}

void verb_move_all(struct handle *handle)
{
    const struct selection *chosen = pick_selection(handle->queue, ALL_STATES ^ RLQ_TAKEN, true);
    struct handle *target = pick_target(handle);
    uint64_t count;
    int rc = rlq_move_all(handle->real, chosen->states, chosen->limit, target->real, &count);
    size_t moved = 0;
    while (moved < chosen->count && model_move(chosen->messages[moved], target->queue) == 0)
        moved++;
    compare_result(rc, moved == chosen->count ? 0 : -EAGAIN);
    compare_number("the count", count, moved);
}

/* The model's messages: how they enter a queue, keep their order, and leave. */
#include "tests/reference/model.h"

#include "tests/crash/require.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct model model;

void model_reset(void)
{
    static const rlq_queue_stats defaults = {.max_attempts = 20,
                                             .dedup_window_ns = 300 * SECOND,
                                             .backoff = RLQ_BACKOFF_EXPONENTIAL,
                                             .backoff_ns = SECOND,
                                             .max_backoff_ns = 600 * SECOND};
    for (struct queue *queue = model.queues; queue < model.queues + QUEUE_COUNT; queue++) {
        tdestroy(queue->used_ids, free);
        while (queue->count > 0)
            free(queue->messages[--queue->count]);
    }
    memset(&model, 0, sizeof model);
    for (size_t i = 0; i < QUEUE_COUNT; i++) {
        model.queues[i].stats = defaults;
        model.queues[i].stats.name[0] = (char)('a' + i);
    }
}

/* Zero keeps a setting. RLQ_UNLIMITED and RLQ_FOREVER have the same bits, and clear it. */
#define APPLY(field)                                                                               \
    if (options->field != 0)                                                                       \
    queue->stats.field = (uint64_t)options->field == RLQ_UNLIMITED ? 0 : options->field

void model_configure(struct queue *queue, const rlq_queue_options *options)
{
    APPLY(max_messages);
    APPLY(max_attempts);
    APPLY(ttr_ns);
    APPLY(ttl_ns);
    APPLY(dedup_window_ns);
    APPLY(backoff_ns);
    APPLY(max_backoff_ns);
    if (options->backoff != 0)
        queue->stats.backoff = options->backoff;
    if (options->dead_letter != NULL) {
        char name = queue->stats.dead_letter[0] = options->dead_letter[0];
        queue->dead_letter = name != '\0' ? &model.queues[name - 'a'] : NULL;
    }
}

bool model_is_full(const struct queue *queue)
{
    return queue->stats.max_messages != 0 && queue->count >= queue->stats.max_messages;
}

struct message *model_find(const struct queue *queue, uint64_t id)
{
    for (size_t i = 0; i < queue->count; i++) {
        if (queue->messages[i]->id == id)
            return queue->messages[i];
    }
    return NULL;
}

bool model_ttl_has_passed(const struct message *message)
{
    return message->expires_ns != 0 && message->expires_ns <= model.now_ns;
}

#define SIGN(a, b) (((a) > (b)) - ((a) < (b)))

int model_order(const struct message *a, const struct message *b)
{
    if (a->state != b->state)
        return SIGN(a->state, b->state);
    if (a->state == RLQ_DELAYED)
        return SIGN(a->due_ns, b->due_ns);
    if (a->state != RLQ_READY)
        return 0;
    if (a->priority != b->priority)
        return SIGN(b->priority, a->priority);
    return SIGN(b->attempts > 0, a->attempts > 0);
}

static void unlist(struct message *message)
{
    struct queue *queue = message->queue;
    size_t kept = 0;
    for (size_t i = 0; i < queue->count; i++) {
        if (queue->messages[i] != message)
            queue->messages[kept++] = queue->messages[i];
    }
    queue->count = kept;
}

void model_place(struct message *message, uint32_t state)
{
    struct queue *queue = message->queue;
    unlist(message);
    message->state = state;
    message->placed_ns = model.now_ns;
    message->is_recent = true;
    if (state == RLQ_READY || state == RLQ_BURIED)
        message->due_ns = 0;
    if (state == RLQ_BURIED)
        message->expires_ns = 0;

    REQUIRE(queue->count < MAX_MESSAGES, "the model is too small");
    size_t i = queue->count++;
    for (; i > 0 && model_order(queue->messages[i - 1], message) > 0; i--)
        queue->messages[i] = queue->messages[i - 1];
    queue->messages[i] = message;
}

void model_loosen(struct message *message)
{
    message->is_loose = model.is_open = true;
}

void model_remove(struct message *message)
{
    message->queue->stats.total_done++;
    unlist(message);
    free(message);
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

void model_name(struct message *message, uint64_t id)
{
    uint64_t *copy = malloc(sizeof *copy);
    REQUIRE(copy != NULL, "out of memory");
    message->id = *copy = id;
    uint64_t **found = tsearch(copy, &message->queue->used_ids, compare_ids);
    REQUIRE(id != 0 && found != NULL && *found == copy, "the id %" PRIu64 " is not new", id);
}

struct message *model_add(struct queue *queue, const struct request *request)
{
    int64_t ttl_ns = queue->stats.ttl_ns;
    if (request->ttl_ns != 0 && (ttl_ns == 0 || request->ttl_ns < ttl_ns))
        ttl_ns = request->ttl_ns;
    int64_t due_ns = model.now_ns + request->delay_ns;

    struct message *message = malloc(sizeof *message);
    REQUIRE(message != NULL, "out of memory");
    *message = (struct message){.queue = queue,
                                .content = request->content,
                                .priority = request->priority,
                                .put_date_ns = model.now_ns + model.date_offset_ns,
                                .due_ns = due_ns,
                                .expires_ns = ttl_ns != 0 ? due_ns + ttl_ns : 0};
    model_place(message, request->delay_ns > 0 ? RLQ_DELAYED : RLQ_READY);
    queue->stats.total_put++;
    return message;
}

uint64_t model_original(const struct queue *queue, const struct request *request)
{
    return queue->keys[request->key].until_ns > model.now_ns ? queue->keys[request->key].id : 0;
}

void model_put(struct queue *queue, const struct request *request, uint64_t new_id)
{
    if (model_original(queue, request) != 0) {
        queue->stats.total_duplicates++;
        return;
    }
    model_name(model_add(queue, request), new_id);
    if (request->key != 0) {
        queue->keys[request->key].id = new_id;
        queue->keys[request->key].until_ns = model.now_ns + queue->stats.dedup_window_ns;
    }
}

static struct message *copy_to(struct queue *target, const struct message *message)
{
    struct request request = {.content = message->content, .priority = message->priority};
    struct message *copy = model_add(target, &request);
    copy->put_date_ns = message->put_date_ns;
    model.is_open = true;
    return copy;
}

static uint32_t bit_of(const struct queue *queue)
{
    return 1U << (queue - model.queues);
}

struct message *model_send_on(struct message *message)
{
    struct queue *target = message->queue->dead_letter;
    if (target == NULL || model_is_full(target) || message->died_in & bit_of(target)) {
        model_place(message, RLQ_BURIED);
        return message;
    }
    bool is_first = message->origin == NULL;
    struct message *letter = copy_to(target, message);
    letter->cause = message->cause;
    letter->reason = message->reason;
    letter->origin = is_first ? message->queue : message->origin;
    letter->origin_id = is_first ? message->id : message->origin_id;
    letter->origin_attempts = is_first ? message->attempts : message->origin_attempts;
    letter->died_in = message->died_in | bit_of(message->queue);
    message->queue->stats.total_dead_lettered++;
    model_remove(message);
    return letter;
}

void model_expire(struct message *message)
{
    message->queue->stats.total_expired++;
    message->cause = RLQ_CAUSE_EXPIRED;
    if (message->queue->dead_letter == NULL)
        model_remove(message);
    else
        model_loosen(model_send_on(message));
}

int model_kick(struct message *message)
{
    if (message->state == RLQ_READY)
        return -EALREADY;
    if (message->state == RLQ_BURIED) {
        message->attempts = 0;
        message->is_suspect = false;
    }
    message->queue->stats.total_kicked++;
    model_place(message, RLQ_READY);
    return 0;
}

int model_move(struct message *message, struct queue *target)
{
    if (model_is_full(target))
        return -EAGAIN;
    copy_to(target, message);
    message->queue->stats.total_moved++;
    model_remove(message);
    return 0;
}

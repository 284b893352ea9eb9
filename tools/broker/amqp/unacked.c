/*
 * The entries lie in an array, from `first` to `end`. A settled one leaves a hole that keeps its
 * tag, and holes are closed when the array is full.
 */
#include "unacked.h"

#include "consumer.h"
#include "errors.h"
#include "must.h"

#include <sys/param.h>

enum {
    MIN_CAPACITY = 4,
    MAX_IDLE_CAPACITY = 4096
};

struct delivery {
    uint64_t tag;
    struct taker *taker;  /* NULL for a hole. */
    enum verdict verdict; /* What the open transaction will do with it. */
    rlq_message message;
};

static void make_room(struct unacked *unacked)
{
    size_t end = 0;
    for (size_t i = unacked->first; i < unacked->end; i++) {
        if (unacked->entries[i].taker != NULL)
            unacked->entries[end++] = unacked->entries[i];
    }
    unacked->first = 0;
    unacked->end = end;
    if (end >= unacked->capacity / 4) {
        unacked->capacity = MAX(2 * unacked->capacity, MIN_CAPACITY);
        unacked->entries =
            must(reallocarray(unacked->entries, unacked->capacity, sizeof *unacked->entries));
    }
}

void add_delivery(struct channel *channel, struct taker *taker, const rlq_message *message)
{
    struct unacked *unacked = &channel->unacked;
    if (unacked->end == unacked->capacity)
        make_room(unacked);
    unacked->entries[unacked->end++] =
        (struct delivery){channel->last_delivery_tag, taker, VERDICT_NONE, *message};
    unacked->count++;
    if (taker->consumer != NULL) {
        taker->consumer->prefetched++;
        channel->prefetched++;
    }
}

/* Returns NULL if it is settled, or was never given. */
static struct delivery *find(const struct unacked *unacked, uint64_t tag)
{
    if (unacked->count == 0 || tag < unacked->entries[unacked->first].tag)
        return NULL;

    /* Tags rise by at least one, and mostly by just that. */
    size_t low = unacked->first;
    size_t high = low + MIN(tag - unacked->entries[low].tag, unacked->end - low - 1);
    while (low < high && unacked->entries[high].tag > tag) {
        size_t middle = low + (high - low) / 2;
        if (unacked->entries[middle].tag < tag)
            low = middle + 1;
        else
            high = middle;
    }
    struct delivery *entry = &unacked->entries[high];
    return entry->tag == tag && entry->taker != NULL ? entry : NULL;
}

static void end_delivery(struct channel *channel, struct delivery *entry, enum verdict verdict)
{
    struct consumer *consumer = entry->taker->consumer;
    if (consumer != NULL) {
        consumer->prefetched--;
        channel->prefetched--;
        if (!consumer->has_turn && !channel->is_starved) /* Or it would go ahead of the others. */
            resume_consumer(consumer);
    }
    taker_settle(entry->taker, &entry->message, verdict);
    entry->taker = NULL;
    channel->unacked.count--;
}

static void free_entries(struct unacked *unacked)
{
    free(unacked->entries);
    *unacked = (struct unacked){0};
}

/* After deliveries have ended. */
static void tidy(struct channel *channel)
{
    struct unacked *unacked = &channel->unacked;
    if (unacked->count == 0 && unacked->capacity > MAX_IDLE_CAPACITY)
        free_entries(unacked);
    if (unacked->count == 0)
        unacked->first = unacked->end = 0;
    while (unacked->first < unacked->end && unacked->entries[unacked->first].taker == NULL)
        unacked->first++;
    if (channel->is_starved) {
        channel->is_starved = false;
        resume_consumers(channel->session, channel);
    }
}

static bool is_open(const struct delivery *entry)
{
    return entry->taker != NULL && entry->verdict == VERDICT_NONE;
}

/* Settles the entries before `end`, from `start`. */
static void settle_range(struct channel *channel, size_t start, size_t end, enum verdict verdict,
                         bool is_noted)
{
    for (size_t i = start; i < end; i++) {
        struct delivery *entry = &channel->unacked.entries[i];
        if (!is_open(entry))
            continue;
        if (is_noted) {
            entry->verdict = verdict;
            write_number(&channel->transaction.settlements, entry->tag, sizeof entry->tag);
        } else {
            end_delivery(channel, entry, verdict);
        }
    }
    tidy(channel);
}

bool settle(struct channel *channel, const struct settlement *settlement)
{
    struct unacked *unacked = &channel->unacked;
    size_t end = unacked->end;
    if (settlement->tag != 0 || !settlement->is_multiple) {
        struct delivery *entry = find(unacked, settlement->tag);
        if (entry == NULL || !is_open(entry))
            return false;
        end = (size_t)(entry - unacked->entries) + 1;
    }
    settle_range(channel, settlement->is_multiple ? unacked->first : end - 1, end,
                 settlement->verdict, channel->mode == MODE_TRANSACTION);
    return true;
}

/* Returns NULL after the last. */
static struct delivery *next_noted(struct channel *channel)
{
    struct buffer *tags = &channel->transaction.settlements;
    if (buffer_size(tags) == 0) {
        buffer_free(tags);
        return NULL;
    }
    uint64_t tag = number_in(bytes_at(buffer_bytes(tags), sizeof tag));
    buffer_consume(tags, sizeof tag);
    return find(&channel->unacked, tag);
}

bool commit_settlements(struct channel *channel)
{
    bool is_durable = false;
    for (struct delivery *entry; (entry = next_noted(channel)) != NULL;) {
        is_durable |= entry->taker->is_durable;
        end_delivery(channel, entry, entry->verdict);
    }
    tidy(channel);
    flush_acks(channel->session->host);
    return is_durable;
}

void undo_settlements(struct channel *channel)
{
    for (struct delivery *entry; (entry = next_noted(channel)) != NULL;)
        entry->verdict = VERDICT_NONE;
}

void requeue_deliveries(struct channel *channel)
{
    struct unacked *unacked = &channel->unacked;
    flush_acks(channel->session->host);
    settle_range(channel, unacked->first, unacked->end, VERDICT_REQUEUE, false);
    if (unacked->count == 0)
        free_entries(unacked);
}

void basic_recover(struct channel *channel, const struct method *method)
{
    bool is_async = method->id == AMQP_BASIC_RECOVER_ASYNC_METHOD;
    if (!(is_async ? ((const amqp_basic_recover_async_t *)method->fields)->requeue
                   : ((const amqp_basic_recover_t *)method->fields)->requeue)) {
        fail_channel(channel, AMQP_NOT_IMPLEMENTED, "requeue=false");
        return;
    }
    requeue_deliveries(channel);
    if (!is_async)
        channel_send(channel, AMQP_BASIC_RECOVER_OK_METHOD, NULL);
}

bool has_unacked_deliveries(const struct session *session)
{
    for (size_t number = 0; number < session->channel_slots; number++) {
        if (session->channels[number] != NULL && session->channels[number]->unacked.count > 0)
            return true;
    }
    return false;
}

/* One call that hands a group's entries to a consumer, by taking or by claiming. */
#ifndef CORE_STREAM_HANDOUT_H
#define CORE_STREAM_HANDOUT_H

#include "core/stream/pending.h"

struct handout {
    rlq_group *group;
    const char *consumer;
    rlq_entry *out;
    size_t capacity;
    size_t count;
    bool is_acked;   /* Nothing becomes pending. */
    bool is_greeted; /* The group has the consumer. */
    int64_t now_ns;
    uint64_t now_ms;
    struct finger finger; /* For pending entries, which tend to be near each other. */
};

int handout_begin(struct handout *handout, size_t *count);

/* An error that comes after some entries is left for the next call to meet. */
int handout_end(struct handout *handout, int rc, size_t *count);

/* The entry that is about to be handed out. */
static inline rlq_entry *handout_next(const struct handout *handout)
{
    return &handout->out[handout->count];
}

/* Lends the entry as that, with no data if it is gone. Returns 0 or an error. */
int handout_look_up(struct handout *handout, rlq_entry_id id);

/* Hands it out. Returns as pending_deliver() does. */
int handout_deliver(struct handout *handout, struct delivery delivery);

static inline const struct pin *handout_last_loan(const struct handout *handout)
{
    return TAILQ_LAST(&handout->group->stream->queue.lent, loans);
}

/* What a step has borrowed since the loan `last` is not needed if it has handed nothing out. */
void handout_end_spare_loans(const struct handout *handout, size_t count_before,
                             const struct pin *last);

static inline uint64_t one_more(uint64_t attempts)
{
    return attempts + (attempts < UINT64_MAX);
}

#endif

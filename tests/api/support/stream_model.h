/*
 * A stream and its groups as plain arrays. Each step makes a random call on the library, works out
 * from the arrays what it must do, and requires that. Time passes in whole hours, and every limit
 * of time ends on a half hour, so the real clock decides nothing.
 */
#ifndef TESTS_API_STREAM_MODEL_H
#define TESTS_API_STREAM_MODEL_H

#include "stream_suite.h"

#define MODEL_MAX_ENTRIES 8192

struct model_entry {
    rlq_entry_id id;
    uint64_t number; /* Also its tag. */
    size_t size;
    int64_t hour;
    bool is_labelled;
    enum {
        LIVE,
        DELETED,
        TRIMMED
    } fate;
};

extern struct model {
    uint64_t random;
    int64_t hour;
    rlq_store *store;
    struct model_entry entries[MODEL_MAX_ENTRIES]; /* All that were ever appended. */
    size_t count;
    rlq_stream_history history;
} model;

struct model_step {
    void (*run)(void);
    uint64_t weight;
};

static inline uint64_t roll(uint64_t bound)
{
    return random_below(&model.random, bound);
}

/* A limit that an age of `hours` exceeds, and one of an hour less does not. */
static inline int64_t just_under(int64_t hours)
{
    return hours == 0 ? 0 : hours * HOUR - HOUR / 2;
}

/* Mostly that of a recent entry; otherwise one beside it, or an extreme. */
rlq_entry_id model_some_id(void);

/* The index of the first entry from `index` on that is live, or model.count. */
size_t model_next_live(size_t index);

/* The index of the first entry, live or not, whose id is higher; or model.count. */
size_t model_index_after(rlq_entry_id id);

/* The index of the entry, live or not, that has this id; or model.count. */
size_t model_index_of(rlq_entry_id id);

void model_require_entry(const rlq_entry *found, size_t index);

/*
 * Each half of the model has its steps, which end with an empty one; a call that opens its handles
 * on a store that has just started; one that follows a change of model.hour; and a comparison.
 */

extern const struct model_step stream_steps[];
void stream_model_attach(void);
void stream_model_age(void);
void stream_model_compare(void);

extern const struct model_step group_steps[];
void group_model_attach(void);
void group_model_age(void);
void group_model_compare(void);

#endif

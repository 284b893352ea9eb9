/* A queue's changeable settings, and how options describe them. */
#ifndef CORE_POLICY_H
#define CORE_POLICY_H

#include "core/store.h"

#include <ringlane/exchange.h>

#include <string.h>

/* What an open or a change asks for. What each role has in common with queues is in `queue`. */
struct wishes {
    rlq_queue_options queue;
    const rlq_stream_options *stream;
    const rlq_exchange_options *exchange;
    bool changes_tracing;
    bool is_traced;

    /* For a new group. */
    bool must_be_new;
    uint32_t stream_index;
    union memo first_memo;
};

void policy_set_defaults(struct policy *policy);

/* Changes what `wishes` gives. Returns 0 or -EINVAL. */
int policy_apply(struct policy *policy, const struct queue_settings *settings,
                 const struct wishes *wishes);

/*
 * For a policy that is about to be in force. Returns 0, or -EINVAL if it makes no sense as a whole.
 */
int policy_check(const struct policy *policy);

/* Returns 0, or -EEXIST with a sentence on the first setting that differs. */
int policy_compare(const struct queue_settings *settings, const struct policy *has,
                   const struct policy *wanted);

/* The dead-letter queue's name, or the exchange's; "" for the one that it does not have. */
static inline const char *policy_dead_letter(const struct policy *policy, enum role role)
{
    return (role == ROLE_EXCHANGE) == ((policy->flags & POLICY_TO_EXCHANGE) != 0)
               ? policy->dead_letter
               : "";
}

static inline const char *policy_dead_letter_key(const struct policy *policy)
{
    return strchr(policy->dead_letter, '\0') + 1;
}

static inline bool policy_sends_dead_letters(const struct policy *policy)
{
    return policy->dead_letter[0] != '\0' || policy->flags & RLQ_QUEUE_DEAD_LETTER_BY_KEY;
}

/* Of a setting that may be RLQ_ZERO or RLQ_AT_ONCE. */
static inline uint64_t setting_value(uint64_t setting)
{
    static_assert(RLQ_ZERO == (uint64_t)RLQ_AT_ONCE, "one test serves both");
    return setting != RLQ_ZERO ? setting : 0;
}

static inline bool policy_has_ready_limit(const struct policy *policy)
{
    return (policy->max_ready[GAUGE_MESSAGES] | policy->max_ready[GAUGE_BYTES]) != 0;
}

static inline enum rlq_overflow policy_overflow(const struct policy *policy)
{
    return policy->overflow + RLQ_OVERFLOW_DROP_HEAD;
}

static inline uint32_t policy_lane_count(const struct policy *policy)
{
    return LANES - policy->lanes_left_out % (uint32_t)LANES;
}

/* Returns the version that it read. */
uint32_t policy_read(const struct queue *queue, struct policy *out);

/* For the holder of the catalog's lock. One store publishes it. */
void policy_write(struct queue *queue, const struct policy *policy);

uint32_t policy_weight(const struct policy *policy, uint32_t lane);

/* Returns 0, or -EINVAL unless the option `name` is from 0 to `max_ns`. */
int check_duration(const char *name, int64_t duration_ns, int64_t max_ns);

#endif

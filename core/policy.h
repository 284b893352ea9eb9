/* A queue's changeable settings, and how options describe them. */
#ifndef CORE_POLICY_H
#define CORE_POLICY_H

#include "core/store.h"

void policy_set_defaults(struct policy *policy);

/* Changes what `options` gives, which are for the queue `name`. Returns 0 or -EINVAL. */
int policy_apply(struct policy *policy, const char *name, const rlq_queue_options *options);

/* Returns 0, or -EEXIST with a sentence on the first setting that differs. */
int policy_compare(const char *name, const struct policy *has, const struct policy *wanted);

/* Returns the version that it read. */
uint32_t policy_read(const struct queue *queue, struct policy *out);

/* For the holder of the catalog's lock. One store publishes it. */
void policy_write(struct queue *queue, const struct policy *policy);

uint32_t policy_weight(const struct policy *policy, uint32_t lane);

/* Returns 0, or -EINVAL unless the option `name` is from 0 to `max_ns`. */
int check_duration(const char *name, int64_t duration_ns, int64_t max_ns);

#endif

/* What the broker serves as /metrics. */
#ifndef BROKER_METRICS_H
#define BROKER_METRICS_H

#include "../common/metrics.h"
#include "broker.h"

/* The page, which the caller frees. It has the hosts that `user` may enter and what they may read.
 */
char *broker_metrics(struct broker *broker, const struct user *user, size_t *size);

#endif

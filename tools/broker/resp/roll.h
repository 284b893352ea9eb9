/* A group's consumers and what they have, as Redis lists them. */
#ifndef BROKER_RESP_ROLL_H
#define BROKER_RESP_ROLL_H

#include "reply.h"

struct member {
    struct name name;
    rlq_consumer_stats stats; /* But for the name. */
};

struct roll {
    const struct member *members; /* In the scratch memory. */
    size_t count;
};

/* Returns 0 or an error. */
int roll_call(rlq_group *group, struct roll *out);

typedef void pending_writer(struct session *session, const rlq_pending *pending);

/* An array of the entries that consumers have and that pass the filter. Returns 0 or an error. */
int reply_pending(struct session *session, rlq_group *group, rlq_pending_filter filter,
                  pending_writer *write);

#endif

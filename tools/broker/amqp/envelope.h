/* What a publish asks for, read from its method and its properties, and checked. */
#ifndef AMQP_ENVELOPE_H
#define AMQP_ENVELOPE_H

#include "content.h"
#include "hop.h"

/* The routing key, and those in the CC and BCC headers. */
#define MAX_KEYS 64

/* It points into the run and the host's headers. */
struct envelope {
    amqp_basic_publish_t method;
    struct exchange *exchange; /* NULL for the default one. */
    bool is_persistent;
    rlq_put_options options;
    struct link_id link_id;
    size_t key_count;
    struct name keys[MAX_KEYS]; /* All different. */
};

/* Returns false if it has refused the publish. */
bool read_envelope(struct channel *channel, const struct run *run, struct envelope *envelope);

/* The ttl that an expiration property stands for, or 0 if it is not a sound one. */
int64_t ttl_of_expiration(amqp_bytes_t expiration);

#endif

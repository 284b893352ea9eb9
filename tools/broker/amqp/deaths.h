/* A dead letter's history, as the fields that RabbitMQ gives it. */
#ifndef AMQP_DEATHS_H
#define AMQP_DEATHS_H

#include "wire.h"

#include <ringlane/jobs.h>

#define DEATHS_FIELD "x-death"

struct obituary {
    rlq_deaths deaths;
    amqp_bytes_t earlier;   /* The array that it was published with, if a client sent it round. */
    const char *expiration; /* The property that its first death took from it, or NULL. */
};

void write_obituary(struct buffer *out, const struct obituary *obituary);

#endif

/* Logs the calls on traced queues, with the client that asked for each. */
#ifndef BROKER_TRACING_H
#define BROKER_TRACING_H

#include "vhost.h"

/* Before any handle is opened on the host's store. Returns as rlq_set_tracer() does. */
int tracing_start(struct vhost *vhost);

#endif

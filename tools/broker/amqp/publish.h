/* Putting whole messages in the store, and waiting for room there. */
#ifndef AMQP_PUBLISH_H
#define AMQP_PUBLISH_H

#include "content.h"

/*
 * Publishes the messages, or adds them to the transaction. Returns how many it has dealt with,
 * which is all of them if it has refused. Fewer means that the session is blocked.
 */
size_t publish_run(struct channel *channel, const struct run *run);

/* Likewise, for the commit of a transaction. */
size_t publish_run_now(struct channel *channel, const struct run *run);

void retry_blocked_publishers(struct host *host);
void stop_waiting_for_room(struct session *session);

/* Sends connection.blocked or connection.unblocked, if that is news. */
void tell_of_blocking(struct session *session);

#endif

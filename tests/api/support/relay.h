/* Children that pass numbered messages from "jobs" to "done" and back, until they are killed. */
#ifndef TESTS_API_RELAY_H
#define TESTS_API_RELAY_H

#include "durable.h"

struct relay {
    pid_t children[2];
    uint64_t messages;
    _Atomic uint64_t *passes;
};

struct relay relay_start(rlq_store *store, uint64_t messages);

/* Waits until they have got further. */
void relay_await_progress(const struct relay *relay);
void relay_kill(const struct relay *relay);

/* Requires that the two queues of `store` hold each message once between them. */
void require_each_once(const struct relay *relay, rlq_store *store);

#endif

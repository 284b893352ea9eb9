/* A subscription to what the hub sends to many. It must get each such message once, and whole. */
#ifndef TESTS_CRASH_SUBSCRIBER_H
#define TESTS_CRASH_SUBSCRIBER_H

#include "tests/crash/wiring.h"

struct subscriber {
    rlq_queue *queue; /* NULL while there is no subscription. */
    uint32_t owed;    /* The first entry of the ledger that it has yet to answer for. */
    uint8_t *seen;    /* For each entry. */
};

/* Returns false if there was no room, or a stopped process was in the way. */
bool subscriber_open(struct subscriber *subscriber, rlq_store *store);
void subscriber_close(struct subscriber *subscriber);

/* Takes and acks all there is, and returns how many that was. It waits only for the first. */
uint32_t subscriber_catch_up(struct subscriber *subscriber, int64_t timeout_ns);

#endif

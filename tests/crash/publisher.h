/*
 * A handle on the hub, whose every message is entered in the ledger once for each queue. So each
 * copy is judged as a put to its queue would be. An error that the call may not return fails the
 * test, so results say only whether it did what it is named for.
 */
#ifndef TESTS_CRASH_PUBLISHER_H
#define TESTS_CRASH_PUBLISHER_H

#include "tests/crash/wiring.h"

/* Large enough for queues to share. */
#define SHARED_BODY (40 * KIB)

struct publisher {
    rlq_store *store;
    rlq_exchange *hub;
    int64_t timeout_ns;
};

void publisher_open(struct publisher *publisher, rlq_store *store);
void publisher_close(struct publisher *publisher);

bool publisher_publish(struct publisher *publisher, enum routing_key key, size_t size);

/* To many, with a deduplication key of its own. */
bool publisher_publish_keyed(struct publisher *publisher, size_t size);

/* Repeats anyone's latest such call, unless it failed. The bindings must not have changed. */
void publisher_repeat_keyed(struct publisher *publisher);

/* A letter is a message in the queue that is named for a key. Failing it sends it to the hub. */
bool publisher_post_letter(struct publisher *publisher, enum routing_key key, size_t size);
bool publisher_fail_letter(struct publisher *publisher, enum routing_key key);

/* For the store's only client. Removes the letters: the rest must have reached their queues. */
void publisher_collect_letters(rlq_store *store);

#endif

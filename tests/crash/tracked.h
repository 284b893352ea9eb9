/*
 * A queue handle whose every call is entered in the ledger. An error that the
 * call may not return fails the test, so results say only how much was done.
 */
#ifndef TESTS_CRASH_TRACKED_H
#define TESTS_CRASH_TRACKED_H

#include "tests/crash/ledger.h"

#define MAX_BATCH 64
#define MAX_HELD 256

struct tracked {
    rlq_queue *queue;
    uint32_t index;     /* In the ledger. */
    int64_t timeout_ns; /* For puts and takes. */

    /* In the order taken. */
    uint32_t held_count;
    rlq_message held[MAX_HELD];
    uint32_t numbers[MAX_HELD];
};

/* It must not move while it is open. */
struct tracked_draft {
    rlq_draft draft;
    uint32_t number;
    uint64_t id;
};

/* The store in the sandbox. Returns as rlq_open() does. */
int tracked_try_store(uint64_t budget_bytes, uint32_t flags, rlq_store **out);
rlq_store *tracked_store(uint64_t budget_bytes);

const char *tracked_name(uint32_t index);

/* `settings` may be NULL. */
struct tracked *tracked_open(rlq_store *store, uint32_t index, const rlq_queue_options *settings);
void tracked_close(struct tracked *handle);

/* With a timeout of 0, it does not wait. */
rlq_put_options tracked_put_options(int64_t timeout_ns);

/* Each returns how many messages it put or took. */
uint32_t tracked_put(struct tracked *handle, size_t size);
uint32_t tracked_put_batch(struct tracked *handle, const size_t *sizes, uint32_t count);
uint32_t tracked_take(struct tracked *handle, uint32_t capacity);

/* Each returns false if there was no room. */
bool tracked_reserve(struct tracked *handle, size_t size, struct tracked_draft *out);
bool tracked_commit(struct tracked *handle, struct tracked_draft *draft);
bool tracked_release(struct tracked *handle, uint32_t place);

/* Acks `count` held messages from `place` on, in one call. */
void tracked_ack(struct tracked *handle, uint32_t place, uint32_t count);

/* Takes and acks until nothing is ready, in a store where nothing else runs. */
void tracked_drain(struct tracked *handle);

/* The same, with a handle of its own. */
void tracked_drain_queue(rlq_store *store, uint32_t index);

#endif

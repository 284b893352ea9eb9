/*
 * A clerk is a handle on the group, whose every call is entered in the chronicle. An error that the
 * call may not return fails the test, so results say only whether, or how much, it did.
 */
#ifndef TESTS_CRASH_CLERK_H
#define TESTS_CRASH_CLERK_H

#include "tests/crash/chronicle.h"

#define CLERK_BATCH 16

struct clerk {
    rlq_group *group;
    const char *consumer;
    int64_t timeout_ns;

    /* From its latest take or claim, less what it has settled since. */
    size_t held_count;
    rlq_entry held[CLERK_BATCH];
    struct annal *annals[CLERK_BATCH];
};

/* Creates the group on the chronicle's stream, and what `options` may name for dead letters. */
void clerks_create(rlq_store *store, rlq_group_options options);

void clerk_open(struct clerk *clerk, rlq_store *store, const char *consumer);
void clerk_close(struct clerk *clerk);

size_t clerk_take(struct clerk *clerk, size_t capacity);
bool clerk_take_acked(struct clerk *clerk);

/* `flags` are enum rlq_claim_flags. */
bool clerk_claim(struct clerk *clerk, rlq_entry_id id, uint32_t flags);
size_t clerk_claim_idle(struct clerk *clerk, int64_t min_idle_ns, size_t capacity);

/* These are for the latest that it holds, and do nothing if it holds none. */
size_t clerk_ack(struct clerk *clerk, size_t count);
bool clerk_fail(struct clerk *clerk);

/* Whatever its state, and whoever has it. */
bool clerk_ack_for_anyone(struct clerk *clerk, rlq_entry_id id);

/* To after an entry whose id is known, or with NULL to the start. */
bool clerk_seek(struct clerk *clerk, const struct annal *annal);

/* Returns how many entries that released. */
uint64_t clerk_remove_consumer(struct clerk *clerk, const char *consumer);

/* The consumer must have no more than `most` entries. */
uint64_t clerk_drop_consumer(struct clerk *clerk, const char *consumer, uint32_t most);

/* Of a second group, that is in no chronicle. Its memory must all come back. */
bool clerks_create_and_drop(rlq_store *store);

/* By the list of consumers. */
uint64_t clerk_count_taken(const struct clerk *clerk);

/* Lists the pending entries from an id that is below any, but is not the lowest. */
void clerk_list_from_a_cursor(const struct clerk *clerk);

rlq_group_stats clerk_stat(const struct clerk *clerk);

#endif

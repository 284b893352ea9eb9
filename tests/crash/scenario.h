/*
 * What a victim is doing when it is killed or stopped.
 *
 * A script must take the same steps in every run until the fault. After a stop it
 * runs on in a store that others have changed, so it assumes nothing of what it finds.
 */
#ifndef TESTS_CRASH_SCENARIO_H
#define TESTS_CRASH_SCENARIO_H

#include "tests/crash/tracked.h"

/* The witness has the first two open. The side queue starts with no segment. */
enum {
    MAIN_QUEUE,
    SIDE_QUEUE,
    WITNESSED_QUEUES,
    DROPPED_QUEUE = WITNESSED_QUEUES,
    NEW_QUEUE
};

#define SCENARIO_BUDGET_BYTES (2 * MIB)

/* Sizes of bodies. */
#define SMALL 40
#define LARGEST_INLINE 2048
#define IN_BLOCK 5000

typedef void script_fn(rlq_store *store, struct tracked *queue);

struct scenario {
    const char *group;
    const char *name;
    script_fn *script;          /* NULL: the victim opens the store, which sweeps, and closes it. */
    rlq_queue_options settings; /* Of the main queue. */
    bool no_store;              /* The victim creates it, raises its budget and destroys it. */

    /* Someone who has died or stopped just before, and whom the victim is first to meet. */
    struct {
        script_fn *script;
        const char *point;
        uint32_t hit;
        bool stops; /* Until the trial ends. */
    } earlier;
};

extern const struct scenario scenarios[];
extern const size_t scenario_count;

#endif

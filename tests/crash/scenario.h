/*
 * What a victim is doing when it is killed or stopped.
 *
 * A script must take the same steps in every run until the fault. After a stop it
 * runs on in a store that others have changed, so it assumes nothing of what it finds.
 */
#ifndef TESTS_CRASH_SCENARIO_H
#define TESTS_CRASH_SCENARIO_H

#include "tests/crash/desk.h"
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
#define JOB_SCENARIO_BUDGET_BYTES (8 * MIB)

/* Sizes of bodies. */
#define SMALL 40
#define LARGEST_INLINE 2048
#define IN_BLOCK 5000

/* The witness uses these too, and so competes with a victim that does. */
#define SHARED_LANE 7
#define SHARED_NAME 1

typedef void script_fn(rlq_store *store, struct tracked *queue);

/* What a process has when it makes a transition. */
struct stage {
    rlq_store *store;
    struct desk desks[JOB_QUEUES];
    size_t size;  /* Of each body. */
    uint32_t job; /* The one that it is about. */
};

/* One change to a job. Only `act` meets faults. It returns whether it did what it is named for. */
struct transition {
    void (*prepare)(struct stage *stage); /* May be NULL. */
    bool (*act)(struct stage *stage);
    size_t size;
};

/* A script or a transition. With neither, it opens the store, which sweeps, and closes it. */
struct part {
    script_fn *script;
    struct transition transition;
};

struct scenario {
    const char *group;
    const char *name;
    struct part victim;
    rlq_queue_options settings; /* Of the work queue if there is a transition, else of the main. */
    bool is_durable;            /* Every queue is. */
    bool no_store;              /* The victim creates it, raises its budget and destroys it. */

    /* Fills the store, whose memory is then lost, so that the victim's open rebuilds it. */
    void (*before_reboot)(struct stage *stage);

    /* Someone who has died or stopped just before, and whom the victim is first to meet. */
    struct {
        struct part part;
        const char *point;
        uint32_t hit;
        bool stops; /* Until the trial ends. */
    } earlier;

    /* What the witness does, and no more, while the victim of a contest is stopped. */
    bool (*rival)(struct stage *stage);

    /* Job queues that the witness drops right after the first death or stop. */
    bool drops[JOB_QUEUES];
};

static inline bool scenario_has_jobs(const struct scenario *scenario)
{
    return scenario->victim.transition.act != NULL || scenario->earlier.part.transition.act != NULL;
}

/* Each list ends with an entry that has no group. */
extern const struct scenario message_scenarios[];
extern const struct scenario job_scenarios[];

#endif

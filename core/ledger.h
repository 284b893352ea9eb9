/*
 * Counts that stay exact through any death, at the cost of a few plain stores.
 *
 * Each holder has a ledger of what it has put in and one of what it has taken
 * out; a queue's contents are the difference of their sums. A step writes its
 * new totals as `pending` before it happens and as `done` after. Recovery learns
 * from the ring whether it happened, and copies one over the other.
 */
#ifndef CORE_LEDGER_H
#define CORE_LEDGER_H

#include "ipc/base.h"

enum count {
    COUNT_MESSAGES,
    COUNT_BYTES,
    COUNT_MEMORY,
    GAUGES,                  /* The counts above can be limited. */
    COUNT_RETURNED = GAUGES, /* In the ledger of puts. */
    COUNT_DROPPED = GAUGES,  /* In the ledger of settlements. */
    COUNTS,
};

static inline const char *gauge_unit(enum count gauge)
{
    static const char *const units[GAUGES] = {"messages", "bytes of bodies", "bytes of memory"};
    return units[gauge];
}

struct tally {
    uint64_t of[COUNTS];
};

struct ledger {
    _Atomic uint64_t pending[COUNTS];
    _Atomic uint64_t done[COUNTS];
};

/* Skips the counts that the compiler can see are unchanged. */
#define CHANGES(amount) (!__builtin_constant_p(amount) || (amount) != 0)

/* Relaxed: the note that makes the step count is a release store that follows. */
ALWAYS_INLINE void ledger_begin(struct ledger *ledger, struct tally step)
{
#pragma GCC unroll 4
    for (int i = 0; i < COUNTS; i++) {
        if (CHANGES(step.of[i]))
            store_relaxed(&ledger->pending[i], load_relaxed(&ledger->done[i]) + step.of[i]);
    }
}

ALWAYS_INLINE void ledger_end(struct ledger *ledger, struct tally step)
{
#pragma GCC unroll 4
    for (int i = 0; i < COUNTS; i++) {
        if (CHANGES(step.of[i]))
            store_release(&ledger->done[i], load_relaxed(&ledger->pending[i]));
    }
}

/* Repeatable, and safe for several reapers at once, since all reach the same verdict. */
static inline void ledger_decide(struct ledger *ledger, bool happened)
{
    for (int i = 0; i < COUNTS; i++) {
        if (happened)
            store_release(&ledger->done[i], load_acquire(&ledger->pending[i]));
        else
            store_release(&ledger->pending[i], load_acquire(&ledger->done[i]));
    }
}

#endif

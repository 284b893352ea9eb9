/*
 * A due hint: a time that is never later than the earliest of some set of times.
 *
 * Whoever adds a time to the set then lowers the hint. Raising it takes two steps
 * that any adder cancels: mark the hint, work out the earliest, exchange. So a raiser
 * that stops or dies leaves the hint too early, which costs a look, and never too late.
 *
 * Times are even. A mark is an odd time, a little earlier than the hint, whose low bits
 * name the raiser. So it is a good hint too, and nobody else can put it back once it has
 * been cancelled.
 */
#ifndef IPC_DUE_H
#define IPC_DUE_H

#include "ipc/crash_point.h"
#include "ipc/heap.h"

#define NEVER (INT64_MAX - 1)

/* Rounds a time up to one that an unmarked hint can hold. */
static inline int64_t due_value(int64_t time_ns)
{
    return time_ns + (time_ns & 1);
}

/* Returns whether `due_ns`, which is even, is now the earliest. */
static inline bool due_lower(_Atomic int64_t *hint, int64_t due_ns)
{
    int64_t seen = atomic_load(hint);
    while ((seen > due_ns || seen & 1) &&
           !atomic_compare_exchange_weak(hint, &seen, MIN(due_ns, seen & ~INT64_C(1))))
        continue;
    return due_value(seen) >= due_ns;
}

/* Returns the mark, for due_raise(). It is at most 262 µs earlier than the hint was. */
static inline int64_t due_mark(_Atomic int64_t *hint, uint32_t holder)
{
    int64_t tag = (int64_t)holder << 1 | 1;
    int64_t seen = atomic_load(hint);
    int64_t mark;
    do
        mark = ((seen - tag) & -(INT64_C(2) << OWNER_BITS)) + tag;
    while (!atomic_compare_exchange_weak(hint, &seen, mark));
    CRASH_POINT("due.marked");
    return mark;
}

/* `earliest_ns` is even, and was worked out after the mark. */
static inline void due_raise(_Atomic int64_t *hint, int64_t mark, int64_t earliest_ns)
{
    CRASH_POINT("due.worked_out");
    if (!atomic_compare_exchange_strong(hint, &mark, earliest_ns))
        due_lower(hint, earliest_ns);
    CRASH_POINT("due.raised");
}

#endif

/*
 * Waiting for a message or for room, and waking those who do.
 *
 * A waiter sets the mark in its own holder, then the queue's flag, then tries
 * once more, then sleeps on the mark. A waker makes its change, then reads the
 * flag. So one sees the other. Nobody sleeps longer than MAX_SLEEP_NS, which covers
 * a waker that dies first, and a commit that is slow to show (announce_messages).
 *
 * A handle with a leader does this on both queues, and sleeps on the leader's mark.
 *
 * An append is for every reader of its stream, yet must cost no more when they are many. So its
 * writer wakes one, and the first to wake after that finds must_relay set and wakes the rest.
 */
#ifndef CORE_WAIT_H
#define CORE_WAIT_H

#include "core/handle.h"

struct wait {
    rlq_queue *queue;
    enum side side;
    int64_t timeout_ns;

    int64_t start_ns; /* 0 until the first step. */
    uint32_t spins;
    bool armed;
    bool slept;
};

void wait_configure(rlq_queue *queue, const rlq_queue_options *options);

/* Returns 0 when it is time to try again, -EAGAIN with no sentence, or -ECANCELED. */
int wait_step(struct wait *wait);

void wait_end(struct wait *wait, bool succeeded);

/* After this many takes with no wait, a consumer is in a flood. */
#define MAX_STREAK 256

ALWAYS_INLINE void extend_streak(rlq_queue *queue)
{
    if (unlikely(queue->streak < MAX_STREAK))
        queue->streak++;
}

/* For a consumer that has just caught up with its producers. */
void wait_back_off(rlq_queue *queue, int64_t timeout_ns);

/* For a stream's readers and groups: calls `try` until it returns non-zero or the wait ends. */
int wait_to_take(rlq_queue *queue, int64_t timeout_ns, int (*try)(void *context), void *context);

/* Asks to be woken. The caller must then try once more. */
void wait_arm(rlq_queue *queue, enum side side, enum mark mark);

/* Wakes up to `count` sleepers, and any pollers met on the way. */
void wake_waiters(rlq_queue *queue, enum side side, uint32_t count);

void wake_all_producers(rlq_store *store);

/* Tells producers, of this queue or of a full store, that this handle has settled messages. */
void announce_room(rlq_queue *queue);

ALWAYS_INLINE uint64_t unannounced_bytes(const rlq_queue *queue)
{
    return load_relaxed(&queue->holder->ledger.done[COUNT_OUT + GAUGE_MEMORY]) -
           queue->announced_bytes;
}

/*
 * After a commit. The claim was the fence for anyone who found the cell EMPTY, and
 * anyone who found it claimed spins for far longer than the commit takes to show.
 */
ALWAYS_INLINE void announce_messages(rlq_queue *queue, uint32_t count)
{
    if (unlikely(atomic_load(&queue->shared->waiters[SIDE_TAKE])))
        wake_waiters(queue, SIDE_TAKE, count);
}

#endif

/*
 * A second thread, which takes the loop over if the first is held up in a call.
 *
 * One thread at a time has the loop, and with it everything in the broker. It lets go by making a
 * count odd, and whichever thread makes that even again has the loop. The other then stands by.
 */
#ifndef BROKER_STANDBY_H
#define BROKER_STANDBY_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum turn {
    TURN_AGAIN,
    TURN_RELIEVED, /* The other thread has the loop. */
    TURN_LAST
};

/* All zeros is one that is not running. */
struct standby {
    enum turn (*turn)(void *context);
    void *context;
    _Atomic uint64_t count;
    atomic_int watchers;   /* 0 while the other thread is still held up. */
    atomic_bool is_dozing; /* It watches the count only while that keeps changing. */
    atomic_bool has_ended;
    sem_t alarm;
};

/* Has one thread or the other call `turn` until that returns TURN_LAST. */
void standby_run(struct standby *standby, enum turn (*turn)(void *context), void *context);

/* Before a call that may be slow and touches nothing of the loop's. Needs a watcher. */
uint64_t standby_let_go(struct standby *standby);

/* After it. If this is false, touch nothing more and return TURN_RELIEVED. */
bool standby_take_back(struct standby *standby, uint64_t count);

#endif

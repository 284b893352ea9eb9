/*
 * A fence in two unequal halves, for protocols where one side runs for each
 * message and the other hardly ever.
 *
 * The frequent side stores, calls barrier_light() and loads. The rare side stores,
 * calls barrier_heavy() and loads. As with two real fences, at least one of them
 * sees the other's store; but the light half costs nothing, because the heavy
 * half has the kernel interrupt whoever is running. Where the kernel fails to (see
 * barrier.c), this rests on a running processor showing a store within 250 µs.
 */
#ifndef IPC_BARRIER_H
#define IPC_BARRIER_H

#include "ipc/base.h"

/* Whether barrier_heavy() can reach this process. If not, its light half is a real fence. */
extern __attribute__((visibility("hidden"))) _Atomic bool barrier_reaches_us;

/* Before this process first touches a store, and again in a forked child. */
void barrier_register(void);

/* Takes about 0.3 ms, asleep. */
void barrier_heavy(void);

ALWAYS_INLINE void barrier_light(void)
{
    if (unlikely(!load_relaxed(&barrier_reaches_us)))
        atomic_thread_fence(memory_order_seq_cst);
    atomic_signal_fence(memory_order_seq_cst);
}

#endif

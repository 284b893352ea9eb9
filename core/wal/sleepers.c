#include "core/wal/sleepers.h"

#include "ipc/futex.h"

/* Waiting for fewer would cost the flusher a wake-up of its own, and gain little. */
#define MIN_CROWD 4

#define MAX_RISING_NS (200 * MICROSECOND)

void sleepers_join(struct sleepers *sleepers, uint32_t flushes, int64_t timeout_ns)
{
    atomic_fetch_add(&sleepers->count, 1);
    futex_wait(&sleepers->flushes, flushes, timeout_ns);

    uint32_t rising = atomic_load(&sleepers->rising);
    while (rising != 0 && !atomic_compare_exchange_weak(&sleepers->rising, &rising, rising - 1))
        continue;
    if (rising == 1)
        futex_wake(&sleepers->rising);
}

/*
 * A sleeper is counted before it reads `flushes` again, so it is either woken or does not sleep.
 * The count is cleared first, since one who joins after the change needs the next flush's wake-up.
 */
void sleepers_wake(struct sleepers *sleepers)
{
    uint32_t count = atomic_exchange(&sleepers->count, 0);
    atomic_store(&sleepers->rising, count >= MIN_CROWD ? count : 0);
    atomic_fetch_add(&sleepers->flushes, 1);
    if (count != 0 || atomic_load(&sleepers->count) != 0)
        futex_wake(&sleepers->flushes);
}

void sleepers_let_rise(struct sleepers *sleepers)
{
    uint32_t rising = atomic_load(&sleepers->rising);
    if (rising == 0)
        return;
    int64_t left_ns = MAX_RISING_NS;
    for (int64_t deadline_ns = now_ns() + left_ns; rising != 0 && left_ns > 0;
         left_ns = deadline_ns - now_ns()) {
        futex_wait(&sleepers->rising, rising, left_ns);
        rising = atomic_load(&sleepers->rising);
    }
}

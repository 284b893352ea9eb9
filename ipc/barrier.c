#include "ipc/barrier.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Thousands of times longer than any processor keeps a store to itself. */
#define STORE_DRAIN_NS MILLISECOND

_Atomic bool barrier_reaches_us;

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void barrier_register(void)
{
    atomic_store(&barrier_reaches_us, membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED));
}

void barrier_heavy(void)
{
    if (membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED))
        return;

    /* Our sandbox denies the call, but another client's may not. */
    for (int64_t end_ns = now_ns() + STORE_DRAIN_NS; now_ns() < end_ns;)
        sleep_ns(STORE_DRAIN_NS);
}

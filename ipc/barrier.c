#include "ipc/barrier.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Hundreds of times longer than a processor keeps a store to itself. */
#define STORE_DRAIN_NS (250 * MICROSECOND)

_Atomic bool barrier_reaches_us;

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void barrier_register(void)
{
    atomic_store(&barrier_reaches_us, membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED));
}

/*
 * The call alone should be enough, but it is not trusted alone. Our sandbox may
 * deny it while another client's does not. And since Linux 5.4 it can return
 * without interrupting a process one of whose threads has exited on that CPU.
 * Waiting covers both: whoever was not interrupted has drained its stores by then.
 */
void barrier_heavy(void)
{
    membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
    int64_t end_ns = now_ns() + STORE_DRAIN_NS;
    for (int64_t left_ns = STORE_DRAIN_NS; left_ns > 0; left_ns = end_ns - now_ns())
        sleep_ns(left_ns);
}

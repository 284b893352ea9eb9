/* Choosing CPUs and pinning to them. */
#include "cpus.h"

const cpu_set_t *cpus_allowed(void)
{
    static cpu_set_t allowed;
    if (CPU_COUNT(&allowed) == 0 && sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        CPU_SET(0, &allowed);
    return &allowed;
}

unsigned cpus_count(void)
{
    return (unsigned)CPU_COUNT(cpus_allowed());
}

unsigned cpus_choose(bool producer, unsigned index)
{
    unsigned rank = index % cpus_count();
    if (!producer)
        rank = cpus_count() - 1 - rank;

    unsigned cpu = 0;
    while (!CPU_ISSET(cpu, cpus_allowed()) || rank-- > 0)
        cpu++;
    return cpu;
}

int cpus_pin(unsigned cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    return sched_setaffinity(0, sizeof only, &only);
}

#include "tests/crash/virtual_clock.h"

#include "tests/crash/process.h"

#define READING_NS (4 * MICROSECOND)
#define TICK_NS (4 * MILLISECOND)
#define DATE_AT_BOOT_NS (1800000000 * SECOND)

static_assert(TICK_NS <= COARSE_LAG_NS, "the library relies on this of the coarse clock");

static _Atomic int64_t *time_ns;

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __real_nanosleep(const struct timespec *duration, struct timespec *left);

void virtual_clock_restart(void)
{
    if (time_ns == NULL)
        time_ns = process_share(sizeof *time_ns);
    *time_ns = SECOND;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    if (time_ns == NULL)
        return __real_clock_gettime(clock, now);
    bool is_coarse = clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_REALTIME_COARSE;
    bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    int64_t reading_ns =
        is_coarse ? *time_ns / TICK_NS * TICK_NS : atomic_fetch_add(time_ns, READING_NS);
    *now = timespec_of(reading_ns + (is_date ? DATE_AT_BOOT_NS : 0));
    return 0;
}

int __wrap_nanosleep(const struct timespec *duration, struct timespec *left)
{
    if (time_ns == NULL)
        return __real_nanosleep(duration, left);
    *time_ns += duration->tv_sec * SECOND + duration->tv_nsec;
    return 0;
}

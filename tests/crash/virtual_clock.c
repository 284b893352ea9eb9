#include "tests/crash/virtual_clock.h"

#include "tests/crash/process.h"

#define READING_NS (100 * MICROSECOND)

static _Atomic int64_t *coarse_ns;
static int64_t precise_ns = SECOND;

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __real_nanosleep(const struct timespec *duration, struct timespec *left);

void virtual_clock_start(void)
{
    coarse_ns = process_share(sizeof *coarse_ns);
    *coarse_ns = SECOND;
}

void virtual_clock_advance(int64_t duration_ns)
{
    *coarse_ns += duration_ns;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    if (coarse_ns == NULL)
        return __real_clock_gettime(clock, now);
    *now = timespec_of(clock == CLOCK_MONOTONIC_COARSE ? *coarse_ns : (precise_ns += READING_NS));
    return 0;
}

int __wrap_nanosleep(const struct timespec *duration, struct timespec *left)
{
    if (coarse_ns == NULL)
        return __real_nanosleep(duration, left);
    precise_ns += duration->tv_sec * SECOND + duration->tv_nsec;
    return 0;
}

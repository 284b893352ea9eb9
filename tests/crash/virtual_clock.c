#include "tests/crash/virtual_clock.h"

#include "tests/crash/process.h"

#include <linux/futex.h>
#include <stdarg.h>
#include <sys/syscall.h>

#define READING_NS (4 * MICROSECOND)
#define TICK_NS (4 * MILLISECOND)
#define DATE_AT_BOOT_NS (1800000000 * SECOND)

static_assert(TICK_NS <= COARSE_LAG_NS, "the library relies on this of the coarse clock");

static _Atomic int64_t *time_ns;
static int64_t date_shift_ns;

long __real_syscall(long number, ...);
int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __real_nanosleep(const struct timespec *duration, struct timespec *left);

void virtual_clock_restart(void)
{
    if (time_ns == NULL)
        time_ns = process_share(sizeof *time_ns);
    *time_ns = SECOND;
}

void virtual_clock_shift_date(int64_t shift_ns)
{
    date_shift_ns = shift_ns;
}

static int64_t ns_of(const struct timespec *time)
{
    return time->tv_sec * SECOND + time->tv_nsec;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    bool is_coarse = clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_REALTIME_COARSE;
    bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    if (time_ns == NULL) {
        int rc = __real_clock_gettime(clock, now);
        if (rc == 0 && is_date)
            *now = timespec_of(ns_of(now) + date_shift_ns);
        return rc;
    }
    int64_t reading_ns =
        is_coarse ? *time_ns / TICK_NS * TICK_NS : atomic_fetch_add(time_ns, READING_NS);
    *now = timespec_of(reading_ns + (is_date ? DATE_AT_BOOT_NS + date_shift_ns : 0));
    return 0;
}

int __wrap_nanosleep(const struct timespec *duration, struct timespec *left)
{
    if (time_ns == NULL)
        return __real_nanosleep(duration, left);
    *time_ns += ns_of(duration);
    return 0;
}

/* Only one process runs at a time, so nobody could wake a waiter. */
long __wrap_syscall(long number, ...)
{
    void *words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);

    if (time_ns != NULL && number == SYS_futex && (int)(intptr_t)words[1] == FUTEX_WAIT)
        return __wrap_nanosleep(words[3], NULL);
    return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

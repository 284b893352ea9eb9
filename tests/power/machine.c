#include "tests/power/machine.h"

#include "ipc/futex.h"
#include "tests/crash/process.h"
#include "tests/crash/random.h"
#include "tests/power/turns.h"

#include <pthread.h>
#include <stdarg.h>

#define READING_NS (4 * MICROSECOND)
#define TURN_NS (5 * MILLISECOND)
#define TICK_NS (4 * MILLISECOND)
#define DOWNTIME_NS (3600 * SECOND)

static struct {
    enum pace pace;
    int64_t date_at_boot_ns;
    int64_t real_at_boot_ns;
    _Atomic int64_t uptime_ns; /* At the real pace, only what it was when the boot began. */
    _Atomic uint64_t random;
} * machine;

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __real_nanosleep(const struct timespec *duration, struct timespec *left);
long __real_syscall(long number, ...);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument);

static int64_t ns_of(const struct timespec *time)
{
    return time->tv_sec * SECOND + time->tv_nsec;
}

static int64_t real_now_ns(void)
{
    struct timespec now;
    __real_clock_gettime(CLOCK_MONOTONIC, &now);
    return ns_of(&now);
}

static bool is_replayable(void)
{
    return machine != NULL && machine->pace != PACE_REAL;
}

void machine_reset(void)
{
    if (machine == NULL)
        machine = process_share(sizeof *machine);
    machine->pace = PACE_NO_THREAD;
    machine->date_at_boot_ns = FIRST_DATE_NS;
    machine->uptime_ns = 0;
}

void machine_boot(enum pace pace, uint64_t seed)
{
    machine->date_at_boot_ns = wall_now_ns() + DOWNTIME_NS;
    machine->pace = pace;
    machine->real_at_boot_ns = real_now_ns();
    machine->uptime_ns = (1 + random_below(&seed, 100)) * SECOND;
    machine->random = seed;
}

int64_t machine_real_time_ns(const struct timespec *time)
{
    return MAX(ns_of(time) - machine->uptime_ns + machine->real_at_boot_ns, 0);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    if (machine == NULL)
        return __real_clock_gettime(clock, now);
    int64_t reading_ns = is_replayable()
                             ? atomic_fetch_add(&machine->uptime_ns, READING_NS)
                             : machine->uptime_ns + real_now_ns() - machine->real_at_boot_ns;
    if (clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_REALTIME_COARSE)
        reading_ns -= reading_ns % TICK_NS;
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        reading_ns += machine->date_at_boot_ns;
    *now = timespec_of(reading_ns);
    return 0;
}

int __wrap_nanosleep(const struct timespec *duration, struct timespec *left)
{
    if (!is_replayable())
        return __real_nanosleep(duration, left);
    machine->uptime_ns += ns_of(duration);
    return 0;
}

/* Like syscall() itself, this reads six arguments however many there are. */
long __wrap_syscall(long number, ...)
{
    void *words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);

    if (number != SYS_futex || (int)(intptr_t)words[1] != FUTEX_WAIT || !is_replayable())
        return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (*(_Atomic uint32_t *)words[0] == (uint32_t)(uintptr_t)words[2])
        machine->uptime_ns += turns_give() ? MIN(ns_of(words[3]), TURN_NS) : ns_of(words[3]);
    return 0;
}

ssize_t __wrap_getrandom(void *buffer, size_t bytes, unsigned flags)
{
    if (machine == NULL)
        return __real_syscall(SYS_getrandom, buffer, bytes, flags);
    uint64_t state = machine->random++;
    state = random_next(&state);
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)buffer)[i] = (uint8_t)random_next(&state);
    return (ssize_t)bytes;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    if (!is_replayable())
        return __real_pthread_create(thread, attributes, run, argument);
    return machine->pace == PACE_NO_THREAD
               ? EAGAIN
               : __real_pthread_create(thread, attributes, turns_run, turns_adopt(run, argument));
}

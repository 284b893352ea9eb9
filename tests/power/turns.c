#include "tests/power/turns.h"

#include "ipc/crash_point.h"
#include "tests/crash/random.h"
#include "tests/power/machine.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

struct guest {
    void *(*run)(void *);
    void *argument;
    pid_t process; /* A forked child does not have the thread. 0 once it has ended. */
    uint64_t random;
    sem_t turn_begins;
    sem_t turn_ends;
};

static struct guest guest;
static _Thread_local bool is_guest;

int __real_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex);
int __real_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  clockid_t clock, const struct timespec *until);

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        continue;
}

void *turns_adopt(void *(*run)(void *), void *argument)
{
    guest = (struct guest){
        .run = run, .argument = argument, .process = getpid(), .random = clock_noise()};
    sem_init(&guest.turn_begins, 0, 0);
    sem_init(&guest.turn_ends, 0, 0);
    return &guest;
}

void *turns_run(void *adopted)
{
    struct guest *self = adopted;
    is_guest = true;
    await(&self->turn_begins);
    void *result = self->run(self->argument);
    self->process = 0;
    sem_post(&self->turn_ends);
    return result;
}

bool turns_give(void)
{
    if (is_guest || guest.process != getpid())
        return false;
    sem_post(&guest.turn_begins);
    await(&guest.turn_ends);
    return true;
}

void turns_yield(void)
{
    if (!is_guest)
        return;
    sem_post(&guest.turn_ends);
    await(&guest.turn_begins);
}

/* Only at points where it holds no mutex. */
void crash_point_reached(const char *name)
{
    static const char *const prefixes[] = {"flush.", "writer.", "files.", "upkeep.",
                                           "ring.committed"};
    for (size_t i = 0; is_guest && i < LENGTH(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0 && random_one_in(&guest.random, 8))
            turns_yield();
    }
}

/* A wait on a condition may end at any time, so one turn of the other thread can stand for it. */
static int let_other_run(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
    turns_yield();
    turns_give();
    return pthread_mutex_lock(mutex);
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return guest.process == getpid() ? let_other_run(mutex)
                                     : __real_pthread_cond_wait(condition, mutex);
}

int __wrap_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  clockid_t clock, const struct timespec *until)
{
    if (guest.process == getpid())
        return let_other_run(mutex);

    /* The kernel knows nothing of the simulated machine's clock. */
    struct timespec real = timespec_of(machine_real_time_ns(until));
    return __real_pthread_cond_clockwait(condition, mutex, clock, &real);
}

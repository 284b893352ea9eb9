#include "standby.h"

#include <err.h>
#include <stdlib.h>
#include <time.h>

/* The loop stands still for at most twice this. */
static const struct timespec look_period = {.tv_nsec = 4000000};

uint64_t standby_let_go(struct standby *standby)
{
    uint64_t count = ++standby->count;
    if (standby->is_dozing && atomic_exchange(&standby->is_dozing, false))
        sem_post(&standby->alarm);
    return count;
}

bool standby_take_back(struct standby *standby, uint64_t count)
{
    return atomic_compare_exchange_strong(&standby->count, &count, count + 1);
}

/* Returns whether it has taken the loop over; if not, that has ended. */
static bool stand_by(struct standby *standby)
{
    standby->watchers++;
    while (!standby->has_ended) {
        uint64_t count = standby->count;
        nanosleep(&look_period, NULL);
        if (count % 2 == 1 && standby_take_back(standby, count))
            break;

        /* The flag goes up before this look, and standby_let_go() counts before it reads the flag.
         */
        standby->is_dozing = true;
        if (count % 2 == 0 && standby->count == count)
            sem_wait(&standby->alarm);
        standby->is_dozing = false;
    }
    standby->watchers--;
    return !standby->has_ended;
}

static void take_turns(struct standby *standby, bool has_loop)
{
    for (; has_loop || stand_by(standby); has_loop = false) {
        enum turn turn;
        while ((turn = standby->turn(standby->context)) == TURN_AGAIN)
            continue;
        if (turn == TURN_LAST) {
            standby->has_ended = true;
            sem_post(&standby->alarm);
        }
    }
}

static void *start_as_second(void *standby)
{
    take_turns(standby, false);
    return NULL;
}

void standby_run(struct standby *standby, enum turn (*turn)(void *context), void *context)
{
    standby->turn = turn;
    standby->context = context;
    sem_init(&standby->alarm, false, 0);
    pthread_t second;
    if (pthread_create(&second, NULL, start_as_second, standby) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    take_turns(standby, true);
    pthread_join(second, NULL);
    sem_destroy(&standby->alarm);
}

#include "tests/crash/trap.h"

#include "ipc/crash_point.h"
#include "tests/crash/actor.h"
#include "tests/crash/process.h"
#include "tests/crash/random.h"
#include "tests/crash/require.h"

#include <signal.h>
#include <string.h>

static const char *const names[] = {
#include "crash_point_names.inc"
};

const uint32_t trap_point_count = sizeof names / sizeof names[0];

static struct trap {
    _Atomic int32_t hits_left;
    _Atomic int signal_number;
    _Atomic bool sprung;
} * traps;

static bool exposed;
static uint64_t jostle_seed;
static uint32_t jostle_period;

const char *trap_point_name(uint32_t point)
{
    return names[point];
}

uint32_t trap_point_named(const char *name)
{
    for (uint32_t point = 0; point < trap_point_count; point++) {
        if (strcmp(names[point], name) == 0)
            return point;
    }
    require_fail("there is no crash point named %s", name);
}

void traps_create(void)
{
    traps = process_share((ANY_POINT + 1) * sizeof *traps);
}

void trap_set(uint32_t point, uint32_t hit, int signal_number)
{
    traps[point].signal_number = signal_number;
    traps[point].hits_left = (int32_t)hit;
}

void traps_survey(void)
{
    for (uint32_t point = 0; point < trap_point_count; point++)
        trap_set(point, INT32_MAX, 0);
}

uint32_t trap_surveyed_hits(uint32_t point)
{
    return (uint32_t)(INT32_MAX - traps[point].hits_left);
}

void traps_clear(void)
{
    for (uint32_t point = 0; point <= ANY_POINT; point++)
        traps[point].hits_left = 0;
}

void traps_expose(void)
{
    exposed = true;
}

void traps_shelter(void)
{
    exposed = false;
}

void traps_jostle(uint64_t seed, uint32_t period)
{
    jostle_seed = seed;
    jostle_period = period;
}

uint32_t traps_points_sprung(void)
{
    uint32_t count = 0;
    for (uint32_t point = 0; point < trap_point_count; point++)
        count += traps[point].sprung;
    return count;
}

/* Names are literals, so a cache by address keeps the windows between points narrow. */
static struct trap *trap_named(const char *name)
{
    static struct cached {
        const char *name;
        struct trap *trap;
    } cache[1021];
    struct cached *slot = &cache[(uintptr_t)name % (sizeof cache / sizeof cache[0])];
    if (slot->name != name)
        *slot = (struct cached){name, &traps[trap_point_named(name)]};
    return slot->trap;
}

static void tread_on(struct trap *trap)
{
    if (trap->hits_left <= 0 || trap->hits_left-- != 1)
        return;

    int signal_number = trap->signal_number;
    trap->sprung = true;
    if (signal_number == SIGKILL)
        actor_doom(actor_self());
    raise(signal_number);
}

void crash_point_reached(const char *name)
{
    if (!exposed)
        return;
    if (jostle_period != 0 && random_one_in(&jostle_seed, jostle_period))
        sleep_ns(MICROSECOND);
    tread_on(trap_named(name));
    tread_on(&traps[ANY_POINT]);
}

#include "tests/power/script.h"

#include "tests/crash/require.h"
#include "tests/power/boot.h"
#include "tests/power/seam.h"

#include <stdlib.h>
#include <string.h>

struct scene {
    void (*act)(struct client *client, uint32_t round);
    uint32_t round;
    uint64_t capacity_bytes; /* As the act before left it. */
};

static void play_scene(void *context)
{
    const struct scene *scene = context;
    struct client client = {.random = scene->round};
    disk_faults->capacity_bytes = scene->capacity_bytes;
    boot_recover(&client);
    scene->act(&client, scene->round);
}

static void play_round(const struct script *script, enum pace pace, uint32_t round)
{
    require_context("round %u at pace %d", round, pace);
    uint64_t random = round;
    boot_afresh();
    for (size_t i = 0; i < LENGTH(script->acts) && script->acts[i] != NULL; i++) {
        struct scene scene = {script->acts[i], round, i > 0 ? disk_faults->capacity_bytes : 0};
        boot_run(pace, random, play_scene, &scene);
        drive_lose_power(&random);
    }
    boot_and_audit(random);
}

static bool is_wanted(enum pace pace)
{
    const char *clock = getenv("RINGLANE_POWER_CLOCK");
    return clock == NULL || strcmp(clock, pace == PACE_REAL ? "virtual" : "real") != 0;
}

void script_run(const void *script)
{
    const struct script *self = script;
    for (enum pace pace = PACE_NO_THREAD; pace <= PACE_REAL; pace++) {
        uint32_t rounds = pace == PACE_REAL ? self->real_rounds : self->rounds;
        for (uint32_t round = 0; round < rounds && is_wanted(pace); round++)
            play_round(self, pace, round);
    }
}

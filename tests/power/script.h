/* A test that says what to do in each boot of a new store. The power is cut after each. */
#ifndef TESTS_POWER_SCRIPT_H
#define TESTS_POWER_SCRIPT_H

#include "tests/crash/process.h"
#include "tests/power/client.h"

#include <criterion/criterion.h>

struct script {
    void (*acts[3])(struct client *client, uint32_t round); /* Up to a NULL. */
    uint32_t rounds;      /* At each pace that can be replayed. A round's number is its seed. */
    uint32_t real_rounds; /* With real threads and clocks. */
};

/* RINGLANE_POWER_CLOCK may be "virtual" or "real", to leave out the rounds of the other kind. */
void script_run(const void *script);

#define PLAY(...) cr_assert(sandbox_run(script_run, &(struct script){__VA_ARGS__}))

#endif

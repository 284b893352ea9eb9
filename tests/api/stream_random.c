/*
 * Random calls on a stream and a group, each compared with the arrays of support/stream_model.h.
 * $RINGLANE_TEST_SEED repeats a run, but for the dates in its ids.
 */
#include "support/stream_model.h"

#define STEPS 2500

static void attach(rlq_store *store)
{
    model.store = store;
    stream_model_attach();
    group_model_attach();
}

static void pass_an_hour(void)
{
    time_pass(HOUR);
    model.hour++;
    stream_model_age();
    group_model_age();
}

static void do_upkeep(void)
{
    uint64_t choice = roll(6);
    if (choice == 0)
        require_ok(rlq_compact(model.store));
    else if (choice >= 3 && !(variant.flags & RLQ_STREAM_MEMORY))
        attach(restart(model.store, (enum restart)(choice - 3)));
    else
        require_sound(model.store);
}

static const struct model_step store_steps[] = {{pass_an_hour, 6}, {do_upkeep, 2}, {NULL, 0}};

static void take_a_step(void)
{
    const struct model_step *const lists[] = {stream_steps, group_steps, store_steps};
    void (*chosen)(void) = do_upkeep;
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct model_step *step = lists[i]; step->run != NULL; step++) {
            if (roll(total += step->weight) < step->weight)
                chosen = step->run;
        }
    }
    chosen();
}

STREAM_TEST(stream_random, every_call_does_what_the_model_says)
{
    memset(&model, 0, sizeof model);
    model.random = random_seed();
    attach(store);
    for (int step = 0; step < STEPS; step++) {
        take_a_step();
        stream_model_compare();
        group_model_compare();
    }
}

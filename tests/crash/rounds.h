/* What the tests of the suite `edges` are made of: actors that are led from point to point. */
#ifndef TESTS_CRASH_ROUNDS_H
#define TESTS_CRASH_ROUNDS_H

#include "core/store.h"
#include "tests/crash/actor.h"
#include "tests/crash/process.h"
#include "tests/crash/require.h"
#include "tests/crash/trap.h"

#include <criterion/criterion.h>
#include <ringlane/exchange.h>

#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

/* The calling process's own client. */
extern rlq_store *store;

/* `part` says where its traps begin. The actor never closes the store, which would mend the log. */
struct actor start(void (*part)(void));

struct actor run_to(void (*part)(void), const char *point, int signal_number);
void go_on_to(struct actor actor, const char *point, int signal_number);

/* Returns false if the actor finished in fewer points. */
bool run_to_hit(void (*part)(void), uint32_t hit, int signal_number, struct actor *out);

/* Each round has a new store, and returns whether there is to be another. */
typedef bool round_fn(uint32_t hit);

void play_rounds(const void *round);

#define ROUNDS(name)                                                                               \
    static round_fn name##_round;                                                                  \
    Test(edges, name)                                                                              \
    {                                                                                              \
        cr_assert(sandbox_run(play_rounds, &(round_fn *){name##_round}));                          \
    }                                                                                              \
    static bool name##_round(__attribute__((unused)) uint32_t hit)

/* Before there is anything that closing could write. */
void leave_store(void);

/* Once every client has ended. */
void cut_power(void);

/* A fanout exchange. */
rlq_exchange *open_exchange(const char *name);
rlq_queue *open_bound(rlq_exchange *exchange, const char *name, const rlq_queue_options *options);

#endif

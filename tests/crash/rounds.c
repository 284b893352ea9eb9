#include "tests/crash/rounds.h"

#include "tests/crash/ledger.h"
#include "tests/crash/tracked.h"
#include "tests/crash/virtual_clock.h"

#include <ringlane/admin.h>

#include <signal.h>
#include <string.h>
#include <unistd.h>

rlq_store *store;

struct actor start(void (*part)(void))
{
    struct actor actor = actor_fork();
    if (actor.pid == 0) {
        store = tracked_store(0);
        part();
        _exit(0);
    }
    return actor;
}

struct actor run_to(void (*part)(void), const char *point, int signal_number)
{
    trap_set(trap_point_named(point), 1, signal_number);
    struct actor actor = start(part);
    actor_await(actor, signal_number);
    return actor;
}

void go_on_to(struct actor actor, const char *point, int signal_number)
{
    trap_set(trap_point_named(point), 1, signal_number);
    kill(actor.pid, SIGCONT);
    actor_await(actor, signal_number);
}

bool run_to_hit(void (*part)(void), uint32_t hit, int signal_number, struct actor *out)
{
    trap_set(ANY_POINT, hit, signal_number);
    *out = start(part);
    return actor_next_signal(*out) != 0;
}

void play_rounds(const void *round)
{
    traps_create();
    for (uint32_t hit = 1, goes_on = true; goes_on; hit++) {
        require_context("in round %u", hit);
        process_expect_progress();
        virtual_clock_restart();
        ledger_reset();
        traps_clear();
        store = tracked_store(8 * MIB);
        goes_on = (*(round_fn *const *)round)(hit);
        REQUIRE_OK(rlq_check(store, NULL, NULL));
        rlq_close(store);
        REQUIRE_OK(rlq_destroy(sandbox_store()));
    }
}

static char memory_file[sizeof store->memory_file];

void leave_store(void)
{
    memcpy(memory_file, store->memory_file, sizeof memory_file);
    rlq_close(store);
}

void cut_power(void)
{
    REQUIRE(unlink(memory_file) == 0, "cannot delete %s", memory_file);
    store = tracked_store(0);
}

rlq_exchange *open_exchange(const char *name)
{
    rlq_exchange *exchange;
    REQUIRE_OK(rlq_exchange_open(
        store, name, OPTIONS(rlq_exchange_options, .type = RLQ_EXCHANGE_FANOUT), &exchange));
    return exchange;
}

rlq_queue *open_bound(rlq_exchange *exchange, const char *name, const rlq_queue_options *options)
{
    rlq_queue *queue;
    REQUIRE_OK(rlq_queue_open(store, name, options, &queue));
    REQUIRE_OK(rlq_bind(exchange, OPTIONS(rlq_binding, .destination = name)));
    return queue;
}

#include "tests/crash/trial.h"

#include "tests/crash/body.h"
#include "tests/crash/process.h"
#include "tests/crash/require.h"
#include "tests/crash/trap.h"
#include "tests/crash/virtual_clock.h"
#include "tests/crash/witness.h"

#include <ringlane/admin.h>

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

struct trial {
    const struct scenario *scenario;
    struct witness witness;
    struct actor bystander;
};

void trials_prepare(void)
{
    bodies_create();
    traps_create();
    virtual_clock_start();
}

static void play(script_fn *script, bool no_store)
{
    if (script == NULL)
        traps_expose();
    rlq_store *store = tracked_store(SCENARIO_BUDGET_BYTES);
    if (script != NULL) {
        struct tracked *queue = tracked_open(store, MAIN_QUEUE, NULL);
        traps_expose();
        script(store, queue);
        tracked_close(queue);
    }
    if (no_store)
        REQUIRE_OK(rlq_set_budget(store, 2 * SCENARIO_BUDGET_BYTES));
    rlq_close(store);
    if (no_store)
        REQUIRE_OK(rlq_destroy(sandbox_store()));
}

static struct actor start(script_fn *script, bool no_store)
{
    struct actor actor = actor_fork();
    if (actor.pid == 0) {
        play(script, no_store);
        _exit(0);
    }
    return actor;
}

/* A signal of 0 stands for a successful exit. */
static void await(struct actor actor, int signal_number)
{
    int status = process_await(actor.pid);
    int expected = signal_number == SIGSTOP ? W_STOPCODE(SIGSTOP) : W_EXITCODE(0, signal_number);
    REQUIRE(status == expected, "actor %u has wait status %#x, not %#x", actor.number, status,
            expected);
}

static void hold_messages(rlq_store *store, struct tracked *queue)
{
    (void)store;
    REQUIRE(tracked_put(queue, 24) && tracked_put(queue, 3000) && tracked_take(queue, 2) == 2,
            "the bystander has nothing to hold");
    raise(SIGSTOP);
}

static void begin(struct trial *trial, const struct scenario *scenario)
{
    *trial = (struct trial){.scenario = scenario};
    process_expect_progress();
    ledger_reset();
    traps_clear();
    if (scenario->no_store)
        return;

    witness_open(&trial->witness, scenario);
    trial->bystander = start(hold_messages, false);
    await(trial->bystander, SIGSTOP);
    if (scenario->earlier.script != NULL) {
        trap_set(trap_point_named(scenario->earlier.point), scenario->earlier.hit, SIGKILL);
        await(start(scenario->earlier.script, false), SIGKILL);
    }
}

/* There is no store yet, or no more, so the witness may have to make one. */
static void arrive(struct trial *trial)
{
    if (trial->scenario->no_store) {
        witness_open(&trial->witness, trial->scenario);
    } else {
        actor_kill(trial->bystander);
        await(trial->bystander, SIGKILL);
    }
}

void trial_survey(const struct scenario *scenario)
{
    struct trial trial;
    require_context("%s, unharmed", scenario->name);
    begin(&trial, scenario);
    traps_survey();
    await(start(scenario->script, scenario->no_store), 0);
    arrive(&trial);
    witness_close(&trial.witness);
}

static void carry_on(struct trial *trial, enum fault fault)
{
    uint32_t first_since_stop = ledger->entry_count;
    arrive(trial);
    if (fault == KILL_AND_PASS || fault == STOP_AND_PASS)
        witness_work(&trial->witness);
    witness_recover(&trial->witness, first_since_stop);
    witness_move_in(&trial->witness, fault >= STOP_AND_PASS);
}

static void resume(struct actor victim)
{
    kill(victim.pid, SIGCONT);
    await(victim, 0);
}

void trial_run(const struct scenario *scenario, enum fault fault, uint32_t point, uint32_t hit)
{
    static const char *const faults[] = {"killed and recovered", "killed and passed",
                                         "stopped and passed", "stopped during a recovery"};
    require_context("%s, %s at hit %u of %s", scenario->name, faults[fault], hit,
                    trap_point_name(point));
    struct trial trial;
    begin(&trial, scenario);

    int signal_number = fault >= STOP_AND_PASS ? SIGSTOP : SIGKILL;
    trap_set(point, hit, signal_number);
    struct actor victim = start(scenario->script, scenario->no_store);
    await(victim, signal_number);

    if (signal_number == SIGKILL) {
        carry_on(&trial, fault);
    } else if (!scenario->no_store) {
        carry_on(&trial, fault);
        resume(victim);
    } else {
        rlq_store *store = NULL;
        REQUIRE_OK_OR(-EBUSY, tracked_try_store(SCENARIO_BUDGET_BYTES, 0, &store));
        rlq_close(store);
        resume(victim);
        arrive(&trial);
    }
    witness_close(&trial.witness);
}

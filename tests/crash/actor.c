#include "tests/crash/actor.h"

#include "tests/crash/ledger.h"
#include "tests/crash/process.h"
#include "tests/crash/require.h"

#include <signal.h>
#include <sys/wait.h>

static uint32_t self;

struct actor actor_fork(void)
{
    uint32_t number = the_ledger->actor_count++;
    REQUIRE(number < LEDGER_ACTORS, "the ledger has no room for another actor");
    pid_t pid = process_fork();
    if (pid == 0)
        self = number;
    return (struct actor){pid, number};
}

uint32_t actor_self(void)
{
    return self;
}

void actor_doom(uint32_t number)
{
    the_ledger->actors[number].doomed = true;
}

void actor_kill(struct actor actor)
{
    actor_doom(actor.number);
    kill(actor.pid, SIGKILL);
}

int actor_next_signal(struct actor actor)
{
    int status;
    REQUIRE(waitpid(actor.pid, &status, WUNTRACED) == actor.pid, "cannot wait for an actor");
    REQUIRE(status == 0 || status == W_STOPCODE(SIGSTOP) ||
                (status == W_EXITCODE(0, SIGKILL) && the_ledger->actors[actor.number].doomed),
            "actor %u failed with wait status %#x", actor.number, status);
    return WIFSTOPPED(status) ? SIGSTOP : WTERMSIG(status);
}

void actor_await(struct actor actor, int signal_number)
{
    int got = actor_next_signal(actor);
    REQUIRE(got == signal_number, "actor %u got signal %d, not %d", actor.number, got,
            signal_number);
}

void actor_finish(struct actor actor)
{
    kill(actor.pid, SIGCONT);
    actor_await(actor, 0);
}

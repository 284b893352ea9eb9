#include "tests/power/rival.h"

#include "tests/crash/process.h"
#include "tests/crash/random.h"
#include "tests/crash/require.h"
#include "tests/power/pubsub.h"
#include "tests/power/seam.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGEST_BODY_BYTES 100000
#define MAX_CALLS 100
#define CALLS_AFTER_STOP 3

static volatile sig_atomic_t was_continued;

static void note_continued(int number)
{
    (void)number;
    was_continued = true;
}

__attribute__((noreturn)) static void produce(const struct rival *rival)
{
    struct client client = {.store = client_open_store(),
                            .random = rival->seed,
                            .largest_body = LARGEST_BODY_BYTES,
                            .pubsub_rate = rival->pubsub_rate,
                            .only_shares = rival->only_shares};
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = note_continued}, NULL);
    seam_stall(rival->signal_number, rival->calls, rival->steps);
    for (int i = 0; i < MAX_CALLS && !was_continued; i++) {
        if (random_one_in(&client.random, 8))
            client_compact(&client);
        else
            pubsub_produce(&client);
    }
    for (int i = 0; i < CALLS_AFTER_STOP; i++)
        pubsub_produce(&client);
    rlq_close(client.store);
    _exit(0);
}

/* If it has met the cut or has failed, then so have we. */
static void await(struct rival *rival)
{
    int status;
    REQUIRE(waitpid(rival->pid, &status, WUNTRACED) == rival->pid, "cannot wait");
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
        _exit(WEXITSTATUS(status));
    REQUIRE(!WIFSIGNALED(status) || WTERMSIG(status) == rival->signal_number,
            "the rival was ended by signal %d", WTERMSIG(status));
    if (WIFEXITED(status))
        rival->pid = 0;
}

void rival_start(struct rival *rival)
{
    rival->pid = process_fork();
    if (rival->pid == 0)
        produce(rival);
    await(rival);
}

void rival_finish(struct rival *rival)
{
    if (rival->signal_number == SIGSTOP) {
        kill(rival->pid, SIGCONT);
        await(rival);
    } else {
        seam_land_late_write();
    }
    rival->pid = 0;
}

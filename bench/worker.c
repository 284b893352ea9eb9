/* A worker's side of the board: starting, sleeping, finishing and failing. */
#include "worker.h"

#include "cpus.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A process is one worker, so adapters can fail without carrying it through their hot paths. */
static struct worker self;

static void set_state(const struct worker *worker, enum worker_state state)
{
    /* Release: pairs with the acquire in first_workers_are(). */
    __atomic_store_n(&worker->tally->state, state, __ATOMIC_RELEASE);
}

static unsigned own_cpu(const struct worker *worker)
{
    /* A reader on its writer's CPU would charge the writer for the switches between them. */
    if (!worker->producer && (worker->run->peer->features & FEATURE_STREAM) && cpus_count() > 1)
        return cpus_choose(false, worker->index % (cpus_count() - 1));
    return cpus_choose(worker->producer, worker->index);
}

void worker_main(const struct run *run, unsigned number)
{
    self.run = run;
    self.tally = &run->board->tallies[number];
    self.producer = number < run->workload.producers;
    self.index = self.producer ? number : number - run->workload.producers;

    /* Whatever a peer's library prints must stay out of the report. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    /* Servers choose their own CPUs, and so may the clients and threads compared with them. */
    if (!run->peer->durable && cpus_pin(own_cpu(&self)) < 0)
        worker_fail("sched_setaffinity: %s", strerror(errno));
    run->peer->work(&self);
    set_state(&self, WORKER_DONE);

    /* Some peers still hold messages in the process that sent them. */
    for (;;)
        pause();
}

void worker_await_start(const struct worker *worker)
{
    struct board *board = worker->run->board;

    set_state(worker, WORKER_READY);
    while (board_phase(board) == PHASE_SET_UP)
        futex_wait(&board->phase, PHASE_SET_UP, NEVER_NS);
}

bool worker_sleep_until(const struct worker *worker, int64_t deadline_ns)
{
    struct board *board = worker->run->board;

    for (uint32_t phase = board_phase(board); phase != PHASE_STOP; phase = board_phase(board)) {
        if (now_ns() >= deadline_ns)
            return true;
        futex_wait(&board->phase, phase, deadline_ns);
    }
    return false;
}

void worker_charge_sends(const struct worker *worker, int64_t start_cpu_ns, uint64_t messages)
{
    struct send_cost *cost = &worker->run->board->send_cost;

    if (worker->index == 0) {
        cost->cpu_ns += cpu_ns() - start_cpu_ns;
        cost->messages += messages;
    }
}

void worker_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self.tally->error, sizeof self.tally->error, format, arguments);
    va_end(arguments);
    _exit(1);
}

void *worker_alloc(size_t size_bytes)
{
    void *memory =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        worker_fail("mmap: %s", strerror(errno));
    return memory;
}

/* A process that produces or consumes for one run: everything but its per-message loop. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include "run.h"

struct worker {
    const struct run *run;
    struct tally *tally;
    bool producer;
    unsigned index; /* Among the producers, or among the consumers. */
};

/* The life of the run's `number`th worker, counting producers first. */
__attribute__((noreturn)) void worker_main(const struct run *run, unsigned number);

/* Tell the harness that this worker's ports are open, and sleep until the run begins. */
void worker_await_start(const struct worker *worker);

/* Sleep until deadline_ns. Returns false, at once, when the run stops. */
bool worker_sleep_until(const struct worker *worker, int64_t deadline_ns);

/* Add the CPU time since start_cpu_ns to the board's send_cost, if this is the first producer. */
void worker_charge_sends(const struct worker *worker, int64_t start_cpu_ns, uint64_t messages);

/* These are for use inside a worker. A failure ends it, and fails the run. */
__attribute__((noreturn, cold, format(printf, 1, 2))) void worker_fail(const char *format, ...);

/* Page-aligned memory that lasts as long as the worker. */
void *worker_alloc(size_t size_bytes);

#endif

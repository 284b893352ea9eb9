/* What everything that calls Ringlane needs: the adapters and the studies. */
#ifndef BENCH_CLIENT_H
#define BENCH_CLIENT_H

#include "worker.h"

#include <ringlane/admin.h>
#include <ringlane/jobs.h>

/* For use inside a worker. */
HOT void must(int rc, const char *call)
{
    if (rc < 0)
        worker_fail("%s: %s", call, rlq_last_error());
}

static inline void client_destroy_store(struct run *run)
{
    if (rlq_destroy(run->dir) < 0)
        run_fail(run, "rlq_destroy: %s", rlq_last_error());
}

#endif

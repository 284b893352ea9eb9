/* What everything that calls Ringlane needs: the adapters and the studies. */
#ifndef BENCH_CLIENT_H
#define BENCH_CLIENT_H

#include "body.h"
#include "worker.h"

#include <ringlane/admin.h>
#include <ringlane/jobs.h>

/* Up to this size a draft is copied at commit, so rlq_put() does the same in one call. */
#define MAX_COPIED_BYTES (2 * KIB)

/* For use inside a worker. */
HOT void must(int rc, const char *call)
{
    if (rc < 0)
        worker_fail("%s: %s", call, rlq_last_error());
}

/* Put one body: written in place if it is large and `copy` is false, and else from `buffer`. */
HOT void client_put(rlq_queue *queue, bool copy, void *buffer, size_t size_bytes, uint64_t stamp,
                    const rlq_put_options *options)
{
    if (size_bytes <= MAX_COPIED_BYTES || copy) {
        body_fill(buffer, size_bytes, stamp);
        must(rlq_put(queue, buffer, size_bytes, options), "rlq_put");
        return;
    }
    rlq_draft draft;
    must(rlq_reserve(queue, size_bytes, options, &draft), "rlq_reserve");
    body_fill(draft.data, size_bytes, stamp);
    must(rlq_commit(queue, &draft), "rlq_commit");
}

static inline void client_destroy_store(struct run *run)
{
    if (rlq_destroy(run->dir) < 0)
        run_fail(run, "rlq_destroy: %s", rlq_last_error());
}

#endif

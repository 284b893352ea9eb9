/* Gives a test about jobs its store, its queue and clocks of its own. */
#include "job_suite.h"

static struct {
    job_test *body;
    const rlq_queue_options *options;
    size_t size;
} current;

static void open_and_run(void)
{
    rlq_store *store = store_open(0);
    current.body(store, queue_open_with(store, "jobs", current.options), current.size);
    require_sound(store); /* With handles open; the fixture checks it without. */
}

void run_job_test(job_test *body, const rlq_queue_options *options, size_t size)
{
    current.body = body;
    current.options = options;
    current.size = size;
    clocks_reset();
    run_test(open_and_run);
    clocks_reset();
}

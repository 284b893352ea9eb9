#include "tests/crash/fates.h"

#include "tests/crash/body.h"
#include "tests/crash/process.h"
#include "tests/crash/require.h"

#include <string.h>

struct fates *the_fates;

void fates_reset(void)
{
    if (the_fates == NULL)
        the_fates = process_share(sizeof *the_fates);
    memset(the_fates, 0,
           offsetof(struct fates, jobs) + (the_fates->last_job + 1) * sizeof(struct job));
}

uint32_t fates_add(enum job_queue queue, struct job_order order, uint32_t parent)
{
    uint32_t number = ++the_fates->last_job;
    REQUIRE(number < MAX_JOBS, "there is no room to follow another job");
    struct job *job = &the_fates->jobs[number];
    job->order = order;
    job->queue = queue;
    job->parent = parent;
    job->put_state = PUTTING;
    return number;
}

uint32_t fates_identify(const void *data, size_t size)
{
    REQUIRE(size >= SMALLEST_BODY && body_number(data) - 1 < the_fates->last_job,
            "a job of %zu bytes was invented", size);
    uint32_t number = body_number(data);
    struct job *job = &the_fates->jobs[number];
    REQUIRE(size == job->order.size && body_is_intact(data, size, number), "job %u is torn",
            number);
    job->was_seen = true;
    return number;
}

uint32_t fates_delivered(enum job_queue queue, const rlq_message *message, uint32_t began_at)
{
    uint32_t number = fates_identify(message->data, message->size);
    const struct job *job = &the_fates->jobs[number];
    REQUIRE(job->order.schedule != 0 || !came_before(job->ended_at, began_at),
            "job %u came back after its end", number);
    REQUIRE(queue != job->queue || message->id != job->id ||
                !came_before(job->unfound_at, began_at),
            "job %u was not found by its id, though it was there", number);
    return number;
}

void fates_call_begins(enum job_queue queue, enum job_verb verb, uint64_t at_most)
{
    bounds_call_begins(&the_fates->queues[queue].counts[verb], at_most);
}

void fates_call_returned(enum job_queue queue, enum job_verb verb, uint64_t at_most, uint64_t done)
{
    bounds_call_returned(&the_fates->queues[queue].counts[verb], at_most, done);
}

void fates_end_begins(uint32_t number)
{
    the_fates->jobs[number].possible_ends++;
}

void fates_end_returned(uint32_t number, bool ended)
{
    struct job *job = &the_fates->jobs[number];
    if (ended) {
        job->ends++;
        job->ended_at = ++the_ledger->ticks;
    }
    job->possible_ends--;
}

#include "tests/crash/storm_worker.h"

#include "tests/crash/audit.h"
#include "tests/crash/body.h"
#include "tests/crash/chronicle.h"
#include "tests/crash/random.h"
#include "tests/crash/require.h"
#include "tests/crash/storm_jobs.h"
#include "tests/crash/storm_pubsub.h"
#include "tests/crash/tracked.h"
#include "tests/crash/trap.h"

#include <ringlane/admin.h>
#include <ringlane/poll.h>

#define DRAFTS 3
#define MOST_KEPT 48

/* Between them, they can fill the store. */
static const rlq_queue_options settings[LEDGER_QUEUES] = {
    {.max_memory_bytes = 0},
    {.max_memory_bytes = 3 * MIB, .alignment = 256},
    {.max_messages = 200, .max_bytes = 512 * KIB},
    {.max_messages = 100, .flags = RLQ_QUEUE_DROP_OLDEST},
};

struct station {
    struct tracked *handle;
    struct tracked_draft drafts[DRAFTS];
    bool drafting[DRAFTS];
};

static uint64_t seed;

void storm_create_queues(rlq_store *store)
{
    for (uint32_t index = 0; index < LEDGER_QUEUES; index++)
        tracked_close(tracked_open(store, index, &settings[index]));
    storm_create_job_queues(store);
}

bool storm_has_room(void)
{
    return the_ledger->entry_count < LEDGER_ENTRIES / 2 && the_fates->last_job < MAX_JOBS / 2 &&
           the_chronicle->last_annal < MAX_ANNALS / 2;
}

static size_t random_size(void)
{
    uint64_t limit = random_one_in(&seed, 400)  ? 300 * KIB
                     : random_one_in(&seed, 20) ? 20 * KIB
                     : random_one_in(&seed, 5)  ? 2 * KIB
                                                : 100;
    return SMALLEST_BODY + random_below(&seed, limit);
}

static uint32_t random_count(void)
{
    return random_one_in(&seed, 3) ? 1 + random_below(&seed, 40) : 1;
}

static void work_on_draft(struct station *station)
{
    uint32_t place = random_below(&seed, DRAFTS);
    struct tracked_draft *draft = &station->drafts[place];
    if (!station->drafting[place]) {
        station->drafting[place] = tracked_reserve(station->handle, random_size(), draft);
    } else if (random_one_in(&seed, 5)) {
        REQUIRE_OK(rlq_abort(station->handle->queue, &draft->draft));
        station->drafting[place] = false;
    } else {
        size_t size = random_one_in(&seed, 4) ? random_size() : SIZE_MAX;
        draft->draft.size = MIN(draft->draft.size, size);
        station->drafting[place] = !tracked_commit(station->handle, draft);
    }
}

static void produce(struct station *station)
{
    if (random_one_in(&seed, 4)) {
        work_on_draft(station);
        return;
    }
    size_t sizes[MAX_BATCH];
    uint32_t count = random_count();
    for (uint32_t i = 0; i < count; i++)
        sizes[i] = random_size();
    tracked_put_batch(station->handle, sizes, count);
}

/* Settles from random places, so that some messages stay held for a long time. */
static void consume(struct tracked *handle, uint32_t kept)
{
    if (tracked_take(handle, random_count()) == 0 && handle->held_count > 0)
        kept = handle->held_count - 1;

    while (handle->held_count > kept) {
        uint32_t place = random_below(&seed, handle->held_count);
        uint32_t count = random_count();
        if (!random_one_in(&seed, 5) || !tracked_release(handle, place))
            tracked_ack(handle, place, MIN(count, handle->held_count - place));
    }
}

static void poll_once(rlq_store *store, struct tracked *handle)
{
    rlq_poller *poller;
    rlq_poll_event event;
    size_t count;
    REQUIRE_OK(rlq_poller_open(store, &poller));
    REQUIRE_OK(rlq_poller_add(poller, handle->queue, RLQ_POLL_MESSAGE, NULL));
    REQUIRE_OK_OR(-EAGAIN, rlq_poller_wait(poller, MILLISECOND, &event, 1, &count));
    rlq_poller_close(poller);
}

static void do_something_rare(rlq_store *store, struct station *station)
{
    uint32_t index = station->handle->index;
    switch (random_below(&seed, 4)) {
    case 0:
        tracked_close(station->handle);
        *station = (struct station){.handle = tracked_open(store, index, NULL)};
        break;
    case 1:
        poll_once(store, station->handle);
        break;
    case 2:
        desks_create_and_drop(store);
        break;
    default:
        audit_check(store);
    }
}

static void pass_messages(rlq_store *store, bool produces, const _Atomic bool *finish)
{
    struct station stations[LEDGER_QUEUES];
    for (uint32_t index = 0; index < LEDGER_QUEUES; index++)
        stations[index] = (struct station){.handle = tracked_open(store, index, NULL)};

    uint32_t kept = random_one_in(&seed, 2) ? random_below(&seed, MOST_KEPT) : 0;
    while (!*finish && storm_has_room()) {
        struct station *station = &stations[random_below(&seed, LEDGER_QUEUES)];
        station->handle->timeout_ns = random_one_in(&seed, 20) ? 300 * MICROSECOND : 0;
        if (random_one_in(&seed, 200))
            do_something_rare(store, station);
        else if (produces)
            produce(station);
        else
            consume(station->handle, kept);
    }

    for (uint32_t index = 0; index < LEDGER_QUEUES; index++)
        tracked_close(stations[index].handle);
}

static void handle_jobs(rlq_store *store, const _Atomic bool *finish)
{
    struct desk desks[JOB_QUEUES];
    desks_open(desks, store);
    while (!*finish && storm_has_room())
        storm_job_step(store, desks, &seed);
    desks_close(desks);
}

void storm_work(enum trade trade, uint64_t first_seed, const _Atomic bool *finish)
{
    seed = first_seed;
    traps_expose();

    /* With few cores, races need help: some workers stumble often, and others hardly ever. */
    traps_jostle(random_next(&seed), 16U << random_below(&seed, 10));
    rlq_store *store = tracked_store(0);
    if (trade == HANDLES_JOBS)
        handle_jobs(store, finish);
    else if (trade > HANDLES_JOBS)
        storm_pubsub_work(store, trade, &seed, finish);
    else
        pass_messages(store, trade == PRODUCES, finish);
    rlq_close(store);
}

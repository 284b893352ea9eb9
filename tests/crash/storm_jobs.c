#include "tests/crash/storm_jobs.h"

#include "tests/crash/body.h"
#include "tests/crash/random.h"

/* Names move on as jobs are put, so that each is fought over for a while and then left alone. */
#define JOBS_PER_NAME (MAX_JOBS / 2 / (MAX_NAMES - 8))

void storm_create_job_queues(rlq_store *store)
{
    desks_create(store,
                 (rlq_queue_options){.ttr_ns = JOB_TIME_NS,
                                     .max_attempts = 2,
                                     .max_messages = 2000,
                                     .dead_letter = desk_name(DEAD_QUEUE)},
                 (rlq_queue_options){.max_attempts = 2,
                                     .max_messages = 500,
                                     .weights = &(rlq_lane_weight){.priority = 1, .weight = 3},
                                     .weight_count = 1});
}

static uint32_t random_name(uint64_t *seed)
{
    return 1 + the_fates->last_job / JOBS_PER_NAME + random_below(seed, 4);
}

static struct job_order random_order(uint64_t *seed)
{
    uint64_t limit = random_one_in(seed, 10) ? 8 * KIB : 200;
    struct job_order order = {.size = SMALLEST_BODY + random_below(seed, limit)};
    order.priority = random_one_in(seed, 4) ? random_below(seed, 3) * 20 + 1 : 0;
    order.key = random_one_in(seed, 10) ? random_name(seed) : 0;
    order.is_delayed = random_one_in(seed, 8);
    order.has_ttl = random_one_in(seed, 8);
    order.is_async = random_one_in(seed, 2);
    return order;
}

static void settle_one(struct desk *desks, struct desk *desk, uint64_t *seed)
{
    if (random_one_in(seed, 4)) {
        enum job_verb verb = random_below(seed, VERB_TOUCH + 1);
        desk_settle(desk, verb, random_one_in(seed, 2) ? JOB_TIME_NS : 0);
    } else if (desk->index == WORK_QUEUE) {
        struct desk *target = random_one_in(seed, 10) ? desk : &desks[NEXT_QUEUE];
        desk_ack_and_put(desk, target, random_order(seed));
    } else {
        desk_settle(desk, VERB_ACK, 0);
    }
}

/* What it leaves held may stay so until its lease has run out. */
static void work(struct desk *desks, struct desk *desk, uint64_t *seed)
{
    desk_take(desk, random_one_in(seed, 3) ? 1 + random_below(seed, 8) : 1);
    for (uint32_t left = desk->held_count; left > 0 && !random_one_in(seed, 20); left--)
        settle_one(desks, desk, seed);
}

static void manage_recent_job(struct desk *desks, uint64_t *seed)
{
    static const enum job_verb verbs[] = {VERB_PEEK, VERB_KICK, VERB_DELETE, VERB_MOVE};
    uint32_t last = the_fates->last_job;
    uint32_t back = random_below(seed, MIN(last, random_one_in(seed, 2) ? 10U : 1000U));
    desks_apply_to_job(desks, verbs[random_below(seed, LENGTH(verbs))], last - back);
}

static void reopen(rlq_store *store, struct desk *desk, uint32_t flags)
{
    desk_close(desk);
    desk_open(desk, store, desk->index, flags);
}

static void do_something_rare(rlq_store *store, struct desk *desks, struct desk *desk,
                              uint64_t *seed)
{
    static const uint32_t states[] = {RLQ_BURIED, RLQ_DELAYED, RLQ_READY};
    switch (random_below(seed, 13)) {
    case 0:
        reopen(store, desk, 0);
        break;
    case 1:
        reopen(store, desk, RLQ_QUEUE_AUTO_ACK);
        desk_take(desk, 4);
        reopen(store, desk, 0);
        break;
    case 2:
        if (!desk_release_all(desk))
            reopen(store, desk, 0);
        break;
    case 3:
        desk_ack_all(desk);
        break;
    case 4:
        desk_put(desk, (struct job_order){.size = random_order(seed).size,
                                          .schedule = random_name(seed)});
        break;
    case 5:
        if (random_one_in(seed, 10))
            desk_unschedule(desk, random_name(seed));
        break;
    case 6:
        desks_configure(store, JOB_TIME_NS - random_below(seed, MILLISECOND));
        break;
    case 7:
        desks_own_a_queue(store);
        break;
    case 8:
        desks_apply_to_states(desks, random_one_in(seed, 4) ? VERB_PURGE : VERB_MOVE, desk->index,
                              states[random_below(seed, LENGTH(states))]);
        break;
    case 9:
        if (random_one_in(seed, 10))
            desks_compact(store);
        break;
    default:
        desks_apply_to_states(desks, VERB_KICK, desk->index, RLQ_BURIED);
    }
}

void storm_job_step(rlq_store *store, struct desk *desks, uint64_t *seed)
{
    struct desk *desk = &desks[random_below(seed, JOB_QUEUES)];
    if (random_one_in(seed, 60))
        do_something_rare(store, desks, desk, seed);
    else if (random_one_in(seed, 8))
        manage_recent_job(desks, seed);
    else if (random_one_in(seed, 3))
        desk_put(&desks[WORK_QUEUE], random_order(seed));
    else
        work(desks, desk, seed);
}

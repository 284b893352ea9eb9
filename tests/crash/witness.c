#include "tests/crash/witness.h"

#include "core/store.h"
#include "tests/crash/audit.h"
#include "tests/crash/job_audit.h"
#include "tests/crash/leaks.h"
#include "tests/crash/reboot.h"
#include "tests/crash/require.h"

#include <ringlane/admin.h>

/* What is promised, less two sleeps: the waiter that wakes first may die or stop as it sweeps. */
#define RECOVERY_ALLOWANCE_NS (250 * MILLISECOND - 2 * MAX_SLEEP_NS)

#define ROUNDS_OF_WORK 6

/* Enough to meet each of a transition's jobs, but for those that only fill an index. */
#define JOBS_PEEKED 8

void witness_open(struct witness *witness, const struct scenario *scenario)
{
    bool has_jobs = scenario_has_jobs(scenario);
    rlq_store *store = tracked_store(
        has_jobs || scenario->subject != NULL ? JOB_SCENARIO_BUDGET_BYTES : SCENARIO_BUDGET_BYTES);
    *witness = (struct witness){.scenario = scenario, .store = store};
    witness->queues[MAIN_QUEUE] =
        tracked_open(store, MAIN_QUEUE, has_jobs ? NULL : &scenario->settings);
    witness->queues[SIDE_QUEUE] = tracked_open(store, SIDE_QUEUE, NULL);
    if (has_jobs) {
        desks_create(store, scenario->settings, (rlq_queue_options){0});
        desks_open(witness->desks, store);
    }
    if (scenario->subject != NULL) {
        witness->early.store = store;
        scenario->subject->create(store, scenario);
        scenario->subject->open(&witness->early);
        if (scenario->subject->probe != NULL)
            scenario->subject->pass(&witness->early);
    }
}

void witness_drop_queues(struct witness *witness)
{
    for (enum job_queue index = 0; index < JOB_QUEUES; index++) {
        if (!witness->scenario->drops[index] || witness->desks[index].queue == NULL)
            continue;
        the_fates->queues[index].is_dropped = true;
        desk_close(&witness->desks[index]);
        REQUIRE_OK(rlq_drop(witness->store, desk_name(index)));
    }
}

static uint32_t must_put(struct desk *desk, struct job_order order)
{
    uint32_t number = desk_put(desk, order);
    REQUIRE(number != 0, "a job's put is blocked: %s", rlq_last_error());
    return number;
}

/* Uses the lane, key, schedule, slab and index that a victim may be in the middle of. */
static void pass_jobs(struct desk *desks, struct desk *desk)
{
    must_put(desk, (struct job_order){.size = SMALL, .key = SHARED_NAME});
    must_put(desk, (struct job_order){.size = IN_BLOCK, .priority = SHARED_LANE});

    /* Last, since an earlier put may outlast the delay in waiting to take over the log. */
    uint32_t delayed = must_put(desk, (struct job_order){.size = SMALL, .is_delayed = true});
    REQUIRE(desks_apply_to_job(desks, VERB_KICK, delayed), "a kick is blocked");
    REQUIRE(desk_take(desk, 1) == 1 && desk_settle(desk, VERB_BURY, 0), "a burial is blocked");
    REQUIRE(desk_take(desk, 1) == 1 &&
                desk_ack_and_put(desk, desk, (struct job_order){.size = IN_BLOCK}),
            "an ack and put is blocked");
}

static void work_on_jobs(struct desk *desks)
{
    for (uint32_t number = 1; number <= MIN(the_fates->last_job, JOBS_PEEKED); number++)
        desks_apply_to_job(desks, VERB_PEEK, number);
    for (enum job_queue index = 0; index <= NEXT_QUEUE; index++) {
        if (desks[index].queue != NULL)
            pass_jobs(desks, &desks[index]);
    }
    jobs_drain(desks);
}

/* A victim that resumes must not undo any of these timers, nor free the bays that they are in. */
static void leave_timers(struct desk *desk)
{
    must_put(desk, (struct job_order){.size = SMALL});
    REQUIRE(desk_take(desk, 1) == 1, "a new desk is blocked: %s", rlq_last_error());
    must_put(desk, (struct job_order){.size = SMALL, .is_delayed = true});
    must_put(desk, (struct job_order){.size = IN_BLOCK, .is_delayed = true});
    must_put(desk, (struct job_order){.size = SMALL, .schedule = SHARED_NAME});
}

static void pass_messages(struct tracked *queue)
{
    static const size_t sizes[] = {LARGEST_INLINE, IN_BLOCK, SMALL, LARGEST_INLINE};
    uint32_t count = sizeof sizes / sizeof sizes[0];
    REQUIRE(tracked_put_batch(queue, sizes, count) == count, "a put is blocked: %s",
            rlq_last_error());
    REQUIRE(tracked_take(queue, count) == count, "a take is blocked");
    REQUIRE(tracked_release(queue, 1) && tracked_release(queue, 0), "a release is blocked");
    REQUIRE(tracked_take(queue, 2) == 2, "a released message cannot be taken");
    tracked_ack(queue, 0, count);
}

/* The victim may have left the queue or the store full, so there need be no room at first. */
void witness_work(struct witness *witness)
{
    if (scenario_has_jobs(witness->scenario)) {
        work_on_jobs(witness->desks);
        return;
    }
    int rounds = witness->scenario->subject != NULL ? 1 : ROUNDS_OF_WORK;
    for (int index = 0; index < WITNESSED_QUEUES; index++) {
        struct tracked *queue = witness->queues[index];
        tracked_put(queue, SMALL);
        tracked_drain(queue);
        for (int round = 0; round < (index == MAIN_QUEUE ? rounds : 1); round++)
            pass_messages(queue);
    }
    if (witness->scenario->subject != NULL)
        witness->scenario->subject->pass(&witness->early);
}

void witness_contest(struct witness *witness)
{
    witness->late =
        (struct stage){.store = witness->store, .size = witness->scenario->victim.transition.size};
    if (scenario_has_jobs(witness->scenario))
        witness->late.job = MIN(the_fates->last_job, 2U);
    stage_open(&witness->late, witness->scenario->subject);
    (void)witness->scenario->rival(&witness->late);
}

void witness_recover(struct witness *witness, uint32_t first_since_stop)
{
    struct tracked *side = witness->queues[SIDE_QUEUE];
    sleep_ns(RECOVERY_ALLOWANCE_NS);
    tracked_drain(side);

    /* That has swept. Overwrite any body that it should not have freed. */
    for (int i = 0; i < 4; i++)
        tracked_put(side, IN_BLOCK);

    for (uint32_t index = 0; index < WITNESSED_QUEUES; index++) {
        tracked_drain(witness->queues[index]);
        if (index != MAIN_QUEUE || !(witness->scenario->settings.flags & RLQ_QUEUE_DROP_OLDEST))
            audit_drained(index, first_since_stop);
    }
    if (scenario_has_jobs(witness->scenario))
        jobs_finish(witness->desks);
}

void witness_move_in(struct witness *witness, bool victim_is_stopped)
{
    audit_check(witness->store);
    for (int i = 0; i < LATECOMERS; i++) {
        struct tracked *queue = tracked_open(witness->store, MAIN_QUEUE, NULL);
        witness->latecomers[i] = queue;
        REQUIRE(tracked_put(queue, IN_BLOCK) && tracked_take(queue, 1) &&
                    tracked_reserve(queue, IN_BLOCK, &witness->drafts[i]),
                "a new handle is blocked: %s", rlq_last_error());
    }
    pass_messages(witness->queues[MAIN_QUEUE]);
    if (scenario_has_jobs(witness->scenario)) {
        desks_open(witness->late.desks, witness->store);
        leave_timers(&witness->late.desks[the_fates->queues[WORK_QUEUE].is_dropped ? NEXT_QUEUE
                                                                                   : WORK_QUEUE]);
    }
    if (witness->scenario->subject != NULL) {
        witness->late.store = witness->store;
        witness->scenario->subject->open(&witness->late);
        witness->scenario->subject->pass(&witness->late);
        witness->scenario->subject->pass(&witness->early);
    }

    rlq_queue_options options = {.struct_size = sizeof options, .flags = ledger_queue_kind()};
    rlq_queue *created = NULL;
    REQUIRE_OK_OR(victim_is_stopped ? -EBUSY : 0,
                  rlq_queue_open(witness->store, "created", &options, &created));
    rlq_queue_close(created);
}

/* A late desk's lease must run out by itself, before the close would end it. */
static void close_desks(struct witness *witness)
{
    if (witness->late.desks[WORK_QUEUE].held_count > 0 && the_fates->queues[WORK_QUEUE].is_timed)
        jobs_finish(witness->desks);
    desks_close(witness->late.desks);
    desks_close(witness->desks);
}

static void close_stages(struct witness *witness, const struct subject *subject)
{
    if (witness->late.store != NULL)
        subject->close(&witness->late);
    if (subject->probe != NULL)
        subject->probe(&witness->early);
    subject->close(&witness->early);
}

void witness_close(struct witness *witness, bool calls_overlapped)
{
    const struct subject *subject = witness->scenario->subject;
    for (int i = 0; i < LATECOMERS && witness->latecomers[i] != NULL; i++) {
        tracked_drain(witness->latecomers[i]);
        REQUIRE(tracked_commit(witness->latecomers[i], &witness->drafts[i]), "a commit is blocked");
        tracked_close(witness->latecomers[i]);
    }
    for (int index = 0; index < WITNESSED_QUEUES; index++)
        tracked_close(witness->queues[index]);
    if (scenario_has_jobs(witness->scenario))
        close_desks(witness);
    if (subject != NULL)
        close_stages(witness, subject);
    if (witness->scenario->is_durable)
        witness->store = reboot_a_copy(witness->store, !calls_overlapped);
    if (scenario_has_jobs(witness->scenario))
        jobs_audit(witness->store);
    if (subject != NULL)
        subject->audit(witness->store);
    audit_and_empty(witness->store);
    if (witness->scenario->is_durable)
        witness->store = reboot(witness->store);
    rlq_close(witness->store);
    require_clean_destroy();
}

#include "tests/crash/witness.h"

#include "core/store.h"
#include "tests/crash/audit.h"
#include "tests/crash/leaks.h"
#include "tests/crash/require.h"
#include "tests/crash/virtual_clock.h"

/* What is promised, less two sleeps: the waiter that wakes first may die or stop as it sweeps. */
#define RECOVERY_ALLOWANCE_NS (250 * MILLISECOND - 2 * MAX_SLEEP_NS)

#define ROUNDS_OF_WORK 6

void witness_open(struct witness *witness, const struct scenario *scenario)
{
    *witness = (struct witness){.store = tracked_store(SCENARIO_BUDGET_BYTES),
                                .drops_oldest = scenario->settings.flags & RLQ_QUEUE_DROP_OLDEST};
    witness->queues[MAIN_QUEUE] = tracked_open(witness->store, MAIN_QUEUE, &scenario->settings);
    witness->queues[SIDE_QUEUE] = tracked_open(witness->store, SIDE_QUEUE, NULL);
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
    for (int index = 0; index < WITNESSED_QUEUES; index++) {
        struct tracked *queue = witness->queues[index];
        tracked_put(queue, SMALL);
        tracked_drain(queue);
        for (int round = 0; round < (index == MAIN_QUEUE ? ROUNDS_OF_WORK : 1); round++)
            pass_messages(queue);
    }
}

void witness_recover(struct witness *witness, uint32_t first_since_stop)
{
    struct tracked *side = witness->queues[SIDE_QUEUE];
    virtual_clock_advance(RECOVERY_ALLOWANCE_NS);
    tracked_drain(side);

    /* That has swept. Overwrite any body that it should not have freed. */
    for (int i = 0; i < 4; i++)
        tracked_put(side, IN_BLOCK);

    for (uint32_t index = 0; index < WITNESSED_QUEUES; index++) {
        tracked_drain(witness->queues[index]);
        if (index != MAIN_QUEUE || !witness->drops_oldest)
            audit_drained(index, first_since_stop);
    }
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

    rlq_queue_options options = {.struct_size = sizeof options, .flags = RLQ_QUEUE_MEMORY};
    rlq_queue *created = NULL;
    REQUIRE_OK_OR(victim_is_stopped ? -EBUSY : 0,
                  rlq_queue_open(witness->store, "created", &options, &created));
    rlq_queue_close(created);
}

void witness_close(struct witness *witness)
{
    for (int i = 0; i < LATECOMERS && witness->latecomers[i] != NULL; i++) {
        tracked_drain(witness->latecomers[i]);
        REQUIRE(tracked_commit(witness->latecomers[i], &witness->drafts[i]), "a commit is blocked");
        tracked_close(witness->latecomers[i]);
    }
    for (int index = 0; index < WITNESSED_QUEUES; index++)
        tracked_close(witness->queues[index]);
    audit_and_empty(witness->store);
    rlq_close(witness->store);
    require_clean_destroy();
}

#include "tests/crash/witness.h"

#include "tests/crash/audit.h"
#include "tests/crash/leaks.h"
#include "tests/crash/require.h"
#include "tests/crash/virtual_clock.h"

#define RECOVERY_PROMISE_NS (250 * MILLISECOND)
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
    static const size_t sizes[] = {2000, 5000, 24, 2000};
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
        tracked_put(queue, 24);
        tracked_drain(queue);
        for (int round = 0; round < (index == MAIN_QUEUE ? ROUNDS_OF_WORK : 1); round++)
            pass_messages(queue);
    }
}

void witness_recover(struct witness *witness, uint32_t first_since_stop)
{
    virtual_clock_advance(RECOVERY_PROMISE_NS);
    for (uint32_t index = 0; index < WITNESSED_QUEUES; index++) {
        tracked_drain(witness->queues[index]);
        if (index != MAIN_QUEUE || !witness->drops_oldest)
            audit_drained(index, first_since_stop);
    }
    audit_check(witness->store);
}

void witness_move_in(struct witness *witness, bool victim_is_stopped)
{
    struct tracked *queue = witness->latecomer = tracked_open(witness->store, MAIN_QUEUE, NULL);
    pass_messages(queue);
    REQUIRE(tracked_put(queue, 5000) && tracked_take(queue, 1) &&
                tracked_reserve(queue, 5000, &witness->draft),
            "a new handle is blocked: %s", rlq_last_error());

    rlq_queue_options options = {.struct_size = sizeof options, .flags = RLQ_QUEUE_MEMORY};
    rlq_queue *created = NULL;
    REQUIRE_OK_OR(victim_is_stopped ? -EBUSY : 0,
                  rlq_queue_open(witness->store, "created", &options, &created));
    rlq_queue_close(created);
}

void witness_close(struct witness *witness)
{
    if (witness->latecomer != NULL) {
        tracked_drain(witness->latecomer);
        REQUIRE(tracked_commit(witness->latecomer, &witness->draft), "a commit is blocked");
        tracked_close(witness->latecomer);
    }
    for (int index = 0; index < WITNESSED_QUEUES; index++)
        tracked_close(witness->queues[index]);
    audit_and_empty(witness->store);
    rlq_close(witness->store);
    require_clean_destroy();
}

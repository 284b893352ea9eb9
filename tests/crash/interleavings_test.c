/* Schedules that need several processes at exact points, which chance seldom finds. */
#include "tests/crash/audit.h"
#include "tests/crash/body.h"
#include "tests/crash/process.h"
#include "tests/crash/require.h"
#include "tests/crash/tracked.h"
#include "tests/crash/trap.h"
#include "tests/crash/virtual_clock.h"

#include <criterion/criterion.h>
#include <ringlane/jobs.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void begin(void)
{
    bodies_create();
    traps_create();
    process_expect_progress();
    ledger_reset();
}

/* Returns with the actor stopped at the first time that `part` reaches `point`. */
static struct actor run_to(void (*part)(struct tracked *queue), const char *point)
{
    trap_set(trap_point_named(point), 1, SIGSTOP);
    struct actor actor = actor_fork();
    if (actor.pid == 0) {
        rlq_store *store = tracked_store(MIB);
        struct tracked *queue = tracked_open(store, 0, NULL);
        part(queue);
        tracked_close(queue);
        rlq_close(store);
        _exit(0);
    }
    actor_await(actor, SIGSTOP);
    return actor;
}

static void release_two(struct tracked *queue)
{
    REQUIRE(tracked_put_batch(queue, (size_t[]){40, 40}, 2) == 2 && tracked_take(queue, 2) == 2,
            "two messages did not pass through an empty queue");
    tracked_release(queue, 0);
    traps_expose();
    tracked_release(queue, 0);
}

static void take_a_batch(struct tracked *queue)
{
    traps_expose();
    REQUIRE(tracked_take(queue, 2) == 1, "a take included the target of an undecided move");
    tracked_ack(queue, 0, 1);
}

static void race_a_batch_with_a_move(const void *unused)
{
    (void)unused;
    begin();

    struct actor mover = run_to(release_two, "lanes.hint_set");
    struct actor consumer = run_to(take_a_batch, "ring.neighbour_seen");
    trap_set(trap_point_named("move.target_labelled"), 1, SIGSTOP);
    kill(mover.pid, SIGCONT);
    actor_await(mover, SIGSTOP);

    actor_finish(consumer);
    actor_kill(mover);
    actor_await(mover, SIGKILL);
    rlq_store *store = tracked_store(MIB);
    REQUIRE(audit_and_empty(store) == 2, "a message was lost or invented");
    rlq_close(store);
}

Test(interleavings, a_batch_take_does_not_mistake_a_move_for_a_commit)
{
    cr_assert(sandbox_run(race_a_batch_with_a_move, NULL));
}

static void create_beside_a_stopped_creator(const void *unused)
{
    (void)unused;
    begin();
    trap_set(trap_point_named("catalog.locked"), 1, SIGSTOP);
    struct actor creator = actor_fork();
    rlq_store *store = tracked_store(MIB);
    rlq_queue_options options = {.struct_size = sizeof options, .flags = RLQ_QUEUE_MEMORY};
    rlq_queue *queue;
    if (creator.pid == 0) {
        traps_expose();
        REQUIRE_OK(rlq_queue_open(store, "theirs", &options, &queue));
        _exit(0);
    }
    actor_await(creator, SIGSTOP);

    char name[32];
    (void)snprintf(name, sizeof name, "process %d ", creator.pid);
    int rc = rlq_queue_open(store, "ours", &options, &queue);
    REQUIRE(rc == -EBUSY && strstr(rlq_last_error(), name) != NULL, "got %d: %s", rc,
            rlq_last_error());

    actor_finish(creator);
    REQUIRE_OK(rlq_queue_open(store, "ours", &options, &queue));
    rlq_close(store);
}

Test(interleavings, a_stopped_creator_is_named_to_those_it_holds_up)
{
    cr_assert(sandbox_run(create_beside_a_stopped_creator, NULL));
}

/* So many that smaller tables fill up before the large one has been copied. */
#define CROWD 100000
#define SURVIVORS 20

static void park_a_crowd(rlq_queue *queue, uint64_t *ids)
{
    for (int i = 0; i < CROWD; i++) {
        rlq_put_options later = {.struct_size = sizeof later,
                                 .flags = RLQ_PUT_NO_WAIT,
                                 .ids = &ids[i],
                                 .delay_ns = RLQ_MAX_DELAY_NS};
        REQUIRE_OK(rlq_put(queue, "", 0, &later));
    }
}

/* On the virtual clock, no sweep falls due to shrink the index during the deletions. */
static void refill_beside_a_dead_shrinker(const void *unused)
{
    (void)unused;
    begin();
    virtual_clock_restart();
    static uint64_t ids[CROWD];
    rlq_store *store = tracked_store(48 * MIB);
    struct tracked *queue = tracked_open(store, 0, NULL);
    park_a_crowd(queue->queue, ids);
    for (int i = SURVIVORS; i < CROWD; i++)
        REQUIRE_OK(rlq_delete(queue->queue, ids[i]));

    trap_set(trap_point_named("linked.installed"), 1, SIGKILL);
    struct actor shrinker = actor_fork();
    if (shrinker.pid == 0) {
        traps_expose();
        audit_check(tracked_store(0));
        _exit(0);
    }
    actor_await(shrinker, SIGKILL);

    park_a_crowd(queue->queue, ids);
    tracked_close(queue);
    audit_check(store);
    rlq_close(store);
}

Test(interleavings, an_index_that_was_left_half_shrunk_can_grow_again)
{
    cr_assert(sandbox_run(refill_beside_a_dead_shrinker, NULL));
}

/* Of KIB each: enough segments for links of several lengths. */
#define OVERTAKERS 200

struct stall {
    const char *point;
    int signal_number;
};

static void overtake(rlq_queue *queue)
{
    static const char body[KIB];
    for (int i = 0; i < OVERTAKERS; i++)
        REQUIRE_OK(rlq_put(queue, body, sizeof body, NULL));
}

/* A kicker stalls, and later segments sum up the one in which it was about to write. */
static void overtake_a_kicker(const void *argument)
{
    const struct stall *stall = argument;
    begin();
    rlq_store *store = tracked_store(2 * MIB);
    rlq_queue *queue = tracked_open(store, 0, NULL)->queue;
    uint64_t id;
    rlq_put_options later = {.struct_size = sizeof later, .ids = &id, .delay_ns = RLQ_MAX_DELAY_NS};
    REQUIRE_OK(rlq_put(queue, "", 0, &later));
    overtake(queue);

    trap_set(trap_point_named(stall->point), 1, stall->signal_number);
    struct actor kicker = actor_fork();
    if (kicker.pid == 0) {
        rlq_queue *own = tracked_open(tracked_store(0), 0, NULL)->queue;
        traps_expose();
        REQUIRE_OK(rlq_kick(own, id));
        _exit(0);
    }
    actor_await(kicker, stall->signal_number);
    overtake(queue);
    if (stall->signal_number == SIGSTOP)
        actor_finish(kicker);
    overtake(queue);

    rlq_details details = {.struct_size = sizeof details};
    REQUIRE_OK(rlq_peek(queue, id, &details));
    REQUIRE(stall->signal_number == SIGKILL || details.state == RLQ_READY, "it was not kicked");
    rlq_close(store);
}

Test(interleavings, a_message_is_found_however_far_its_kicker_was_overtaken)
{
    static const char *const points[] = {"signposts.noted", "ring.claim_noted", "ring.claimed",
                                         "move.target_labelled", "move.committed"};
    for (size_t i = 0; i < LENGTH(points); i++) {
        cr_assert(sandbox_run(overtake_a_kicker, &(struct stall){points[i], SIGSTOP}));
        cr_assert(sandbox_run(overtake_a_kicker, &(struct stall){points[i], SIGKILL}));
    }
}

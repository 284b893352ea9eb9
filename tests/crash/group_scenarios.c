/* The scenarios with a stream's group. */
#include "tests/crash/stream_scenarios.h"

#include "tests/crash/group_audit.h"
#include "tests/crash/stream_audit.h"

#define CLERK (&stage->clerk)
#define CONSUMER "ann"
#define IDLE_NS (100 * SECOND)

/* Its segment is in two stretches besides its own. */
#define EARLY_ENTRY 40

/* The subject ---------------------------------------------------------------- */

static void create_group(rlq_store *store, const struct scenario *scenario)
{
    chronicle_create(store, scenario->stream);
    clerks_create(store, scenario->team);
}

static void open_group(struct stage *stage)
{
    scribe_open(SCRIBE, stage->store);
    clerk_open(CLERK, stage->store, CONSUMER);
}

static void close_group(struct stage *stage)
{
    clerk_close(CLERK);
    scribe_close(SCRIBE);
}

/* It leaves one entry taken, whose record and timer a victim that resumes must not undo. */
static void take_past(struct stage *stage)
{
    REQUIRE(scribe_append(SCRIBE, IN_BLOCK, 2, 0) == 2, "an append is blocked: %s",
            rlq_last_error());
    struct annal *own = middle_annal();
    while (own->met_at == 0)
        REQUIRE(clerk_take(CLERK, CLERK_BATCH) > 0, "a take is blocked: %s", rlq_last_error());

    /* A wait to take over the log may outlast the ttr. */
    rlq_entry_id id = id_unpack(own->id);
    bool is_done = clerk_claim(CLERK, id, 0) && clerk_ack_for_anyone(CLERK, id);
    REQUIRE(is_done, "a claim or an ack is blocked: %s", rlq_last_error());
}

static void audit_group(rlq_store *store)
{
    stream_audit(store);
    group_audit(store);
}

static const struct subject groups = {create_group, open_group, close_group,
                                      take_past,    NULL,       audit_group};

/* Acts ----------------------------------------------------------------------- */

#define MIDDLE_ID id_unpack(middle_annal()->id)

ACT(create_and_drop, clerks_create_and_drop(stage->store))
ACT(take, clerk_take(CLERK, 1) == 1)
ACT(take_batch, clerk_take(CLERK, 3) == 3)
ACT(take_acked, clerk_take_acked(CLERK))
ACT(ack, clerk_ack(CLERK, 1) == 1)
ACT(ack_all, clerk_ack(CLERK, CLERK_BATCH) > 1)
ACT(ack_for_anyone, clerk_ack_for_anyone(CLERK, MIDDLE_ID))
ACT(report_failure, clerk_fail(CLERK))
ACT(claim, clerk_claim(CLERK, MIDDLE_ID, 0))
ACT(force_a_claim, clerk_claim(CLERK, MIDDLE_ID, RLQ_CLAIM_FORCE))
ACT(claim_the_idle, clerk_claim_idle(CLERK, 0, 2) == 2)
ACT(wait_and_take, sleep_ns(JOB_WAIT_NS), take(stage))
ACT(wait_and_find_nothing, !wait_and_take(stage))
ACT(wait_and_finish, wait_and_take(stage) && ack(stage))
ACT(take_and_ack, take_batch(stage), ack_all(stage))
ACT(seek_the_start, clerk_seek(CLERK, NULL))
ACT(seek_the_middle, clerk_seek(CLERK, middle_annal()))
ACT(remove_the_consumer, clerk_remove_consumer(CLERK, CONSUMER) > 0)
ACT(drop_the_consumer, clerk_drop_consumer(CLERK, CONSUMER, 2 * CLERK_BATCH) > 0)
ACT(list_consumers, clerk_count_taken(CLERK) > 0)
ACT(ack_and_list, ack_for_anyone(stage), clerk_count_taken(CLERK), true)
ACT(take_and_list, take(stage), list_consumers(stage))
ACT(look_for_its_entries, clerk_remove_consumer(CLERK, CONSUMER), true)
ACT(look_for_the_idle, clerk_claim_idle(CLERK, IDLE_NS, 1) == 0)
ACT(list_from_a_cursor, clerk_list_from_a_cursor(CLERK), true)
ACT(count_lag, clerk_stat(CLERK).lag > 0)
ACT(delete_an_early_one, scribe_delete(SCRIBE, annals_begin() + EARLY_ENTRY))
ACT(delete_its_neighbour, scribe_delete(SCRIBE, annals_begin() + EARLY_ENTRY + 1))
ACT(grow_and_count, fill_many_segments(stage) && count_lag(stage))
ACT(compact, desks_compact(stage->store))

/* Preparations --------------------------------------------------------------- */

/* The middle one. */
PREPARATION(taken, three_entries(stage), take(stage), ack(stage), take(stage))
PREPARATION(three_taken, three_entries(stage), take_batch(stage))
PREPARATION(three_more, three_taken(stage), three_entries(stage))
PREPARATION(listed, taken(stage), list_consumers(stage))
PREPARATION(all_acked, three_entries(stage), take(stage), ack(stage))
PREPARATION(last_taken, scribe_append(SCRIBE, stage->size, 1, 0), take(stage))
PREPARATION(failed, taken(stage), report_failure(stage))
PREPARATION(rewound, three_taken(stage), ack(stage), seek_the_start(stage))
PREPARATION(once_idle, all_acked(stage), sleep_ns(2 * IDLE_NS))
PREPARATION(with_a_gap, fill_many_segments(stage), fill_many_segments(stage),
            delete_an_early_one(stage))
PREPARATION(gap_counted, with_a_gap(stage), count_lag(stage))
PREPARATION(trimmed_when_ready, taken(stage), remove_the_consumer(stage), trim_and_refill(stage))

/* For a store that is rebuilt, with no timers and no ledger's message in it. */
static void streams_and_exchanges(struct stage *stage)
{
    wiring_create(stage->store);
    create_group(stage->store, &(struct scenario){0});
    open_group(stage);
    trimmed_when_ready(stage);
    three_taken(stage);
    scribe_delete(SCRIBE, middle_annal());
    close_group(stage);
}

#define UNTIMED .subject = (&groups)
#define TIMED UNTIMED, .team = {.ttr_ns = JOB_TIME_NS}
#define BURYING UNTIMED, .team = {.max_attempts = 1}
#define DEAD_LETTERING UNTIMED, .team = {.max_attempts = 1, .dead_letter = REJECTS}
#define TO_TWO_QUEUES                                                                              \
    UNTIMED, .team = {.max_attempts = 1,                                                           \
                      .dead_letter_exchange = REJECTS,                                             \
                      .dead_letter_key = MORE_REJECTS}
#define TIMED_TO_AN_EXCHANGE                                                                       \
    UNTIMED, .team = {.ttr_ns = JOB_TIME_NS, .max_attempts = 1, .dead_letter_exchange = REJECTS}

const struct scenario group_scenarios[] = {
    ONE(groups, three_entries, create_and_drop, SMALL, UNTIMED),
    ONE(groups, three_entries, take, SMALL, UNTIMED),
    ONE(groups, taken, take, IN_BLOCK, TIMED),
    BOTH(groups, three_entries, take_batch, UNTIMED),
    ONE(groups, three_more, take_batch, SMALL, TIMED),
    ONE(groups, three_taken, ack_all, SMALL, UNTIMED),
    ONE(groups, three_entries, take_acked, SMALL, UNTIMED),
    ONE(groups, three_taken, ack_all, SMALL, TIMED),
    ONE(groups, taken, report_failure, SMALL, UNTIMED),
    ONE(groups, failed, wait_and_take, IN_BLOCK, UNTIMED),
    ONE(groups, taken, report_failure, SMALL, BURYING),
    ONE(groups, taken, report_failure, IN_BLOCK, DEAD_LETTERING),
    ONE(groups, taken, report_failure, SHARED_BODY, TO_TWO_QUEUES),
    ONE(groups, taken, claim, IN_BLOCK, TIMED),
    ONE(groups, three_entries, force_a_claim, SMALL, UNTIMED),
    ONE(groups, three_taken, claim_the_idle, SMALL, UNTIMED),
    ONE(groups, taken, wait_and_take, SMALL, TIMED),
    ONE(groups, last_taken, wait_and_find_nothing, IN_BLOCK, TIMED_TO_AN_EXCHANGE),
    ONE(groups, three_taken, seek_the_start, SMALL, UNTIMED),
    ONE(groups, three_entries, seek_the_middle, SMALL, UNTIMED),
    ONE(groups, rewound, take_batch, SMALL, UNTIMED),
    ONE(groups, three_taken, remove_the_consumer, SMALL, UNTIMED),
    ONE(groups, taken, drop_the_consumer, SMALL, UNTIMED),
    ONE(groups, trimmed_when_ready, take, IN_BLOCK, UNTIMED),
    ONE(groups, taken, list_consumers, SMALL, UNTIMED),
    ONE(groups, listed, ack, SMALL, UNTIMED),
    ONE(groups, listed, take, SMALL, TIMED),
    ONE(groups, once_idle, look_for_the_idle, SMALL, UNTIMED),
    ONE(groups, all_acked, list_from_a_cursor, SMALL, UNTIMED),
    ONE(groups, with_a_gap, count_lag, SMALL, UNTIMED),
    ONE(groups, gap_counted, delete_its_neighbour, SMALL, UNTIMED),

    ON_DISK(durable_groups, taken, take_and_list, SMALL, UNTIMED),
    ON_DISK(durable_groups, three_entries, take, SMALL, TIMED),
    ON_DISK(durable_groups, three_more, take_batch, SMALL, UNTIMED),
    ON_DISK(durable_groups, three_taken, ack_all, SMALL, TIMED),
    DURABLE(durable_groups, taken, ack, SMALL, UNTIMED),
    ON_DISK(durable_groups, taken, report_failure, IN_BLOCK, DEAD_LETTERING),
    DURABLE(durable_groups, taken, seek_the_start, SMALL, UNTIMED),
    DURABLE(durable_groups, three_entries, create_and_drop, SMALL, UNTIMED),
    NAMED(rebuilding, "rebuilding streams and exchanges", .before_reboot = streams_and_exchanges,
          .is_durable = true, .spill = SPILL_ALL),

    CONTEST(group_contests, three_entries, take, take_and_ack, SMALL, UNTIMED),
    CONTEST(group_contests, three_entries, take, trim_and_refill, IN_BLOCK, UNTIMED),
    CONTEST(group_contests, three_entries, take_batch, force_a_claim, SMALL, UNTIMED),
    CONTEST(group_contests, three_entries, force_a_claim, take_batch, SMALL, UNTIMED),
    CONTEST(group_contests, taken, take, seek_the_start, SMALL, UNTIMED),
    CONTEST(group_contests, taken, ack, claim, SMALL, UNTIMED),
    CONTEST(group_contests, taken, claim, ack_for_anyone, SMALL, UNTIMED),
    CONTEST(group_contests, taken, ack, wait_and_finish, SMALL, TIMED),
    CONTEST(group_contests, taken, report_failure, trim_and_refill, IN_BLOCK, DEAD_LETTERING),
    CONTEST(group_contests, three_entries, take, remove_the_consumer, SMALL, UNTIMED),
    CONTEST(group_contests, three_more, take_batch, take_and_ack, SMALL, UNTIMED),
    CONTEST(group_contests, three_more, take_batch, drop_the_consumer, SMALL, TIMED),
    CONTEST(group_contests, three_entries, take_batch, trim_and_refill, IN_BLOCK, UNTIMED),
    CONTEST(group_contests, three_taken, ack_all, claim, SMALL, UNTIMED),
    CONTEST(group_contests, three_taken, ack_all, wait_and_finish, SMALL, TIMED),
    CONTEST(group_contests, all_acked, look_for_its_entries, take, SMALL, UNTIMED),
    CONTEST(group_contests, taken, list_consumers, take, SMALL, UNTIMED),
    CONTEST(group_contests, three_taken, list_consumers, ack_and_list, SMALL, UNTIMED),
    CONTEST(group_contests, listed, ack, list_consumers, SMALL, UNTIMED),
    CONTEST(group_contests, listed, take, list_consumers, SMALL, UNTIMED),
    CONTEST(group_contests, once_idle, look_for_the_idle, take, SMALL, UNTIMED),
    CONTEST(group_contests, once_idle, take, look_for_the_idle, SMALL, UNTIMED),
    CONTEST(group_contests, all_acked, list_from_a_cursor, take, SMALL, UNTIMED),
    CONTEST(group_contests, all_acked, take, list_from_a_cursor, SMALL, UNTIMED),
    CONTEST(group_contests, with_a_gap, count_lag, delete_its_neighbour, SMALL, UNTIMED),
    CONTEST(group_contests, gap_counted, delete_its_neighbour, count_lag, SMALL, UNTIMED),
    CONTEST(group_contests, gap_counted, delete_its_neighbour, grow_and_count, SMALL, UNTIMED),
    DURABLE_CONTEST(group_contests, taken, compact, take_and_ack, UNTIMED),

    RECOVERY(pubsub_recovery, taken, take, IN_BLOCK, "register.proposed", 1, UNTIMED),
    RECOVERY(pubsub_recovery, taken, take, IN_BLOCK, "move.committed", 1, TIMED),
    RECOVERY(pubsub_recovery, three_taken, ack_all, SMALL, "move.locked_alike", 1, UNTIMED),
    RECOVERY(pubsub_recovery, three_more, take_batch, SMALL, "move.committed", 1, UNTIMED),
    RECOVERY(pubsub_recovery, taken, report_failure, IN_BLOCK, "move.committed", 1, DEAD_LETTERING),
    {0},
};

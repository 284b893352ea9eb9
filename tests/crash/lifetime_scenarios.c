/*
 * The scenarios with queues and exchanges that go by themselves, and with max_ready.
 *
 *   "passing" (auto-delete) --> "brief" (auto-delete)
 *   "capped" (always at its max_ready) --dead letters--> "spill"
 */
#include "tests/crash/rows.h"

#include "tests/crash/process.h"
#include "tests/crash/require.h"

#include <ringlane/admin.h>

#include <inttypes.h>

#define MAX_READY 2

/* What calls have returned, in any process. */
static struct outcomes {
    bool has_had_consumer;
    bool has_second_binding;
    _Atomic uint64_t puts_begun;
    _Atomic uint64_t puts_done;
} * outcomes;

#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

/* NULL if it has gone. */
static rlq_queue *open_queue(rlq_store *store, const char *name)
{
    rlq_queue *queue = NULL;
    REQUIRE_OK_OR(-ENOENT,
                  rlq_queue_open(store, name,
                                 OPTIONS(rlq_queue_options, .flags = RLQ_QUEUE_EXISTING), &queue));
    return queue;
}

static rlq_queue_stats stats_of(rlq_store *store, const char *name)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    REQUIRE_OK_OR(-ENOENT, rlq_stat(store, name, &stats));
    return stats;
}

static bool change_binding(rlq_store *store, int (*change)(rlq_exchange *, const rlq_binding *),
                           const char *queue)
{
    rlq_exchange *exchange = NULL;
    int rc = rlq_exchange_open(
        store, "passing", OPTIONS(rlq_exchange_options, .flags = RLQ_EXCHANGE_EXISTING), &exchange);
    if (rc == 0)
        rc = change(exchange, OPTIONS(rlq_binding, .destination = queue));
    REQUIRE(rc == 0 || rc == -ENOENT || rc == -EIDRM || rc == -EBUSY, "%s", rlq_last_error());
    rlq_exchange_close(exchange);
    return rc == 0;
}

/* Acts ----------------------------------------------------------------------- */

static bool consume(struct stage *stage)
{
    if (stage->consumer != NULL || (stage->consumer = open_queue(stage->store, "brief")) == NULL)
        return false;
    if (REQUIRE_OK_OR(-EIDRM, rlq_consume(stage->consumer, 1)) == 0)
        return outcomes->has_had_consumer = true;
    rlq_queue_close(stage->consumer);
    stage->consumer = NULL;
    return false;
}

static bool leave(struct stage *stage)
{
    if (stage->consumer == NULL)
        return false;
    REQUIRE(rlq_queue_check(stage->consumer) == 0, "a queue was dropped under its consumer");
    rlq_queue_close(stage->consumer);
    stage->consumer = NULL;
    return true;
}

static bool overflow(struct stage *stage)
{
    static const char body[IN_BLOCK];
    rlq_queue *queue = open_queue(stage->store, "capped");
    outcomes->puts_begun++;
    REQUIRE_OK(rlq_put(queue, body, stage->size, NULL));
    outcomes->puts_done++;
    rlq_queue_close(queue);
    return true;
}

ACT(drop_if_unused, rlq_drop_if(stage->store, "brief", RLQ_IF_UNUSED, NULL) == 0)
ACT(unbind, change_binding(stage->store, rlq_unbind, "brief"))
ACT(bind_another, outcomes->has_second_binding = change_binding(stage->store, rlq_bind, "capped"))

PREPARATION(consuming, consume(stage))

/* The subject ---------------------------------------------------------------- */

static void create_queue(rlq_store *store, const char *name, rlq_queue_options *options)
{
    rlq_queue *queue;
    options->flags |= RLQ_QUEUE_TRANSIENT;
    REQUIRE_OK(rlq_queue_open(store, name, options, &queue));
    rlq_queue_close(queue);
}

static void create(rlq_store *store, const struct scenario *scenario)
{
    (void)scenario;
    if (outcomes == NULL)
        outcomes = process_share(sizeof *outcomes);
    *outcomes = (struct outcomes){0};

    create_queue(store, "brief", OPTIONS(rlq_queue_options, .flags = RLQ_QUEUE_AUTO_DELETE));
    create_queue(store, "spill", OPTIONS(rlq_queue_options));
    create_queue(store, "capped",
                 OPTIONS(rlq_queue_options, .max_ready = MAX_READY, .dead_letter = "spill"));
    for (int i = 0; i < MAX_READY; i++)
        overflow(&(struct stage){.store = store, .size = IN_BLOCK});

    rlq_exchange *exchange;
    REQUIRE_OK(rlq_exchange_open(
        store, "passing",
        OPTIONS(rlq_exchange_options, .flags = RLQ_EXCHANGE_TRANSIENT | RLQ_EXCHANGE_AUTO_DELETE),
        &exchange));
    rlq_exchange_close(exchange);
    change_binding(store, rlq_bind, "brief");
}

static void close_stage(struct stage *stage)
{
    (void)leave(stage);
}

static void pass(struct stage *stage)
{
    (void)consume(stage);
    overflow(stage);
}

/* "spill" is read first, since reading "capped" would trim it for a sweep that had not. */
static void audit_overflow(rlq_store *store)
{
    uint64_t spilt = stats_of(store, "spill").ready;
    rlq_queue_stats capped = stats_of(store, "capped");
    REQUIRE(capped.total_put >= outcomes->puts_done && capped.total_put <= outcomes->puts_begun &&
                capped.ready == MAX_READY && spilt == capped.total_put - MAX_READY &&
                spilt == capped.total_dropped,
            "of %" PRIu64 " messages, %" PRIu64 " are ready and %" PRIu64 " were dead-lettered",
            capped.total_put, capped.ready, spilt);
}

static void audit(rlq_store *store)
{
    sleep_ns(SECOND);
    audit_overflow(store);

    rlq_queue_stats brief = stats_of(store, "brief");
    REQUIRE(brief.consumers == 0 && (brief.name[0] == '\0' || !outcomes->has_had_consumer),
            "an auto-delete queue has outlived its consumers");
    rlq_exchange_stats passing = {.struct_size = sizeof passing};
    if (REQUIRE_OK_OR(-ENOENT, rlq_exchange_stat(store, "passing", &passing)) == 0)
        REQUIRE(passing.bindings > 0, "an auto-delete exchange has outlived its bindings");
    else
        REQUIRE(!outcomes->has_second_binding, "an exchange was dropped under its binding");
}

static const struct subject subject = {create, nothing, close_stage, pass, NULL, audit};

#define ALONE .subject = (&subject)

const struct scenario lifetime_scenarios[] = {
    ONE(lifetimes, nothing, consume, SMALL, ALONE),
    ONE(lifetimes, consuming, leave, SMALL, ALONE),
    ONE(lifetimes, nothing, drop_if_unused, SMALL, ALONE),
    ONE(overflow, nothing, overflow, IN_BLOCK, ALONE),

    CONTEST(lifetime_contests, consuming, leave, consume, SMALL, ALONE),
    CONTEST(lifetime_contests, nothing, drop_if_unused, consume, SMALL, ALONE),
    CONTEST(lifetime_contests, nothing, consume, drop_if_unused, SMALL, ALONE),
    CONTEST(lifetime_contests, nothing, unbind, bind_another, SMALL, ALONE),
    CONTEST(lifetime_contests, nothing, overflow, overflow, SMALL, ALONE),
    {0},
};

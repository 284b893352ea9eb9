#include "tests/crash/clerk.h"

#include "tests/crash/fates.h"

#include <ringlane/exchange.h>

#define MOST_REJECTS 300

static void create_rejects(rlq_store *store, const char *name, const char *pattern)
{
    rlq_queue_options limits = {
        .struct_size = sizeof limits, .flags = ledger_queue_kind(), .max_messages = MOST_REJECTS};
    rlq_queue *rejects;
    REQUIRE_OK(rlq_queue_open(store, name, &limits, &rejects));
    rlq_queue_close(rejects);
    if (pattern == NULL)
        return;

    rlq_binding binding = {.struct_size = sizeof binding, .destination = name, .key = pattern};
    rlq_exchange *exchange;
    REQUIRE_OK(rlq_exchange_open(store, REJECTS, NULL, &exchange));
    REQUIRE_OK(rlq_bind(exchange, &binding));
    rlq_exchange_close(exchange);
}

void clerks_create(rlq_store *store, rlq_group_options options)
{
    create_rejects(store, REJECTS, options.dead_letter_exchange != NULL ? "#" : NULL);
    if (options.dead_letter_key != NULL)
        create_rejects(store, MORE_REJECTS, MORE_REJECTS);

    options.struct_size = sizeof options;
    options.backoff = RLQ_BACKOFF_FIXED;
    options.backoff_ns = options.max_backoff_ns = JOB_TIME_NS;
    rlq_group *group;
    REQUIRE_OK(rlq_group_open(store, STREAM, GROUP, &options, &group));
    rlq_group_close(group);
}

void clerk_open(struct clerk *clerk, rlq_store *store, const char *consumer)
{
    rlq_group_options options = {.struct_size = sizeof options, .flags = RLQ_GROUP_EXISTING};
    *clerk = (struct clerk){.consumer = consumer};
    REQUIRE_OK(rlq_group_open(store, STREAM, GROUP, &options, &clerk->group));
}

/* What it lets go of stays pending. Its bytes must have lasted until now. */
static void let_go(struct clerk *clerk, size_t count)
{
    while (count-- > 0) {
        const rlq_entry *entry = &clerk->held[--clerk->held_count];
        if (entry->data != NULL)
            annal_of_entry(entry, 0);
    }
}

void clerk_close(struct clerk *clerk)
{
    let_go(clerk, clerk->held_count);
    rlq_group_close(clerk->group);
    clerk->group = NULL;
}

static int add_taken(const rlq_consumer_stats *consumer, void *taken)
{
    *(uint64_t *)taken += consumer->taken;
    return 0;
}

uint64_t clerk_count_taken(const struct clerk *clerk)
{
    uint64_t taken = 0;
    REQUIRE_OK(rlq_list_consumers(clerk->group, add_taken, &taken));
    return taken;
}

static int ignore_pending(const rlq_pending *pending, void *context)
{
    (void)pending;
    (void)context;
    return 0;
}

void clerk_list_from_a_cursor(const struct clerk *clerk)
{
    const rlq_pending_filter filter = {.struct_size = sizeof filter, .min_id = {0, 2}};
    REQUIRE_OK(rlq_list_pending(clerk->group, &filter, ignore_pending, NULL));
}

rlq_group_stats clerk_stat(const struct clerk *clerk)
{
    rlq_group_stats stats = {.struct_size = sizeof stats};
    REQUIRE_OK(rlq_group_stat(clerk->group, &stats));
    return stats;
}

/* A rival may have come first, or the store be full. */
static bool succeeded(int rc, int allowed_error)
{
    bool is_allowed = rc == -ENOENT || rc == -ENOSPC;
    return require_result(rc, is_allowed ? rc : allowed_error, "a call on a group") == 0;
}

/* Taking and claiming ---------------------------------------------------------- */

static uint32_t delivery_begins(struct clerk *clerk)
{
    let_go(clerk, clerk->held_count);
    return ++the_ledger->ticks;
}

static void judge_delivery(struct annal *annal, uint64_t attempt, uint32_t began_at)
{
    uint64_t bit = attempt < 64 ? UINT64_C(1) << attempt : 0;
    bool is_repeat = atomic_fetch_or(&annal->attempts_seen, bit) & bit;
    if (annal_name(annal) == 0 || the_chronicle->seeks + annal->forced_claims > 0)
        return;
    REQUIRE(!is_repeat, "entry %u had attempt %" PRIu64 " twice", annal_name(annal), attempt);
    REQUIRE(!came_before(annal->acked_at, began_at), "entry %u came back after its ack",
            annal_name(annal));
}

static size_t delivery_returned(struct clerk *clerk, size_t count, uint32_t began_at,
                                bool is_counted)
{
    for (; clerk->held_count < count; clerk->held_count++) {
        const rlq_entry *entry = &clerk->held[clerk->held_count];
        struct annal *annal =
            entry->data != NULL ? annal_of_entry(entry, began_at) : annal_of_id(entry->id);
        REQUIRE(entry->data != NULL || annal->may_be_deleted || chronicle_may_be_cut(),
                "entry %u is gone from the stream", annal_name(annal));
        judge_delivery(annal, is_counted ? entry->attempt : UINT64_MAX, began_at);
        raise_to32(&annal->met_at, ++the_ledger->ticks);
        clerk->annals[clerk->held_count] = annal;
    }
    return count;
}

size_t clerk_take(struct clerk *clerk, size_t capacity)
{
    uint32_t began_at = delivery_begins(clerk);
    size_t count = 0;
    succeeded(rlq_group_take(clerk->group, clerk->consumer, clerk->timeout_ns, clerk->held,
                             capacity, &count),
              -EAGAIN);
    return delivery_returned(clerk, count, began_at, true);
}

bool clerk_take_acked(struct clerk *clerk)
{
    uint32_t began_at = delivery_begins(clerk);
    size_t count = 0;
    the_chronicle->unnamed_fates++;
    bounds_call_begins(&the_chronicle->acks, 1);
    succeeded(rlq_group_take_acked(clerk->group, clerk->consumer, 0, clerk->held, 1, &count),
              -EAGAIN);
    bounds_call_returned(&the_chronicle->acks, 1, count);
    return delivery_returned(clerk, count, began_at, true);
}

bool clerk_claim(struct clerk *clerk, rlq_entry_id id, uint32_t flags)
{
    rlq_claim_options options = {.struct_size = sizeof options, .flags = flags};
    uint32_t began_at = delivery_begins(clerk);
    if (flags & RLQ_CLAIM_FORCE)
        annal_of_id(id)->forced_claims++;
    bounds_call_begins(&the_chronicle->claims, 1);
    bool is_done =
        succeeded(rlq_group_claim(clerk->group, clerk->consumer, id, &options, clerk->held), 0);
    bounds_call_returned(&the_chronicle->claims, 1, is_done);
    return delivery_returned(clerk, is_done, began_at, !(flags & RLQ_CLAIM_UNCOUNTED));
}

size_t clerk_claim_idle(struct clerk *clerk, int64_t min_idle_ns, size_t capacity)
{
    rlq_claim_options options = {.struct_size = sizeof options, .min_idle_ns = min_idle_ns};
    uint32_t began_at = delivery_begins(clerk);
    size_t count = 0;
    bounds_call_begins(&the_chronicle->claims, capacity);
    succeeded(rlq_group_claim_idle(clerk->group, clerk->consumer, &options, &(rlq_entry_id){0},
                                   clerk->held, capacity, &count),
              0);
    bounds_call_returned(&the_chronicle->claims, capacity, count);
    return delivery_returned(clerk, count, began_at, true);
}

/* Settling -------------------------------------------------------------------- */

/* If only some are acked, each may have been. */
static size_t ack(struct clerk *clerk, const char *consumer, const rlq_entry_id *ids,
                  struct annal **annals, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bounds_call_begins(&annals[i]->acks, 1);
    size_t acked = 0;
    bounds_call_begins(&the_chronicle->acks, count);
    succeeded(rlq_group_ack(clerk->group, consumer, ids, count, &acked), -ETIMEDOUT);
    bounds_call_returned(&the_chronicle->acks, count, acked);

    uint32_t now = ++the_ledger->ticks;
    for (size_t i = 0; i < count && (acked == 0 || acked == count); i++) {
        if (acked > 0) {
            annals[i]->acked_at = now;
            raise_to32(&annals[i]->met_at, now);
        }
        bounds_call_returned(&annals[i]->acks, 1, acked > 0);
    }
    return acked;
}

size_t clerk_ack(struct clerk *clerk, size_t count)
{
    rlq_entry_id ids[CLERK_BATCH];
    count = MIN(count, clerk->held_count);
    let_go(clerk, count);
    for (size_t i = 0; i < count; i++)
        ids[i] = clerk->held[clerk->held_count + i].id;
    return ack(clerk, clerk->consumer, ids, &clerk->annals[clerk->held_count], count);
}

bool clerk_ack_for_anyone(struct clerk *clerk, rlq_entry_id id)
{
    struct annal *annal = annal_of_id(id);
    return ack(clerk, NULL, &id, &annal, 1) == 1;
}

bool clerk_fail(struct clerk *clerk)
{
    if (clerk->held_count == 0)
        return false;
    let_go(clerk, 1);
    rlq_entry_id id = clerk->held[clerk->held_count].id;
    bounds_call_begins(&the_chronicle->failures, 1);
    bool is_done =
        succeeded(rlq_group_fail(clerk->group, clerk->consumer, id, "on purpose"), -ETIMEDOUT);
    bounds_call_returned(&the_chronicle->failures, 1, is_done);
    return is_done;
}

/* Managing -------------------------------------------------------------------- */

bool clerk_seek(struct clerk *clerk, const struct annal *annal)
{
    packed_id after = annal != NULL ? annal->id : 0;
    uint32_t began_at = ++the_ledger->ticks;
    the_chronicle->seeks++;
    raise_to64(&the_chronicle->sought_id, after);
    bool is_done = succeeded(rlq_group_seek(clerk->group, id_unpack(after), 0, RLQ_UNLIMITED), 0);
    if (is_done && annal == NULL)
        raise_to32(&the_chronicle->rewound_at, began_at);
    return is_done;
}

uint64_t clerk_remove_consumer(struct clerk *clerk, const char *consumer)
{
    uint64_t released = 0;
    succeeded(rlq_group_remove_consumer(clerk->group, consumer, &released), 0);
    return released;
}

uint64_t clerk_drop_consumer(struct clerk *clerk, const char *consumer, uint32_t most)
{
    uint64_t dropped = 0;
    the_chronicle->unnamed_fates += most;
    succeeded(rlq_group_drop_consumer(clerk->group, consumer, &dropped), 0);
    return dropped;
}

bool clerks_create_and_drop(rlq_store *store)
{
    rlq_group *group = NULL;
    the_ledger->creations_in_flight++;
    bool is_done = succeeded(rlq_group_open(store, STREAM, BRIEF_PREFIX, NULL, &group), -EBUSY);
    the_ledger->creations_in_flight--;
    if (is_done) {
        int rc = rlq_group_take(group, "anyone", 0, &(rlq_entry){0}, 1, &(size_t){0});
        succeeded(rc, rc == -EIDRM ? rc : -EAGAIN);
    }
    is_done &= succeeded(rlq_group_drop(store, STREAM, BRIEF_PREFIX), -EBUSY);
    rlq_group_close(group);
    return is_done;
}

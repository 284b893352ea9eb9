#include "core/limits.h"

#include <inttypes.h>

/* A pool is a count of refills above the credit, so that a stale refill cannot land. */
static uint32_t pool_credit(uint64_t pool)
{
    return bit_field(pool, 0, 32);
}

uint64_t queue_limit(const rlq_store *store, const struct queue_settings *settings,
                     enum count gauge)
{
    uint64_t limit = settings->limits[gauge];
    return limit == 0 && gauge == COUNT_MEMORY ? store_budget_bytes(store) / 2 : limit;
}

uint64_t queue_usage(const rlq_store *store, uint32_t index, enum count gauge)
{
    /* What has left is read first, so that nothing is subtracted without having been added. */
    struct roster roster = store_roster(store, index);
    uint64_t usage = 0;
    FOR_EACH_BOARD (id, &roster)
        usage -= atomic_load(&store_holder(store, id)->out.done[gauge]);
    FOR_EACH_BOARD (id, &roster) {
        struct holder *holder = store_holder(store, id);
        if (gauge == COUNT_MEMORY)
            usage += atomic_load(&holder->draft_bytes);
        usage += atomic_load(&holder->in.pending[gauge]);
    }
    return usage;
}

static bool ensure_credit(rlq_queue *queue, enum count gauge, uint64_t needed)
{
    _Atomic uint64_t *pool = &queue->shared->credit[gauge];
    for (;;) {
        uint64_t seen = atomic_load(pool);
        if (pool_credit(seen) >= needed)
            return true;

        uint64_t limit = queue_limit(queue->store, &queue->shared->settings, gauge);
        uint64_t usage = queue_usage(queue->store, queue->ref.index, gauge);
        uint64_t room = usage < limit ? limit - usage : 0;
        if (gauge == COUNT_MEMORY && usage == 0)
            room = MAX(room, needed);
        if (room < needed) {
            queue->shortage = gauge;
            return false;
        }
        CRASH_POINT("limits.counted");
        cas64(pool, seen, ((seen >> 32) + 1) << 32 | MIN(room, UINT32_MAX));
        CRASH_POINT("limits.refilled");
    }
}

static bool draw(rlq_queue *queue, enum count gauge, uint64_t needed)
{
    _Atomic uint64_t *pool = &queue->shared->credit[gauge];
    uint64_t seen = atomic_load(pool);
    while (pool_credit(seen) >= needed) {
        if (atomic_compare_exchange_weak(pool, &seen, seen - needed)) {
            CRASH_POINT("limits.drawn");
            return true;
        }
    }
    return false;
}

static bool is_limited(const rlq_queue *queue, enum count gauge)
{
    return queue->shared->settings.limits[gauge] != 0;
}

int limits_probe(rlq_queue *queue, struct tally step)
{
    for (enum count gauge = COUNT_MESSAGES; gauge <= COUNT_BYTES; gauge++) {
        if (is_limited(queue, gauge) && !ensure_credit(queue, gauge, step.of[gauge]))
            return -EAGAIN;
    }
    return 0;
}

/* Probing first keeps producers that have no chance from inflating each other's counts. */
int limits_admit(rlq_queue *queue, struct tally step)
{
    for (;;) {
        int rc = limits_probe(queue, step);
        if (rc < 0)
            return rc;
        ledger_begin(&queue->holder->in, step);
        CRASH_POINT("limits.pending");

        bool drawn = true;
        for (enum count gauge = COUNT_MESSAGES; drawn && gauge <= COUNT_BYTES; gauge++)
            drawn = !is_limited(queue, gauge) || draw(queue, gauge, step.of[gauge]);
        if (drawn)
            return 0;
        ledger_decide(&queue->holder->in, false);
    }
}

int limits_draw_memory(rlq_queue *queue, uint64_t bytes)
{
    while (!draw(queue, COUNT_MEMORY, bytes)) {
        if (!ensure_credit(queue, COUNT_MEMORY, bytes))
            return -EAGAIN;
    }
    return 0;
}

int limits_check_size(const rlq_queue *queue, size_t size)
{
    uint64_t max_bytes = queue->shared->settings.limits[COUNT_BYTES];
    if (size > RLQ_MAX_BODY_BYTES)
        return fail(EMSGSIZE, "a body of %zu bytes is over the limit of 1 GiB", size);
    if (max_bytes != 0 && size > max_bytes)
        return fail(EMSGSIZE, "a body of %zu bytes is over the limit of %" PRIu64 " on queue '%s'",
                    size, max_bytes, queue->shared->settings.name);
    if (size > PAGE_BYTES && size > store_budget_bytes(queue->store) / 16 &&
        size > store_max_body_bytes(queue->store))
        return fail(EMSGSIZE,
                    "a body of %zu bytes is over the %" PRIu64 " that the store's budget can hold; "
                    "raise it with 'ringlane init --budget'",
                    size, store_max_body_bytes(queue->store));
    return 0;
}

int limits_fail_full(const rlq_queue *queue)
{
    if (queue->shortage == SHORT_OF_BUDGET)
        return fail(EAGAIN,
                    "the store has spent its budget of %" PRIu64 " bytes; drain a queue, or raise "
                    "it with 'ringlane init --budget'",
                    store_budget_bytes(queue->store));

    return fail(EAGAIN,
                "the queue '%s' is full: it is limited to %" PRIu64 " %s, and its %" PRIu64
                " messages count until they are acked",
                queue->shared->settings.name,
                queue_limit(queue->store, &queue->shared->settings, queue->shortage),
                gauge_unit(queue->shortage),
                queue_usage(queue->store, queue->ref.index, COUNT_MESSAGES));
}

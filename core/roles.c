#include "core/roles.h"

#include "core/drop.h"
#include "core/exchange/binding.h"
#include "core/exchange/router.h"
#include "core/overflow.h"
#include "core/policy.h"
#include "core/stream/pending.h"
#include "core/stream/read.h"
#include "core/stream/retention.h"
#include "core/take.h"

#include <stdlib.h>

size_t role_handle_bytes(enum role role)
{
    static const size_t bytes[ROLES] = {sizeof(rlq_queue), sizeof(rlq_stream), sizeof(rlq_group),
                                        sizeof(rlq_exchange)};
    return bytes[role];
}

void role_close(rlq_queue *queue)
{
    if (queue->role == ROLE_STREAM) {
        if (!store_is_inherited(queue->store))
            reader_close(as_stream(queue));
        free(as_stream(queue)->reader.trail);
    } else if (queue->role == ROLE_GROUP) {
        handle_detach((rlq_queue *)as_group(queue)->stream);
        free(as_group(queue)->scan.found);
    } else if (queue->role == ROLE_EXCHANGE) {
        router_close(as_exchange(queue));
    }
}

ranking *role_ranking(enum role role)
{
    return role == ROLE_GROUP ? pending_rank_of_key : NULL;
}

dating *role_dating(enum role role)
{
    return role == ROLE_GROUP ? pending_start_of : NULL;
}

rlq_queue *role_source(rlq_queue *queue)
{
    return queue->role == ROLE_GROUP ? &as_group(queue)->stream->queue : queue;
}

bool role_would_not_wait(rlq_queue *queue)
{
    if (queue->role == ROLE_STREAM)
        return handle_check_live(queue) != 0 || reader_would_not_wait(as_stream(queue));
    return take_would_not_wait(queue) ||
           (queue->role == ROLE_GROUP && group_has_next(as_group(queue)));
}

static bool may_be_over_retention(const struct queue *shared, const struct totals *totals)
{
    struct policy policy;
    policy_read(shared, &policy);
    bool is_over = policy.max_age_ns != 0 && totals_held(totals, GAUGE_MESSAGES) > 0;
    for (enum gauge gauge = 0; gauge < GAUGE_MEMORY; gauge++)
        is_over |=
            policy.retention[gauge] != 0 && totals_held(totals, gauge) > policy.retention[gauge];
    return is_over;
}

bool role_needs_tidying(rlq_store *store, struct queue_ref ref, const struct totals *totals)
{
    const struct queue *shared = store_queue(store, ref.index);
    struct queue_settings settings;
    if (!catalog_read_settings(store, ref, &settings))
        return false;
    switch (settings.role) {
    case ROLE_STREAM:
        return may_be_over_retention(shared, totals) || totals->of[COUNT_DELETED] != 0;
    case ROLE_GROUP:
        return !catalog_find_id(store, settings.stream_index, settings.scope, &ref);
    case ROLE_EXCHANGE:
        return atomic_load(&shared->drops_swept) != atomic_load(&store->header->routing.drops);
    default:
        return overflow_may_need_trim(shared, totals);
    }
}

void role_tidy(rlq_queue *queue)
{
    if (queue->role == ROLE_STREAM) {
        (void)retention_apply(as_stream(queue));
        front_free_passed(as_stream(queue));
    } else if (queue->role == ROLE_GROUP) {
        drop_with_handle(queue);
    } else if (queue->role == ROLE_EXCHANGE) {
        bindings_sweep(queue);
    } else {
        overflow_trim(queue);
    }
}

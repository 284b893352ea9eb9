#include "core/handle.h"

#include "core/backlog/siting.h"
#include "core/batch.h"
#include "core/expiry.h"
#include "core/holder.h"
#include "core/lanes.h"
#include "core/limits.h"
#include "core/policy.h"
#include "core/recover.h"
#include "core/roles.h"
#include "core/segments.h"
#include "core/summary.h"
#include "core/wait.h"

#include <stdlib.h>

#define DEFAULT_MAX_LEASES 4096

/* A longer run keeps consumers waiting for its commit, and wastes more at a segment's end. */
#define MAX_PUT_RUN_BYTES (8 * KIB)

int handle_fail(const rlq_queue *queue)
{
    if (queue == NULL)
        return fail(EINVAL, "the handle is NULL");
    int rc = store_check_handle(queue->store);
    if (rc < 0)
        return rc;
    const char *name = queue->shared->settings.name;
    return handle_is_dropped(queue)
               ? fail(EIDRM, "the %s '%s' was dropped", role_noun(queue->role), name)
               : fail(EINVAL, "this call is for a queue, not for the %s '%s'",
                      role_noun(queue->role), name);
}

int handle_check_pair(rlq_queue *queue, rlq_queue *target)
{
    int rc = handle_check_owner(queue);
    if (rc == 0)
        rc = handle_check(queue->role == ROLE_QUEUE ? target : queue);
    if (rc == 0 && queue->store != target->store)
        return fail(EINVAL, "the two queue handles must come from the same store handle");
    return rc;
}

void handle_choose_ways(rlq_queue *queue)
{
    const struct policy *policy = &queue->policy;
    const struct tracer *tracer = &queue->store->tracer;
    queue->is_traced =
        (queue->role == ROLE_QUEUE || queue->role == ROLE_STREAM || queue->role == ROLE_GROUP) &&
        tracer->report != NULL &&
        (policy->flags & RLQ_QUEUE_TRACED || queue->wants_tracing || tracer->flags & RLQ_TRACE_ALL);
    bool puts_plainly = queue->role == ROLE_QUEUE && !queue->is_logged && !queue->has_exact_limit &&
                        !queue->has_ready_limit && policy->ttl_ns == 0 &&
                        queue->max_inline_bytes >= MAX_SHORT_BYTES;
    bool takes_plainly = queue->is_taker && !queue->is_logged && !queue->auto_acks &&
                         !queue->is_forwarder && policy->weight_count == 0 &&
                         !handle_renews_by_taking(queue);
    queue->plain_put_version =
        puts_plainly && !queue->is_traced ? queue->policy_version : NOT_PLAIN;
    queue->plain_take_version =
        takes_plainly && !queue->is_traced ? queue->policy_version : NOT_PLAIN;
    handle_fit_to_share(queue);
}

void handle_read_policy(rlq_queue *queue)
{
    const struct policy *policy = &queue->policy;
    uint32_t version = policy_read(queue->shared, &queue->policy);
    if (version != 0)
        limits_forget_credit(queue->shared);
    queue->policy_version = version;
    if (queue->own_ttr_ns != 0 && (policy->ttr_ns == 0 || policy->ttr_ns > queue->own_ttr_ns))
        queue->policy.ttr_ns = queue->own_ttr_ns;

    queue->has_exact_limit = policy->limits[GAUGE_MESSAGES] || policy->limits[GAUGE_BYTES];
    queue->has_ready_limit = queue->role == ROLE_QUEUE && policy_has_ready_limit(policy);
    queue->max_joining_bytes = (uint32_t)MIN(limits_max_body_bytes(queue), queue->max_inline_bytes);
    queue->highest_lane = policy_lane_count(policy) - 1;
    backlog_choose_hooks(queue);
    handle_choose_ways(queue);
    if (queue->is_taker)
        expiry_expect_leases(queue);
}

void handle_end_loan(rlq_queue *queue, struct pin *pin)
{
    if (--pin->loans == 0)
        TAILQ_REMOVE(&queue->lent, pin, lent);
    pin_unuse(&queue->pins, pin);
}

void handle_end_loans(rlq_queue *queue)
{
    while (!TAILQ_EMPTY(&queue->lent))
        handle_end_loan(queue, TAILQ_FIRST(&queue->lent));
}

void handle_fit_to_share(rlq_queue *queue)
{
    uint32_t segment_bytes = largest_segment_bytes(queue);
    queue->max_run_bytes =
        (uint32_t)MIN(queue->is_logged ? MAX_BATCH_BYTES : MAX_PUT_RUN_BYTES, segment_bytes / 4);
    queue->max_pinned_bytes = queue_limit(queue->store, &queue->policy, GAUGE_MEMORY) / 2;

    /* With 0, rlq_ack() never takes its quick way. */
    queue->announce_every_bytes = queue->has_exact_limit || queue->is_traced ? 0 : segment_bytes;
}

static int add_boards(rlq_queue *queue)
{
    struct pins *pins = &queue->pins;
    FOR_EACH_BOARD (id, &pins->roster) {
        if (atomic_load(&roster_board(&pins->roster, id)->holder) != pins->holder)
            continue;
        int rc = pins_add_board(pins, id);
        if (rc < 0)
            return rc;
    }
    return pins->board_count > 0 ? 0 : ring_fail_damaged();
}

int handle_add_pins(rlq_queue *queue)
{
    uint32_t annex;
    int rc = holder_add_annex(queue->store, queue->ref, queue->pins.holder, &annex);
    if (rc < 0) {
        lanes_leave(queue); /* A cursor is only a convenience. */
        if (queue->pins.free_count > SPARE_PINS)
            return 0;
    }
    if (rc == -ENOSPC)
        return fail(ENOBUFS, "the store is too full to keep track of more leases or drafts for "
                             "this handle; settle some first");
    return rc < 0 ? rc : pins_add_board(&queue->pins, annex);
}

int handle_attach(rlq_store *store, struct queue_ref ref, rlq_queue **out)
{
    uint32_t id;
    int rc = holder_claim(store, ref, &id);
    if (rc < 0)
        return rc;

    struct queue *shared = store_queue(store, ref.index);
    const struct queue_settings *settings = &shared->settings;
    enum role role = settings->role % ROLES;
    size_t bytes = round_up(role_handle_bytes(role), CACHE_LINE);
    rlq_queue *queue = aligned_alloc(CACHE_LINE, bytes);
    if (queue == NULL) {
        holder_make_idle(store, id, holder_word(store, id));
        return fail(ENOMEM, "out of memory for a queue handle");
    }

    memset(queue + 1, 0, bytes - sizeof *queue);
    summary_note_attachment(store, ref.index);
    atomic_store(&store_holder(store, id)->lease_notes, 0);
    *queue = (rlq_queue){
        .store = store,
        .shared = shared,
        .holder = store_holder(store, id),
        .entry = &store->queues.words[ref.index],
        .ref = ref,
        .role = role,
        .pins = {.heap = &store->heap,
                 .roster = store_roster(store, ref.index),
                 .holder = id,
                 .board = &store_holder(store, id)->board},
        .lot = {&queue->pins, &shared->parking, &shared->next_due_ns, role_ranking(role),
                role_dating(role)},

        .max_inline_bytes = settings->alignment > CELL_UNIT
                                ? MIN(settings->alignment - 1, MAX_INLINE_BYTES)
                                : MAX_INLINE_BYTES,
        .is_logged = settings->is_durable && !store->log.is_loading,
        .sorts_returns = settings->traits & RLQ_QUEUE_SORT_RETURNS,
        .max_leases = DEFAULT_MAX_LEASES,
        .lease_limit = DEFAULT_MAX_LEASES,
    };
    TAILQ_INIT(&queue->lent);
    for (uint32_t ring = 0; ring < FIRST_RINGS; ring++)
        ring_view_init(&queue->rings[ring], &queue->pins, ring);
    handle_read_policy(queue);

    rc = add_boards(queue);
    if (rc < 0) {
        handle_detach(queue);
        return rc;
    }
    *out = queue;
    return 0;
}

int handle_attach_by_name(rlq_store *store, struct catalog_name name, rlq_queue **out)
{
    int rc;
    struct queue_ref ref;
    while ((rc = catalog_find(store, name, 0, &ref)) == 0 &&
           (rc = handle_attach(store, ref, out)) == -EIDRM)
        continue;
    return rc;
}

/* A handle that still holds anything dies, as far as the store can tell: one path serves both. */
static void give_up_holder(rlq_queue *queue)
{
    rlq_store *store = queue->store;
    uint32_t id = queue->pins.holder;
    if (queue->is_taker && queue->policy.weight_count != 0)
        store_relaxed(&queue->shared->last_turn, queue->turn_left * LANES + queue->turn_lane);
    if (queue->auto_acks || queue->role == ROLE_STREAM)
        handle_end_loans(queue);
    for (enum side side = 0; side < SIDES; side++)
        atomic_store(&queue->holder->marks[side], MARK_NONE);
    lanes_leave(queue);
    announce_room(queue);

    if (queue->pins.free_count == queue->pins.board_count * BOARD_PINS) {
        holder_stop_taking(queue->shared, queue->holder);
        holder_make_idle(store, id, holder_word(store, id));
    } else {
        holder_abandon(store, id);
        recover_holder(store, id);
    }
    summary_save(store, queue->ref);
    catalog_try_to_free(store, queue->ref.index);
}

static void detach(rlq_queue *queue)
{
    if (queue == NULL)
        return;
    role_close(queue);
    if (!store_is_inherited(queue->store))
        give_up_holder(queue);
    pins_destroy(&queue->pins);
    free(queue->more_rings);
    free(queue->scratch);
    free(queue->headers);
    free(queue->copy);
    free(queue);
}

void handle_detach(rlq_queue *queue)
{
    if (queue == NULL)
        return;
    rlq_queue *exchange = queue->dead_letter_exchange;
    rlq_queue *parts[] = {exchange, exchange != NULL ? exchange->journal : NULL, queue,
                          queue->leader == NULL ? queue->journal : NULL};
    for (size_t i = 0; i < LENGTH(parts); i++)
        detach(parts[i]);
}

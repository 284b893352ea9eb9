/* The verbs that take messages and settle them. */
#include "tests/reference/verbs.h"

#include <string.h>

static void accept_delivery(struct handle *handle, struct message *message, const rlq_message *got)
{
    journal_note("  got %" PRIu64 ", attempt %u%s", got->id, got->attempt,
                 message->is_suspect ? ", a suspect" : "");
    compare_number("id", got->id, message->id);
    compare_number("attempt", got->attempt, message->attempts + 1);
    compare_number("priority", got->priority, message->priority);
    REQUIRE(content_has_body(&message->content, got->data, got->size), "wrong body");
    REQUIRE((uintptr_t)got->data % (got->size > 2048 ? 1024 : 16) == 0, "the body is misaligned");
    model_take(handle->holder, message, got);
}

/* A batch may end early, so the library says how long it is. */
static void compare_take(struct handle *handle, int rc, const rlq_message *got, size_t count)
{
    struct message *next;
    compare_result(rc, model_next(handle->holder, &next));
    REQUIRE((count > 0) == (rc == 0), "the count is %zu", count);
    for (size_t i = 0; i < count; i++) {
        compare_result(0, model_next(handle->holder, &next));
        REQUIRE(count == 1 || !next->is_suspect || handle->holder->is_auto_ack,
                "the suspect %" PRIu64 " is in a batch", next->id);
        accept_delivery(handle, next, &got[i]);
    }
}

void verb_take(struct handle *handle)
{
    rlq_message got;
    int rc = rlq_take(handle->real, 0, &got);
    compare_take(handle, rc, &got, rc == 0);
}

void verb_take_batch(struct handle *handle)
{
    rlq_message got[MAX_BATCH];
    size_t capacity = 1 + pick_below(pick_one_in(4) ? MAX_BATCH : 6);
    size_t count;
    int rc = rlq_take_batch(handle->real, 0, got, capacity, &count);
    REQUIRE(count <= capacity, "a batch of %zu has %zu messages", capacity, count);
    compare_take(handle, rc, got, count);
}

struct lease *pick_lease(struct handle *handle)
{
    struct holder *holder = handle->holder;
    if (holder->lease_count == 0)
        return NULL;
    struct lease *lease = &holder->leases[pick_one_in(3) ? 0 : pick_below(holder->lease_count)];
    journal_note("  lease on %" PRIu64 "%s", lease->delivery.id, lease->message ? "" : ", lost");
    REQUIRE(content_has_body(&lease->content, lease->delivery.data, lease->delivery.size),
            "a body changed while it was held");
    return lease;
}

void verb_inspect(struct handle *handle)
{
    struct lease *lease = pick_lease(handle);
    if (lease == NULL || lease->message == NULL)
        return;
    rlq_details details = {.struct_size = sizeof details};
    REQUIRE_OK(rlq_inspect(handle->real, &lease->delivery, &details));
    compare_details(&details, lease->message);
}

void verb_touch(struct handle *handle)
{
    struct lease *lease = pick_lease(handle);
    if (lease != NULL)
        compare_result(rlq_touch(handle->real, &lease->delivery), model_touch(lease));
}

/* Picks a lease that is about to end. Its delivery outlives it, in handle->settled. */
static struct lease *pick_to_settle(struct handle *handle)
{
    struct lease *lease = pick_lease(handle);
    if (lease != NULL)
        handle->settled = lease->delivery;
    return lease;
}

void verb_ack(struct handle *handle)
{
    struct lease *lease = pick_to_settle(handle);
    if (lease != NULL)
        compare_result(rlq_ack(handle->real, &handle->settled), model_ack(handle->holder, lease));
}

void verb_ack_batch(struct handle *handle)
{
    struct holder *holder = handle->holder;
    rlq_message batch[MAX_LEASES];
    size_t count = pick_below(holder->lease_count + 1);
    bool is_in_order = pick_one_in(2);
    int rc = 0;
    for (size_t i = 0; i < count; i++) {
        struct lease *lease = &holder->leases[is_in_order ? 0 : pick_below(holder->lease_count)];
        batch[i] = lease->delivery;
        journal_note("  lease on %" PRIu64, batch[i].id);
        if (model_ack(holder, lease) != 0)
            rc = -ETIMEDOUT;
    }
    compare_result(rlq_ack_batch(handle->real, batch, count), rc);
}

void verb_release(struct handle *handle)
{
    struct lease *lease = pick_to_settle(handle);
    if (lease == NULL)
        return;
    int64_t delay_ns = pick_feature(DELAYS, 2) ? pick_duration_ns() : 0;
    journal_note("  after %" PRId64 " ms", delay_ns / MILLISECOND);
    int rc = delay_ns == 0 && !pick_one_in(4)
                 ? rlq_release(handle->real, &handle->settled)
                 : rlq_release_after(handle->real, &handle->settled, delay_ns);
    compare_result(rc, model_release(handle->holder, lease, delay_ns));
}

void verb_release_all(struct handle *handle)
{
    REQUIRE_OK(rlq_release_all(handle->real));
    model_lose(handle->holder, RLQ_CAUSE_RELEASED);
}

static const char *pick_reason(void)
{
    static char too_long[RLQ_MAX_REASON_BYTES + 100];
    memset(too_long, 'r', sizeof too_long - 1);
    const char *const reasons[] = {NULL, "", "exit status 1", "no route to the host", too_long};
    return PICK_FROM(reasons);
}

/* Checks the random part of an exponential back-off, and adopts it. */
static void adopt_jitter(struct handle *handle, struct message *message)
{
    rlq_details details = {.struct_size = sizeof details};
    REQUIRE_OK(rlq_peek(handle->real, message->id, &details));
    handle->queue->stats.total_peeked++;
    int64_t longest_ns = message->due_ns - model.now_ns; /* The ttl may have cut it short. */
    int64_t delay_ns = details.due_at_ns - model.date_offset_ns - model.now_ns;
    int64_t shortest_ns = MIN(model_backoff_ns(message) / 4 * 3, longest_ns);
    REQUIRE(delay_ns > shortest_ns - CALL_NS && delay_ns < longest_ns + CALL_NS,
            "a back-off of up to %" PRId64 " ns is %" PRId64, longest_ns, delay_ns);
    message->due_ns = model.now_ns + delay_ns;
    model_place(message, RLQ_DELAYED);
}

void verb_fail(struct handle *handle)
{
    struct lease *lease = pick_to_settle(handle);
    if (lease == NULL)
        return;
    const char *reason = pick_reason();
    int rc = rlq_fail(handle->real, &handle->settled, reason);
    compare_result(rc, model_fail(handle->holder, lease, reason));

    struct message *message = model_find(handle->queue, handle->settled.id);
    if (rc == 0 && message != NULL && message->state == RLQ_DELAYED &&
        !model_ttl_has_passed(message) && handle->queue->stats.backoff == RLQ_BACKOFF_EXPONENTIAL)
        adopt_jitter(handle, message);
}

void verb_bury(struct handle *handle)
{
    struct lease *lease = pick_to_settle(handle);
    const char *reason = pick_reason();
    if (lease != NULL) {
        compare_result(rlq_bury(handle->real, &handle->settled, reason),
                       model_bury(handle->holder, lease, reason));
    }
}

/* Uses a lease that has been settled already, or is another handle's. */
void verb_settle_stale(struct handle *handle)
{
    struct handle *other = world_handle_on(handle->queue);
    const struct lease *foreign = other != handle ? pick_lease(other) : NULL;
    const rlq_message *stale = foreign != NULL ? &foreign->delivery : &handle->settled;
    if (stale->id == 0)
        return;
    journal_note("  stale lease on %" PRIu64 ", attempt %u", stale->id, stale->attempt);
    int (*const plain[])(rlq_queue *, const rlq_message *) = {rlq_ack, rlq_release, rlq_touch};
    int (*const reasoned[])(rlq_queue *, const rlq_message *, const char *) = {rlq_fail, rlq_bury};
    compare_result(pick_one_in(3) ? PICK_FROM(reasoned)(handle->real, stale, "stale")
                                  : PICK_FROM(plain)(handle->real, stale),
                   -EINVAL);
}

void verb_reopen(struct handle *handle)
{
    rlq_queue_close(handle->real);
    model_lose(handle->holder, RLQ_CAUSE_ABANDONED);
    world_open_handle(handle);
}

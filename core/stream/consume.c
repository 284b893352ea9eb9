/* What a group's consumers do: take, ack, fail and claim. */
#include "core/lanes.h"
#include "core/policy.h"
#include "core/redeliver.h"
#include "core/stream/pending.h"
#include "core/stream/read.h"
#include "core/stream/retention.h"
#include "core/transfer.h"
#include "core/wait.h"
#include "core/wal/flush.h"
#include "core/wal/upkeep.h"

#include <inttypes.h>

#define CLAIM_FLAGS (RLQ_CLAIM_UNCOUNTED | RLQ_CLAIM_SET_ATTEMPTS | RLQ_CLAIM_FORCE)

/* Positive, beside SOURCE_GONE. */
#define NONE_LEFT 2

/* One call that hands entries to a consumer. */
struct handout {
    rlq_group *group;
    const char *consumer;
    rlq_entry *out;
    size_t capacity;
    size_t count;
    bool claims_only_taken; /* Its scan may be out of date. */
    struct finger finger;   /* For pending entries, which tend to be near each other. */
};

static int handout_begin(struct handout *handout, size_t *count)
{
    if (count != NULL)
        *count = 0;
    if (handout->out == NULL || handout->capacity == 0 || count == NULL)
        return fail(EINVAL, "a take or claim needs room for at least one entry, and a count");
    handout->capacity = MIN(handout->capacity, (size_t)INT32_MAX);

    rlq_group *group = handout->group;
    int rc = group_begin(group, handout->consumer, true);
    if (rc != 0)
        return rc;
    handle_end_loans(&group->stream->queue);
    rc = group_greet(group, handout->consumer);
    return rc == -EEXIST ? 0 : rc;
}

/* An error that comes after some entries is left for the next call to meet. */
static int handout_end(struct handout *handout, int rc, size_t *count)
{
    rlq_group *group = handout->group;
    finger_lift(&group->stream->queue.pins, &handout->finger);
    if (group->queue.journal != NULL)
        (void)flush_keep_pace(group->queue.journal);
    *count = handout->count;
    return handout->count > 0 ? 0 : MIN(rc, 0);
}

/* Lends the entry as the next in the handout, with no data if it is gone. Returns 0 or an error. */
static int look_up(struct handout *handout, rlq_entry_id id)
{
    rlq_queue *stream = &handout->group->stream->queue;
    rlq_entry *out = &handout->out[handout->count];
    *out = (rlq_entry){.id = id};
    struct view entry;
    int rc = finger_find_entry(stream, &handout->finger, id, &entry);
    if (rc == 0)
        rc = entry_lend(stream, &handout->finger, &entry, out);
    return rc == -ENOENT ? 0 : MIN(rc, 0);
}

static int deliver(struct handout *handout, struct delivery delivery)
{
    rlq_entry *out = &handout->out[handout->count];
    delivery.id = out->id;
    delivery.consumer = handout->consumer;
    int rc = pending_deliver(handout->group, &delivery);
    out->attempt = delivery.attempts;
    handout->count += rc == 0;
    return rc;
}

/* What a step has borrowed since the loan `last` is not needed if it has handed nothing out. */
static void end_spare_loans(const struct handout *handout, size_t count_before,
                            const struct pin *last)
{
    rlq_queue *stream = &handout->group->stream->queue;
    while (handout->count == count_before && TAILQ_LAST(&stream->lent, loans) != last)
        handle_end_loan(stream, TAILQ_LAST(&stream->lent, loans));
}

static const struct pin *last_loan(const struct handout *handout)
{
    return TAILQ_LAST(&handout->group->stream->queue.lent, loans);
}

static uint32_t one_more(uint32_t attempts)
{
    return attempts + (attempts < UINT32_MAX);
}

/* Taking. Each step returns 0, SOURCE_GONE, NONE_LEFT or an error. ------------- */

static int take_pending(struct handout *handout, struct source *source)
{
    rlq_pending pending;
    int rc = pending_read(source, &pending);
    if (rc != 0 || (rc = look_up(handout, pending.id)) != 0)
        return rc;
    if (handout->out[handout->count].data == NULL)
        return transfer_out(source, EVENT(COUNT_DROPPED));
    return deliver(handout,
                   (struct delivery){.attempts = one_more(pending.attempts), .pending = source});
}

static int take_ready(struct handout *handout)
{
    rlq_queue *queue = &handout->group->queue;
    for (int name = RINGS_PER_LANE; name-- > 0;) {
        struct source source;
        int rc = source_at_head(queue, &queue->rings[name], &source);
        if (rc == 0) {
            rc = take_pending(handout, &source);
            source_let_go(&source);
            return rc;
        }
        if (rc < 0)
            return rc;
    }
    return NONE_LEFT;
}

static int advance(rlq_group *group, struct position *position, struct stamp entry)
{
    struct stamp first = {.number = 1};
    int rc = entry.number - 1 > position->number ? front_describe(group->stream, &first) : 0;
    *position = (struct position){
        .after = entry.id,
        .highest = id_max(position->highest, entry.id),
        .number = entry.number,
        .entries_read = entry.number,
        .missed = position->missed + group_gap(group, position, MIN(first.number, entry.number))};
    return rc;
}

static int take_next(struct handout *handout)
{
    rlq_group *group = handout->group;
    struct finger *finger = &group->stream->reader.finger;
    struct memo_version memo;
    memo_read(&group->queue, &memo);
    struct position *position = &memo.value.position;

    struct view entry;
    int rc = group_peek_after(group, position->after, &entry);
    if (rc <= 0)
        return rc == 0 ? NONE_LEFT : rc;
    if ((rc = entry_lend(&group->stream->queue, finger, &entry, &handout->out[handout->count])) <=
        0)
        return rc == 0 ? SOURCE_GONE : rc;

    /* After a seek backwards, or a forced claim, it may be pending already. */
    struct source source;
    rc = id_is_before(position->highest, entry.stamp.id)
             ? -ENOENT
             : pending_find(group, entry.stamp.id, &source, &(rlq_pending){0});
    struct delivery delivery = {.attempts = 1, .pending = rc == 0 ? &source : NULL, .memo = &memo};
    if ((rc == 0 || rc == -ENOENT) && (rc = advance(group, position, entry.stamp)) == 0)
        rc = deliver(handout, delivery);
    if (delivery.pending != NULL)
        source_let_go(&source);
    if (rc == 0) {
        bookmark_pass(&finger->at, &entry);
        group->reads_after = entry.stamp.id;
    }
    return rc;
}

static int take_while(struct handout *handout, int (*step)(struct handout *handout))
{
    int rc = 0;
    while (handout->count < handout->capacity && rc >= 0 && rc != NONE_LEFT) {
        size_t count = handout->count;
        const struct pin *last = last_loan(handout);
        rc = step(handout);
        end_spare_loans(handout, count, last);
    }
    return MIN(rc, 0);
}

/* Returns how many entries it has, or an error. */
static int take_all(void *context)
{
    struct handout *handout = context;
    rlq_queue *queue = &handout->group->queue;
    int rc = take_while(handout, take_ready);
    if (rc == 0 && queue->is_logged && log_is_ailing(log_of(queue)))
        (void)upkeep_admit(queue->store); /* A new delivery says why, if it has to. */
    if (rc == 0)
        rc = take_while(handout, take_next);
    finger_lift(&handout->group->stream->queue.pins,
                &handout->finger); /* It may be about to wait. */
    return handout->count > 0 ? (int)handout->count : rc;
}

int rlq_group_take(rlq_group *group, const char *consumer, int64_t timeout_ns, rlq_entry *out,
                   size_t capacity, size_t *count)
{
    struct handout handout = {
        .group = group, .consumer = consumer, .out = out, .capacity = capacity};
    int rc = handout_begin(&handout, count);
    if (rc != 0 || (rc = check_timeout(timeout_ns)) != 0)
        return rc;
    return handout_end(&handout,
                       wait_to_take(&group->stream->queue, timeout_ns, take_all, &handout), count);
}

/* Settling -------------------------------------------------------------------- */

static bool is_taken_by(const rlq_pending *pending, const char *consumer)
{
    return pending->state == RLQ_TAKEN && strcmp(pending->consumer, consumer) == 0;
}

int group_settle(rlq_group *group, const char *consumer, rlq_entry_id id,
                 const struct ending *ending)
{
    int rc;
    do {
        struct source source;
        rlq_pending pending;
        if ((rc = pending_find(group, id, &source, &pending)) != 0)
            return rc == -ENOENT ? fail_not_pending(group, id) : rc;
        if (consumer != NULL && !is_taken_by(&pending, consumer))
            rc = fail(ETIMEDOUT,
                      "the consumer '%s' does not have the entry %" PRIu64 "-%" PRIu64
                      " any more: its ttr has passed, or it was failed or claimed",
                      consumer, id.ms, id.sequence);
        else
            rc = ending != NULL ? redeliver(&source, *ending) : transfer_out(&source, 0);
        source_let_go(&source);
    } while (rc == SOURCE_GONE);
    return rc;
}

int rlq_group_ack(rlq_group *group, const char *consumer, const rlq_entry_id *ids, size_t count,
                  size_t *acked)
{
    size_t done = 0;
    int rc = ids != NULL || count == 0 ? group_begin(group, consumer, false)
                                       : fail(EINVAL, "the array of ids is NULL");
    for (size_t i = 0, end = rc == 0 ? count : 0; i < end; i++) {
        int result = group_settle(group, consumer, ids[i], NULL);
        done += result == 0;
        rc = result != 0 ? result : rc;
    }
    if (acked != NULL)
        *acked = done;
    return rc;
}

static int end_with(rlq_group *group, const char *consumer, rlq_entry_id id, struct ending ending)
{
    int rc = group_begin(group, consumer, true);
    return rc != 0 ? rc : group_settle(group, consumer, id, &ending);
}

int rlq_group_fail(rlq_group *group, const char *consumer, rlq_entry_id id, const char *reason)
{
    return end_with(group, consumer, id,
                    (struct ending){.cause = RLQ_CAUSE_FAILED, .reason = reason});
}

int rlq_group_release(rlq_group *group, const char *consumer, rlq_entry_id id)
{
    return end_with(group, consumer, id, (struct ending){.cause = RLQ_CAUSE_RELEASED});
}

/* Claiming -------------------------------------------------------------------- */

static int check_claim(const rlq_claim_options **options)
{
    static const rlq_claim_options defaults = {.struct_size = sizeof defaults};
    if (*options == NULL)
        *options = &defaults;
    int rc = CHECK_OPTIONS(rlq_claim_options, *options, CLAIM_FLAGS);
    if (rc == 0 && (*options)->min_idle_ns < 0)
        rc = fail(EINVAL, "min_idle_ns cannot be negative");
    return rc != 0 ? rc : check_duration("idle_ns", (*options)->idle_ns, RLQ_MAX_DELAY_NS);
}

static struct delivery delivery_for(const rlq_claim_options *options, uint32_t attempts)
{
    if (options->flags & RLQ_CLAIM_SET_ATTEMPTS)
        attempts = options->attempts;
    else if (!(options->flags & RLQ_CLAIM_UNCOUNTED))
        attempts = one_more(attempts);
    return (struct delivery){
        .attempts = attempts, .idle_ns = options->idle_ns, .counted = EVENT(COUNT_CLAIMED)};
}

static int claim_once(struct handout *handout, rlq_entry_id id, const rlq_claim_options *options)
{
    rlq_group *group = handout->group;
    int rc = look_up(handout, id);
    if (rc != 0)
        return rc;
    bool is_gone = handout->out[handout->count].data == NULL;

    struct memo_version memo;
    memo_read(&group->queue, &memo);
    struct source source;
    rlq_pending pending;
    rc = pending_find(group, id, &source, &pending);
    if (rc == -ENOENT && options->flags & RLQ_CLAIM_FORCE && !is_gone) {
        struct delivery delivery = delivery_for(options, 1);
        memo.value.position.highest = id_max(memo.value.position.highest, id);
        delivery.memo = &memo;
        return deliver(handout, delivery);
    }
    if (rc != 0)
        return rc == -ENOENT ? fail_not_pending(group, id) : rc;
    if (handout->claims_only_taken && pending.state != RLQ_TAKEN) {
        source_let_go(&source);
        return -EBUSY;
    }

    struct delivery delivery = delivery_for(options, pending.attempts);
    delivery.pending = &source;
    rc =
        pending.idle_ns >= options->min_idle_ns || is_gone
            ? deliver(handout, delivery)
            : fail(EBUSY, "the entry %" PRIu64 "-%" PRIu64 " has been idle for only %" PRId64 " ms",
                   id.ms, id.sequence, pending.idle_ns / MILLISECOND);
    source_let_go(&source);
    return rc;
}

static int claim(struct handout *handout, rlq_entry_id id, const rlq_claim_options *options)
{
    size_t count = handout->count;
    const struct pin *last = last_loan(handout);
    int rc;
    do {
        rc = claim_once(handout, id, options);
        end_spare_loans(handout, count, last);
    } while (rc == SOURCE_GONE);
    return rc;
}

int rlq_group_claim(rlq_group *group, const char *consumer, rlq_entry_id id,
                    const rlq_claim_options *options, rlq_entry *out)
{
    struct handout handout = {.group = group, .consumer = consumer, .out = out, .capacity = 1};
    size_t count;
    int rc = check_claim(&options);
    if (rc != 0 || (rc = handout_begin(&handout, &count)) != 0)
        return rc;
    return handout_end(&handout, claim(&handout, id, options), &count);
}

int rlq_group_claim_idle(rlq_group *group, const char *consumer, const rlq_claim_options *options,
                         rlq_entry_id *cursor, rlq_entry *out, size_t capacity, size_t *count)
{
    struct handout handout = {.group = group,
                              .consumer = consumer,
                              .out = out,
                              .capacity = capacity,
                              .claims_only_taken = true};
    int rc = handout_begin(&handout, count);
    if (rc != 0 || (rc = check_claim(&options)) != 0)
        return rc;
    if (cursor == NULL || options->flags & RLQ_CLAIM_FORCE)
        return fail(EINVAL, "rlq_group_claim_idle() needs a cursor, and cannot force");

    scan_begin(group, &(rlq_pending_filter){.states = RLQ_TAKEN,
                                            .min_id = *cursor,
                                            .min_idle_ns = options->min_idle_ns,
                                            .limit = handout.capacity + 1});
    while ((rc = scan_next(group, cursor)) > 0 && handout.count < handout.capacity &&
           ((rc = claim(&handout, *cursor, options)) == 0 || rc == -EBUSY || rc == -ENOENT))
        continue; /* After either of those errors, a rival came first. */
    if (rc == 0)
        *cursor = (rlq_entry_id){0};
    return handout_end(&handout, rc, count);
}

#include "core/stream/pending.h"

#include "core/each.h"
#include "core/failure.h"
#include "core/seek.h"
#include "core/transfer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <inttypes.h>

#define SEQUENCE_BITS 20
#define MS_BITS 42

struct body {
    rlq_entry_id id;
    int64_t lasts_ns;  /* While it is taken: it is due this long after its delivery. */
    uint64_t attempts; /* The message has only 32 bits for them. */
};

static_assert(sizeof(struct body) == 32, "this needs a new LAYOUT_VERSION and LOG_VERSION");

/* Exact for ids that come from the date. */
static uint64_t message_id_for(rlq_entry_id id)
{
    return id.ms >> MS_BITS == 0 && id.sequence >> SEQUENCE_BITS == 0
               ? id.ms << SEQUENCE_BITS | id.sequence
               : XXH64(&id, sizeof id, 0) >> 2 | UINT64_C(1) << (MS_BITS + SEQUENCE_BITS);
}

/* A hash may stand for any id, so no look passes it over. A consumer's key is higher still. */
int64_t pending_rank_of_key(uint64_t key)
{
    uint64_t sort = key >> (MS_BITS + SEQUENCE_BITS);
    return sort == 0 ? (int64_t)key & ~INT64_C(1) : sort == 1 ? ANY_RANK : NEVER;
}

int64_t pending_ceiling_for(rlq_entry_id id)
{
    uint64_t sequence = MIN(id.sequence, UINT64_C(1) << SEQUENCE_BITS);
    return id.ms >> MS_BITS == 0 ? (int64_t)((id.ms << SEQUENCE_BITS) + sequence) : NEVER;
}

static uint64_t owner_for(const rlq_queue *group, const void *name, size_t bytes_with_nul)
{
    return XXH3_64bits_withSeed(name, bytes_with_nul, group->shared->hash_seed);
}

uint64_t pending_owner_for(const rlq_queue *group, const char *consumer)
{
    return owner_for(group, consumer, strlen(consumer) + 1);
}

uint32_t pending_badge_of(const rlq_queue *group, const struct target *target)
{
    const struct parcel *parcel = target->parcel;
    return target->kind == KIND_MEMBER
               ? BADGE_APART
               : badge_from_hash(owner_for(group, parcel->headers, parcel->extra.header_bytes));
}

bool pending_is_sound(const struct parcel *parcel)
{
    const char *consumer = parcel->headers;
    uint32_t name_bytes = parcel->extra.header_bytes - 1U;
    rlq_entry_id id;
    if (parcel->size != sizeof(struct body) || parcel->block != 0 ||
        name_bytes > RLQ_MAX_NAME_BYTES || consumer[name_bytes] != '\0')
        return false;
    memcpy(&id, parcel->body, sizeof id);
    return parcel->extra.id == message_id_for(id);
}

int pending_read(const struct source *source, rlq_pending *out)
{
    const struct parcel *parcel = &source->parcel;
    const char *consumer = parcel->headers;
    struct body body;
    if (!pending_is_sound(parcel))
        return fail(EUCLEAN, "a group's pending list is damaged; run 'ringlane check'");
    memcpy(&body, parcel->body, sizeof body);

    uint32_t state = source->place == PLACE_PARKED ? state_of_kind(source->kind) : RLQ_READY;
    *out = (rlq_pending){body.id, consumer, failure_read(parcel).reason, 0, body.attempts, state};
    return 0;
}

static int64_t idle_since_ns(const struct bay *taken, const struct body *body)
{
    int64_t due_ns = MAX(bay_time_ns(taken), LONG_AGO);
    return due_ns - (int64_t)clamp((uint64_t)body->lasts_ns, 0, (uint64_t)(due_ns - LONG_AGO));
}

int64_t pending_start_of(const struct bay *bay, const struct cell *record)
{
    if (bay_kind(bay) != KIND_PENDING)
        return kind_is_message(bay_kind(bay)) ? LONG_AGO : NEVER;
    struct body body;
    copy_shared(&body, (const struct record_extra *)(record + 1) + 1, sizeof body);
    return idle_since_ns(bay, &body);
}

int64_t pending_idle_ns(const struct source *source)
{
    struct body body;
    memcpy(&body, source->parcel.body, sizeof body);
    int64_t idle_ns = source->place == PLACE_PARKED && source->kind == KIND_PENDING
                          ? now_ns() - idle_since_ns(&source->bay, &body)
                          : wall_now_ns() - (int64_t)source->parcel.put_at_ms * MILLISECOND;
    return MAX(idle_ns, 0);
}

int fail_not_pending(const rlq_group *group, rlq_entry_id id)
{
    return fail(ENOENT, "the entry %" PRIu64 "-%" PRIu64 " is not pending in the group '%s'", id.ms,
                id.sequence, group->queue.shared->settings.name);
}

int pending_find(rlq_group *group, rlq_entry_id id, struct source *source, rlq_pending *out)
{
    int rc = seek_message(&group->queue, message_id_for(id), source);
    if (rc != 0)
        return rc;
    if ((rc = pending_read(source, out)) == 0 && !id_is_same(out->id, id))
        rc = -ENOENT;
    if (rc != 0)
        source_let_go(source);
    return rc;
}

static int64_t ttr_of(const rlq_group *group)
{
    return group->queue.policy.ttr_ns != 0 ? group->queue.policy.ttr_ns : RLQ_MAX_DELAY_NS;
}

/* The parcel points to *body. */
static void make_parcel(const rlq_group *group, const struct delivery *delivery, struct body *body,
                        struct parcel *out)
{
    *body = (struct body){delivery->id, ttr_of(group) + delivery->idle_ns, delivery->attempts};
    static const struct parcel blank;
    *out = *(delivery->pending != NULL ? &delivery->pending->parcel : &blank);
    out->extra.id = message_id_for(delivery->id);
    out->extra.deliveries = (uint32_t)MIN(delivery->attempts, (uint64_t)UINT32_MAX);
    out->extra.header_bytes = (uint16_t)(strlen(delivery->consumer) + 1);
    out->put_at_ms = less(delivery->now_ms, (uint64_t)(delivery->idle_ns / MILLISECOND));
    out->size = sizeof *body;
    out->body = body;
    out->headers = delivery->consumer;
}

int pending_deliver(rlq_group *group, const struct delivery *delivery)
{
    rlq_queue *queue = &group->queue;
    struct body body;
    struct parcel parcel;
    make_parcel(group, delivery, &body, &parcel);
    int rc = transfer_run(&(struct transfer){
        .source = delivery->pending,
        .events = delivery->counted,
        .to = queue,
        .message = {&parcel, TO_PARKING, KIND_PENDING, delivery->now_ns + ttr_of(group)},
        .is_same_message = delivery->pending != NULL,
        .purpose = delivery->pending != NULL ? FOR_DRAFT : FOR_NEW_MESSAGE,
        .memo = delivery->memo});
    if (rc == -EAGAIN)
        return fail(ENOSPC,
                    "the store has no room for another pending entry in the group '%s'; ack some, "
                    "or raise the budget with 'ringlane init --budget'",
                    queue->shared->settings.name);
    return rc;
}

/* Rows ------------------------------------------------------------------------ */

uint32_t pending_room_for_row(rlq_group *group, const struct delivery *like)
{
    struct body body;
    struct parcel parcel;
    make_parcel(group, like, &body, &parcel);
    const uint32_t bytes = parcel_record_bytes(&parcel);
    uint32_t room = parking_room_for_row(&group->queue.lot, bytes,
                                         bay_due_for(KIND_PENDING, like->now_ns + ttr_of(group)));
    return MIN(room, (uint32_t)MAX_BATCH_BYTES / bytes); /* The log has it in one cell. */
}

int pending_deliver_row(rlq_group *group, const struct delivery *like, const rlq_entry *entries,
                        uint32_t count)
{
    struct body bodies[MAX_ROW_BAYS];
    struct parcel parcels[MAX_ROW_BAYS];
    struct delivery delivery = *like;
    for (uint32_t i = 0; i < count; i++) {
        delivery.id = entries[i].id;
        make_parcel(group, &delivery, &bodies[i], &parcels[i]);
    }
    return transfer_run(&(struct transfer){
        .to = &group->queue,
        .message = {parcels, TO_PARKING, KIND_PENDING, like->now_ns + ttr_of(group)},
        .row_more = count - 1,
        .purpose = FOR_NEW_MESSAGE,
        .memo = like->memo});
}

size_t pending_extend_row(struct source *source, const rlq_pending *pending,
                          const rlq_entry_id *ids, size_t count)
{
    size_t joined = 0;
    struct bay *row = &source->bay;
    struct source other;
    rlq_pending its;
    for (struct bay bay;
         joined < count && source->place == PLACE_PARKED && parking_next_alike(row, &bay) &&
         source_from_bay(source->queue, &bay, &other) == 0 && pending_read(&other, &its) == 0 &&
         id_is_same(its.id, ids[joined]) && strcmp(its.consumer, pending->consumer) == 0;
         joined++)
        row->row |= UINT64_C(1) << (bay.address - row->address);
    return joined;
}

/* Going through them ---------------------------------------------------------- */

struct tour {
    pending_visitor *visit;
    void *context;
};

static int visit_message(struct source *source, void *context)
{
    const struct tour *tour = context;
    rlq_pending pending;
    int rc = pending_read(source, &pending);
    return rc != 0 ? rc : tour->visit(source, &pending, tour->context);
}

int pending_each(rlq_group *group, const rlq_pending_filter *filter, const int64_t *ceiling,
                 pending_visitor *visit, void *context)
{
    /* Ranks rise with ids, and are even. */
    struct mesh mesh = {ceiling, 0, NULL, pending_ceiling_for(filter->min_id) & ~INT64_C(1)};
    const int64_t started_by_ns = filter->min_idle_ns > 0 ? now_ns() - filter->min_idle_ns : 0;
    if (filter->min_idle_ns > 0)
        mesh.started_by_ns = &started_by_ns;
    if (filter->consumer != NULL)
        mesh.badge = badge_from_hash(pending_owner_for(&group->queue, filter->consumer));
    return each_message_through(&group->queue, filter->states != 0 ? filter->states : ALL_STATES,
                                mesh, visit_message, &(struct tour){visit, context});
}

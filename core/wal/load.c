#include "core/wal/load.h"

#include "core/array.h"
#include "core/backlog/siting.h"
#include "core/body.h"
#include "core/catalog.h"
#include "core/drop.h"
#include "core/exchange/binding.h"
#include "core/lifetime.h"
#include "core/limits.h"
#include "core/schedule.h"
#include "core/stream/stream.h"
#include "core/transfer.h"
#include "core/vet.h"
#include "core/wal/bodies.h"
#include "core/wal/confirm.h"
#include "core/wal/flush.h"

#include <ringlane/jobs.h>

#include <inttypes.h>
#include <stdlib.h>

/* Enough for the headroom, and for a new queue and its handle to make both their tables grow. */
#define QUEUE_ROOM_BYTES (320 * KIB)

/*
 * After a try that found no room. What was in the store must fit again, though it may be
 * packed less tightly, so a recovery raises the budget if it has to.
 */
static bool make_room(const struct loader *loader, int *rc)
{
    rlq_store *store = loader->store;
    uint64_t budget_bytes = store_budget_bytes(store);
    uint64_t raised_bytes = round_up(budget_bytes + budget_bytes / 16, PAGE_BYTES);
    if (*rc != -EAGAIN && *rc != -EMSGSIZE)
        return false;
    if (store->log.is_loading &&
        raised_bytes <= MIN(MAX_BUDGET_BYTES, store->heap.pages.table.capacity * PAGE_BYTES / 2)) {
        atomic_store(&store->header->heap.budget.bytes, raised_bytes);
        return true;
    }
    *rc = fail(ENOSPC,
               "the messages do not fit in the store's budget of %" PRIu64 " bytes and its disk "
               "budget; see 'ringlane init --budget' and '--disk-budget'",
               budget_bytes);
    return false;
}

/* Queues ------------------------------------------------------------------ */

static int compare_ids(const void *id, const void *queue)
{
    uint64_t a = *(const uint64_t *)id;
    uint64_t b = ((const struct loaded_queue *)queue)->id;
    return (a > b) - (a < b);
}

/* By the id that its entries have. NULL if there is none. */
static rlq_queue *find_queue(const struct loader *loader, uint64_t id)
{
    const struct loaded_queue *queue =
        loader->queue_count > 0
            ? bsearch(&id, loader->queues, loader->queue_count, sizeof *queue, compare_ids)
            : NULL;
    return queue != NULL ? queue->handle : NULL;
}

static int create_queue(const struct loader *loader, const struct queue_entry *entry,
                        rlq_queue **out)
{
    rlq_store *store = loader->store;
    struct queue_settings settings = {.id = entry->id,
                                      .is_durable = entry->is_durable != 0,
                                      .alignment = entry->alignment,
                                      .scope = entry->scope,
                                      .role = entry->role,
                                      .exchange_type = entry->exchange_type,
                                      .traits = entry->traits};
    memcpy(settings.name, entry->name, sizeof settings.name);
    if (entry->role == ROLE_GROUP) {
        const rlq_queue *stream = find_queue(loader, entry->scope);
        if (stream == NULL || stream->role != ROLE_STREAM)
            return -EUCLEAN;
        settings.scope = stream->shared->settings.id;
        settings.stream_index = stream->ref.index;
        if (settings.is_durable)
            settings.first_memo = entry->first_memo;
    } else {
        memcpy(settings.label, &entry->first_memo, RLQ_MAX_LABEL_BYTES);
    }

    struct queue_ref ref;
    int rc;
    if (store->log.is_loading)
        rc = catalog_add(store, &settings, &entry->policy, &ref);
    else if ((rc = confirm_prepare(store, &settings)) == 0)
        rc = catalog_create(store, settings, &entry->policy, &ref);
    if (rc == -EEXIST || rc == -EPROTOTYPE)
        return fail(EEXIST,
                    "the store has the name of the %s '%s' in use already; drop that, or import "
                    "into another store",
                    role_noun(settings.role), settings.name);
    return rc != 0 ? rc : handle_attach(store, ref, out);
}

static int add_queue(struct loader *loader, const struct queue_entry *entry)
{
    rlq_store *store = loader->store;
    size_t count = loader->queue_count;
    if ((count > 0 && entry->id <= loader->queues[count - 1].id) ||
        (store->log.is_loading && entry->id >= atomic_load(&store->header->next_position)))
        return -EUCLEAN;
    int rc = ARRAY_RESERVE(loader->queues, loader->queue_capacity, count + 1);
    if (rc != 0)
        return rc;

    if (store->log.is_loading && count > 0)
        raise_to64(&store->header->heap.budget.bytes,
                   round_up(pages_backed_bytes(&store->heap.pages) + QUEUE_ROOM_BYTES, PAGE_BYTES));

    rlq_queue *queue;
    if ((rc = create_queue(loader, entry, &queue)) != 0)
        return rc;

    /* The queue held these messages, even if its limits have been lowered since. */
    queue->policy.limits[GAUGE_MESSAGES] = queue->policy.limits[GAUGE_BYTES] = 0;
    queue->is_loaders = true;
    loader->queues[loader->queue_count++] = (struct loaded_queue){entry->id, queue};
    if (!queue->is_logged)
        return 0;
    queue->journal = loader->lent_journal;
    return journal_of(queue, &loader->lent_journal);
}

/* Records ----------------------------------------------------------------- */

/* A time of 0 stands for none. */
static int64_t time_of(const struct loader *loader, int64_t date_ns)
{
    int64_t time_ns = date_ns - loader->date_offset_ns;
    return time_ns != 0 ? time_ns : 1;
}

static struct parcel parcel_of(const struct loader *loader, const struct record_entry *entry)
{
    bool is_taken = entry->flags & ENTRY_IS_TAKEN;
    const char *payload =
        loader->block != NULL ? loader->block->block.data : entry_note(entry) + entry->note_bytes;
    return (struct parcel){
        .extra = {.id = loader->store->log.is_loading || entry->flags & ENTRY_IN_GROUP ? entry->id
                                                                                       : 0,
                  .expires_ns =
                      entry->expires_at_ns != 0 ? time_of(loader, entry->expires_at_ns) : 0,
                  .deliveries = MIN(entry->deliveries, UINT32_MAX - 2) + is_taken,
                  .header_bytes = entry->header_bytes,
                  .note_bytes = entry->note_bytes,
                  .cause = entry->cause,
                  .is_suspect = (entry->flags & ENTRY_IS_SUSPECT) != 0,
                  .hops = entry->hops,
                  .put_priority = entry->put_priority},
        .put_at_ms = (uint64_t)(entry->put_at_ns / MILLISECOND),
        .lane = entry->lane,
        .size = entry->size,
        .body = payload,
        .headers = payload + entry->size,
        .note = entry_note(entry),
    };
}

/* A stream's history only rises, and may come in more than one memo. */
static int put_memo(rlq_queue *queue, const struct record_entry *entry)
{
    union memo logged;
    memcpy(&logged, entry_note(entry), sizeof logged);
    struct memo_version memo;
    int rc;
    do {
        memo_read(queue, &memo);
        if (queue->role == ROLE_STREAM)
            history_merge(&memo.value.history, &logged.history);
        else
            memo.value = logged;
    } while ((rc = memo_write(queue, &memo)) == SOURCE_GONE);
    return rc;
}

/* Returns false if its destination has gone. */
static bool rebind(const struct loader *loader, struct record_entry *entry)
{
    struct binding_note *note = (struct binding_note *)(entry + 1);
    const rlq_queue *destination =
        entry->note_bytes == sizeof *note ? find_queue(loader, note->destination_id) : NULL;
    if (destination == NULL ||
        destination->role != (note->flags & RLQ_BIND_EXCHANGE ? ROLE_EXCHANGE : ROLE_QUEUE))
        return false;
    note->destination_id = destination->shared->settings.id;
    note->destination_index = destination->ref.index;
    atomic_store(&destination->shared->is_bound, true);
    return true;
}

static bool keep_stamp(rlq_stream *stream, const struct record_entry *entry)
{
    if (entry->note_bytes != sizeof stream->given || entry->place != AT_LANE_END ||
        entry->lane != 0 || entry->flags & ENTRY_IS_TAKEN)
        return false;
    stream->naming = NAMING_KEPT;
    memcpy(&stream->given, entry_note(entry), sizeof stream->given);
    return true;
}

/*
 * Readies a record for its queue's role. It may not belong there, if a repair has made up that
 * queue.
 */
static bool belongs(const struct loader *loader, struct record_entry *entry)
{
    bool is_member = entry->place == AT_PARKING + KIND_MEMBER;
    bool is_in_group = entry->flags & ENTRY_IN_GROUP;
    switch (loader->queue->role) {
    case ROLE_STREAM:
        return entry->place == AT_MEMO ||
               (!is_in_group && keep_stamp(as_stream(loader->queue), entry));
    case ROLE_GROUP:
        return entry->place == AT_MEMO || is_member ||
               (is_in_group && entry_is_message(entry) && entry->lane == 0);
    case ROLE_EXCHANGE:
        return is_member && rebind(loader, entry);
    default:
        return !is_in_group && entry->place <= AT_PARKING + KIND_SCHEDULE;
    }
}

static int run_transfer(struct loader *loader, struct transfer *transfer)
{
    transfer->purpose = FOR_LATER;
    transfer->is_awaited = true;
    int rc;
    do
        if ((rc = limits_draw_memory(transfer->to, CACHE_LINE)) == 0)
            rc = transfer_run(transfer);
    while (make_room(loader, &rc));
    return rc;
}

int loader_flush(struct loader *loader)
{
    struct convoy *convoy = &loader->convoy;
    if (convoy->queue == NULL)
        return 0;
    struct batch batch = {&convoy->first, convoy->bodies, convoy->tally};
    int rc = run_transfer(loader, &(struct transfer){.to = convoy->queue,
                                                     .message = {.parcel = &convoy->first},
                                                     .batch = &batch});
    loader->messages += rc == 0 ? batch_count(&batch) : 0;
    convoy->queue = NULL;
    convoy->tally = (struct tally){0};
    return rc;
}

static int put_record(struct loader *loader, struct record_entry *entry)
{
    struct parcel parcel = parcel_of(loader, entry);
    if (loader->block != NULL)
        body_fill(loader->block, &parcel);

    struct target target = {.parcel = &parcel, .destination = TO_LANE_END};
    if (entry->place >= AT_PARKING)
        target = (struct target){&parcel, TO_PARKING, entry->place - AT_PARKING,
                                 time_of(loader, entry->due_at_ns)};
    else if (entry->place == AT_LANE_FRONT || entry->flags & ENTRY_IS_TAKEN)
        target.destination = TO_LANE_FRONT;
    /* A reboot is seldom a message's fault, so it had one more attempt than the limit. */
    uint64_t max_attempts = loader->queue->policy.max_attempts;
    if (entry->flags & ENTRY_IS_TAKEN && max_attempts != 0 &&
        parcel.extra.deliveries > max_attempts) {
        parcel.extra.cause = RLQ_CAUSE_ABANDONED;
        target = (struct target){&parcel, TO_PARKING, KIND_BURIED, now_ns()};
    }
    if (!vet_record(loader->queue->role, &target))
        return -EUCLEAN;
    if (target.kind == KIND_SCHEDULE &&
        !schedule_shift_note(entry + 1, entry->note_bytes, -loader->date_offset_ns))
        return -EUCLEAN;
    if (kind_time_offset_ns(target.kind) != 0)
        target.due_ns = MIN(target.due_ns, now_ns());

    if (convoy_add(&loader->convoy, loader->queue, &target))
        return 0;
    int rc = loader_flush(loader);
    if (rc != 0 || convoy_add(&loader->convoy, loader->queue, &target))
        return rc;

    struct transfer transfer = {.to = loader->queue, .new_block = loader->block};
    bool is_message = kind_is_message(target.kind);
    *(is_message ? &transfer.message : &transfer.named) = target;
    rc = run_transfer(loader, &transfer);
    loader->block = transfer.new_block;
    loader->messages += rc == 0 && is_message && loader->queue->role != ROLE_GROUP;
    if (rc == 0 && loader->queue->journal != NULL)
        rc = flush_keep_pace(loader->queue->journal);
    if (rc == -ERANGE) /* Only a repair can leave a stream's entries out of order. */
        return loader->store->log.is_loading ? 0 : -EUCLEAN;
    return rc == NAME_TAKEN ? -EUCLEAN : rc;
}

/* Payloads in blocks ---------------------------------------------------------- */

/* An import's queues are in use, so only the loader's own share is sure to last. */
struct shared_body {
    struct map_link link; /* By the id that its entries have. */
    uint64_t bytes;
    struct block own;
    struct pin *pin;     /* NULL in a recovery, whose death would discard the whole memory. */
    struct block latest; /* Of its shares, to spare a search for a free word. */
};

static int new_block(struct loader *loader, const struct record_entry *entry)
{
    int rc;
    do
        rc = body_new(loader->queue, entry_payload_bytes(entry), &loader->block);
    while (make_room(loader, &rc));
    return rc;
}

/* These come before the messages, so which queues will be deep is not known yet. */
static int new_shared_block(struct loader *loader, uint64_t bytes, struct pin **out)
{
    struct pins *pins = &loader->journal->pins;
    loader->shared_bytes += bytes;
    if (loader->shared_bytes > store_budget_bytes(loader->store) / 2 &&
        backlog_has_room(loader->store, bytes)) {
        pins->disk.allocate = backlog_allocate;
        int rc = pin_new_block(pins, bytes, HEAP_SHARED, out);
        pins->disk.allocate = NULL;
        if (rc == 0)
            return 0;
    }
    int rc;
    do
        rc = pin_new_block(pins, bytes, HEAP_SHARED, out);
    while (make_room(loader, &rc));
    return rc;
}

static int begin_body(struct loader *loader, const struct record_entry *entry)
{
    if (map_find(&loader->shared_bodies, entry->id, NULL) != NULL)
        return -EUCLEAN;
    int rc = loader->journal == NULL ? journal_attach(loader->store, &loader->journal) : 0;
    if (rc != 0 || (rc = handle_ensure_pins(loader->journal)) != 0)
        return rc;

    struct pins *pins = &loader->journal->pins;
    uint64_t bytes = entry_payload_bytes(entry);
    struct pin *pin;
    if ((rc = new_shared_block(loader, round_up(bytes, PAGE_BYTES), &pin)) != 0)
        return rc;
    struct shared_body *body = map_add(&loader->shared_bodies, entry->id, sizeof *body);
    if (body == NULL) {
        pin_free_block(pins, pin);
        return -ENOMEM;
    }

    body->bytes = bytes;
    body->own = body->latest = pin->block;
    loader->payload = pin->block.data;
    if (loader->store->log.is_loading)
        pin_forget_block(pins, pin);
    else
        body->pin = pin;
    return 0;
}

static int finish_body(struct loader *loader, const struct record_entry *entry)
{
    const struct shared_body *body = map_find(&loader->shared_bodies, entry->id, NULL);
    struct span_label label = {entry->id, (uint32_t)body->bytes};
    if (loader->store->log.is_loading) {
        heap_set_label(&loader->store->heap, body->own.ref, label);
        return 0;
    }
    int rc = bodies_log_new(loader->journal, body->own, label.bytes);
    (void)make_room(loader, &rc);
    return rc != 0 ? rc : flush_keep_pace(loader->journal);
}

static void let_go_of_body(void *item, void *journal)
{
    const struct shared_body *body = item;
    struct pins *pins = &((rlq_queue *)journal)->pins;
    if (body->pin != NULL)
        pin_free_block(pins, body->pin);
    else
        heap_free(pins->heap, body->own.ref);
}

/* A publisher leaves enough words, but another process may be in the way. Then this is a copy. */
static int share_body(struct loader *loader, const struct record_entry *entry)
{
    struct shared_body *body = map_find(&loader->shared_bodies, entry_body_id(entry), NULL);
    if (body == NULL || body->bytes != entry_payload_bytes(entry))
        return -EUCLEAN;
    int rc = body_share(loader->queue, body->latest, &loader->block);
    if (rc == 0 && loader->block == NULL)
        rc = body_share(loader->queue, body->own, &loader->block);
    if (rc == 0 && loader->block != NULL)
        body->latest = loader->block->block;
    else if (rc == 0 && (rc = new_block(loader, entry)) == 0)
        memcpy(loader->block->block.data, body->own.data, body->bytes);
    return rc;
}

/* Once its payload has come. */
static int finish_record(struct loader *loader, struct record_entry *entry)
{
    int rc = 0;
    loader->payload = NULL;
    bool is_kept = entry->place != AT_BODY && belongs(loader, entry);
    if (entry->place == AT_BODY)
        rc = finish_body(loader, entry);
    else if (is_kept)
        rc = entry->place == AT_MEMO ? put_memo(loader->queue, entry) : put_record(loader, entry);

    /* After a reboot an auto-delete exchange also follows a destination that has gone. */
    if (rc == 0 && entry->place != AT_BODY && loader->queue->role == ROLE_EXCHANGE &&
        (is_kept || loader->store->log.is_loading))
        rc = lifetime_note_user(loader->queue);
    if (loader->block != NULL)
        body_free(loader->queue, loader->block);
    loader->block = NULL;
    return rc;
}

static int add_record(struct loader *loader, struct record_entry *entry)
{
    if (entry->place != AT_BODY && (loader->queue = find_queue(loader, entry->queue)) == NULL)
        return -EUCLEAN;
    if (!(entry->flags & ENTRY_HAS_PARTS)) {
        int rc = entry->flags & ENTRY_SHARES_BODY ? share_body(loader, entry) : 0;
        return rc != 0 ? rc : finish_record(loader, entry);
    }

    memcpy(&loader->record, entry, entry->head.bytes);
    loader->bytes_come = 0;
    if (entry->place == AT_BODY)
        return begin_body(loader, entry);
    int rc = new_block(loader, entry);
    if (rc == 0)
        loader->payload = loader->block->block.data;
    return rc;
}

static int add_part(struct loader *loader, const struct part_entry *part)
{
    struct record_entry *record = &loader->record.entry;
    size_t bytes = part->head.bytes - sizeof *part;
    if (part->offset != loader->bytes_come || part->offset + bytes > entry_payload_bytes(record))
        return -EUCLEAN;
    memcpy(loader->payload + part->offset, part + 1, bytes);
    loader->bytes_come += bytes;
    return loader->bytes_come == entry_payload_bytes(record) ? finish_record(loader, record) : 0;
}

int loader_add(struct log_entry *entry, void *context)
{
    struct loader *loader = context;
    if (loader->payload != NULL)
        return entry->type == ENTRY_PART ? add_part(loader, (const struct part_entry *)entry)
                                         : -EUCLEAN;
    if (entry->type == ENTRY_QUEUE)
        return add_queue(loader, (const struct queue_entry *)entry);
    return entry->type == ENTRY_RECORD ? add_record(loader, (struct record_entry *)entry)
                                       : -EUCLEAN;
}

void loader_end(struct loader *loader, bool undo)
{
    if (loader->block != NULL)
        body_free(loader->queue, loader->block);
    for (size_t i = 0; i < loader->queue_count; i++) {
        rlq_queue *queue = loader->queues[i].handle;
        limits_forget_credit(queue->shared);
        lifetime_restart(queue);
        if (undo)
            drop_with_handle(queue);
        if (queue->journal == loader->lent_journal)
            queue->journal = NULL;
        handle_detach(queue);
    }
    handle_detach(loader->lent_journal);
    free(loader->queues);
    map_each(&loader->shared_bodies, let_go_of_body, loader->journal);
    map_clear(&loader->shared_bodies);
    handle_detach(loader->journal);
}

#include "core/wal/load.h"

#include "core/body.h"
#include "core/catalog.h"
#include "core/drop.h"
#include "core/limits.h"
#include "core/schedule.h"
#include "core/transfer.h"
#include "core/wal/confirm.h"
#include "core/wal/flush.h"

#include <ringlane/jobs.h>

#include <inttypes.h>
#include <stdlib.h>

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
               "the messages do not fit in the store's budget of %" PRIu64 " bytes; raise it with "
               "'ringlane init --budget'",
               budget_bytes);
    return false;
}

/* Queues ------------------------------------------------------------------ */

static int create_queue(rlq_store *store, const struct queue_entry *entry, rlq_queue **out)
{
    struct queue_settings settings = {
        .id = entry->id, .is_durable = entry->is_durable != 0, .alignment = entry->alignment};
    memcpy(settings.name, entry->name, sizeof settings.name);

    struct queue_ref ref;
    int rc;
    if (store->log.is_loading)
        rc = catalog_add(store, &settings, &entry->policy, &ref);
    else if ((rc = confirm_prepare(store, &settings)) == 0)
        rc = catalog_create(store, settings, &entry->policy, &ref);
    if (rc == -EEXIST)
        return fail(
            EEXIST,
            "the store has a queue named '%s' already; drop it, or import into another store",
            settings.name);
    return rc != 0 ? rc : handle_attach(store, ref, out);
}

static int add_queue(struct loader *loader, const struct queue_entry *entry)
{
    size_t count = loader->queue_count;
    if (count > 0 && entry->id <= loader->queues[count - 1].id)
        return -EUCLEAN;
    if (powerof2(count)) {
        struct loaded_queue *queues =
            reallocarray(loader->queues, MAX(2 * count, (size_t)1), sizeof *queues);
        if (queues == NULL)
            return fail(ENOMEM, "out of memory for a list of queues");
        loader->queues = queues;
    }

    /* A queue and its first handle take a few kilobytes. */
    rlq_store *store = loader->store;
    uint64_t least_bytes =
        MIN_BUDGET_BYTES / 2 + count * (sizeof(struct queue) + sizeof(struct holder) + 16);
    if (store->log.is_loading && count > 0)
        raise_to64(&store->header->heap.budget.bytes, round_up(least_bytes, PAGE_BYTES));

    rlq_queue *queue;
    int rc = create_queue(store, entry, &queue);
    if (rc != 0)
        return rc;

    /* The queue held these messages, even if its limits have been lowered since. */
    queue->policy.limits[GAUGE_MESSAGES] = queue->policy.limits[GAUGE_BYTES] = 0;
    queue->policy.limits[GAUGE_MEMORY] = RLQ_UNLIMITED;
    loader->queues[loader->queue_count++] = (struct loaded_queue){entry->id, queue};
    return 0;
}

static int compare_ids(const void *id, const void *queue)
{
    uint64_t a = *(const uint64_t *)id;
    uint64_t b = ((const struct loaded_queue *)queue)->id;
    return (a > b) - (a < b);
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
        .extra = {.id = loader->store->log.is_loading ? entry->id : 0,
                  .expires_ns =
                      entry->expires_at_ns != 0 ? time_of(loader, entry->expires_at_ns) : 0,
                  .deliveries = MIN(entry->deliveries, UINT32_MAX - 2) + is_taken,
                  .header_bytes = entry->header_bytes,
                  .note_bytes = entry->note_bytes,
                  .cause = entry->cause,
                  .is_suspect = (entry->flags & ENTRY_IS_SUSPECT) != 0,
                  .hops = entry->hops},
        .put_at_ms = (uint64_t)(entry->put_at_ns / MILLISECOND),
        .lane = entry->lane,
        .size = entry->size,
        .body = payload,
        .headers = payload + entry->size,
        .note = entry_note(entry),
    };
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
    if (target.kind == KIND_SCHEDULE &&
        !schedule_shift_note(entry + 1, entry->note_bytes, -loader->date_offset_ns))
        return -EUCLEAN;
    if (target.kind == KIND_BURIED)
        target.due_ns = MIN(target.due_ns, now_ns());

    struct transfer transfer = {
        .to = loader->queue, .new_block = loader->block, .purpose = FOR_LATER, .is_awaited = true};
    bool is_message = kind_is_message(target.kind);
    *(is_message ? &transfer.message : &transfer.named) = target;
    int rc;
    do
        rc = transfer_run(&transfer);
    while (make_room(loader, &rc));
    loader->block = transfer.new_block;
    loader->messages += rc == 0 && is_message;
    if (rc == 0 && loader->queue->journal != NULL)
        rc = flush_keep_pace(loader->queue->journal);
    return rc == NAME_TAKEN ? -EUCLEAN : rc;
}

static int add_record(struct loader *loader, struct record_entry *entry)
{
    const struct loaded_queue *queue =
        loader->queue_count > 0 ? bsearch(&entry->queue, loader->queues, loader->queue_count,
                                          sizeof *queue, compare_ids)
                                : NULL;
    if (queue == NULL)
        return -EUCLEAN;
    loader->queue = queue->handle;
    if (!(entry->flags & ENTRY_HAS_PARTS))
        return put_record(loader, entry);

    memcpy(&loader->record, entry, entry->head.bytes);
    loader->bytes_come = 0;
    int rc;
    do
        rc = body_new(loader->queue, entry_payload_bytes(entry), &loader->block);
    while (make_room(loader, &rc));
    return rc;
}

static int add_part(struct loader *loader, const struct part_entry *part)
{
    struct record_entry *record = &loader->record.entry;
    size_t bytes = part->head.bytes - sizeof *part;
    if (part->offset != loader->bytes_come || part->offset + bytes > entry_payload_bytes(record))
        return -EUCLEAN;
    memcpy(loader->block->block.data + part->offset, part + 1, bytes);
    loader->bytes_come += bytes;
    return loader->bytes_come == entry_payload_bytes(record) ? put_record(loader, record) : 0;
}

int loader_add(struct log_entry *entry, void *context)
{
    struct loader *loader = context;
    if (loader->block != NULL)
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
        if (undo)
            drop_with_handle(queue);
        handle_detach(queue);
    }
    free(loader->queues);
}

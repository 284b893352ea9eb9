#include "tests/crash/snapshot.h"

#include "core/catalog.h"
#include "core/each.h"
#include "core/exchange/binding.h"
#include "core/policy.h"
#include "core/schedule.h"
#include "tests/crash/desk.h"
#include "tests/crash/require.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A real clock may be read on either side of a long wait for the processor. */
#define DATE_TOLERANCE_NS SECOND

struct listing {
    struct snapshot *snapshot;
    struct queue_settings settings;
    struct policy policy;
    uint32_t ready;
};

static struct fact *add_fact(struct snapshot *snapshot)
{
    if (powerof2(snapshot->count))
        snapshot->facts =
            reallocarray(snapshot->facts, 2 * snapshot->count + 1, sizeof *snapshot->facts);
    REQUIRE(snapshot->facts != NULL, "out of memory");
    struct fact *fact = &snapshot->facts[snapshot->count++];
    *fact = (struct fact){0};
    return fact;
}

static uint64_t note_hash(const struct source *record)
{
    uint64_t note[MAX_NOTE_BYTES / sizeof(uint64_t)];
    size_t bytes = record->parcel.extra.note_bytes;
    memcpy(note, record->parcel.note, bytes);
    if (record->queue->shared->settings.role == ROLE_EXCHANGE)
        bytes = offsetof(struct binding_note, destination_index); /* A reboot changes that. */
    if (record->place == PLACE_PARKED && record->kind == KIND_SCHEDULE)
        schedule_shift_note(note, bytes, -record->bay.due_ns);
    return hash_bytes(note, bytes);
}

/* A binding to an owned queue is not logged, and one to a dropped queue is as good as gone. */
static bool is_lasting_binding(const struct source *record)
{
    rlq_store *store = record->queue->store;
    struct binding_note note;
    struct queue_ref destination;
    memcpy(&note, record->parcel.note, sizeof note);
    return catalog_find_id(store, note.destination_index, note.destination_id, &destination) &&
           store_queue(store, destination.index)->settings.owner == NO_CLIENT;
}

static int add_record(struct source *record, void *context)
{
    static const char *const kinds[KINDS] = {"delayed",  "buried",  "key",
                                             "schedule", "pending", "member"};
    struct listing *listing = context;
    const struct parcel *parcel = &record->parcel;
    bool is_parked = record->place == PLACE_PARKED;

    /* The end of a key is not logged, so a brief one may be on either side alone. */
    if (is_parked && record->kind == KIND_DEDUP_KEY &&
        listing->policy.dedup_window_ns <= JOB_TIME_NS)
        return 0;
    if (listing->settings.role == ROLE_EXCHANGE && !is_lasting_binding(record))
        return 0;

    /* A sort is not logged, since the next take makes it again. */
    bool has_place = !is_parked && listing->snapshot->has_order &&
                     !(record->queue->sorts_returns && parcel->extra.deliveries > 0);
    struct fact *fact = add_fact(listing->snapshot);
    const char *state = record->place == PLACE_READY ? "ready" : "taken";
    (void)snprintf(fact->text, sizeof fact->text,
                   "%.16s: %s %u, id %" PRIu64 ", lane %u, %u deliveries, cause %u, suspect %u, "
                   "%u hops, put at %" PRIu64 ", %u bytes %" PRIx64 ", note %" PRIx64,
                   listing->settings.name, is_parked ? kinds[record->kind] : state,
                   has_place ? ++listing->ready : 0, parcel->extra.id, parcel->lane,
                   parcel->extra.deliveries, parcel->extra.cause, parcel->extra.is_suspect,
                   parcel->extra.hops, parcel->put_at_ms, parcel->size,
                   (uint64_t)hash_bytes(parcel->body, parcel->size + parcel->extra.header_bytes),
                   note_hash(record));
    if (is_parked && kind_time_offset_ns(record->kind) == 0)
        fact->due_date_ns = date_of(bay_time_ns(&record->bay));
    if (parcel->extra.expires_ns != 0)
        fact->expiry_date_ns = date_of(parcel->extra.expires_ns);
    return 0;
}

static bool is_brief(const char *name)
{
    return strncmp(name, BRIEF_PREFIX, strlen(BRIEF_PREFIX)) == 0;
}

/* A creation or a change of options is logged first, so one that was cut short may yet happen. */
static void add_queue(struct listing *listing)
{
    struct policy policy = listing->policy;
    if (the_ledger->creations_in_flight > 0 && is_brief(listing->settings.name))
        return;
    if (the_ledger->changes_in_flight > 0)
        policy.backoff_ns = policy.max_backoff_ns = 0;

    struct fact *fact = add_fact(listing->snapshot);
    (void)snprintf(fact->text, sizeof fact->text,
                   "%.16s: a %s, id %" PRIu64 ", scope %" PRIu64
                   ", durable %u, alignment %u, type %u, options %" PRIx64,
                   listing->settings.name, role_noun(listing->settings.role), listing->settings.id,
                   listing->settings.scope, listing->settings.is_durable,
                   listing->settings.alignment, listing->settings.exchange_type,
                   (uint64_t)hash_bytes(&policy, sizeof policy));
}

static void add_position(struct listing *listing, rlq_queue *group)
{
    struct memo_version memo;
    memo_read(group, &memo);
    const struct position *position = &memo.value.position;
    if (position->after.ms == 0 && is_brief(listing->settings.name))
        return;
    struct fact *fact = add_fact(listing->snapshot);
    (void)snprintf(fact->text, sizeof fact->text,
                   "%.16s: a position after %" PRIu64 "-%" PRIu64 ", %" PRIu64 " read, in all %x",
                   listing->settings.name, position->after.ms, position->after.sequence,
                   position->number, hash_bytes(position, sizeof *position));
}

struct stream_listing {
    struct snapshot *snapshot;
    rlq_store *store;
};

static int add_stream(const rlq_stream_stats *stats, void *context)
{
    const struct stream_listing *listing = context;
    const rlq_stream_history *history = &stats->history;
    if (stats->flags & RLQ_STREAM_MEMORY || history->entries_added == 0)
        return 0;
    struct fact *fact = add_fact(listing->snapshot);
    (void)snprintf(fact->text, sizeof fact->text,
                   "%.16s: a history to %" PRIu64 "-%" PRIu64 ", number %" PRIu64 ", in all %x",
                   stats->name, history->last_id.ms, history->last_id.sequence,
                   history->entries_added, hash_bytes(history, sizeof *history));

    rlq_stream *stream;
    REQUIRE_OK(rlq_stream_open(listing->store, stats->name, NULL, &stream));
    rlq_entry entry;
    while (REQUIRE_OK_OR(-EAGAIN, rlq_stream_read(stream, 0, &entry, 1, &(size_t){0})) == 0) {
        fact = add_fact(listing->snapshot);
        (void)snprintf(fact->text, sizeof fact->text,
                       "%.16s: entry %" PRIu64 "-%" PRIu64 ", number %" PRIu64 ", %zu bytes %x",
                       stats->name, entry.id.ms, entry.id.sequence, entry.number, entry.size,
                       hash_bytes(entry.data, entry.size));
    }
    rlq_stream_close(stream);
    return 0;
}

static int compare_facts(const void *left, const void *right)
{
    return strcmp(((const struct fact *)left)->text, ((const struct fact *)right)->text);
}

struct snapshot snapshot_take(rlq_store *store, bool has_order)
{
    struct snapshot snapshot = {.has_order = has_order};

    /* First, since reading a stream may run the timers of any queue. */
    REQUIRE_OK(rlq_list_streams(store, add_stream, &(struct stream_listing){&snapshot, store}));
    FOR_EACH_QUEUE (ref, store) {
        struct listing listing = {.snapshot = &snapshot};
        if (!catalog_read_settings(store, ref, &listing.settings) ||
            listing.settings.owner != NO_CLIENT)
            continue;
        policy_read(store_queue(store, ref.index), &listing.policy);
        add_queue(&listing);
        if (!listing.settings.is_durable || listing.settings.role == ROLE_STREAM)
            continue;

        rlq_queue *queue;
        REQUIRE_OK(handle_attach(store, ref, &queue));
        REQUIRE_OK(each_message(queue, ALL_STATES | NAMED_RECORDS | IN_ANY_ORDER, UINT64_MAX,
                                add_record, &listing));
        if (listing.settings.role == ROLE_GROUP)
            add_position(&listing, queue);
        handle_detach(queue);
    }

    /* A last fact, so that two lists differ before either ends. */
    strcpy(add_fact(&snapshot)->text, "~ nothing more");
    qsort(snapshot.facts, snapshot.count, sizeof *snapshot.facts, compare_facts);
    return snapshot;
}

void snapshot_require(struct snapshot *before, rlq_store *store)
{
    struct snapshot after = snapshot_take(store, before->has_order);
    for (size_t i = 0; i < MIN(before->count, after.count); i++) {
        const struct fact *was = &before->facts[i];
        const struct fact *is = &after.facts[i];
        REQUIRE(compare_facts(was, is) == 0, "the memory had \"%s\" where the log has \"%s\"",
                was->text, is->text);
        REQUIRE(llabs(was->due_date_ns - is->due_date_ns) < DATE_TOLERANCE_NS &&
                    llabs(was->expiry_date_ns - is->expiry_date_ns) < DATE_TOLERANCE_NS,
                "the log has other times for \"%s\"", was->text);
    }
    free(before->facts);
    free(after.facts);
}

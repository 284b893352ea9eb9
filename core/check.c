/*
 * Verifying a store that may be in use.
 *
 * The shape of the heap and of every ring can be checked at any time. Counts and
 * leaks can be judged only in a queue that nobody else touches, so that verdict
 * is kept only if the queue was closed before the walk and is unchanged after.
 */
#include "core/backlog/file.h"
#include "core/backlog/paging.h"
#include "core/catalog.h"
#include "core/holder.h"
#include "core/lanes.h"
#include "core/signposts.h"
#include "core/source.h"
#include "core/stats.h"
#include "core/stream/finger.h"
#include "core/summary.h"
#include "core/sweep.h"
#include "core/wal/recovery.h"

#include <ringlane/admin.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MISLEADING "its segments would mislead a search by id"

struct audit {
    bool unused; /* Nobody had it open when we began. */
    struct queue_ref ref;
    struct totals before;
    struct summary summary;
    uint64_t attachments;

    struct tally found;
    uint64_t on_disk;
    uint64_t parked[KINDS];
    uint64_t unindexed;
    uint64_t blocks_reached;
    uint64_t blocks_owned;
    uint64_t bodies_lost;
};

struct checker {
    rlq_store *store;
    void (*report)(const char *fault, void *context);
    void *context;
    uint64_t faults;
    struct audit *audits; /* By catalog index. */
    uint32_t queue_count;
    int obstacle; /* Why some queue could not be examined. */
};

static __attribute__((format(printf, 2, 3))) void fault(struct checker *checker, const char *format,
                                                        ...)
{
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);

    checker->faults++;
    if (checker->report != NULL)
        checker->report(sentence, checker->context);
}

static void count_record(const struct heap *heap, const struct parcel *parcel,
                         const struct pin *holder, bool parked, bool is_message,
                         struct audit *audit)
{
    audit->on_disk += parcel_disk_footprint(parcel, holder->block.ref, parked);
    audit->found.of[GAUGE_MESSAGES] += is_message;
    audit->found.of[GAUGE_BYTES] += is_message ? parcel->size : 0;
    audit->found.of[GAUGE_MEMORY] += parcel_footprint(parcel, parked);
    if (parcel->block == 0)
        return;

    enum block_state state =
        block_state(atomic_load(block_word(heap, parcel->block)), parcel->block);
    audit->blocks_reached++;
    audit->bodies_lost += (state != BLOCK_PRIVATE && state != BLOCK_LINKED) ||
                          heap_locate(heap, parcel->block).bytes != parcel->block_bytes;
}

/* `signposts` is NULL in a stream. */
static const char *check_record(const struct heap *heap, const struct cursor *at, uint32_t span,
                                struct signposts_audit *signposts, struct audit *audit)
{
    if (!cursor_fits(at, span))
        return "a message does not fit its cell";
    struct parcel parcel;
    parcel_read(heap, cursor_cell(at), position_of(cursor_segment(at), at->offset), 0, &parcel);
    if (parcel.block != 0 && !block_is_in_range(heap, parcel.block))
        return "a message's body is outside the heap";
    if (!parcel_is_sound(heap, &parcel, cursor_cell(at)))
        return "a message does not fit its cell";
    if (signposts != NULL && !signposts_check_id(signposts, at->pin, parcel.extra.id))
        return MISLEADING;
    count_record(heap, &parcel, at->pin, false, true, audit);
    return NULL;
}

struct inspection {
    rlq_queue *queue;
    struct audit *audit;
};

static bool is_same_bay(const struct bay *bay, void *context)
{
    return bay->address == *(const uint64_t *)context;
}

static int check_bay(const struct bay *bay, void *context)
{
    const struct inspection *inspection = context;
    rlq_queue *queue = inspection->queue;
    struct audit *audit = inspection->audit;
    struct source source;
    int rc = source_from_bay(queue, bay, &source);
    if (rc != 0)
        return MIN(rc, 0);
    count_record(queue->pins.heap, &source.parcel, bay->slab, true, kind_is_message(source.kind),
                 audit);
    audit->parked[source.kind]++;

    struct bay found;
    uint64_t address = bay->address;
    if (parking_find(&queue->lot, load_relaxed(&source.copy->word), is_same_bay, &address, &found))
        pin_unuse(&queue->pins, found.slab);
    else
        audit->unindexed++;
    audit->unindexed += bay->due_ns < MIN(atomic_load(&queue->shared->next_due_ns), FAR_NS);
    audit->unindexed += !parking_is_siftable(&queue->lot, bay);
    return 0;
}

/* Sets *sealed if the segment has ended. */
static const char *check_segment(const struct heap *heap, struct pin *pin,
                                 struct signposts_audit *signposts, struct audit *audit,
                                 bool *sealed)
{
    if (pin->block.bytes < MIN_BLOCK_BYTES || pin->block.bytes > MAX_SEGMENT_BYTES)
        return "a segment has an impossible size";

    for (struct cursor at = {pin, FIRST_CELL};;) {
        uint64_t word = atomic_load(cursor_word(&at));
        *sealed = word == CELL_SEALED;
        if (word == CELL_EMPTY || *sealed)
            return signposts == NULL || signposts_check_segment(signposts, pin) ? NULL : MISLEADING;
        if (cell_state(word) == CELL_EMPTY || cell_state(word) > CELL_LOST ||
            cell_state(word) == CELL_SEALED || cell_span(word) == 0 ||
            !cursor_fits(&at, cell_span(word)))
            return "a cell leads outside its segment";

        uint32_t span = label_span(cell_ready_label(cursor_cell(&at), word));
        if (span == 0 && cell_state(word) == CELL_READY)
            return "a message has no length";
        const char *problem = span != 0 ? check_record(heap, &at, span, signposts, audit) : NULL;
        if (problem != NULL)
            return problem;
        at.offset += span != 0 ? span : cell_span(word);
    }
}

static const char *check_ring(rlq_queue *queue, struct ring *ring, struct audit *audit)
{
    struct pins *pins = &queue->pins;
    block_ref head = atomic_load(&ring->head);
    uint64_t position = 0;
    struct signposts_audit seen = {0};
    struct signposts_audit *signposts = queue->role != ROLE_STREAM ? &seen : NULL;

    for (block_ref segment = head; segment != 0;) {
        /* It is no fault if consumers have overtaken us, or a link is still being made. */
        struct pin *pin = pin_borrow(pins, segment);
        if (pin == NULL) {
            bool pending =
                block_is_in_range(pins->heap, segment) && block_is_allocated(pins->heap, segment);
            return pending || atomic_load(&ring->head) != head ? NULL : "a segment is missing";
        }

        bool sealed = false;
        struct segment *header = (struct segment *)pin->block.data;
        const char *problem = NULL;
        if (queue->ref.index == JOURNAL_INDEX) /* Its cells are no records. */
            sealed = true;
        else if (paging_fetch_segment(queue, pin) != 0)
            problem = "a segment on disk cannot be read";
        else
            problem = check_segment(pins->heap, pin, signposts, audit, &sealed);
        if (problem == NULL && header->first_position < position)
            problem = "its segments are out of order";
        position = problem == NULL ? header->first_position + 1 : 0;
        segment = sealed ? atomic_load(&header->next) : 0;
        audit->blocks_reached++;
        pin_unuse(pins, pin);
        if (problem != NULL)
            return problem;
    }
    return NULL;
}

static void check_queue(struct checker *checker, struct queue_ref ref)
{
    rlq_store *store = checker->store;
    struct queue *shared = store_queue(store, ref.index);
    struct audit *audit = &checker->audits[ref.index];
    audit->ref = ref;
    audit->attachments = summary_attachments(store, ref.index) + 1; /* With our own. */
    audit->unused = queue_totals(store, ref.index).handles == 0;
    audit->before = queue_totals(store, ref.index);
    (void)summary_read(store, ref, &audit->summary);

    struct queue_settings settings;
    rlq_queue *queue;
    int rc =
        catalog_read_settings(store, ref, &settings) ? handle_attach(store, ref, &queue) : -EIDRM;
    if (rc < 0) {
        audit->unused = false;
        if (rc == -ENOSPC || rc == -ENOMEM)
            checker->obstacle = rc;
        else if (rc != -EIDRM)
            fault(checker, "queue '%s' cannot be opened: %s", settings.name, error_sentence());
        return;
    }

    if (catalog_detail_for(&settings) != bit_field(ref.live_word, 32, 32))
        fault(checker, "queue '%s' has a damaged name", settings.name);

    const char *problem = NULL;
    audit->blocks_reached += atomic_load(&shared->ring_table) != 0;
    for (uint32_t number = 0; problem == NULL && number < rings_in_use(shared); number++) {
        struct ring *ring = roster_ring(&queue->pins.roster, &store->heap, number);
        problem = ring != NULL ? check_ring(queue, ring, audit) : "its lanes are missing";
    }
    if (problem == NULL && parking_visit(&queue->lot, check_bay, &(struct inspection){queue, audit},
                                         &audit->blocks_reached) != 0)
        problem = "a delayed or buried message does not fit its bay";
    if (problem == NULL && queue->role == ROLE_STREAM && !finger_verify_ids(queue))
        problem = "its entries' ids are out of order";
    if (problem != NULL) {
        fault(checker, "queue '%s' is damaged: %s", settings.name, problem);
        audit->unused = false;
    }
    handle_detach(queue);
}

static void count_block(block_ref ref, uint64_t word, void *context)
{
    struct checker *checker = context;
    rlq_store *store = checker->store;
    uint32_t id = block_owner(word);
    uint64_t owner = id < table_used(&store->holders) ? holder_word(store, id) : HOLDER_FREE;

    struct queue_ref queue;
    if (holder_live_queue(store, owner, &queue) && queue.index < checker->queue_count)
        checker->audits[queue.index].blocks_owned++;
    else if (holder_is_unattached(store, owner) &&
             atomic_load(block_word(&store->heap, ref)) == word)
        fault(checker, "a block in page %u belongs to no queue", block_page(ref));
}

static void judge(struct checker *checker, const struct audit *audit)
{
    rlq_store *store = checker->store;
    struct queue_settings settings;
    if (!audit->unused || summary_attachments(store, audit->ref.index) != audit->attachments ||
        !catalog_read_settings(store, audit->ref, &settings))
        return;

    const char *name = settings.name;
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        int64_t counted =
            (int64_t)(audit->before.of[COUNT_IN + gauge] - audit->before.of[COUNT_OUT + gauge]);
        if (counted != (int64_t)audit->found.of[gauge])
            fault(checker, "queue '%s' counts %" PRId64 " %s but holds %" PRIu64, name, counted,
                  gauge_unit(gauge), audit->found.of[gauge]);
        else if (audit->summary.held.of[gauge] != audit->found.of[gauge])
            fault(checker, "queue '%s' has a wrong summary of its %s", name, gauge_unit(gauge));
    }
    if (memcmp(audit->parked, &audit->before.of[COUNT_PARKED], sizeof audit->parked) != 0)
        fault(checker, "queue '%s' miscounts its delayed or buried messages, keys or schedules",
              name);
    if (audit->on_disk != audit->before.of[COUNT_ON_DISK])
        fault(checker, "queue '%s' miscounts what it has on disk", name);
    if (audit->unindexed != 0)
        fault(checker, "queue '%s' cannot find %" PRIu64 " of its records by id, time or rank",
              name, audit->unindexed);
    if (audit->before.leases != 0 || audit->before.draft_bytes != 0)
        fault(checker, "queue '%s' counts leases or drafts, but has no handle", name);
    if (audit->bodies_lost != 0)
        fault(checker, "queue '%s' has lost the bodies of %" PRIu64 " messages", name,
              audit->bodies_lost);
    if (audit->blocks_owned != audit->blocks_reached)
        fault(checker, "queue '%s' owns %" PRIu64 " blocks but uses %" PRIu64, name,
              audit->blocks_owned, audit->blocks_reached);
}

int rlq_check(rlq_store *store, void (*report)(const char *fault, void *context), void *context)
{
    int rc = store_check_handle(store);
    if (rc < 0)
        return rc;

    struct checker checker = {.store = store,
                              .report = report,
                              .context = context,
                              .queue_count = table_used(&store->queues)};
    uint32_t page;
    const struct heap *heaps[] = {&store->heap, store->heap.disk};
    if (backlog_check_thoroughly(store) != 0) {
        fault(&checker, "%s", error_sentence());
        return fail(EUCLEAN, "the store's backlog on disk is damaged");
    }
    for (size_t i = 0; i < LENGTH(heaps); i++) {
        const char *problem = heap_verify(heaps[i], &page);
        const char *where = heap_is_on_disk(heaps[i]) ? " on disk" : "";
        if (problem != NULL) {
            fault(&checker, "page %u%s %s", page, where, problem);
            return fail(EUCLEAN, "the store's heap is damaged: page %u%s %s", page, where, problem);
        }
    }

    checker.audits = calloc(checker.queue_count + 1, sizeof *checker.audits);
    if (checker.audits == NULL)
        return fail(ENOMEM, "out of memory for checking the store");
    sweep(store);

    for (uint32_t index = 0; index < checker.queue_count; index++) {
        struct queue_ref ref;
        if (catalog_read(store, index, &ref))
            check_queue(&checker, ref);
    }
    for (size_t i = 0; i < LENGTH(heaps); i++)
        heap_scan(heaps[i], count_block, &checker);
    for (uint32_t index = 0; index < checker.queue_count; index++)
        judge(&checker, &checker.audits[index]);
    free(checker.audits);
    rc = recovery_check_log(store);
    if (rc == -EUCLEAN || rc == -EPROTO)
        fault(&checker, "%s", error_sentence());
    else if (rc != 0 && checker.faults == 0)
        return rc;

    if (checker.faults > 0)
        return fail(EUCLEAN, "the store at %s has %" PRIu64 " faults", store->dir.path,
                    checker.faults);
    if (checker.obstacle != 0)
        return fail(-checker.obstacle,
                    "no fault was found, but there was no room to open every queue");
    return 0;
}

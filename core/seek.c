#include "core/seek.h"

#include "core/backlog/paging.h"
#include "core/holdings.h"
#include "core/lanes.h"
#include "core/signposts.h"

#include <inttypes.h>

#define FOUND 1

void seek_begin(rlq_queue *queue, uint64_t id)
{
    atomic_store(&queue->holder->seek_disturbed, false);
    atomic_fetch_add(&queue->shared->seekers, 1);
    CRASH_POINT("seek.counted");
    atomic_store(&queue->holder->seeking, id);
    CRASH_POINT("seek.posted");
}

bool seek_end(struct queue *queue, struct holder *holder)
{
    if (atomic_exchange(&holder->seeking, 0) != 0)
        atomic_fetch_sub(&queue->seekers, 1);
    return !atomic_load(&holder->seek_disturbed);
}

void seek_disturb(rlq_queue *queue, uint64_t id)
{
    if (atomic_load(&queue->shared->seekers) == 0)
        return;
    FOR_EACH_BOARD (other, &queue->pins.roster) {
        struct holder *holder = store_holder(queue->store, other);
        if (atomic_load(&holder->seeking) == id)
            atomic_store(&holder->seek_disturbed, true);
    }
}

static uint64_t first_position_of(const struct pin *segment)
{
    return ((const struct segment *)segment->block.data)->first_position;
}

/*
 * The next segment is gone if consumers have overtaken us, and unready if it is still being linked.
 */
static struct pin *step_to_next(struct pins *pins, struct ring *ring, struct pin *segment)
{
    uint64_t position = first_position_of(segment);
    block_ref ref = atomic_load(&((struct segment *)segment->block.data)->next);
    pin_unuse(pins, segment);
    if (ref == 0)
        return NULL;

    struct pin *next = pin_borrow(pins, ref);
    if (next == NULL)
        next = pin_follow(pins, &ring->head);
    if (next == NULL || first_position_of(next) > position)
        return next;
    pin_unuse(pins, next);
    return NULL;
}

static int each_segment_of(struct pins *pins, struct ring *ring, uint64_t end_position,
                           int (*visit)(struct pin *segment, void *context), void *context)
{
    for (struct pin *pin = pin_follow(pins, &ring->head); pin != NULL;
         pin = step_to_next(pins, ring, pin)) {
        bool is_new = first_position_of(pin) >= end_position;
        int rc = is_new ? 0 : visit(pin, context);
        if (is_new || rc != 0) {
            pin_unuse(pins, pin);
            return rc;
        }
    }
    return 0;
}

int each_ring_segment(rlq_queue *queue, struct ring *ring,
                      int (*visit)(struct pin *segment, void *context), void *context)
{
    return each_segment_of(&queue->pins, ring, atomic_load(&queue->store->header->next_position),
                           visit, context);
}

int each_ready_segment(rlq_queue *queue, int (*visit)(struct pin *segment, void *context),
                       void *context)
{
    struct pins *pins = &queue->pins;
    uint64_t end_position = atomic_load(&queue->store->header->next_position);
    FOR_EACH_HINTED_RING (number, queue->shared) {
        struct ring *ring = roster_ring(&pins->roster, pins->heap, (uint32_t)number);
        int rc = ring != NULL ? each_segment_of(pins, ring, end_position, visit, context) : 0;
        if (rc != 0)
            return rc;
    }
    return 0;
}

struct search {
    rlq_queue *queue;
    uint64_t id;
    struct source *out;
    int result;
};

static bool read_bay(const struct bay *bay, void *context)
{
    struct search *search = context;
    search->result = source_from_bay(search->queue, bay, search->out);
    return search->result == 0 && kind_is_message(search->out->kind);
}

static int search_segment(struct pin *segment, void *context)
{
    struct search *search = context;
    int rc = paging_fetch_segment(search->queue, segment);
    if (rc != 0)
        return rc;

    struct walk walk = walk_segment(&search->queue->pins, segment, false);
    for (struct spot spot; walk_next(&walk, &spot);) {
        if (cell_state(spot.word) == CELL_LOST || spot_id(&spot) != search->id)
            continue;
        rc = source_from_spot(search->queue, &spot, search->out);
        segment->uses += rc == 0;
        return rc == 0 ? FOUND : rc;
    }
    return walk.damaged ? ring_fail_damaged() : 0;
}

static int search_held_segment(struct pin *segment, void *context)
{
    const struct search *search = context;
    return signposts_may_hold(segment, search->id) ? search_segment(segment, context) : 0;
}

static int search_rings(struct search *search, signposts_tour *tour)
{
    struct pins *pins = &search->queue->pins;
    FOR_EACH_HINTED_RING (number, search->queue->shared) {
        struct ring *ring = roster_ring(&pins->roster, pins->heap, (uint32_t)number);
        int rc = ring != NULL ? tour(pins, ring, search->id, search_segment, search) : 0;
        if (rc != 0)
            return rc;
    }
    return 0;
}

static int search_parking(struct search *search)
{
    search->result = 0;
    return parking_find(&search->queue->lot, search->id, read_bay, search, &(struct bay){0})
               ? FOUND
               : MIN(search->result, 0);
}

/* A take needs no warning: it only leads from a ring to a held segment. */
static int search_everywhere(struct search *search)
{
    int rc = search_parking(search);
    if (rc == 0)
        rc = search_rings(search, signposts_visit_in_order);
    if (rc == 0)
        rc = search_rings(search, signposts_visit_strays);
    return rc != 0 ? rc : each_held_segment(search->queue, ANY_HOLDER, search_held_segment, search);
}

int seek_message(rlq_queue *queue, uint64_t id, struct source *out)
{
    struct search search = {queue, id, out, 0};
    int rc = search_parking(&search);
    for (bool is_sure = id == 0 || id >= SEEK_ANY; rc == 0 && !is_sure;) {
        seek_begin(queue, id);
        rc = search_everywhere(&search);
        is_sure = seek_end(queue->shared, queue->holder);
    }
    if (rc == 0)
        return fail(ENOENT, "the queue '%s' has no message %" PRIu64, queue->shared->settings.name,
                    id);
    return MIN(rc, 0);
}

#include "core/returns.h"

#include "core/array.h"
#include "core/seek.h"
#include "core/transfer.h"

#include <stdlib.h>

/* Bounds what one take pays. A message that keeps coming back costs a move of all the others. */
#define MAX_SORTED 1024

#define TOO_MANY 1

struct returned {
    uint64_t id;
    size_t place;
    struct spot spot; /* It has a use of its pin. */
};

struct sorting {
    rlq_queue *queue;
    struct returned *items;
    size_t count;
    size_t capacity;
};

static int gather(struct pin *segment, void *context)
{
    struct sorting *sorting = context;
    struct walk walk = walk_from_head(&sorting->queue->pins, segment);
    int rc = handle_ensure_pins(sorting->queue);
    for (struct spot spot; rc == 0 && walk_next(&walk, &spot);) {
        if (!spot_is_ready(&spot))
            continue;
        rc = sorting->count < MAX_SORTED
                 ? ARRAY_RESERVE(sorting->items, sorting->capacity, sorting->count + 1)
                 : TOO_MANY;
        if (rc == 0) {
            sorting->items[sorting->count] =
                (struct returned){spot_id(&spot), sorting->count, spot};
            sorting->count++;
            segment->uses++;
        }
    }
    return rc;
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = ((const struct returned *)left)->id;
    uint64_t b = ((const struct returned *)right)->id;
    return (a > b) - (a < b);
}

/* Returns 0, SOURCE_GONE or an error. */
static int move_to_end(rlq_queue *queue, const struct spot *spot)
{
    struct source source;
    int rc = source_from_spot(queue, spot, &source);
    if (rc != 0)
        return rc;
    struct parcel parcel = source.parcel;
    rc = transfer_run(
        &(struct transfer){.source = &source,
                           .to = queue,
                           .message = {.parcel = &parcel, .destination = TO_LANE_FRONT},
                           .is_same_message = true,
                           .only_reorders = true,
                           .purpose = FOR_NEW_MESSAGE});
    queue->returns_sorted += rc == 0;
    return rc;
}

static void put_in_order(const struct sorting *sorting)
{
    const struct returned *items = sorting->items;
    qsort(sorting->items, sorting->count, sizeof *items, compare_ids);
    size_t next = 1;
    while (next < sorting->count && items[next].place > items[next - 1].place)
        next++;
    while (next < sorting->count && move_to_end(sorting->queue, &items[next].spot) >= 0)
        next++;
}

static void sort_ring(rlq_queue *queue, uint32_t number)
{
    struct ring_view *ring;
    if (lanes_ring(queue, number, &ring) != 0 || ring_state(ring) != 0)
        return;
    struct sorting sorting = {.queue = queue};
    int rc = each_ring_segment(queue, ring->shared, gather, &sorting);
    if (rc == 0 && sorting.count > 1)
        put_in_order(&sorting);
    for (size_t i = 0; i < sorting.count; i++)
        pin_unuse(&queue->pins, sorting.items[i].spot.run.pin);
    free(sorting.items);
}

void returns_sort(rlq_queue *queue)
{
    /* Plus 1, so that a new handle sorts whatever it finds. */
    uint32_t count = atomic_load(&queue->shared->returns) + 1;
    if (count == queue->returns_sorted)
        return;
    queue->returns_sorted = count;
    FOR_EACH_HINTED_RING (number, queue->shared) {
        if (number % RINGS_PER_LANE == RING_RETURNED)
            sort_ring(queue, (uint32_t)number);
    }
}

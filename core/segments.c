#include "core/segments.h"

#include "core/limits.h"
#include "core/signposts.h"
#include "core/stream/tail.h"

#define FILLED_QUICKLY_NS (20 * MILLISECOND)
#define FILLED_SLOWLY_NS SECOND

/* More than any exchange of requests and replies can reach. */
#define STREAMING_BYTES_PER_NS 2

/* A held message pins its whole segment, so a segment must be a small part of the whole. */
static uint32_t largest_bytes(const rlq_queue *queue, bool is_on_disk)
{
    uint64_t bytes = MIN(store_budget_bytes(queue->store) / (is_on_disk ? 32 : 256),
                         queue_limit(queue->store, &queue->policy, GAUGE_MEMORY) / 8);

    /* Each lane has a segment that is partly empty, and those must be a small part too. */
    bytes /= load_relaxed(&queue->shared->lanes_used) / 2 % LANES + 1;
    return 1U << log2_floor(
               clamp(bytes, 8 * KIB,
                     queue->role == ROLE_STREAM ? MAX_STREAM_SEGMENT_BYTES : MAX_SEGMENT_BYTES));
}

uint32_t largest_segment_bytes(const rlq_queue *queue)
{
    return largest_bytes(queue, false);
}

static uint32_t least_bytes_for(uint32_t span)
{
    return heap_block_bytes(span + SEGMENT_OVERHEAD);
}

static uint32_t choose_bytes(rlq_queue *queue, struct ring_view *ring, uint32_t span)
{
    uint32_t bytes;
    int64_t created_ns;
    if (!ring_describe_full(ring, &bytes, &created_ns))
        return least_bytes_for(span);

    int64_t age_ns = now_ns() - created_ns;
    bool streaming = age_ns < bytes / STREAMING_BYTES_PER_NS;
    if (load_relaxed(&queue->shared->streaming) != streaming)
        store_relaxed(&queue->shared->streaming, streaming);
    if (age_ns < FILLED_QUICKLY_NS)
        bytes *= 4;
    else if (age_ns > FILLED_SLOWLY_NS)
        bytes /= 4;

    /* Several runs to a segment, or too much of it is left over at the end. */
    uint64_t wanted = clamp(MAX(bytes, 8 * span), IDLE_SEGMENT_BYTES,
                            largest_bytes(queue, block_is_on_disk(ring_full_segment(ring))));
    return MAX(1U << log2_floor(wanted), least_bytes_for(span));
}

static int extend(rlq_queue *queue, struct ring_view *ring, uint32_t bytes, enum heap_zone zone)
{
    struct segment_start start = {0};
    if (queue->role != ROLE_STREAM)
        signposts_write(queue, ring, &start);
    int rc = queue->role == ROLE_STREAM ? tail_preface(queue, &start) : RING_NEEDS_SEGMENT;
    if (rc != RING_NEEDS_SEGMENT)
        return rc;

    rc = store_take_positions(queue->store, bytes / CELL_UNIT, &start.first_position);
    if (rc == 0)
        rc = ring_extend(ring, bytes, zone, &start);
    if (rc < 0)
        store_return_positions(queue->store, bytes / CELL_UNIT, start.first_position);
    return rc;
}

static bool is_out_of_room(int rc)
{
    return rc == -EAGAIN || rc == -ENOSPC;
}

static int extend_somehow(rlq_queue *queue, struct ring_view *ring, uint32_t bytes, uint32_t span,
                          enum purpose purpose)
{
    int rc = extend(queue, ring, bytes, HEAP_NORMAL);

    /* With no whole page left, a span of smaller blocks may still have room. */
    for (bytes = (uint32_t)MIN(bytes / 4, 16 * KIB);
         is_out_of_room(rc) && bytes >= least_bytes_for(span); bytes /= 2)
        rc = extend(queue, ring, bytes, HEAP_NORMAL);

    if (is_out_of_room(rc) && purpose >= FOR_DRAFT) {
        enum heap_zone zone = purpose == FOR_RECOVERY ? HEAP_RESERVE : HEAP_RESERVE_HALF;
        rc = extend(queue, ring, RESERVE_SEGMENT_BYTES, zone);
        if (is_out_of_room(rc) && least_bytes_for(span) == MIN_BLOCK_BYTES)
            rc = extend(queue, ring, MIN_BLOCK_BYTES, zone);
    }
    if (rc == -EAGAIN)
        queue->shortage = SHORT_OF_BUDGET;
    return rc;
}

int segments_add(rlq_queue *queue, struct ring_view *ring, uint32_t span, enum purpose purpose)
{
    handle_fit_to_share(queue);
    uint32_t bytes = choose_bytes(queue, ring, span);
    bool starts_lane = ring->number >= FIRST_RINGS && ring->number % RINGS_PER_LANE == RING_FRESH &&
                       atomic_load(&ring->shared->head) == 0;
    int rc = purpose == FOR_NEW_MESSAGE ? limits_draw_memory(queue, bytes) : 0;
    if (rc == 0 && queue->role == ROLE_STREAM && purpose != FOR_LATER)
        rc = tail_check_share(queue);
    if (rc == 0)
        rc = extend_somehow(queue, ring, bytes, span, purpose);
    if (rc == 0 && starts_lane)
        atomic_fetch_add(&queue->shared->lanes_used, 1);
    return rc;
}

void segments_prepare_for_returns(rlq_queue *queue)
{
    struct ring_view *ring = &queue->rings[RING_RETURNED];
    if (atomic_load(&ring->shared->tail) == 0)
        (void)segments_add(queue, ring, CACHE_LINE, FOR_LATER);
}

bool segments_shrink(rlq_queue *queue, struct ring_view *ring, enum heap_zone zone)
{
    return ring_seal(ring) == RING_NEEDS_SEGMENT && extend(queue, ring, MIN_BLOCK_BYTES, zone) == 0;
}

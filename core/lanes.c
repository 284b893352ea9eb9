#include "core/lanes.h"

#include "ipc/linked.h"

#include <stdlib.h>

static int make_ring_table(rlq_queue *queue)
{
    if (atomic_load(&queue->shared->ring_table) != 0)
        return 0;

    struct pin *pin;
    int rc = linked_new(&queue->pins, sizeof(struct ring_table), HEAP_RESERVE_HALF, &pin);
    if (rc == -EAGAIN)
        queue->shortage = SHORT_OF_BUDGET;
    if (rc < 0)
        return rc;
    memset(pin->block.data, 0, sizeof(struct ring_table));
    linked_install(&queue->pins, pin, TAG_LINKED, &queue->shared->ring_table);
    pin_unuse(&queue->pins, pin);
    return 0;
}

int lanes_open_ring(rlq_queue *queue, uint32_t number, struct ring_view **out)
{
    /* If this fails it has let go of the idle cursors, so the spare pins will do. */
    (void)handle_ensure_pins(queue);

    if (queue->more_rings == NULL &&
        !(queue->more_rings = calloc(MAX_RINGS - FIRST_RINGS, sizeof *queue->more_rings)))
        return fail(ENOMEM, "out of memory for a queue's lanes");
    *out = &queue->more_rings[number - FIRST_RINGS];
    if ((*out)->shared != NULL)
        return 0;

    int rc = make_ring_table(queue);
    if (rc < 0)
        return rc;
    raise_to32(&queue->shared->top_lane, lane_of(number));
    CRASH_POINT("lanes.top_raised");
    ring_view_init(*out, &queue->pins, number);
    return (*out)->shared != NULL ? 0 : ring_fail_damaged();
}

bool lanes_ring_exists(const rlq_queue *queue, uint32_t number)
{
    const struct ring *ring = roster_ring(&queue->pins.roster, queue->pins.heap, number);
    return ring != NULL && atomic_load(&ring->head) != 0;
}

void lanes_leave(rlq_queue *queue)
{
    for (uint32_t number = 0; number < FIRST_RINGS; number++)
        ring_view_leave(&queue->rings[number]);
    uint32_t count = queue->more_rings != NULL ? rings_in_use(queue->shared) - FIRST_RINGS : 0;
    for (uint32_t i = 0; i < count; i++)
        ring_view_leave(&queue->more_rings[i]);
}

void lanes_clear_hint(rlq_queue *queue, struct ring_view *ring)
{
    _Atomic uint64_t *hint = &queue->shared->ring_hints[ring->number / RINGS_PER_HINT];
    uint64_t seen = atomic_load(hint);
    uint64_t bits = seen & UINT32_MAX;
    uint64_t clearing = (uint64_t)queue->pins.holder << 32 | bits;
    if (!cas64(hint, seen, clearing))
        return;
    CRASH_POINT("lanes.hint_clearing");

    if (ring_state(ring) == RING_EMPTY)
        cas64(hint, clearing, bits & ~(UINT64_C(1) << ring->number % RINGS_PER_HINT));
    CRASH_POINT("lanes.hint_cleared");
}

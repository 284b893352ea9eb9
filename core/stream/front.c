#include "core/stream/front.h"

#include "core/stream/retention.h"
#include "core/stream/tail.h"
#include "core/wait.h"

int front_hold(rlq_stream *stream, struct sighting *seen)
{
    struct ring_view *ring = stream_ring(stream);
    for (int rc; (rc = ring_peek(ring, seen)) != 0; pin_unuse(ring->pins, ring->take.pin)) {
        seen->label = 0;
        if (rc < 0 || ring->take.pin == NULL)
            return MIN(rc, 0);
        if (cursor_wake(&ring->take, &ring->shared->head))
            break;
    }

    /* A trimmer may have died before it said how far it had gone. */
    raise_to32(&cursor_segment(&ring->take)->take_hint, ring->take.offset);

    struct bookmark *front = &stream->front;
    bookmark_enter(front, &ring->take);
    if (front->offset > ring->take.offset) /* It went on over void cells. */
        *front = bookmark_at_start(ring->take.pin);
    if (likely(front->offset == ring->take.offset) ||
        bookmark_skip(ring->pins, front, NULL, ring->take.offset, &(struct view){0}) !=
            SIGHT_DAMAGE)
        return 0;
    pin_unuse(ring->pins, ring->take.pin);
    return ring_fail_damaged();
}

void front_let_go(rlq_stream *stream)
{
    if (stream_ring(stream)->take.pin != NULL)
        pin_unuse(&stream->queue.pins, stream_ring(stream)->take.pin);
}

void front_free_passed(rlq_stream *stream)
{
    struct ring_view *ring = stream_ring(stream);
    block_ref head = atomic_load(&ring->shared->head);
    (void)ring_state(ring);
    if (atomic_load(&ring->shared->head) != head)
        announce_room(&stream->queue);
}

int front_describe(rlq_stream *stream, struct stamp *first)
{
    struct sighting seen;
    int rc = MIN(retention_apply(stream), 0);
    if (rc == 0)
        rc = tail_update(stream);
    *first = (struct stamp){.number = tail_history(stream).entries_added + 1};
    if (rc != 0 || (rc = front_hold(stream, &seen)) != 0)
        return rc;

    struct bookmark at = stream->front;
    struct view entry;
    if (seen.label != 0 && bookmark_look(&stream->queue.pins, &at, &entry) <= SIGHT_REMOVED)
        *first = entry.stamp;
    front_let_go(stream);
    return 0;
}

int front_stop_trimmers(rlq_stream *stream)
{
    atomic_fetch_add(&stream->queue.shared->seeks, 1);
    CRASH_POINT("trim.seek_counted");
    for (bool is_done = false; !is_done; front_let_go(stream)) {
        struct sighting seen;
        int rc = front_hold(stream, &seen);
        if (rc != 0)
            return rc;
        is_done = seen.label == 0 ||
                  cas64(cursor_word(&stream_ring(stream)->take), seen.word, seen.word + CELL_NUDGE);
    }
    return 0;
}

#include "core/stream/finger.h"

#include "core/backlog/paging.h"
#include "core/stream/gaps.h"
#include "core/stream/retention.h"

/* The least term of `serial`, as a greedy sum of numbers 2^k - 1. */
uint64_t stretch_length(uint64_t serial)
{
    serial &= INT64_MAX; /* It may be damaged. */
    for (uint64_t term; (term = (UINT64_C(1) << log2_floor(serial + 1)) - 1) != serial;)
        serial -= term;
    return serial;
}

struct preface preface_after(struct pins *pins, const struct pin *last, const struct bookmark *end)
{
    gaps_inherit(pins, last);
    struct preface preface = {.before = end->before,
                              .serial = preface_of(last)->serial + 1,
                              .previous = last->block.ref,
                              .previous_end = end->offset,
                              .jump = last->block.ref};
    if (stretch_length(preface.serial) == 1)
        return preface;
    store_relaxed(&preface.deleted_behind, SUM_UNKNOWN);

    /* If the halfway one has been freed, then so has the one that it leads to, or soon will be. */
    struct pin *halfway = segment_borrow(pins, preface_of(last)->jump);
    preface.jump = halfway != NULL ? preface_of(halfway)->jump : 0;
    if (halfway != NULL)
        pin_unuse(pins, halfway);
    return preface;
}

struct pin *segment_find_end(struct pins *pins, struct block segment, struct bookmark *out)
{
    struct pin *next = segment_borrow(pins, atomic_load(&((struct segment *)segment.data)->next));
    if (next == NULL)
        return NULL;
    uint32_t end = preface_of(next)->previous_end;
    if (end < FIRST_CELL || end > segment.bytes - CACHE_LINE) { /* A walk will say what is wrong. */
        pin_unuse(pins, next);
        return NULL;
    }
    *out = (struct bookmark){segment, end, 0, preface_of(next)->before};
    return next;
}

void finger_move(struct pins *pins, struct finger *finger, struct pin *pin)
{
    if (finger->pin != NULL)
        pin_unuse(pins, finger->pin);
    *finger = pin != NULL ? (struct finger){pin, bookmark_at_start(pin)} : (struct finger){0};
}

static bool begins_before(const struct pin *segment, rlq_entry_id id)
{
    return id_is_before(preface_of(segment)->before.last.id, id);
}

static struct pin *step_back(struct pins *pins, const struct preface *from, rlq_entry_id id)
{
    struct pin *far = from->jump != from->previous ? segment_borrow(pins, from->jump) : NULL;
    if (far != NULL && !begins_before(far, id))
        return far;
    if (far != NULL)
        pin_unuse(pins, far);
    return segment_borrow(pins, from->previous);
}

void finger_find_segment(rlq_queue *queue, struct finger *finger, rlq_entry_id id)
{
    struct pins *pins = &queue->pins;
    struct pin *segment = pin_follow(pins, &queue->rings[RING_FRESH].shared->tail);
    for (struct pin *earlier; segment != NULL && !begins_before(segment, id) &&
                              (earlier = step_back(pins, preface_of(segment), id)) != NULL;
         segment = earlier)
        pin_unuse(pins, segment);
    finger_move(pins, finger, segment);
}

enum sight finger_seek(rlq_queue *queue, struct finger *finger, rlq_entry_id id, struct view *next)
{
    enum sight sight = finger->pin != NULL && id_is_before(finger->at.before.last.id, id)
                           ? bookmark_skip(&queue->pins, &finger->at, &id, UINT32_MAX, next)
                           : SIGHT_SEAL;
    if (sight != SIGHT_SEAL)
        return sight;
    finger_find_segment(queue, finger, id);
    if (finger->pin == NULL)
        return SIGHT_END;
    return paging_fetch_segment(queue, finger->pin) == 0
               ? bookmark_skip(&queue->pins, &finger->at, &id, UINT32_MAX, next)
               : SIGHT_DAMAGE;
}

int finger_find_entry(rlq_queue *queue, struct finger *finger, rlq_entry_id id, struct view *out)
{
    enum sight sight = finger_seek(queue, finger, id, out);
    if (sight == SIGHT_ENTRY && retention_may_lag_at(as_stream(queue), finger))
        (void)retention_apply(as_stream(queue));
    if (sight == SIGHT_DAMAGE)
        return ring_fail_damaged();
    return sight == SIGHT_ENTRY && id_is_same(out->stamp.id, id) && !finger_is_overtaken(finger)
               ? 0
               : -ENOENT;
}

bool finger_verify_ids(rlq_queue *queue)
{
    struct pins *pins = &queue->pins;
    struct finger finger = {0};
    finger_move(pins, &finger, pin_follow(pins, &queue->rings[RING_FRESH].shared->head));
    uint64_t end_position = atomic_load(&queue->store->header->next_position);
    bool is_sound = true;
    while (is_sound && finger.pin != NULL &&
           (is_sound = paging_fetch_segment(queue, finger.pin) == 0)) {
        /* Once it has a successor, all of its cells have been decided. */
        struct segment *segment = (struct segment *)finger.at.segment.data;
        block_ref next = segment->first_position < end_position ? atomic_load(&segment->next) : 0;
        struct view entry;
        while (is_sound && bookmark_look(pins, &finger.at, &entry) <= SIGHT_REMOVED) {
            is_sound = id_is_before(finger.at.before.last.id, entry.stamp.id);
            bookmark_pass(&finger.at, &entry);
        }
        struct progress end = finger.at.before;
        finger_move(pins, &finger, segment_borrow(pins, next));
        is_sound &= finger.pin == NULL || memcmp(&end, &finger.at.before, sizeof end) == 0;
    }
    finger_lift(pins, &finger);
    return is_sound;
}

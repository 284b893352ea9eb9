#include "core/signposts.h"

#include "core/record.h"

#define BITS_PER_LEVEL 3

/* Level 0 skips nothing, so it has none. */
static_assert((SEGMENT_LINK_LEVELS - 1) * 2 <= SEGMENT_FIXED_WORDS, "each link's bounds must fit");

static const struct segment *header_of(const struct pin *segment)
{
    return (const struct segment *)segment->block.data;
}

static uint64_t word_of(const struct pin *segment, int index)
{
    return atomic_load(&header_of(segment)->for_user[index]);
}

static struct id_bounds strays_in(const struct pin *segment)
{
    return (struct id_bounds){word_of(segment, SEGMENT_LOWEST_STRAY),
                              word_of(segment, SEGMENT_HIGHEST_STRAY)};
}

static struct id_bounds strays_skipped(const struct pin *segment, int level)
{
    const uint64_t *words = header_of(segment)->fixed_for_user;
    return (struct id_bounds){words[2 * level - 2], words[2 * level - 1]};
}

static bool is_within(struct id_bounds bounds, uint64_t id)
{
    return id >= ~bounds.not_lowest && id <= bounds.highest;
}

/* Where the link at `level` leads from the segment with this serial number. */
static uint64_t linked_serial(uint64_t serial, int level)
{
    return (serial - 1) >> BITS_PER_LEVEL * level << BITS_PER_LEVEL * level;
}

/* Writing ----------------------------------------------------------------- */

/* A durable message's id is never its position. */
static uint64_t highest_id_up_to(const rlq_queue *queue, const struct pin *segment)
{
    uint64_t id =
        MAX(word_of(segment, SEGMENT_HIGHEST_BEFORE), word_of(segment, SEGMENT_HIGHEST_ID));
    uint64_t last_position = position_of(header_of(segment), segment->block.bytes - CELL_UNIT);
    return queue->shared->settings.is_durable ? id : MAX(id, last_position);
}

static void write_links(const struct pin *last, struct id_bounds own, struct segment_start *start)
{
    uint64_t serial = word_of(last, SEGMENT_SERIAL);
    start->for_user[SEGMENT_SERIAL] = serial + 1;
    for (int level = 0; level < SEGMENT_LINK_LEVELS; level++) {
        if (linked_serial(serial + 1, level) == serial) {
            start->for_user[SEGMENT_LINKS + level] = last->block.ref;
            continue;
        }
        struct id_bounds skipped = strays_skipped(last, level);
        start->for_user[SEGMENT_LINKS + level] = word_of(last, SEGMENT_LINKS + level);
        start->fixed_for_user[2 * level - 2] = MAX(skipped.not_lowest, own.not_lowest);
        start->fixed_for_user[2 * level - 1] = MAX(skipped.highest, own.highest);
    }
}

void signposts_write(const rlq_queue *queue, struct ring_view *ring, struct segment_start *start)
{
    struct pin *last = ring->put.pin;
    if (last == NULL)
        return;

    /* If it is no longer the tail, no segment will be added. */
    if (cursor_wake(&ring->put, &ring->shared->tail)) {
        start->for_user[SEGMENT_HIGHEST_BEFORE] = highest_id_up_to(queue, last);
        write_links(last, strays_in(last), start);
    }
    pin_unuse(ring->pins, last);
}

void signposts_note(struct segment *segment, const void *ids)
{
    const struct id_range *range = ids;
    _Atomic uint64_t *words = segment->for_user;
    uint64_t highest_before = load_relaxed(&words[SEGMENT_HIGHEST_BEFORE]);
    if (range->highest > highest_before)
        raise_to64(&words[SEGMENT_HIGHEST_ID], range->highest);
    if (range->lowest <= highest_before) {
        raise_to64(&words[SEGMENT_LOWEST_STRAY], ~range->lowest);
        raise_to64(&words[SEGMENT_HIGHEST_STRAY], MIN(range->highest, highest_before));
    }
    CRASH_POINT("signposts.noted");
}

/* Reading ----------------------------------------------------------------- */

static bool is_too_late(const struct pin *segment, uint64_t id)
{
    return word_of(segment, SEGMENT_HIGHEST_BEFORE) >= id;
}

static bool may_hold_in_order(const struct pin *segment, uint64_t id)
{
    return !is_too_late(segment, id) &&
           (id - header_of(segment)->first_position < segment->block.bytes / CELL_UNIT ||
            id <= word_of(segment, SEGMENT_HIGHEST_ID));
}

bool signposts_may_hold(const struct pin *segment, uint64_t id)
{
    return may_hold_in_order(segment, id) || is_within(strays_in(segment), id);
}

/* A way back from a ring's tail. */
struct trail {
    struct pins *pins;
    uint64_t head_serial;
    bool is_damaged;
};

/* Returns NULL if the head has passed it. An old link's block may have been used many times over.
 */
static struct pin *borrow_linked(struct trail *trail, const struct pin *from, int level)
{
    uint64_t serial = word_of(from, SEGMENT_SERIAL);
    if (serial == 0 || linked_serial(serial, level) < trail->head_serial)
        return NULL;
    struct pin *to = segment_borrow(trail->pins, word_of(from, SEGMENT_LINKS + level));
    if (to == NULL || word_of(to, SEGMENT_SERIAL) == linked_serial(serial, level))
        return to;
    trail->is_damaged = true;
    pin_unuse(trail->pins, to);
    return NULL;
}

int signposts_visit_in_order(struct pins *pins, struct ring *ring, uint64_t id,
                             int (*visit)(struct pin *segment, void *context), void *context)
{
    struct pin *at = pin_follow(pins, &ring->head);
    if (at == NULL)
        return 0;
    struct trail trail = {.pins = pins, .head_serial = word_of(at, SEGMENT_SERIAL)};
    bool is_before_head = is_too_late(at, id);
    pin_unuse(pins, at);
    if (is_before_head || (at = pin_follow(pins, &ring->tail)) == NULL)
        return 0;

    for (int level = SEGMENT_LINK_LEVELS - 1; level >= 0 && is_too_late(at, id);) {
        struct pin *earlier = borrow_linked(&trail, at, level);
        bool is_step = earlier != NULL && (level == 0 || is_too_late(earlier, id));
        if (earlier != NULL)
            pin_unuse(pins, is_step ? at : earlier);
        if (is_step)
            at = earlier;
        else
            level--;
    }
    int rc = may_hold_in_order(at, id) ? visit(at, context) : 0;
    pin_unuse(pins, at);
    return rc == 0 && trail.is_damaged ? ring_fail_damaged() : rc;
}

/* Of the longest link that skips no such stray. Each link skips all that the shorter ones do. */
static int level_past_strays(const struct pin *segment, uint64_t id)
{
    int level = SEGMENT_LINK_LEVELS - 1;
    while (level > 0 && is_within(strays_skipped(segment, level), id))
        level--;
    return level;
}

/* The head comes first, since the oldest message is the likeliest to be named. */
int signposts_visit_strays(struct pins *pins, struct ring *ring, uint64_t id,
                           int (*visit)(struct pin *segment, void *context), void *context)
{
    struct pin *at = pin_follow(pins, &ring->head);
    if (at == NULL)
        return 0;
    struct trail trail = {.pins = pins, .head_serial = word_of(at, SEGMENT_SERIAL)};
    int rc = is_within(strays_in(at), id) ? visit(at, context) : 0;
    pin_unuse(pins, at);

    for (at = rc == 0 ? pin_follow(pins, &ring->tail) : NULL; at != NULL;) {
        if (word_of(at, SEGMENT_SERIAL) != trail.head_serial && is_within(strays_in(at), id))
            rc = visit(at, context);
        struct pin *earlier = rc == 0 ? borrow_linked(&trail, at, level_past_strays(at, id)) : NULL;
        pin_unuse(pins, at);
        at = earlier;
    }
    return trail.is_damaged ? ring_fail_damaged() : rc;
}

/* Checking ---------------------------------------------------------------- */

bool signposts_check_id(struct signposts_audit *audit, const struct pin *segment, uint64_t id)
{
    audit->highest = MAX(audit->highest, id);
    if (is_too_late(segment, id))
        audit->strays =
            (struct id_bounds){MAX(audit->strays.not_lowest, ~id), MAX(audit->strays.highest, id)};
    return signposts_may_hold(segment, id);
}

/* Bounds may be wider than the messages that are left need, but no narrower. */
static bool starts_as(const struct pin *segment, const struct segment_start *least)
{
    for (int i = SEGMENT_SERIAL; i < SEGMENT_LINKS + SEGMENT_LINK_LEVELS; i++) {
        if (word_of(segment, i) != least->for_user[i])
            return false;
    }
    for (int i = 0; i < SEGMENT_FIXED_WORDS; i++) {
        if (header_of(segment)->fixed_for_user[i] < least->fixed_for_user[i])
            return false;
    }
    return word_of(segment, SEGMENT_HIGHEST_BEFORE) >= least->for_user[SEGMENT_HIGHEST_BEFORE];
}

bool signposts_check_segment(struct signposts_audit *audit, const struct pin *segment)
{
    bool is_first = audit->least.for_user[SEGMENT_SERIAL] == 0;
    bool is_sound = is_first || starts_as(segment, &audit->least);
    struct segment_start next = {0};
    next.for_user[SEGMENT_HIGHEST_BEFORE] =
        MAX(word_of(segment, SEGMENT_HIGHEST_BEFORE), audit->highest);
    write_links(segment, audit->strays, &next);
    *audit = (struct signposts_audit){.least = next};
    return is_sound;
}

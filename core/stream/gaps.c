#include "core/stream/gaps.h"

#include "core/backlog/paging.h"

/* Of a segment's own sum. */
#define ALL_ABOVE_UNKNOWN UINT64_C(3)

/* Each is more than twice as long as the one inside it. */
#define MAX_NESTED_STRETCHES 64

/* Sums ------------------------------------------------------------------------ */

static uint64_t mark_of(const struct pins *pins)
{
    return ALL_ABOVE_UNKNOWN + 2 * (pins->holder + UINT64_C(1));
}

static bool add_if_known(uint64_t sum, uint64_t *total)
{
    *total += sum % 2 == 0 ? sum / 2 : 0;
    return sum % 2 == 0;
}

/* Returns false if it has marked the sum instead. */
static bool add_or_mark(const struct pins *pins, _Atomic uint64_t *sum, uint64_t *total)
{
    uint64_t seen = atomic_load(sum);
    while (!add_if_known(seen, total)) {
        if (atomic_compare_exchange_weak(sum, &seen, mark_of(pins))) {
            CRASH_POINT("gaps.marked");
            return false;
        }
    }
    return true;
}

static void keep(const struct pins *pins, _Atomic uint64_t *sum, uint64_t count)
{
    CRASH_POINT("gaps.added_up");
    cas64(sum, mark_of(pins), 2 * count);
    CRASH_POINT("gaps.kept");
}

/* NULL if it has been freed, or if the link leads astray. */
static struct pin *borrow_numbered(struct pins *pins, block_ref link, uint64_t serial)
{
    struct pin *segment = segment_borrow(pins, link);
    if (segment == NULL || preface_of(segment)->serial == serial)
        return segment;
    pin_unuse(pins, segment);
    return NULL;
}

/* Deleting and appending ------------------------------------------------------ */

/* Of the stretches that the segment with this serial number is in. Gives back the use of `from`. */
static void forget_sums(struct pins *pins, struct pin *from, uint64_t serial)
{
    block_ref around[MAX_NESTED_STRETCHES];
    uint32_t count = 0;
    while (from != NULL && preface_of(from)->serial > serial && count < MAX_NESTED_STRETCHES) {
        const struct preface *preface = preface_of(from);
        uint64_t jumps_to = preface->serial - stretch_length(preface->serial);
        if (jumps_to < serial)
            around[count++] = from->block.ref;
        struct pin *next = jumps_to < serial
                               ? borrow_numbered(pins, preface->previous, preface->serial - 1)
                               : borrow_numbered(pins, preface->jump, jumps_to);
        pin_unuse(pins, from);
        from = next;
    }
    if (from != NULL)
        pin_unuse(pins, from);

    while (count > 0 && (from = segment_borrow(pins, around[--count])) != NULL) {
        if (atomic_load(&preface_of(from)->deleted_behind) != SUM_UNKNOWN)
            atomic_store(&preface_of(from)->deleted_behind, SUM_UNKNOWN);
        CRASH_POINT("gaps.forgotten");
        pin_unuse(pins, from);
    }
}

void gaps_note(rlq_queue *stream, const struct pin *segment)
{
    struct pins *pins = &stream->pins;
    _Atomic uint64_t *own = &preface_of(segment)->deleted_here;
    if (atomic_load(own) == ALL_ABOVE_UNKNOWN)
        return;
    atomic_store(own, mark_of(pins));
    _Atomic block_ref *link = &stream->rings[RING_FRESH].shared->tail;
    struct pin *tail;
    for (block_ref done = 0;
         atomic_load(link) != done && (tail = pin_follow(pins, link)) != NULL;) {
        done = tail->block.ref;
        CRASH_POINT("gaps.tail_found");
        forget_sums(pins, tail, preface_of(segment)->serial);
    }
    cas64(own, mark_of(pins), ALL_ABOVE_UNKNOWN);
    CRASH_POINT("gaps.noted");
}

void gaps_inherit(struct pins *pins, const struct pin *tail)
{
    uint64_t count = 0;
    if (add_or_mark(pins, &preface_of(tail)->deleted_behind, &count))
        return;
    block_ref link = preface_of(tail)->previous;
    for (int parts = 0; parts < 2; parts++) {
        struct pin *part = segment_borrow(pins, link);
        if (part == NULL)
            return;
        bool is_known = add_if_known(atomic_load(&preface_of(part)->deleted_here), &count) &&
                        add_if_known(atomic_load(&preface_of(part)->deleted_behind), &count);
        link = preface_of(part)->jump;
        pin_unuse(pins, part);
        if (!is_known)
            return;
    }
    keep(pins, &preface_of(tail)->deleted_behind, count);
}

/* Counting. Each of these adds to *total, and returns 0 or an error. ----------- */

static int add_cells(rlq_queue *stream, const struct pin *segment, struct bookmark at,
                     uint64_t to_count, uint64_t *total)
{
    const struct reach reach = {
        .count = UINT64_MAX, .max_count = to_count, .max_offset = UINT32_MAX};
    if (atomic_load(&preface_of(segment)->deleted_here) == 0)
        return 0;
    int rc = paging_fetch_segment(stream, segment);
    if (rc != 0)
        return rc;
    for (struct view entry;; bookmark_pass(&at, &entry)) {
        if (at.offset >= at.removed_until)
            bookmark_glide(&at, reach, NULL);
        enum sight sight =
            at.before.count < to_count ? bookmark_look(&stream->pins, &at, &entry) : SIGHT_END;
        if (sight > SIGHT_REMOVED)
            return sight == SIGHT_DAMAGE ? ring_fail_damaged() : 0;
        *total += sight == SIGHT_REMOVED;
    }
}

static int add_segment(rlq_queue *stream, const struct pin *segment, uint64_t *total)
{
    _Atomic uint64_t *sum = &preface_of(segment)->deleted_here;
    if (add_or_mark(&stream->pins, sum, total))
        return 0;
    uint64_t count = 0;
    int rc = add_cells(stream, segment, bookmark_at_start(segment), UINT64_MAX, &count);
    if (rc == 0)
        keep(&stream->pins, sum, count);
    *total += count;
    return rc;
}

/*
 * For the segments from `link`, which has this serial number, back to the one after `until`. A
 * handle has few pins to spare, so none is held while the parts of a stretch are added up.
 */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_NESTED_STRETCHES. */
static int add_range(rlq_queue *stream, block_ref link, uint64_t serial, uint64_t until,
                     uint64_t *total)
{
    struct pins *pins = &stream->pins;
    struct pin *segment;
    int rc = 0;
    while (rc == 0 && serial > until && (segment = borrow_numbered(pins, link, serial)) != NULL) {
        struct preface *preface = preface_of(segment);
        const block_ref self = link;
        const uint64_t jumps_to = serial - stretch_length(serial);
        const bool is_whole = jumps_to >= until && jumps_to < serial;
        const block_ref behind = preface->previous;
        link = is_whole ? preface->jump : behind;
        rc = add_segment(stream, segment, total);
        bool is_marked = rc == 0 && is_whole && !add_or_mark(pins, &preface->deleted_behind, total);
        pin_unuse(pins, segment);

        uint64_t count = 0;
        if (is_marked && (rc = add_range(stream, behind, serial - 1, jumps_to, &count)) == 0 &&
            (segment = segment_borrow(pins, self)) != NULL) {
            keep(pins, &preface_of(segment)->deleted_behind, count);
            pin_unuse(pins, segment);
        }
        *total += count;
        serial = is_whole ? jumps_to : serial - 1;
    }
    return rc;
}

int gaps_count(rlq_queue *stream, const struct finger *from, const struct bookmark *to,
               uint64_t *out)
{
    *out = 0;
    int rc = add_cells(stream, from->pin, from->at, to->before.count, out);
    struct pin *last = rc == 0 && to->segment.ref != from->pin->block.ref
                           ? segment_borrow(&stream->pins, to->segment.ref)
                           : NULL;
    if (last == NULL)
        return rc;
    const uint64_t serial = preface_of(last)->serial;
    const block_ref previous = preface_of(last)->previous;
    rc = add_cells(stream, last, bookmark_at_start(last), to->before.count, out);
    pin_unuse(&stream->pins, last);
    return rc != 0 ? rc
                   : add_range(stream, previous, serial - 1, preface_of(from->pin)->serial, out);
}

#include "ipc/ring.h"

#include "ipc/error.h"
#include "ipc/move.h"

#include <string.h>

#define MIN_ASIDE_NS 125
#define MAX_ASIDE_NS (16 * MICROSECOND)

int ring_fail_damaged(void)
{
    return fail(EUCLEAN, "a ring in the store's memory is damaged; run 'ringlane check'");
}

void ring_view_init(struct ring_view *ring, struct pins *pins, uint32_t number)
{
    *ring = (struct ring_view){
        .shared = roster_ring(&pins->roster, pins->heap, number), .pins = pins, .number = number};
}

void ring_stand_aside(struct ring_view *ring)
{
    int64_t now = now_ns();
    bool again = now - ring->lost_race_at_ns < 4 * MAX_ASIDE_NS;
    ring->aside_ns = again ? MIN(2 * ring->aside_ns, MAX_ASIDE_NS) : MIN_ASIDE_NS;
    ring->lost_race_at_ns = now;
    spin_ns(ring->aside_ns);
}

/* Gives back the caller's use of the cursor's pin, and the cursor's own interest in it. */
static void cursor_leave(struct ring_view *ring, struct cursor *cursor)
{
    cursor->pin->resting_slot = 0;
    pin_unuse(ring->pins, cursor->pin);
    cursor->pin = NULL;
}

void ring_view_leave(struct ring_view *ring)
{
    struct cursor *cursors[] = {&ring->put, &ring->take};
    for (int i = 0; i < 2; i++) {
        if (cursors[i]->pin != NULL && cursors[i]->pin->uses == 0) {
            cursors[i]->pin->uses++;
            cursor_leave(ring, cursors[i]);
        }
    }
}

bool cursor_move_to_end(struct ring_view *ring, struct cursor *cursor, _Atomic block_ref *end)
{
    if (cursor->pin != NULL)
        cursor_leave(ring, cursor);

    *cursor = (struct cursor){pin_follow(ring->pins, end), FIRST_CELL};
    if (cursor->pin == NULL)
        return false;
    cursor->pin->resting_slot = cursor->pin->block.ref | PIN_RESTING;
    return true;
}

/* Steps over the run at the cursor, or further if the hint allows. False means damage. */
static bool cursor_step(struct cursor *cursor, uint64_t word, _Atomic uint32_t *hint)
{
    uint32_t offset = MAX(cursor->offset + cell_span(word), load_acquire(hint));
    if (cell_span(word) == 0 || offset % CELL_UNIT != 0 ||
        offset > cursor->pin->block.bytes - CACHE_LINE)
        return false;
    cursor->offset = offset;
    return true;
}

/* Moves a segment's block word on by one state, unless someone has. */
static void mark(const struct ring_view *ring, block_ref segment, enum block_state from,
                 enum block_state to)
{
    _Atomic uint64_t *word = block_word(ring->pins->heap, segment);
    uint64_t seen = atomic_load(word);
    if (block_state(seen, segment) == from)
        cas64(word, seen, block_word_for(segment, to, ring->number, block_owner(seen)));
}

/* The mark comes first: recovery frees a dead holder's segment if it is still PRIVATE. */
static void advance_tail(const struct ring_view *ring, block_ref from, block_ref to)
{
    mark(ring, to, BLOCK_PRIVATE, BLOCK_LINKED);
    CRASH_POINT("ring.marked_linked");
    cas64(&ring->shared->tail, from, to);
    CRASH_POINT("ring.tail_advanced");
}

/* Our pin outlasts both steps, so if we die between them, our reaper collects the segment. */
static void advance_head(const struct ring_view *ring, block_ref from, block_ref to)
{
    advance_tail(ring, from, to);
    mark(ring, from, BLOCK_LINKED, BLOCK_PASSED);
    CRASH_POINT("ring.marked_passed");
    cas64(&ring->shared->head, from, to);
    CRASH_POINT("ring.head_advanced");
}

static block_ref next_segment(const struct ring_view *ring, const struct cursor *cursor)
{
    block_ref next = atomic_load(&cursor_segment(cursor)->next);
    return block_is_in_range(ring->pins->heap, next) ? next : 0;
}

/* Gives back the use that cursor_hold() took, and passes a result on. */
static int give_up(struct ring_view *ring, struct cursor *cursor, int result)
{
    pin_unuse(ring->pins, cursor->pin);
    return result;
}

/* Moves the put cursor to an EMPTY cell with room. Keeps the use of its pin only on success. */
static int seek_room(struct ring_view *ring, uint32_t span)
{
    struct cursor *put = &ring->put;
    for (;;) {
        uint64_t word = atomic_load(cursor_word(put));
        if (word == CELL_EMPTY) {
            if (cursor_fits(put, span))
                return 0;
            ring_seal_at_cursor(ring);
        } else if (word == CELL_SEALED) {
            block_ref next = next_segment(ring, put);
            if (next == 0)
                return give_up(ring, put, RING_NEEDS_SEGMENT);
            advance_tail(ring, put->pin->block.ref, next);
            if (!cursor_move_to_end(ring, put, &ring->shared->tail))
                return ring_fail_damaged();
        } else if (!cursor_step(put, word, &cursor_segment(put)->put_hint)) {
            return give_up(ring, put, ring_fail_damaged());
        }
    }
}

int ring_claim_searching(struct ring_view *ring, uint32_t span, const struct claim_notice *notice)
{
    if (!cursor_hold(ring, &ring->put, &ring->shared->tail))
        return RING_NEEDS_SEGMENT;

    int rc;
    while ((rc = seek_room(ring, span)) == 0) {
        struct claim claim = ring_put_place(ring);
        if (notice != NULL)
            notice->post(claim.segment, notice->context);
        if (ring_try_claim(ring, &claim, span))
            break;
        ring_stand_aside(ring);
    }
    return rc;
}

int ring_find_room(struct ring_view *ring, uint32_t span)
{
    if (!cursor_hold(ring, &ring->put, &ring->shared->tail))
        return RING_NEEDS_SEGMENT;
    int rc = seek_room(ring, span);
    return rc == 0 ? give_up(ring, &ring->put, 0) : rc;
}

/* Takes a use of the put cursor's pin, if its segment is still the tail. */
static bool hold_tail_segment(struct ring_view *ring)
{
    if (cursor_wake(&ring->put, &ring->shared->tail))
        return true;
    pin_unuse(ring->pins, ring->put.pin);
    return false;
}

uint64_t ring_tail_position(struct ring_view *ring)
{
    for (;;) {
        int rc = ring_find_room(ring, 0);
        if (rc < 0 || ring->put.pin == NULL)
            return 0;
        if (hold_tail_segment(ring)) {
            uint64_t position =
                cursor_segment(&ring->put)->first_position + ring->put.offset / CELL_UNIT;
            pin_unuse(ring->pins, ring->put.pin);
            return position;
        }
    }
}

bool ring_describe_full(struct ring_view *ring, uint32_t *bytes, int64_t *created_ns)
{
    if (ring->put.pin == NULL || !hold_tail_segment(ring))
        return false;
    *bytes = ring->put.pin->block.bytes;
    *created_ns = cursor_segment(&ring->put)->created_ns;
    pin_unuse(ring->pins, ring->put.pin);
    return true;
}

static void format_segment(struct block block, const struct segment_start *start)
{
    memset(block.data, 0, block.bytes);
    struct segment *segment = (struct segment *)block.data;
    segment->first_position = start->first_position;
    copy_shared(segment->fixed_for_user, start->fixed_for_user, sizeof start->fixed_for_user);
    copy_shared(segment->for_user, start->for_user, sizeof start->for_user);
    segment->created_ns = now_ns();
}

/* `link` is the last segment's next, or the head of a ring that has no segment. */
static int link_new_segment(struct ring_view *ring, _Atomic block_ref *link, uint32_t bytes,
                            enum heap_zone zone, const struct segment_start *start)
{
    struct pin *fresh = NULL;
    if (atomic_load(link) == 0) {
        int rc = pin_new_block(ring->pins, bytes, zone, &fresh);
        if (rc < 0)
            return rc;
        heap_flag(ring->pins->heap, fresh->block.ref);
        format_segment(fresh->block, start);
        CRASH_POINT("ring.segment_formatted");

        if (!cas64(link, 0, fresh->block.ref)) {
            pin_free_block(ring->pins, fresh);
            fresh = NULL;
        }
        CRASH_POINT("ring.segment_linked");
    }

    block_ref linked = atomic_load(link);
    if (!block_is_in_range(ring->pins->heap, linked))
        return ring_fail_damaged();
    advance_tail(ring, ring_full_segment(ring), linked);
    if (fresh != NULL)
        pin_forget_block(ring->pins, fresh);
    return 0;
}

int ring_extend(struct ring_view *ring, uint32_t bytes, enum heap_zone zone,
                const struct segment_start *start)
{
    if (ring->put.pin == NULL) {
        if (!block_is_in_range(ring->pins->heap, atomic_load(&ring->shared->tail)))
            return ring_fail_damaged();
        return link_new_segment(ring, &ring->shared->head, bytes, zone, start);
    }
    if (!hold_tail_segment(ring))
        return 0;
    _Atomic block_ref *next = &cursor_segment(&ring->put)->next;
    return give_up(ring, &ring->put, link_new_segment(ring, next, bytes, zone, start));
}

uint32_t ring_tail_bytes(const struct heap *heap, const struct ring *ring)
{
    block_ref tail = atomic_load(&ring->tail);
    return tail != 0 && block_is_in_range(heap, tail) ? heap_locate(heap, tail).bytes : 0;
}

void ring_finish_link(struct ring_view *ring)
{
    block_ref head = atomic_load(&ring->shared->head);
    if (head != 0 && block_is_in_range(ring->pins->heap, head))
        advance_tail(ring, 0, head);

    if (cursor_hold(ring, &ring->put, &ring->shared->tail)) {
        block_ref next = next_segment(ring, &ring->put);
        if (next != 0)
            advance_tail(ring, ring->put.pin->block.ref, next);
        pin_unuse(ring->pins, ring->put.pin);
    }
}

/* Whether anything but unfinished and void runs follows the cursor. */
static bool writer_is_in_the_way(struct cursor probe)
{
    _Atomic uint32_t no_hint = 0;
    for (;;) {
        struct sighting seen = cell_look(cursor_cell(&probe));
        bool unfinished = cell_state(seen.word) == CELL_CLAIMED && seen.label == 0 &&
                          !(seen.word & CLAIM_DOUBTED);
        if (!unfinished && cell_state(seen.word) != CELL_VOID)
            return seen.word != CELL_EMPTY;
        if (!cursor_step(&probe, seen.word, &no_hint))
            return true;
    }
}

void cell_decide_claim(struct cell *cell)
{
    for (;;) {
        uint64_t word = atomic_load(&cell->word);
        if (cell_state(word) != CELL_CLAIMED)
            return;
        enum cell_state outcome = atomic_load(&cell->label) != 0 ? CELL_READY : CELL_VOID;
        CRASH_POINT("ring.claim_judged");
        cas64(&cell->word, word, cell_word(outcome, cell_span(word), 0, 0));
        CRASH_POINT("ring.claim_decided");
    }
}

/* Once the barrier is over, a commit that we cannot see is one whose writer will see our mark. */
static void pass_writer(struct cell *cell, uint64_t claimed)
{
    if (!(claimed & CLAIM_DOUBTED) && !cas64(&cell->word, claimed, claimed | CLAIM_DOUBTED))
        return;
    CRASH_POINT("ring.claim_doubted");
    barrier_heavy();
    cell_decide_claim(cell);
}

bool ring_decide_cell(struct ring_view *ring, struct cell *cell, uint64_t word)
{
    if (cell_state(word) == CELL_PREPARED)
        return move_await(&ring->pins->roster, &cell->word, word);
    if (cell_state(word) == CELL_CLAIMED && word_stalls(&cell->word, word, &cell->label))
        pass_writer(cell, word);
    return cell_state(word) == CELL_CLAIMED;
}

int ring_peek_searching(struct ring_view *ring, struct sighting *out)
{
    struct cursor *take = &ring->take;
    for (;;) {
        struct cell *cell = cursor_cell(take);
        *out = cell_look(cell);
        if (out->label != 0)
            return 0;

        switch (cell_state(out->word)) {
        case CELL_EMPTY:
            return give_up(ring, take, RING_EMPTY);
        case CELL_CLAIMED:
            if (!word_stalls(&cell->word, out->word, &cell->label))
                break;
            if (!writer_is_in_the_way(*take))
                return give_up(ring, take, RING_WRITER_AT_HEAD);
            pass_writer(cell, out->word);
            break;
        case CELL_PREPARED:
            if (!move_await(&ring->pins->roster, &cell->word, out->word))
                return give_up(ring, take, ring_fail_damaged());
            break;
        case CELL_SEALED: {
            block_ref next = next_segment(ring, take);
            if (next == 0)
                return give_up(ring, take, RING_EMPTY);

            /* A stream's readers go by the hint, and the last trimmer may have died first. */
            raise_to32(&cursor_segment(take)->take_hint, take->offset);
            advance_head(ring, take->pin->block.ref, next);
            if (!cursor_move_to_end(ring, take, &ring->shared->head))
                return ring_fail_damaged();
            break;
        }
        case CELL_TAKEN:
        case CELL_MOVING:
        case CELL_VOID:
        case CELL_TIMED:
        case CELL_LOST:
            if (!cursor_step(take, out->word, &cursor_segment(take)->take_hint))
                return give_up(ring, take, ring_fail_damaged());
            break;
        default:
            return give_up(ring, take, ring_fail_damaged());
        }
    }
}

int ring_state(struct ring_view *ring)
{
    struct sighting seen;
    int rc = ring_peek(ring, &seen);
    return rc == 0 ? give_up(ring, &ring->take, 0) : rc;
}

bool ring_decide_put(struct pins *pins, uint32_t dead_holder)
{
    struct board *board = roster_board(&pins->roster, dead_holder);
    uint32_t note = atomic_load(&board->put_cell);
    struct pin *pin = note != 0 ? pin_borrow(pins, atomic_load(&board->put_segment)) : NULL;
    if (pin == NULL)
        return false;

    /* A claim that was noted may have been lost, and then the cell is someone else's. */
    struct cell *cell = cell_at(pin->block.data, (note & ~(CELL_UNIT - 1U)) % pin->block.bytes);
    uint64_t word = atomic_load(&cell->word);
    if (cell_state(word) == CELL_CLAIMED && cell_holder(word) == dead_holder)
        cell_decide_claim(cell);

    bool committed = (note & PUT_CLAIMED) && cell_state(atomic_load(&cell->word)) != CELL_VOID;
    pin_unuse(pins, pin);
    return committed;
}

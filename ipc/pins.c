#include "ipc/pins.h"

#include "ipc/error.h"

#include <stdlib.h>

static void give_back(struct pins *pins, struct pin *pin)
{
    store_release(pin->slot, 0);
    *pin = (struct pin){.slot = pin->slot, .index = pin->index, .next_free = pins->free};
    pins->free = pin;
    pins->free_count++;
}

static struct pin *next_free(struct pins *pins)
{
    struct pin *pin = pins->free;
    assert(pin != NULL && "SPARE_PINS is too small");
    pins->free = pin->next_free;
    pins->free_count--;
    return pin;
}

int pins_add_board(struct pins *pins, uint32_t id)
{
    struct pin **boards = reallocarray(pins->boards, pins->board_count + 1, sizeof(void *));
    struct pin *added = calloc(BOARD_PINS, sizeof *added);
    if (boards != NULL)
        pins->boards = boards;
    if (boards == NULL || added == NULL) {
        free(added);
        return fail(ENOMEM, "out of memory for a queue handle");
    }

    for (uint32_t i = BOARD_PINS; i-- > 0;) {
        added[i].slot = &roster_board(&pins->roster, id)->pins[i];
        added[i].index = pins->board_count * BOARD_PINS + i;
        give_back(pins, &added[i]);
    }
    pins->boards[pins->board_count++] = added;
    return 0;
}

void pins_destroy(struct pins *pins)
{
    for (uint32_t i = 0; i < pins->board_count; i++)
        free(pins->boards[i]);
    free(pins->boards);
}

struct pin *pins_find_by_slot(const struct pins *pins, const _Atomic uint64_t *slot)
{
    uint32_t board = 0;
    while ((uintptr_t)slot - (uintptr_t)pins->boards[board]->slot >= BOARD_PINS * sizeof *slot)
        board++;
    return &pins->boards[board][slot - pins->boards[board]->slot];
}

static void note_stripe(const struct pins *pins, uint32_t span_page)
{
    uint32_t stripe = stripe_of(span_page);
    if (unlikely(!(atomic_load(pins->roster.stripes) & stripe)))
        atomic_fetch_or(pins->roster.stripes, stripe);
}

int pin_new_block(struct pins *pins, uint64_t bytes, enum heap_zone zone, struct pin **out)
{
    struct pin *pin = next_free(pins);
    pin->block.ref = pins->last_allocated;
    int rc = pins->disk.allocate != NULL && zone <= HEAP_SHARED
                 ? pins->disk.allocate(pins, bytes, zone, pin)
                 : heap_alloc(pins->heap, bytes, zone, pins->holder, pin->slot, &pin->block);
    if (rc < 0) {
        give_back(pins, pin);
        return rc;
    }
    note_stripe(pins, block_page(pin->block.ref));
    pins->last_allocated = pin->block.ref;
    *out = pin;
    return 0;
}

struct pin *pin_new_share(struct pins *pins, block_ref from)
{
    struct pin *pin = next_free(pins);
    if (!heap_share(pins->heap, from, pins->holder, pin->slot, &pin->block)) {
        give_back(pins, pin);
        return NULL;
    }
    note_stripe(pins, block_span_page(pins->heap, pin->block.ref));
    return pin;
}

void pin_forget_block(struct pins *pins, struct pin *pin)
{
    give_back(pins, pin);
    CRASH_POINT("pin.block_forgotten");
}

void pin_free_block(struct pins *pins, struct pin *pin)
{
    heap_free(pins->heap, pin->block.ref);
    give_back(pins, pin);
}

static bool is_passed(enum block_state state)
{
    return state == BLOCK_PASSED || state == BLOCK_FENCED;
}

/* A segment is marked just before the head moves on, so the mark alone is not enough. */
static bool is_behind_head(const struct heap *heap, const struct roster *roster, block_ref segment,
                           uint64_t word)
{
    if (!is_passed(block_state(word, segment)))
        return false;
    const struct ring *ring =
        block_tag(word) < MAX_RINGS ? roster_ring(roster, heap, block_tag(word)) : NULL;
    return ring == NULL || atomic_load(&ring->head) != segment;
}

static uint64_t with_owner(uint64_t word, block_ref segment, uint32_t owner)
{
    return block_word_for(segment, block_state(word, segment), block_tag(word), owner);
}

/*
 * Frees a passed segment unless it is pinned. We sign its word first, and free it
 * only if the signature stands: a later collector or borrower signs over it, and
 * with that takes on the duty to try again.
 */
static void collect(const struct pins *pins, block_ref segment)
{
    _Atomic uint64_t *word = block_word(pins->heap, segment);
    uint64_t seen;
    do {
        seen = atomic_load(word);
        if (!is_behind_head(pins->heap, &pins->roster, segment, seen))
            return;
    } while (!cas64(word, seen, with_owner(seen, segment, pins->holder)));
    CRASH_POINT("pin.collect_signed");

    if (pins->likely_pinner != NULL && atomic_load(pins->likely_pinner) == (segment | PIN_HELD))
        return;
    bool resting_counts = block_state(seen, segment) != BLOCK_FENCED;
    FOR_EACH_BOARD (id, &pins->roster) {
        struct board *board = roster_board(&pins->roster, id);
        for (int i = 0; i < BOARD_PINS; i++) {
            uint64_t slot = atomic_load(&board->pins[i]);
            if (slot == (segment | PIN_HELD) || (resting_counts && slot == (segment | PIN_RESTING)))
                return;
        }
    }
    CRASH_POINT("pin.collect_scanned");
    heap_free_if(pins->heap, segment, with_owner(seen, segment, pins->holder));
}

void pin_drop(struct pins *pins, struct pin *pin)
{
    /* Store, then scan: of two that leave at once, at least one sees that the other has. */
    atomic_store(pin->slot, pin->block.ref | PIN_LEAVING);
    CRASH_POINT("pin.leaving");
    collect(pins, pin->block.ref);
    pins->segment_bytes -= pin->block.bytes;
    give_back(pins, pin);
    CRASH_POINT("pin.dropped");
}

static struct pin *post(struct pins *pins, block_ref segment)
{
    struct pin *pin = next_free(pins);
    pin->block.ref = segment;
    atomic_store(pin->slot, segment | PIN_HELD);
    CRASH_POINT("pin.posted");
    return pin;
}

/* The duty to collect moves to our own board first, so that it survives our death too. */
void pin_drop_for_dead(struct pins *pins, _Atomic uint64_t *slot, uint64_t seen)
{
    struct pin *pin = post(pins, slot_block(seen));
    cas64(slot, seen, 0);
    CRASH_POINT("pin.dropped_for_dead");
    pin_drop(pins, pin);
}

static struct pin *confirm(struct pins *pins, struct pin *pin)
{
    pin->block = heap_locate(pins->heap, pin->block.ref);
    pin->uses = 1;
    pins->segment_bytes += pin->block.bytes;
    if (block_is_on_disk(pin->block.ref))
        pins->disk.note_pin(pins);
    return pin;
}

void pin_share_block(struct pins *pins, struct pin *pin, uint32_t tag)
{
    block_ref ref = pin->block.ref;
    heap_flag(pins->heap, ref);
    atomic_store(block_word(pins->heap, ref), block_word_for(ref, BLOCK_LINKED, tag, pins->holder));
    CRASH_POINT("pin.block_shared");
    atomic_store(pin->slot, ref | PIN_HELD);
    confirm(pins, pin);
}

struct pin *pin_follow(struct pins *pins, _Atomic block_ref *link)
{
    for (;;) {
        block_ref block = atomic_load(link);
        if (block == 0 || !block_is_in_range(pins->heap, block))
            return NULL;

        /* Still linked after we posted, so any collector comes later and will see the pin. */
        struct pin *pin = post(pins, block);
        if (atomic_load(link) == block)
            return confirm(pins, pin);
        pin_drop(pins, pin);
    }
}

static void keep(struct pins *pins, enum habit habit, struct pin *pin)
{
    struct pin *before = pins->habits[habit];
    pins->habits[habit] = pin;
    if (before != NULL)
        pin_unuse(pins, before);
}

struct pin *pin_form_habit(struct pins *pins, _Atomic block_ref *link, enum habit habit)
{
    struct pin *pin = pin_follow(pins, link);
    if (pin != NULL && pins->is_in_batch) {
        pin->uses++;
        keep(pins, habit, pin);
    }
    return pin;
}

void pins_end_batch(struct pins *pins)
{
    pins->is_in_batch = false;
    for (enum habit habit = 0; habit < HABITS; habit++)
        keep(pins, habit, NULL);
}

static struct pin *borrow(struct pins *pins, block_ref block, bool is_body)
{
    if (!block_is_in_range(pins->heap, block))
        return NULL;

    struct pin *pin = post(pins, block);
    _Atomic uint64_t *word = block_word(pins->heap, block);
    for (;;) {
        uint64_t seen = atomic_load(word);
        enum block_state state = block_state(seen, block);
        if (state == BLOCK_LINKED)
            return confirm(pins, pin);
        if (state == BLOCK_PRIVATE && is_body) {
            cas64(word, seen, block_word_for(block, BLOCK_LINKED, TAG_BODY, block_owner(seen)));
            CRASH_POINT("pin.body_watched");
            continue;
        }
        if (!is_passed(state))
            break;

        /* A collector may have scanned our board already. Signing stops it. */
        if (cas64(word, seen, with_owner(seen, block, pins->holder))) {
            CRASH_POINT("pin.borrow_signed");
            return confirm(pins, pin);
        }
    }
    pin_drop(pins, pin);
    return NULL;
}

struct pin *pin_borrow(struct pins *pins, block_ref segment)
{
    return borrow(pins, segment, false);
}

struct pin *pin_watch_body(struct pins *pins, block_ref body)
{
    return borrow(pins, body, true);
}

void pin_retire(const struct pins *pins, const struct pin *pin)
{
    block_ref ref = pin->block.ref;
    _Atomic uint64_t *word = block_word(pins->heap, ref);
    uint64_t seen = atomic_load(word);
    if (block_state(seen, ref) == BLOCK_LINKED)
        cas64(word, seen, block_word_for(ref, BLOCK_PASSED, block_tag(seen), block_owner(seen)));
    CRASH_POINT("pin.retired");
}

void pins_free_body(struct pins *pins, block_ref body)
{
    if (!block_is_in_range(pins->heap, body))
        return;
    uint64_t seen = atomic_load(block_word(pins->heap, body));
    if (block_state(seen, body) == BLOCK_PRIVATE && heap_free_if(pins->heap, body, seen))
        return;

    struct pin *pin = pin_borrow(pins, body);
    if (pin != NULL) {
        pin_retire(pins, pin);
        pin_drop(pins, pin);
    }
}

/* FENCED ones too: a pin that was HELD at the time comes to rest without collecting. */
void pins_find_stale_rests(const struct heap *heap, const struct roster *roster,
                           void (*found)(block_ref segment, bool needs_barrier, void *context),
                           void *context)
{
    FOR_EACH_BOARD (id, roster) {
        struct board *board = roster_board(roster, id);
        for (int i = 0; i < BOARD_PINS; i++) {
            uint64_t slot = atomic_load(&board->pins[i]);
            block_ref segment = slot_block(slot);
            if (slot_kind(slot) != PIN_RESTING || !block_is_in_range(heap, segment))
                continue;
            uint64_t word = atomic_load(block_word(heap, segment));
            if (is_behind_head(heap, roster, segment, word))
                found(segment, block_state(word, segment) == BLOCK_PASSED, context);
        }
    }
}

/* We pin it meanwhile, so that if we die with the mark made, our reaper collects it. */
void pins_evict(struct pins *pins, block_ref segment)
{
    struct pin *pin = post(pins, segment);
    _Atomic uint64_t *word = block_word(pins->heap, segment);
    uint64_t seen;
    do
        seen = atomic_load(word);
    while (
        block_state(seen, segment) == BLOCK_PASSED &&
        !cas64(word, seen, block_word_for(segment, BLOCK_FENCED, block_tag(seen), pins->holder)));
    CRASH_POINT("pin.fenced");
    pin_drop(pins, pin);
}

/* Adding and removing parked records. */
#include "ipc/digest.h"
#include "ipc/linked.h"
#include "ipc/slab.h"

/* What the index and a slab's node take for each record, roughly. */
#define OVERHEAD_BYTES 40

/* Anything else is a holder's id plus 1: it is checking that the slab is empty. */
enum {
    SLAB_OPEN,
    SLAB_CLOSED
};

static uint32_t size_for(uint32_t record_bytes)
{
    uint32_t size = 0;
    while (size + 1 < BAY_SIZES && shapes[size].bay_bytes < record_bytes)
        size++;
    return size;
}

void parking_format(struct parking *parking, _Atomic int64_t *next_due_ns)
{
    for (int size = 0; size < BAY_SIZES; size++)
        store_relaxed(&parking->forest.due_ns[size], NEVER);
    store_relaxed(next_due_ns, NEVER);
}

uint32_t parking_footprint(uint32_t record_bytes)
{
    return shapes[size_for(record_bytes)].bay_bytes + OVERHEAD_BYTES;
}

static uint64_t claimed_by(uint32_t holder, uint64_t word)
{
    return cell_word(CELL_CLAIMED, 0, holder, cell_detail(word));
}

/* Whether a slab has a bay that is free, or one that is not. */
static bool has_bay(const struct pin *slab, uint32_t size, bool free)
{
    for (uint32_t bay = 0; bay < shapes[size].bays; bay++) {
        if ((cell_state(atomic_load(&node_of(slab)->entries[bay])) == CELL_EMPTY) == free)
            return true;
    }
    return false;
}

/*
 * A claimer takes a bay and then reads the slab's life; we mark its life and then
 * read the bays. So either we see the claim, or it cancels our mark, or it comes too
 * late and gives the bay back.
 */
static void free_slab_if_empty(const struct lot *lot, const struct pin *slab, uint32_t size)
{
    _Atomic uint64_t *life = &node_of(slab)->life;
    uint64_t closing = lot->pins->holder + 1;
    for (uint64_t seen; (seen = atomic_load(life)) != SLAB_CLOSED;) {
        if (has_bay(slab, size, false))
            return;
        if (!cas64(life, seen, closing))
            continue;
        CRASH_POINT("parking.slab_closing");
        if (!has_bay(slab, size, false))
            cas64(life, closing, SLAB_CLOSED);
        CRASH_POINT("parking.slab_closed");
    }
    linked_remove(lot->pins, slab);
}

static bool keep_open(const struct pin *slab)
{
    for (;;) {
        uint64_t seen = atomic_load(&node_of(slab)->life);
        if (seen == SLAB_CLOSED || seen == SLAB_OPEN ||
            cas64(&node_of(slab)->life, seen, SLAB_OPEN))
            return seen != SLAB_CLOSED;
    }
}

static bool claim_in_slab(const struct lot *lot, const struct route *route, struct pin *slab,
                          struct bay *out)
{
    for (uint32_t bay = slab->next_bay; bay < shapes[route->size].bays; bay++) {
        _Atomic uint64_t *word = &node_of(slab)->entries[bay];
        uint64_t seen = atomic_load(word);
        uint64_t mine = cell_word(CELL_CLAIMED, 0, lot->pins->holder, cell_detail(seen) + 1);
        if (cell_state(seen) != CELL_EMPTY || !cas64(word, seen, mine))
            continue;
        CRASH_POINT("parking.bay_claimed");

        slab->next_bay = bay + 1;
        *out = (struct bay){slab, route_address(route) | bay, mine, 0, 0};
        if (keep_open(slab))
            return true;
        linked_remove(lot->pins, slab);
        return false;
    }

    slab->next_bay = 0;
    route_mark_full(route);
    if (atomic_load(&node_of(slab)->life) == SLAB_CLOSED)
        linked_remove(lot->pins, slab);
    if (has_bay(slab, route->size, true) || atomic_load(route_link(route)) != slab->block.ref)
        route_mark_room(route);
    return false;
}

static int add_slab(const struct lot *lot, const struct route *route, enum heap_zone last_resort,
                    struct pin **out)
{
    int rc = linked_new(lot->pins, slab_bytes(route->size), last_resort, out);
    if (rc < 0)
        return rc;
    node_format(node_of(*out));
    node_of(*out)->slab_address = route_address(route);
    if (!linked_install(lot->pins, *out, TAG_SLAB, route_link(route))) {
        pin_unuse(lot->pins, *out);
        *out = NULL;
    }
    return *out != NULL || block_is_in_range(lot->pins->heap, atomic_load(route_link(route)))
               ? 0
               : -EUCLEAN;
}

static int claim(const struct lot *lot, uint32_t size, uint64_t wing, enum heap_zone last_resort,
                 struct bay *out)
{
    for (;;) {
        struct route route;
        int rc = route_to_room(lot->pins, &lot->parking->forest, size, wing, last_resort, &route);
        struct pin *slab =
            rc == 0 ? pin_follow_by_habit(lot->pins, route_link(&route), HABIT_SLAB) : NULL;
        if (rc == 0 && slab == NULL)
            rc = add_slab(lot, &route, last_resort, &slab);
        if (rc < 0)
            return rc == -EUCLEAN ? ring_fail_damaged() : rc;
        if (slab != NULL && claim_in_slab(lot, &route, slab, out))
            return 0;
        if (slab != NULL)
            pin_unuse(lot->pins, slab);
    }
}

int parking_fill(const struct lot *lot, struct bay *row, uint64_t further,
                 const struct cell *record, int64_t due_ns, enum heap_zone last_resort)
{
    const struct bay bay = bay_in_row(row, further);
    if (further == 0)
        row->due_ns = due_value(due_ns);
    atomic_thread_fence(memory_order_release); /* Pairs with the fence in parking_read(). */
    copy_shared(record_of(&bay), record, cell_own_span(record));
    store_release(&node_of(bay.slab)->due_ns[address_bay(bay.address)], due_value(due_ns));
    CRASH_POINT("parking.bay_written");
    return index_add(lot->pins, &lot->parking->index, load_relaxed(&record->word), bay.address,
                     last_resort);
}

int parking_prepare(const struct lot *lot, const struct cell *record, int64_t due_ns,
                    enum heap_zone last_resort, struct bay *out)
{
    parking_prefetch_key(lot, load_relaxed(&record->word));
    bool is_aside = due_ns >= FAR_NS || (load_relaxed(&record->word) & KEY_ASIDE) == KEY_ASIDE;
    int rc = claim(lot, size_for(cell_own_span(record)), is_aside ? SIDE_WING : MAIN_WING,
                   last_resort, out);
    if (rc == 0 && (rc = parking_fill(lot, out, 0, record, due_ns, last_resort)) < 0) {
        parking_clear(lot, out);
        pin_unuse(lot->pins, out->slab);
    }
    return rc;
}

static uint64_t free_bays(const struct pin *slab, uint32_t size)
{
    uint64_t free = 0;
    for (uint32_t bay = 0; bay < shapes[size].bays; bay++)
        free |= (uint64_t)(cell_state(load_relaxed(&node_of(slab)->entries[bay])) == CELL_EMPTY)
                << bay;
    return free;
}

uint32_t parking_room_for_row(const struct lot *lot, uint32_t record_bytes, int64_t due_ns)
{
    const struct pin *slab = lot->pins->habits[HABIT_SLAB];
    uint32_t size = size_for(record_bytes);
    return slab != NULL && address_size(node_of(slab)->slab_address) == size &&
                   address_is_aside(node_of(slab)->slab_address) == (due_ns >= FAR_NS) &&
                   atomic_load(&node_of(slab)->life) != SLAB_CLOSED
               ? (uint32_t)__builtin_popcountll(free_bays(slab, size))
               : 0;
}

/* Generations wrap. */
static bool is_later(uint32_t generation, uint64_t word)
{
    return (int32_t)(generation - cell_detail(word)) > 0;
}

bool parking_claim_row(const struct lot *lot, uint32_t count, struct bay *out)
{
    struct pin *slab = lot->pins->habits[HABIT_SLAB];
    _Atomic uint64_t *words = node_of(slab)->entries;
    const uint64_t address = node_of(slab)->slab_address & ~UINT64_C(63);
    const uint64_t free = free_bays(slab, address_size(address) % BAY_SIZES);
    uint32_t generation = cell_detail(load_relaxed(&words[free != 0 ? __builtin_ctzll(free) : 0]));
    FOR_EACH_BIT (bay, free) {
        uint64_t seen = load_relaxed(&words[bay]);
        generation = is_later(generation, seen) ? generation : cell_detail(seen) + 1;
    }

    const uint64_t mine = cell_word(CELL_CLAIMED, 0, lot->pins->holder, generation);
    uint64_t claimed = 0;
    FOR_EACH_BIT (bay, free) {
        uint64_t seen = atomic_load(&words[bay]);
        if (cell_state(seen) != CELL_EMPTY || !is_later(generation, seen) ||
            !cas64(&words[bay], seen, mine))
            continue;
        CRASH_POINT("parking.row_claimed");
        claimed |= UINT64_C(1) << bay;
        if (--count == 0)
            break;
    }
    if (claimed == 0)
        return false;
    if (!keep_open(slab)) {
        linked_remove(lot->pins, slab);
        return false;
    }
    uint32_t first = (uint32_t)__builtin_ctzll(claimed);
    *out = (struct bay){slab, address | first, mine, NEVER, (claimed >> first) - 1};
    if (count > 0)
        parking_clear(lot, out);
    slab->uses += count == 0;
    return count == 0;
}

bool parking_lock_target(const struct lot *lot, struct move *move, const struct bay *bay,
                         uint32_t sort, uint32_t badge)
{
    /* Nobody else writes a bay that we have claimed, so neither of these can fail. */
    uint64_t ready = cell_word(CELL_READY, sort * CELL_UNIT, badge, cell_detail(bay->word));
    struct route route;
    if (!move_lock(move, lot->pins,
                   (struct change){word_cursor(bay), bay->word, CELL_PREPARED, bay->word, ready,
                                   bay->row}) ||
        !route_to_address(lot->pins->heap, &lot->parking->forest, bay->address, &route))
        return false;

    struct node *slab = node_of(bay->slab);
    int64_t rank = NEVER;
    int64_t negated_rank = NEVER;
    int64_t earliest_ns = NEVER;
    FOR_EACH_BIT (further, bay->row | 1) {
        const struct bay one = bay_in_row(bay, further);
        uint32_t place = address_bay(one.address);
        int64_t due_ns = load_relaxed(&slab->due_ns[place]);
        int64_t own_rank = rank_of(lot, &one);
        rank = MIN(own_rank, rank);
        negated_rank = MIN(negate_rank(lot, own_rank), negated_rank);
        earliest_ns = MIN(due_ns, earliest_ns);
        if (due_ns < FAR_NS)
            due_lower(&slab->group_due_ns[place / GROUP_ENTRIES], due_ns);
    }
    const struct bay first = {bay->slab, bay->address, ready, bay->due_ns, 0};
    route_note_record(&route, slab, rank, negated_rank, start_of(lot, &first), badge);
    if (badge_is_digested(badge))
        digests_spoil(lot->pins, &route);
    return earliest_ns < FAR_NS && route_lower(&route, lot->next_due_ns, earliest_ns);
}

bool parking_lock_source(const struct lot *lot, struct move *move, const struct bay *bay)
{
    if (!move_lock(move, lot->pins,
                   (struct change){word_cursor(bay), bay->word, CELL_MOVING, bay->word,
                                   claimed_by(lot->pins->holder, bay->word), bay->row}))
        return false;
    struct route route;
    if (badge_is_digested(bay_badge(bay->word)) &&
        route_to_address(lot->pins->heap, &lot->parking->forest, bay->address, &route))
        digests_spoil(lot->pins, &route);
    return true;
}

static void vacate(const struct lot *lot, const struct bay *bay)
{
    struct cursor word = word_cursor(bay);
    index_remove(lot->pins, &lot->parking->index, load_relaxed(&record_of(bay)->word),
                 bay->address);
    atomic_store(cursor_word(&word), cell_word(CELL_EMPTY, 0, 0, cell_detail(bay->word)));
    CRASH_POINT("parking.bay_freed");
}

void parking_clear(const struct lot *lot, const struct bay *bay)
{
    FOR_EACH_BIT (further, bay->row) {
        const struct bay one = bay_in_row(bay, further);
        if (!parking_prefetch_key(lot, load_relaxed(&record_of(&one)->word)))
            break;
    }
    uint64_t groups = 0;
    FOR_EACH_BIT (further, bay->row | 1) {
        const struct bay one = bay_in_row(bay, further);
        vacate(lot, &one);
        groups |= UINT64_C(1) << address_bay(one.address) / GROUP_ENTRIES;
    }
    struct route route;
    if (!route_to_address(lot->pins->heap, &lot->parking->forest, bay->address, &route))
        return;
    route_mark_room(&route);
    FOR_EACH_BIT (group, bay->due_ns < FAR_NS ? groups : 0)
        slab_raise_hints(lot, &route, bay->slab, (uint32_t)group,
                         bay->row == 0 ? bay->due_ns : INT64_MIN);
    free_slab_if_empty(lot, bay->slab, route.size);
}

void parking_postpone(const struct lot *lot, const struct bay *bay, int64_t due_ns)
{
    uint32_t place = address_bay(bay->address);
    int64_t seen = bay->due_ns;
    struct route route;
    if (due_ns > seen &&
        atomic_compare_exchange_strong(&node_of(bay->slab)->due_ns[place], &seen,
                                       due_value(due_ns)) &&
        route_to_address(lot->pins->heap, &lot->parking->forest, bay->address, &route))
        slab_raise_hints(lot, &route, bay->slab, place / GROUP_ENTRIES, seen);
}

void parking_recover(const struct lot *lot, struct pin *slab, uint32_t dead_holder)
{
    struct route route;
    if (!route_to_address(lot->pins->heap, &lot->parking->forest, node_of(slab)->slab_address,
                          &route))
        return;

    for (uint32_t i = 0; i < shapes[route.size].bays; i++) {
        _Atomic uint64_t *word = &node_of(slab)->entries[i];
        struct bay bay = {slab, route_address(&route) | i, atomic_load(word), 0, 0};
        if (cell_is(bay.word, CELL_CLAIMED, dead_holder) &&
            cas64(word, bay.word, claimed_by(lot->pins->holder, bay.word))) {
            CRASH_POINT("parking.bay_taken_over");
            if (keep_open(slab)) /* Or its address may be another slab's by now. */
                vacate(lot, &bay);
        }
    }
    route_mark_room(&route);
    for (uint32_t group = 0; group < NODE_GROUPS; group++)
        slab_raise_hints(lot, &route, slab, group, INT64_MIN);
    free_slab_if_empty(lot, slab, route.size);
}

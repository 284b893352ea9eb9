#include "ipc/parking.h"

#include "ipc/linked.h"

/* What the index and a slab's node take for each record, roughly. */
#define OVERHEAD_BYTES 40

/* Hints are stale only after a death, or while others keep cancelling our raise. */
#define MAX_REPAIRS 64

/* Anything else is a holder's id plus 1: it is checking that the slab is empty. */
enum {
    SLAB_OPEN,
    SLAB_CLOSED
};

static const struct shape {
    uint32_t bay_bytes;
    uint32_t bays;
} shapes[BAY_SIZES] = {{128, 56}, {192, 56},  {272, 56},  {384, 40}, {512, 30},
                       {768, 20}, {1024, 15}, {1536, 10}, {2560, 6}, {MAX_BAY_BYTES, 4}};

static uint32_t slab_bytes(uint32_t size)
{
    return NODE_BYTES + shapes[size].bays * shapes[size].bay_bytes;
}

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

static struct node *node_of(const struct pin *slab)
{
    return (struct node *)slab->block.data;
}

static struct cursor word_cursor(const struct bay *bay)
{
    return (struct cursor){bay->slab, (uint32_t)(offsetof(struct node, entries) +
                                                 address_bay(bay->address) * sizeof(uint64_t))};
}

static struct cell *record_of(const struct bay *bay)
{
    uint32_t bay_bytes = shapes[address_size(bay->address)].bay_bytes;
    return cell_at(bay->slab->block.data, NODE_BYTES + address_bay(bay->address) * bay_bytes);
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

/* Due hints --------------------------------------------------------------- */

/* A bay counts from when it is locked as a target, which is before the hints are lowered. */
static int64_t earliest_in_group(const struct node *slab, uint32_t group, uint32_t *bay)
{
    int64_t earliest_ns = FAR_NS;
    for (uint32_t i = group * GROUP_ENTRIES; i < (group + 1) * GROUP_ENTRIES; i++) {
        bool counts = cell_state(atomic_load(&slab->entries[i])) > CELL_CLAIMED;
        int64_t due_ns = atomic_load(&slab->due_ns[i]);
        if (counts && due_ns < earliest_ns) {
            earliest_ns = due_ns;
            *bay = i;
        }
    }
    return earliest_ns < FAR_NS ? earliest_ns : NEVER;
}

/* `slab` is NULL if the route's link was empty. */
static void raise_hints(const struct lot *lot, const struct route *route, const struct pin *slab,
                        uint32_t group, int64_t removed_ns)
{
    struct node *node = slab != NULL ? node_of(slab) : NULL;
    if (node != NULL) {
        if (due_value(atomic_load(&node->group_due_ns[group])) < removed_ns)
            return;
        int64_t mark = due_mark(&node->group_due_ns[group], lot->pins->holder);
        due_raise(&node->group_due_ns[group], mark, earliest_in_group(node, group, &(uint32_t){0}));
    }
    if (due_value(atomic_load(route_due(route))) < removed_ns)
        return;

    /* What is under this hint is whichever slab is linked after the mark. */
    int64_t mark = due_mark(route_due(route), lot->pins->holder);
    block_ref linked = atomic_load(route_link(route));
    if (linked == 0 || !block_is_in_range(lot->pins->heap, linked))
        due_raise(route_due(route), mark, NEVER);
    else if (node != NULL && linked == slab->block.ref)
        due_raise(route_due(route), mark, earliest_time(node->group_due_ns, NODE_GROUPS));
    route_raise(route, lot->next_due_ns, removed_ns, lot->pins->holder);
}

/* Adding and removing ----------------------------------------------------- */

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
    for (uint32_t bay = 0; bay < shapes[route->size].bays; bay++) {
        _Atomic uint64_t *word = &node_of(slab)->entries[bay];
        uint64_t seen = atomic_load(word);
        uint64_t mine = cell_word(CELL_CLAIMED, 0, lot->pins->holder, cell_detail(seen) + 1);
        if (cell_state(seen) != CELL_EMPTY || !cas64(word, seen, mine))
            continue;
        CRASH_POINT("parking.bay_claimed");

        *out = (struct bay){slab, route_address(route) | bay, mine, 0};
        if (keep_open(slab))
            return true;
        linked_remove(lot->pins, slab);
        return false;
    }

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

static int claim(const struct lot *lot, uint32_t size, enum heap_zone last_resort, struct bay *out)
{
    for (;;) {
        struct route route;
        int rc = route_to_room(lot->pins, &lot->parking->forest, size, last_resort, &route);
        struct pin *slab = rc == 0 ? pin_follow(lot->pins, route_link(&route)) : NULL;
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

int parking_prepare(const struct lot *lot, const struct cell *record, int64_t due_ns,
                    enum heap_zone last_resort, struct bay *out)
{
    uint32_t bytes = cell_own_span(record);
    index_prefetch(lot->pins->heap, &lot->parking->index, load_relaxed(&record->word));
    int rc = claim(lot, size_for(bytes), last_resort, out);
    if (rc < 0)
        return rc;

    out->due_ns = due_value(due_ns);
    atomic_thread_fence(memory_order_release); /* Pairs with the fence in parking_read(). */
    copy_shared(record_of(out), record, bytes);
    store_release(&node_of(out->slab)->due_ns[address_bay(out->address)], out->due_ns);
    CRASH_POINT("parking.bay_written");

    rc = index_add(lot->pins, &lot->parking->index, load_relaxed(&record->word), out->address,
                   last_resort);
    if (rc < 0) {
        parking_clear(lot, out);
        pin_unuse(lot->pins, out->slab);
    }
    return rc;
}

bool parking_lock_target(const struct lot *lot, struct move *move, const struct bay *bay,
                         uint32_t sort)
{
    /* Nobody else writes a bay that we have claimed, so neither of these can fail. */
    uint64_t ready = cell_word(CELL_READY, sort * CELL_UNIT, 0, cell_detail(bay->word));
    struct route route;
    if (!move_lock(move, lot->pins,
                   (struct change){word_cursor(bay), bay->word, CELL_PREPARED, bay->word, ready}) ||
        bay->due_ns >= FAR_NS ||
        !route_to_address(lot->pins->heap, &lot->parking->forest, bay->address, &route))
        return false;

    due_lower(&node_of(bay->slab)->group_due_ns[address_bay(bay->address) / GROUP_ENTRIES],
              bay->due_ns);
    return route_lower(&route, lot->next_due_ns, bay->due_ns);
}

bool parking_lock_source(const struct lot *lot, struct move *move, const struct bay *bay)
{
    return move_lock(move, lot->pins,
                     (struct change){word_cursor(bay), bay->word, CELL_MOVING, bay->word,
                                     claimed_by(lot->pins->holder, bay->word)});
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
    vacate(lot, bay);
    struct route route;
    if (!route_to_address(lot->pins->heap, &lot->parking->forest, bay->address, &route))
        return;
    route_mark_room(&route);
    if (bay->due_ns < FAR_NS)
        raise_hints(lot, &route, bay->slab, address_bay(bay->address) / GROUP_ENTRIES, bay->due_ns);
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
        raise_hints(lot, &route, bay->slab, place / GROUP_ENTRIES, seen);
}

void parking_recover(const struct lot *lot, struct pin *slab, uint32_t dead_holder)
{
    struct route route;
    if (!route_to_address(lot->pins->heap, &lot->parking->forest, node_of(slab)->slab_address,
                          &route))
        return;

    for (uint32_t i = 0; i < shapes[route.size].bays; i++) {
        _Atomic uint64_t *word = &node_of(slab)->entries[i];
        struct bay bay = {slab, route_address(&route) | i, atomic_load(word), 0};
        if (cell_is(bay.word, CELL_CLAIMED, dead_holder) &&
            cas64(word, bay.word, claimed_by(lot->pins->holder, bay.word))) {
            CRASH_POINT("parking.bay_taken_over");
            if (keep_open(slab)) /* Or its address may be another slab's by now. */
                vacate(lot, &bay);
        }
    }
    route_mark_room(&route);
    for (uint32_t group = 0; group < NODE_GROUPS; group++)
        raise_hints(lot, &route, slab, group, INT64_MIN);
    free_slab_if_empty(lot, slab, route.size);
}

/* Finding ----------------------------------------------------------------- */

/* Fills in the bay's word and time, and returns whether it holds a record. */
static bool look(const struct lot *lot, struct bay *bay)
{
    struct cursor at = word_cursor(bay);
    for (;;) {
        bay->word = atomic_load(cursor_word(&at));
        if (!cell_is_locked(bay->word) || cell_holder(bay->word) == lot->pins->holder ||
            !move_await(&lot->pins->roster, cursor_word(&at), bay->word))
            break;
    }
    bay->due_ns = atomic_load(&node_of(bay->slab)->due_ns[address_bay(bay->address)]);
    return cell_state(bay->word) == CELL_READY;
}

bool parking_stands(const struct lot *lot, const struct bay *bay)
{
    struct bay now = *bay;
    return look(lot, &now) && now.word == bay->word;
}

bool parking_read(const struct lot *lot, const struct bay *bay, struct cell *to)
{
    const struct cell *record = record_of(bay);
    uint32_t bay_bytes = shapes[address_size(bay->address)].bay_bytes;
    copy_shared(to, record, clamp(cell_own_span(record), sizeof *record, bay_bytes));
    CRASH_POINT("parking.record_copied");

    atomic_thread_fence(memory_order_acquire); /* Keeps the copy before the check. */
    return parking_stands(lot, bay);
}

/*
 * In a large parking each line misses the cache, so those that will be needed had better do it
 * together: the node's for one group, or if that is not known yet, for all.
 */
static struct pin *follow_to_slab(const struct lot *lot, const struct route *route,
                                  uint32_t first_group, uint32_t groups)
{
    const struct heap *heap = lot->pins->heap;
    block_ref ref = load_relaxed(route_link(route));
    const struct node *node =
        (void *)block_address(heap, ref, heap_block_bytes(slab_bytes(route->size)));
    __builtin_prefetch(node);
    __builtin_prefetch((const char *)node + slab_bytes(route->size) -
                       1); /* For its page's address. */
    for (size_t i = (size_t)first_group * GROUP_ENTRIES; groups-- > 0; i += GROUP_ENTRIES) {
        __builtin_prefetch(&node->entries[i]);
        __builtin_prefetch(&node->due_ns[i]);
    }
    __builtin_prefetch(node->entries);
    __builtin_prefetch(&node->life);
    __builtin_prefetch(block_word(heap, ref));
    return pin_follow(lot->pins, route_link(route));
}

static void prefetch_record(const struct bay *bay)
{
    __builtin_prefetch(record_of(bay));
    __builtin_prefetch((char *)record_of(bay) + CACHE_LINE);
}

/* Pins the slab that the bay's address names. */
static bool open_bay(const struct lot *lot, struct bay *bay)
{
    struct route route;
    if (!route_to_address(lot->pins->heap, &lot->parking->forest, bay->address, &route) ||
        address_bay(bay->address) >= shapes[route.size].bays ||
        (bay->slab = follow_to_slab(lot, &route, address_bay(bay->address) / GROUP_ENTRIES, 1)) ==
            NULL)
        return false;
    prefetch_record(bay);
    return true;
}

struct search {
    const struct lot *lot;
    uint64_t key;
    bool (*accept)(const struct bay *bay, void *context);
    void *context;
    struct bay *out;
};

static bool try_address(uint64_t address, void *context)
{
    struct search *search = context;
    struct bay *bay = search->out;
    bay->address = address;
    if (!open_bay(search->lot, bay))
        return false;
    if (look(search->lot, bay) && load_relaxed(&record_of(bay)->word) == search->key &&
        search->accept(bay, search->context))
        return true;
    pin_unuse(search->lot->pins, bay->slab);
    return false;
}

bool parking_find(const struct lot *lot, uint64_t key,
                  bool (*accept)(const struct bay *bay, void *context), void *context,
                  struct bay *out)
{
    index_prefetch(lot->pins->heap, &lot->parking->index, key);
    struct search search = {lot, key, accept, context, out};
    return index_find(lot->pins, &lot->parking->index, key, try_address, &search);
}

bool parking_revisit(const struct lot *lot, struct bay *bay)
{
    struct bay before = *bay;
    if (!open_bay(lot, bay))
        return false;

    /* Generations start again in a new slab, but a time is not repeated. */
    if (look(lot, bay) && bay->word == before.word && bay->due_ns == before.due_ns)
        return true;
    pin_unuse(lot->pins, bay->slab);
    return false;
}

bool parking_first_due(const struct lot *lot, int64_t now_ns, struct bay *out)
{
    for (int repairs = 0; repairs < MAX_REPAIRS; repairs++) {
        int64_t next_ns = due_value(atomic_load(lot->next_due_ns));
        if (next_ns > now_ns)
            return false;

        struct route route;
        if (!route_to_earliest(lot->pins->heap, &lot->parking->forest, &route)) {
            route_raise(&route, lot->next_due_ns, INT64_MIN, lot->pins->holder);
            continue;
        }
        struct pin *slab = follow_to_slab(lot, &route, 0, NODE_GROUPS);
        if (slab == NULL) {
            raise_hints(lot, &route, NULL, 0, INT64_MIN);
            continue;
        }

        /* A record that is later than the hint may not be the first, until the hints are exact. */
        int64_t limit_ns = repairs < MAX_REPAIRS / 2 ? next_ns : now_ns;
        uint32_t group = earliest_of(node_of(slab)->group_due_ns, NODE_GROUPS);
        uint32_t bay = 0;
        bool found = earliest_in_group(node_of(slab), group, &bay) <= limit_ns;
        *out = (struct bay){slab, route_address(&route) | bay, 0, 0};
        if (found && bay < shapes[route.size].bays && look(lot, out) && out->due_ns <= limit_ns) {
            prefetch_record(out);
            index_prefetch(lot->pins->heap, &lot->parking->index,
                           load_relaxed(&record_of(out)->word));
            return true;
        }
        raise_hints(lot, &route, slab, group, INT64_MIN);
        pin_unuse(lot->pins, slab);
    }
    return false;
}

struct tour {
    const struct lot *lot;
    int (*visit)(const struct bay *bay, void *context);
    void *context;
    uint64_t blocks;
};

static int visit_slab(const struct route *route, void *context)
{
    struct tour *tour = context;
    struct pin *slab = pin_follow(tour->lot->pins, route_link(route));
    if (slab == NULL)
        return 0;

    int rc = 0;
    tour->blocks++;
    uint64_t address = route_address(route);
    for (uint32_t i = 0; rc == 0 && i < shapes[route->size].bays; i++) {
        struct bay bay = {slab, address | i, 0, 0};
        if (look(tour->lot, &bay))
            rc = tour->visit(&bay, tour->context);
    }
    pin_unuse(tour->lot->pins, slab);
    return rc;
}

int parking_visit(const struct lot *lot, int (*visit)(const struct bay *bay, void *context),
                  void *context, uint64_t *blocks)
{
    struct tour tour = {lot, visit, context, 0};
    int rc = forest_visit(lot->pins->heap, &lot->parking->forest, visit_slab, &tour, &tour.blocks);
    for (int link = 0; link < INDEX_TABLES; link++)
        tour.blocks += atomic_load(&lot->parking->index.tables[link]) != 0;
    if (blocks != NULL)
        *blocks += tour.blocks;
    return rc;
}

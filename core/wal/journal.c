#include "core/wal/journal.h"

#include "core/catalog.h"
#include "core/holder.h"
#include "core/policy.h"
#include "core/segments.h"
#include "core/wait.h"

int journal_create(rlq_store *store)
{
    struct policy policy;
    policy_set_defaults(&policy);
    struct queue_ref ref;
    int rc = catalog_add(store, &(struct queue_settings){0}, &policy, &ref);
    if (rc == 0)
        holder_keep_spare(store, ref);
    return rc;
}

int journal_attach(rlq_store *store, rlq_queue **out)
{
    struct queue_ref ref;
    return table_used(&store->queues) > JOURNAL_INDEX && catalog_read(store, JOURNAL_INDEX, &ref)
               ? handle_attach(store, ref, out)
               : ring_fail_damaged();
}

static struct ring_view *ring_of(rlq_queue *journal)
{
    return &journal->rings[RING_FRESH];
}

/* A cell may be longer than a label can say, so readers step by its word. */
static uint32_t span_of(const struct journal_cell *cell)
{
    return (uint32_t)round_up(sizeof(struct cell) + cell->bytes, CELL_UNIT);
}

static uint64_t label_of(const struct journal_cell *cell)
{
    return label_with_span((uint64_t)cell->bytes << 8, CELL_UNIT);
}

static uint64_t position_at(const struct cursor *at)
{
    return position_of(cursor_segment(at), at->offset);
}

int journal_claim(rlq_queue *journal, uint32_t bytes, struct journal_cell *out)
{
    struct journal_cell cell = {.journal = journal, .bytes = bytes};
    int rc = segments_claim(journal, ring_of(journal), span_of(&cell), FOR_DRAFT);
    if (rc < 0)
        return rc == -EAGAIN ? JOURNAL_FULL : rc;
    store_relaxed(&journal->holder->last_claim, position_at(&ring_of(journal)->put) + 1);
    cell.entries = (char *)(cursor_cell(&ring_of(journal)->put) + 1);
    *out = cell;
    return 0;
}

bool journal_commit(const struct journal_cell *cell)
{
    return ring_commit(cursor_cell(&ring_of(cell->journal)->put), label_of(cell));
}

bool journal_lock(const struct journal_cell *cell, struct move *move)
{
    return move_lock_claim(move, ring_of(cell->journal), span_of(cell), label_of(cell));
}

uint64_t journal_end(const struct journal_cell *cell)
{
    rlq_queue *journal = cell->journal;
    uint64_t end = position_at(&ring_of(journal)->put) + span_of(cell) / CELL_UNIT;
    ring_put_done(ring_of(journal), span_of(cell));
    journal->unpaced_bytes += span_of(cell);
    if (!load_relaxed(&journal->store->log.has_written))
        store_relaxed(&journal->store->log.has_written, true);
    return end;
}

int journal_append(rlq_queue *journal, const void *entries, uint32_t bytes, uint64_t *end)
{
    for (;;) {
        struct journal_cell cell;
        int rc = journal_claim(journal, bytes, &cell);
        if (rc != 0)
            return rc;
        memcpy(cell.entries, entries, bytes);
        bool committed = journal_commit(&cell);
        *end = journal_end(&cell);
        if (committed)
            return 0;
    }
}

uint64_t journal_tail(rlq_queue *journal)
{
    return ring_tail_position(ring_of(journal));
}

/* Moves to the segment after the cursor's. */
static int read_on(struct pins *pins, struct cursor *at)
{
    struct pin *next = pin_borrow(pins, atomic_load(&cursor_segment(at)->next));
    if (next == NULL)
        return -EAGAIN;
    pin_unuse(pins, at->pin);
    *at = (struct cursor){next, FIRST_CELL};
    return 0;
}

static int read_cell(rlq_queue *journal, struct cursor *at,
                     int (*visit)(const char *entries, uint32_t bytes, void *context),
                     void *context)
{
    struct cell *cell = cursor_cell(at);
    struct sighting seen = cell_look(cell);
    uint32_t span = cell_span(seen.word);
    if (seen.word == CELL_SEALED)
        return read_on(&journal->pins, at);
    if (!cell_sighting_stands(cell, seen))
        return 0; /* Look again: a mover's label is no commit. */
    if (cell_state(seen.word) == CELL_TAKEN)
        return -EAGAIN;
    if (span == 0 || !cursor_fits(at, span) || (seen.label >> 8) + sizeof *cell > span)
        return ring_fail_damaged();

    if (seen.label == 0 && cell_state(seen.word) != CELL_VOID)
        return ring_decide_cell(ring_of(journal), cell, seen.word) ? 0 : ring_fail_damaged();
    at->offset += span;
    return seen.label != 0 ? visit((const char *)(cell + 1), (uint32_t)(seen.label >> 8), context)
                           : 0;
}

int journal_read(rlq_queue *journal, uint64_t from, const uint64_t *to,
                 int (*visit)(const char *entries, uint32_t bytes, void *context), void *context)
{
    struct pins *pins = &journal->pins;
    struct cursor at = {pin_follow(pins, &ring_of(journal)->shared->head), FIRST_CELL};
    if (at.pin == NULL)
        return 0;

    int rc = 0;
    while (rc == 0 && from >= position_of(cursor_segment(&at), at.pin->block.bytes))
        rc = read_on(pins, &at);
    if (rc == 0 && from > position_at(&at))
        at.offset += (uint32_t)(from - position_at(&at)) * CELL_UNIT;
    while (rc == 0 && position_at(&at) < *to)
        rc = read_cell(journal, &at, visit, context);
    pin_unuse(pins, at.pin);
    return rc;
}

void journal_trim(rlq_queue *journal, uint64_t position)
{
    struct ring_view *ring = ring_of(journal);
    block_ref head = atomic_load(&ring->shared->head);
    for (struct sighting seen; ring_peek(ring, &seen) == 0;) {
        /* Every cell before that position has been decided. */
        const struct cursor first = ring->take;
        struct cursor at = first;
        for (uint32_t span; position_at(&at) < position &&
                            (span = cell_span(atomic_load(cursor_word(&at)))) != 0 &&
                            at.offset + span - first.offset <= MAX_RUN_BYTES &&
                            cursor_fits(&at, span);)
            at.offset += span;

        uint32_t span = at.offset - first.offset;
        if (span != 0)
            ring_take(ring, seen.word, cell_word(CELL_TAKEN, span, 0, 0));
        pin_unuse(&journal->pins, first.pin);
        if (span == 0)
            break;
    }
    if (atomic_load(&ring->shared->head) != head)
        announce_room(journal);
}

#include "ipc/runs.h"

#include "ipc/move.h"

static bool is_behind_head(uint64_t word)
{
    enum cell_state state = cell_state(word);
    return state >= CELL_TAKEN && state <= CELL_LOST && state != CELL_SEALED;
}

static bool leads_on(const struct cursor *at, uint32_t span)
{
    return span != 0 && cursor_fits(at, span);
}

static void start_run(struct walk *walk, uint32_t offset)
{
    walk->next = (struct spot){.run = {walk->next.run.pin, offset}, .offset = offset};
}

/* Reads the word of the run that the walk has come to, or steps over it. False ends the walk. */
static bool enter_run(struct walk *walk)
{
    struct spot *next = &walk->next;
    struct sighting seen = cell_look(cursor_cell(&next->run));
    if (!cell_sighting_stands(cursor_cell(&next->run), seen))
        return true;
    walk->sealed = seen.word == CELL_SEALED;
    if (seen.word == CELL_EMPTY || walk->sealed ||
        (walk->stops_at_head && !is_behind_head(seen.word)))
        return false;

    enum cell_state state = cell_state(seen.word);
    uint32_t span = cell_span(seen.word);
    if (!leads_on(&next->run, span) || state == CELL_EMPTY || state == CELL_SEALED ||
        state > CELL_LOST || (state == CELL_READY && seen.label == 0))
        walk->damaged = true;
    else if (cell_is_locked(seen.word))
        walk->damaged = !move_await(&walk->pins->roster, cursor_word(&next->run), seen.word);
    else if (seen.label != 0 || state == CELL_TIMED || state == CELL_LOST ||
             (state == CELL_TAKEN && cell_detail(seen.word) != 0))
        next->word = seen.word;
    else if (state != CELL_CLAIMED || !(seen.word & CLAIM_DOUBTED) ||
             atomic_load(&cursor_cell(&next->run)->label) == 0)
        start_run(walk, next->offset + span);
    else
        cell_decide_claim(cursor_cell(&next->run));
    return !walk->damaged;
}

bool walk_next(struct walk *walk, struct spot *out)
{
    struct spot *next = &walk->next;
    for (;;) {
        while (next->word == 0) {
            if (!enter_run(walk))
                return false;
        }

        *out = *next;
        uint32_t span = cell_own_span(spot_cell(out));
        if (!leads_on(&(struct cursor){out->run.pin, out->offset}, span) ||
            out->place >= MAX_RUN_CELLS) {
            walk->damaged = true;
            return false;
        }
        next->offset += span;
        next->place++;
        if (spot_is_ready(out) || next->offset >= out->run.offset + cell_span(out->word))
            start_run(walk, next->offset);
        if (cell_state(out->word) != CELL_TAKEN || cell_detail(out->word) >> out->place & 1)
            return true;
    }
}

static uint64_t with_span(uint64_t word, uint32_t span)
{
    return cell_word(cell_state(word), span, cell_holder(word), cell_detail(word));
}

/* An inner cell never becomes ready again, so a splitter that comes late changes nothing. */
static bool split(const struct roster *roster, const struct cursor *run, uint64_t word)
{
    uint32_t first_span = cell_own_span(cursor_cell(run));
    struct cursor inner = {run->pin, run->offset + first_span};
    while (inner.offset < run->offset + cell_span(word)) {
        uint32_t span = cell_own_span(cursor_cell(&inner));
        uint64_t seen = atomic_load(cursor_word(&inner));
        if (!leads_on(&inner, span))
            return false;
        if (is_behind_head(seen))
            inner.offset += span;
        else if (cell_state(seen) != CELL_PREPARED)
            cas64(cursor_word(&inner), seen, with_span(word, span));
        else if (!move_await(roster, cursor_word(&inner), seen))
            return false;
        CRASH_POINT("runs.splitting");
    }
    cas64(cursor_word(run), word, with_span(word, first_span));
    CRASH_POINT("runs.split");
    return true;
}

enum standing spot_refresh(const struct roster *roster, struct spot *spot, uint32_t holder)
{
    for (;;) {
        uint64_t word = spot->word = atomic_load(cursor_word(&spot->run));
        if (spot->offset != spot->run.offset &&
            spot->offset >= spot->run.offset + cell_span(word)) {
            *spot = (struct spot){.run = {spot->run.pin, spot->offset}, .offset = spot->offset};
        } else if (cell_state(word) == CELL_MOVING) {
            if (!move_await(roster, cursor_word(&spot->run), word))
                return NOT_HELD;
        } else if (!cell_is(word, CELL_TIMED, holder)) {
            return cell_leases(word, holder) >> spot->place & 1 ? HELD
                   : cell_is(word, CELL_LOST, holder)           ? LOST
                                                                : NOT_HELD;
        } else if (cell_span(word) <= cell_own_span(cursor_cell(&spot->run))) {
            return HELD;
        } else if (!cursor_fits(&spot->run, cell_span(word)) || !split(roster, &spot->run, word)) {
            return NOT_HELD;
        }
    }
}

bool spot_stays_ready(const struct roster *roster, struct spot *spot)
{
    struct cell *cell = cursor_cell(&spot->run);
    for (;;) {
        spot->word = atomic_load(&cell->word);
        if (cell_state(spot->word) == CELL_CLAIMED && spot->word & CLAIM_DOUBTED)
            cell_decide_claim(cell);
        else if (cell_state(spot->word) != CELL_PREPARED ||
                 !move_await(roster, &cell->word, spot->word))
            return spot_is_ready(spot);
    }
}

bool spot_fend_off_takers(const struct roster *roster, const struct spot *spot)
{
    _Atomic uint32_t *hint = &cursor_segment(&spot->run)->take_hint;
    struct cursor at = {spot->run.pin, segment_take_hint(cursor_segment(&spot->run))};
    while (at.offset < spot->offset) {
        struct sighting seen = cell_look(cursor_cell(&at));
        if (is_behind_head(seen.word) && cell_span(seen.word) != 0) {
            at.offset += cell_span(seen.word);
        } else if (cell_state(seen.word) == CELL_PREPARED) {
            if (!move_await(roster, cursor_word(&at), seen.word))
                return false;
        } else if (seen.label == 0 || cas64(cursor_word(&at), seen.word, seen.word + CELL_NUDGE)) {
            /* With no label, nobody has seen it ready, or else its word has changed since. */
            CRASH_POINT("runs.nudged");
            return true;
        }
    }
    if (at.offset == spot->offset)
        store_release(hint, at.offset);
    return at.offset == spot->offset;
}

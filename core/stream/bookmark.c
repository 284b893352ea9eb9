#include "core/stream/bookmark.h"

static bool fits(const struct bookmark *at, uint32_t span)
{
    return span != 0 && at->offset + span <= at->segment.bytes - CACHE_LINE;
}

static enum sight read_entry(const struct heap *heap, const struct bookmark *at, struct view *out)
{
    const struct cell *cell = bookmark_cell(at);
    out->span = cell_own_span(cell);
    if (!fits(at, out->span))
        return SIGHT_DAMAGE;
    parcel_read(heap, cell, 0, 0, &out->parcel);
    if (!parcel_is_sound(heap, &out->parcel, cell))
        return SIGHT_DAMAGE;

    if (out->parcel.extra.note_bytes == sizeof out->stamp)
        memcpy(&out->stamp, out->parcel.note, sizeof out->stamp);
    else
        out->stamp = stamp_after(at->before.last, out->parcel.put_at_ms);
    return at->offset < at->removed_until ? SIGHT_REMOVED : SIGHT_ENTRY;
}

enum sight bookmark_look(const struct pins *pins, struct bookmark *at, struct view *out)
{
    for (;;) {
        struct cell *cell = bookmark_cell(at);
        struct sighting seen = cell_look(cell);
        if (!cell_sighting_stands(cell, seen))
            continue;
        out->word = seen.word;
        if (seen.label != 0)
            return read_entry(pins->heap, at, out);

        switch (cell_state(seen.word)) {
        case CELL_EMPTY:
            return SIGHT_END;
        case CELL_SEALED:
            return SIGHT_SEAL;
        case CELL_CLAIMED:
            /* Its append may have returned, so it cannot wait for whoever doubted it. */
            if (!(seen.word & CLAIM_DOUBTED) || atomic_load(&cell->label) == 0)
                return SIGHT_WRITER;
            cell_decide_claim(cell);
            break;
        case CELL_PREPARED:
            if (!move_await(&pins->roster, &cell->word, seen.word))
                return SIGHT_DAMAGE;
            break;
        case CELL_VOID:
            if (!fits(at, cell_span(seen.word)))
                return SIGHT_DAMAGE;
            at->offset += cell_span(seen.word);
            break;
        case CELL_TAKEN:
            at->removed_until = MAX(at->offset + cell_span(seen.word), at->removed_until);
            return read_entry(pins->heap, at, out);
        default:
            return SIGHT_DAMAGE;
        }
    }
}

enum sight bookmark_skip(const struct pins *pins, struct bookmark *at, const rlq_entry_id *id,
                         uint32_t offset, struct view *next)
{
    const struct reach reach = {.count = id == NULL ? UINT64_MAX : 0,
                                .id = id != NULL ? *id : (rlq_entry_id){0},
                                .max_count = UINT64_MAX,
                                .max_offset = offset};
    for (;;) {
        bookmark_glide(at, reach, NULL);
        enum sight sight = bookmark_look(pins, at, next);
        if (sight > SIGHT_REMOVED || at->offset >= offset ||
            !reach_wants(&reach, &at->before, next->stamp.id, 0))
            return sight;
        bookmark_pass(at, next);
    }
}

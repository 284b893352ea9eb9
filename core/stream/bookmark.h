/*
 * A stream is a queue with one ring, whose messages nobody takes. Trimming removes them from its
 * head as a take and an ack would, and a removed cell keeps its label and its bytes.
 *
 * A plain entry does not store its id. That follows from the entry before it and from the time in
 * its label, so it is worked out on the way through a segment, starting from the segment's
 * preface. An entry that has a note has its stamp there instead. Removed entries count for this,
 * and void cells do not.
 */
#ifndef CORE_STREAM_BOOKMARK_H
#define CORE_STREAM_BOOKMARK_H

#include "core/handle.h"

/* A seek walks one from its start, and a trim may remove one as a single run. */
#define MAX_STREAM_SEGMENT_BYTES (32 * KIB)
static_assert(MAX_STREAM_SEGMENT_BYTES - SEGMENT_OVERHEAD <= MAX_RUN_BYTES, "it must be one run");

struct stamp {
    rlq_entry_id id;
    uint64_t number;
};

/* The entries up to some place, removed or not. */
struct progress {
    struct stamp last;
    uint64_t count; /* Since the memory was made. Unlike numbers, counts have no gaps. */
    uint64_t bytes;
    uint64_t footprint; /* Of the cells. */
    uint64_t blocks;
};

/* A segment's for_user words. The two links may have been freed. */
struct __attribute__((may_alias)) preface {
    struct progress before;
    uint64_t serial;
    block_ref previous;
    uint32_t previous_end; /* Where that is sealed. */
    uint32_t unused;
    block_ref jump;                /* See finger.h. */
    _Atomic uint64_t deleted_here; /* These two are the sums of gaps.h. */
    _Atomic uint64_t deleted_behind;
};

static_assert(sizeof(struct preface) <= SEGMENT_USER_WORDS * sizeof(uint64_t), "it must fit");

static inline struct preface *preface_of(const struct pin *segment)
{
    return (struct preface *)((struct segment *)segment->block.data)->for_user;
}

#define HIGHEST_ID ((rlq_entry_id){UINT64_MAX, UINT64_MAX})

ALWAYS_INLINE bool id_is_before(rlq_entry_id a, rlq_entry_id b)
{
    return a.ms < b.ms || (a.ms == b.ms && a.sequence < b.sequence);
}

static inline bool id_is_same(rlq_entry_id a, rlq_entry_id b)
{
    return a.ms == b.ms && a.sequence == b.sequence;
}

static inline rlq_entry_id id_max(rlq_entry_id a, rlq_entry_id b)
{
    return id_is_before(a, b) ? b : a;
}

/* Wraps to 0-0 after the highest. */
ALWAYS_INLINE rlq_entry_id id_plus(rlq_entry_id id, uint64_t steps)
{
    return (rlq_entry_id){id.ms + (id.sequence + steps < steps), id.sequence + steps};
}

/* The stamp of an entry that is appended at `ms` with no id given. */
ALWAYS_INLINE struct stamp stamp_after(struct stamp last, uint64_t ms)
{
    return (struct stamp){unlikely(ms > last.id.ms) ? (rlq_entry_id){ms, 0} : id_plus(last.id, 1),
                          last.number + 1};
}

/* A place between two cells. It has no pin: it is good whenever its segment is pinned. */
struct bookmark {
    struct block segment;
    uint32_t offset;
    uint32_t removed_until; /* The end of the latest removed run that it has come to. */
    struct progress before;
};

static inline struct bookmark bookmark_at_start(const struct pin *segment)
{
    return (struct bookmark){segment->block, FIRST_CELL, 0, preface_of(segment)->before};
}

static inline struct cell *bookmark_cell(const struct bookmark *at)
{
    return cell_at(at->segment.data, at->offset);
}

/* What a bookmark has next. */
enum sight {
    SIGHT_ENTRY,
    SIGHT_REMOVED,
    SIGHT_WRITER, /* A claim that is not committed. No cell is claimed after it. */
    SIGHT_END,
    SIGHT_SEAL,
    SIGHT_DAMAGE
};

/* An entry, removed or not. */
struct view {
    uint64_t word;
    uint32_t span;
    struct stamp stamp;
    struct parcel parcel;
};

/* Steps over void cells and decides moves. Sets out->word, and the rest if there is an entry. */
enum sight bookmark_look(const struct pins *pins, struct bookmark *at, struct view *out);

static inline void bookmark_pass(struct bookmark *at, const struct view *entry)
{
    const struct parcel *parcel = &entry->parcel;
    struct progress *before = &at->before;
    at->offset += entry->span;
    *before = (struct progress){entry->stamp, before->count + 1, before->bytes + parcel->size,
                                before->footprint + ring_footprint(parcel_record_bytes(parcel)),
                                before->blocks + (parcel->block != 0)};
}

/*
 * How far to go: over each entry that is below any one of the first four, but never past the rest.
 */
struct reach {
    uint64_t count;
    uint64_t bytes;
    uint64_t put_at_ms;
    rlq_entry_id id;

    uint64_t max_count;
    uint32_t max_offset;
};

ALWAYS_INLINE bool reach_wants(const struct reach *reach, const struct progress *before,
                               rlq_entry_id id, uint64_t put_at_ms)
{
    return before->count < reach->count || before->bytes < reach->bytes ||
           put_at_ms < reach->put_at_ms || id_is_before(id, reach->id);
}

/*
 * Passes plain cells that look ready, which is most of them, in a loop that keeps all in registers.
 * Describes them in `out` if that is given.
 */
ALWAYS_INLINE void bookmark_glide(struct bookmark *at, struct reach reach, rlq_entry *out)
{
    char *const segment = at->segment.data;
    const uint32_t end = MIN(reach.max_offset, at->segment.bytes - CACHE_LINE);
    struct progress before = at->before;
    uint32_t offset = at->offset;

    while (before.count < reach.max_count) {
        const struct cell *cell = cell_at(segment, offset);
        uint64_t label = cell_label_if_joinable(cell);
        uint32_t size = label_inline_size(label);
        uint32_t span = label_span(label);
        struct stamp stamp = stamp_after(before.last, label_put_at_ms(label));
        if (unlikely(label & RECORD_FLAGS || span < sizeof *cell + size || offset + span > end ||
                     !reach_wants(&reach, &before, stamp.id, label_put_at_ms(label))))
            break;
        if (out != NULL) {
            *out++ = (rlq_entry){cell + 1, size, stamp.id, stamp.number, {NULL, 0}, 0};
            __builtin_prefetch((const char *)cell + PREFETCH_BYTES); /* Others read it too. */
            __builtin_prefetch((const char *)cell + PREFETCH_BYTES + CACHE_LINE);
        }
        before.last = stamp;
        before.count++;
        before.bytes += size;
        before.footprint += ring_footprint((uint32_t)sizeof *cell + size);
        offset += span;
    }
    at->before = before;
    at->offset = offset;
}

/* Passes entries, removed or not, that are before both `id` and `offset`. Returns what is next. */
enum sight bookmark_skip(const struct pins *pins, struct bookmark *at, const rlq_entry_id *id,
                         uint32_t offset, struct view *next);

/* Brings it to the segment of a cursor that is in use, keeping its place if it is there. */
static inline void bookmark_enter(struct bookmark *at, const struct cursor *cursor)
{
    if (unlikely(at->segment.ref != cursor->pin->block.ref))
        *at = bookmark_at_start(cursor->pin);
}

#endif

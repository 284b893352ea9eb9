/*
 * A message as it lies in a cell or a bay:
 *
 *   struct cell          its label: bits 0-7 span, 8-9 enum record_flags, 10-21 the size
 *                        of an inline body, 22-63 the time of the put in ms since 1970
 *   struct record_extra  if RECORD_HAS_EXTRA
 *   the payload, or a struct record_block if RECORD_IN_BLOCK
 *   the note             if the extra says so, at a multiple of 8
 *
 * The payload is the body and then the headers. The note is a struct failure; for a
 * schedule a struct plan, and for a stream's entry a struct stamp. A new message's id is its
 * position, which is unique in the store; one that moves carries that id along. Only the word
 * changes after the commit.
 */
#ifndef CORE_RECORD_H
#define CORE_RECORD_H

#include "core/layout.h"

#include <string.h>

/* Up to here, copying through the ring beats allocating and freeing a block. */
#define MAX_INLINE_BYTES 2048U

#define MAX_NOTE_BYTES 1536U

enum record_flags {
    RECORD_IN_BLOCK = 1 << 8,
    RECORD_HAS_EXTRA = 1 << 9,
    RECORD_FLAGS = RECORD_IN_BLOCK | RECORD_HAS_EXTRA
};

/* A plain message has none of this: all zeros, but for its position as id. */
struct record_extra {
    uint64_t id;
    int64_t expires_ns;  /* 0 for never. */
    uint32_t deliveries; /* Before it came to this record. */
    uint16_t header_bytes;
    uint16_t note_bytes;
    uint8_t cause; /* enum rlq_cause */
    uint8_t is_suspect;
    uint8_t hops;         /* How often it has been dead-lettered since it was last rejected. */
    uint8_t put_priority; /* 0 unless that was above its lane. */
    uint8_t is_fleeting;  /* Its ttl is RLQ_AT_ONCE. The log does not keep this. */
    uint8_t unused[3];
};

struct record_block {
    block_ref ref;
    uint32_t bytes;
    uint32_t size; /* Of the body. */
};

static_assert(sizeof(struct cell) == CELL_UNIT && sizeof(struct record_extra) == 2 * CELL_UNIT &&
                  sizeof(struct record_block) == CELL_UNIT,
              "bodies are aligned to a cell unit");
static_assert(3 * CELL_UNIT + MAX_INLINE_BYTES + MAX_NOTE_BYTES + CACHE_LINE <= MAX_BAY_BYTES &&
                  MAX_BAY_BYTES <= MAX_CELL_BYTES,
              "any record fits in a bay and in a cell");

/* What a segment's for_user words hold, unless it is a stream's. */
#define SEGMENT_LINK_LEVELS 7
enum {
    SEGMENT_SERIAL, /* These six are in signposts.h. */
    SEGMENT_LINKS,
    SEGMENT_HIGHEST_BEFORE = SEGMENT_LINKS + SEGMENT_LINK_LEVELS,
    SEGMENT_HIGHEST_ID, /* Of those that were carried here in order. */
    SEGMENT_LOWEST_STRAY,
    SEGMENT_HIGHEST_STRAY,
    SEGMENT_COUNT,      /* See lane_counts.h. */
    SEGMENT_NEXT_EXPIRY /* See expiry.h. */
};

static_assert(SEGMENT_HIGHEST_BEFORE >= SEGMENT_USER_WORDS - 8 &&
                  SEGMENT_NEXT_EXPIRY < SEGMENT_USER_WORDS,
              "those that puts use are off the takers' line");

ALWAYS_INLINE uint64_t put_time_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint32_t)now.tv_nsec / (uint32_t)MILLISECOND;
}

/* Without the span. */
static inline uint64_t label_for(uint32_t flags, uint64_t inline_size, uint64_t put_at_ms)
{
    return put_at_ms << 22 | inline_size << 10 | flags;
}

static inline uint32_t label_inline_size(uint64_t label)
{
    return bit_field(label, 10, 12);
}

static inline uint64_t label_put_at_ms(uint64_t label)
{
    return label >> 22;
}

static inline uint64_t position_of(const struct segment *segment, uint32_t offset)
{
    return segment->first_position + offset / CELL_UNIT;
}

/* A plain record with a body of `size`. */
static inline uint32_t plain_record_bytes(size_t size)
{
    return (uint32_t)round_up(sizeof(struct cell) + size, CELL_UNIT);
}

/* What a record in a ring counts against its queue's share, however it is packed. */
static inline uint64_t ring_footprint(uint32_t record_bytes)
{
    return round_up(record_bytes, CACHE_LINE);
}

ALWAYS_INLINE void tally_add(struct tally *tally, uint64_t size, uint64_t footprint)
{
    tally->of[GAUGE_MESSAGES]++;
    tally->of[GAUGE_BYTES] += size;
    tally->of[GAUGE_MEMORY] += footprint;
}

/* A record taken apart, or one that is yet to be written. It points at bytes that lie elsewhere. */
struct parcel {
    struct record_extra extra; /* An id of 0 stands for the position that it gets. */
    uint64_t put_at_ms;
    uint32_t lane;
    uint32_t size;
    const void *body;
    const void *headers;
    const void *note;
    block_ref block; /* Where the payload is, or 0 if it is inline. */
    uint32_t block_bytes;
    bool is_plain; /* The extra is not stored. */
};

static inline uint32_t parcel_put_priority(const struct parcel *parcel)
{
    return MAX(parcel->lane, (uint32_t)parcel->extra.put_priority);
}

static inline uint32_t parcel_note_offset(const struct parcel *parcel)
{
    uint64_t payload_bytes = parcel->block != 0
                                 ? sizeof(struct record_block)
                                 : (uint64_t)parcel->size + parcel->extra.header_bytes;
    return (uint32_t)round_up(
        sizeof(struct cell) + (parcel->is_plain ? 0 : sizeof(struct record_extra)) + payload_bytes,
        8);
}

static inline uint32_t parcel_record_bytes(const struct parcel *parcel)
{
    return (uint32_t)round_up(parcel_note_offset(parcel) + parcel->extra.note_bytes, CELL_UNIT);
}

static inline uint64_t parcel_footprint(const struct parcel *parcel, bool parked)
{
    uint32_t bytes = parcel_record_bytes(parcel);
    return (parked ? parking_footprint(bytes) : ring_footprint(bytes)) + parcel->block_bytes;
}

/* The part of that which is on disk, if the record lies in the segment or slab `holder`. */
static inline uint64_t parcel_disk_footprint(const struct parcel *parcel, block_ref holder,
                                             bool parked)
{
    return (block_is_on_disk(holder) ? parcel_footprint(parcel, parked) - parcel->block_bytes : 0) +
           (block_is_on_disk(parcel->block) ? parcel->block_bytes : 0);
}

/* `record` is committed, and pinned or a private copy. */
ALWAYS_INLINE void parcel_read(const struct heap *heap, const struct cell *record,
                               uint64_t position, uint32_t lane, struct parcel *out)
{
    uint64_t label = load_relaxed(&record->label);
    *out = (struct parcel){.put_at_ms = label_put_at_ms(label),
                           .lane = lane,
                           .size = label_inline_size(label),
                           .body = record + 1,
                           .is_plain = !(label & RECORD_HAS_EXTRA)};
    if (!out->is_plain) {
        out->extra = *(const struct record_extra *)out->body;
        out->body = (const struct record_extra *)out->body + 1;
    }
    if (out->extra.id == 0)
        out->extra.id = position;
    if (label & RECORD_IN_BLOCK) {
        const struct record_block *block = out->body;
        out->block = block->ref;
        out->block_bytes = block->bytes;
        out->size = block->size;
        out->body = body_address(heap, block->ref, block->bytes);
    }
    out->headers = (const char *)out->body + out->size;
    out->note = (const char *)record + parcel_note_offset(out);
}

/* Whether what was read from `record` lies within it, and within the heap. */
static inline bool parcel_is_sound(const struct heap *heap, const struct parcel *parcel,
                                   const struct cell *record)
{
    uint64_t payload_bytes = (uint64_t)parcel->size + parcel->extra.header_bytes;
    return parcel_record_bytes(parcel) <= cell_own_span(record) &&
           parcel->extra.note_bytes <= MAX_NOTE_BYTES &&
           (parcel->block != 0
                ? block_is_in_range(heap, parcel->block) && payload_bytes <= parcel->block_bytes
                : payload_bytes <= MAX_INLINE_BYTES);
}

/* The size of a record that has an extra and an inline body. */
static inline uint32_t inline_record_bytes(const struct cell *record, uint64_t label)
{
    const struct record_extra *extra = (const struct record_extra *)(record + 1);
    uint64_t bytes =
        sizeof *record + sizeof *extra + label_inline_size(label) + extra->header_bytes;
    return (uint32_t)round_up(round_up(bytes, 8) + extra->note_bytes, CELL_UNIT);
}

/* Returns the end. An empty part may have a NULL address. */
static inline char *append_bytes(char *to, const void *from, size_t bytes)
{
    return bytes > 0 ? mempcpy(to, from, bytes) : to;
}

/* Writes all but the struct cell, and returns the label without its span. */
uint64_t parcel_write(const struct parcel *parcel, struct cell *record);

#endif

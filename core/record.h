/*
 * A message as it lies in a cell:
 *
 *   struct cell             with the body's size, and enum record_flags
 *   struct record_origin    if RECORD_RETURNED
 *   the body, or a struct record_block if RECORD_IN_BLOCK
 *
 * A new message's id is its position, which is unique in the store. A message
 * that moves carries that id along. Only the word changes after the commit.
 */
#ifndef CORE_RECORD_H
#define CORE_RECORD_H

#include "core/ledger.h"
#include "ipc/cell.h"

#include <string.h>

/* Up to here, copying through the ring beats allocating and freeing a block. */
#define MAX_INLINE_BYTES 2048U

enum record_flags {
    RECORD_IN_BLOCK = 1 << 0,
    RECORD_RETURNED = 1 << 1
};

struct record_origin {
    uint64_t id;
    uint32_t attempt; /* Of the next delivery. */
    uint32_t unused;
};

struct record_block {
    block_ref ref;
    uint32_t bytes;
    uint32_t unused;
};

static_assert(sizeof(struct cell) == CELL_UNIT && sizeof(struct record_origin) == CELL_UNIT &&
                  sizeof(struct record_block) == CELL_UNIT,
              "bodies are aligned to a cell unit");

/* Relaxed: for a cell that the caller has seen to be committed. */
static inline uint32_t record_span(const struct cell *record)
{
    return load_relaxed(&record->span);
}

static inline uint32_t record_header_bytes(uint32_t flags)
{
    return flags & RECORD_RETURNED ? 2 * CELL_UNIT : CELL_UNIT;
}

static inline void *record_payload(struct cell *record)
{
    return (char *)record + record_header_bytes(record->flags);
}

static inline uint32_t record_payload_bytes(const struct cell *record)
{
    return record->flags & RECORD_IN_BLOCK ? sizeof(struct record_block) : record->size;
}

static inline struct record_origin record_origin(void *segment, uint32_t offset)
{
    struct cell *record = cell_at(segment, offset);
    if (unlikely(record->flags & RECORD_RETURNED))
        return *(struct record_origin *)(record + 1);
    return (struct record_origin){((struct segment *)segment)->first_position + offset / CELL_UNIT,
                                  .attempt = 1};
}

/* What a message counts against its queue's share. It must not depend on where the record lies. */
static inline uint64_t inline_footprint(uint64_t size)
{
    return round_up(sizeof(struct cell) + size, CACHE_LINE);
}

static inline uint64_t block_footprint(uint64_t block_bytes)
{
    return CACHE_LINE + block_bytes;
}

/* 0 for a body that lies in the cell. */
static inline uint32_t record_block_bytes(struct cell *record)
{
    return unlikely(record->flags & RECORD_IN_BLOCK)
               ? ((struct record_block *)record_payload(record))->bytes
               : 0;
}

ALWAYS_INLINE void tally_add(struct tally *tally, uint64_t size, uint64_t block_bytes)
{
    tally->of[COUNT_MESSAGES]++;
    tally->of[COUNT_BYTES] += size;
    tally->of[COUNT_MEMORY] += block_bytes ? block_footprint(block_bytes) : inline_footprint(size);
}

/* The offset of cell `index` of the run that starts at `offset`. */
static inline uint32_t run_cell_offset(void *segment, uint32_t offset, unsigned index)
{
    for (; index > 0; index--)
        offset += record_span(cell_at(segment, offset));
    return offset;
}

#endif

/* The inside of a heap's spans, for heap.c and disk_heap.c. */
#ifndef IPC_SPAN_H
#define IPC_SPAN_H

#include "ipc/heap.h"

/* A span's page word with the state and nonce left out. */
#define SHAPE_MASK UINT64_C(0x3fffff0)

static inline uint64_t shape_of(uint64_t pages, uint64_t blocks)
{
    return pages << 11 | blocks << 4;
}

static inline uint32_t shape_pages(uint64_t shape)
{
    return bit_field(shape, 11, 15);
}

static inline uint32_t shape_blocks(uint64_t shape)
{
    return bit_field(shape, 4, 7);
}

static inline bool shape_is_shared(uint64_t shape)
{
    return shape_blocks(shape) == 0;
}

static inline uint32_t shape_words(uint64_t shape)
{
    return shape_is_shared(shape) ? shape_pages(shape) * BLOCKS_PER_SPAN : shape_blocks(shape);
}

static inline uint32_t shape_block_bytes(uint64_t shape)
{
    uint64_t units = shape_pages(shape) * (PAGE_BYTES / MIN_BLOCK_BYTES);
    return (uint32_t)(units / MAX(shape_blocks(shape), 1) * MIN_BLOCK_BYTES);
}

static inline uint64_t shape_for(uint32_t block_bytes, bool is_shared)
{
    if (block_bytes % PAGE_BYTES == 0)
        return shape_of(block_bytes / PAGE_BYTES, is_shared ? 0 : 1);

    /* Three pages divide evenly into 24, 48 and 96 KiB. */
    uint64_t pages = block_bytes >= 24 * KIB && block_bytes % 3 == 0 ? 3 : 1;
    return shape_of(pages, pages * PAGE_BYTES / block_bytes);
}

static inline struct size_class *class_of(const struct heap *heap, uint64_t shape)
{
    uint32_t units = MAX(shape_block_bytes(shape) / (uint32_t)MIN_BLOCK_BYTES, 1);
    unsigned power = log2_floor(units);
    return &heap->state->classes[2 * power + (units != 1U << power)];
}

static inline _Atomic uint64_t *page_word(const struct heap *heap, uint32_t page)
{
    return &heap->pages.table.words[page];
}

static inline bool is_span(uint64_t word)
{
    return page_state(word) == PAGE_SPAN || page_state(word) == PAGE_CLOSING;
}

static inline bool is_span_of(uint64_t word, uint64_t shape)
{
    return is_span(word) && (word & SHAPE_MASK) == shape;
}

static inline uint64_t span_word(uint64_t shape)
{
    return (shape & SHAPE_MASK) | PAGE_BACKED | PAGE_SPAN;
}

static inline block_ref ref_of(const struct heap *heap, uint32_t page, uint32_t place,
                               uint32_t generation)
{
    return (uint64_t)generation << 32 | heap->mark |
           ((uint64_t)page * BLOCKS_PER_SPAN + place) << 2;
}

static inline _Atomic uint64_t *span_block_word(const struct heap *heap, uint32_t page,
                                                uint32_t place)
{
    return (_Atomic uint64_t *)table_record(&heap->pages.table, page) + place;
}

static inline bool is_free(uint64_t word)
{
    return bit_field(word, 0, 3) == BLOCK_FREE;
}

static inline struct stored_label *label_at(const struct heap *heap, uint32_t page)
{
    return (struct stored_label *)heap->pages.table.labels + page;
}

/* An exchange, which on x86-64 not even the streaming stores of a large memcpy() can pass. */
static inline void wipe_label(const struct heap *heap, uint32_t page)
{
    atomic_exchange(&label_at(heap, page)->id, 0);
}

#define FLAGS_PER_SPAN 32

static inline uint32_t span_flags(const struct heap *heap, uint32_t page)
{
    return heap_is_on_disk(heap) ? 0 : atomic_load(&label_at(heap, page)->flags);
}

/* 0 for a place that has none. */
static inline uint32_t flag_of(uint32_t place)
{
    return place < FLAGS_PER_SPAN ? UINT32_C(1) << place : 0;
}

bool span_is_empty(const struct heap *heap, uint32_t page, uint64_t shape);

/* Turns the span whose page word is `word` into free pages, if it is empty. */
bool span_dissolve(const struct heap *heap, uint32_t page, uint64_t word);

/* Frees a block if its word is still `word`. On disk, a span goes with its last block. */
bool span_free_block(const struct heap *heap, block_ref ref, uint64_t word);

struct request {
    const struct heap *heap;
    uint64_t shape;
    uint32_t owner;
    _Atomic uint64_t *claim;
    block_ref result;
};

/* Each of these sets request->result if it succeeds. */

/* `seen` is what the block's word was, which is free. */
bool span_take_word(struct request *request, uint32_t page, uint32_t place, uint64_t seen);

/* Gives that word back unless it `is_valid`. */
bool span_keep_word_if(const struct request *request, bool is_valid);

bool span_take_block(struct request *request, uint32_t page, uint32_t first_place);
bool span_form_and_take(struct request *request, uint32_t claimed_page);

#endif

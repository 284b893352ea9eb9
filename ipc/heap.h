/*
 * A lock-free heap of blocks from 1 KiB to 1 GiB.
 *
 * A span is a run of pages cut into equal blocks; a large block is a span of
 * one. Each block has a word beside the page table, never among user bytes:
 *
 *   bits 0-2 state, 3-14 tag, 15-31 owner, 32-63 generation
 *
 * Allocating and freeing are each one exchange on that word. The generation
 * rises with each allocation and is part of a block_ref, so freeing twice is
 * harmless, which is what lets recovery repeat a dead process's last step.
 *
 * A shared span has one block, and every word of its pages can stand for it, each with
 * an owner and a life of its own. So there is no count of references to lose or to lower
 * twice: the block is in use while any word is. A new share takes a later word than the
 * one that it comes from, so a scan upwards cannot miss both.
 *
 * Whoever has filled a shared block may label it. The label is wiped before its pages next
 * form a shared span, and before that span's block is filled again. So bytes that were read with no
 * pin are the labelled ones if the span and the label are still there afterwards.
 *
 * The table of words is a 128th of the heap, and to map it all costs a new process milliseconds. So
 * a block in memory that is likely to last may be flagged beside its span's label. The flag goes up
 * while the block is private and comes down before it is freed, so a flagged block is allocated. Of
 * any other, only its word can tell.
 *
 * An empty span stays as it is, ready for its size, until another size needs
 * its pages.
 *
 * A heap in memory has a twin on disk (disk_heap.h). A block_ref says which of them it is in, so
 * whatever takes one serves both. Allocating and scanning are for the heap that is given.
 */
#ifndef IPC_HEAP_H
#define IPC_HEAP_H

#include "ipc/pages.h"

#define BLOCKS_PER_SPAN 64
#define MIN_BLOCK_BYTES (PAGE_BYTES / BLOCKS_PER_SPAN)
#define OWNER_BITS 17
#define SIZE_CLASSES 48

/* Bits 0-1 are zero (see pins.h), 2-7 place in the span, 8-30 page, 31 this, 32-63 generation. */
#define BLOCK_ON_DISK (UINT64_C(1) << 31)
typedef uint64_t block_ref;

/* The heap only tells FREE from the rest. The last three are a pinned block's life. */
enum block_state {
    BLOCK_FREE,
    BLOCK_PRIVATE,
    BLOCK_LINKED,
    BLOCK_PASSED,
    BLOCK_FENCED
};

struct block {
    block_ref ref;
    char *data;
    uint32_t bytes;
};

struct span_label {
    uint64_t id; /* Never used for other bytes; 0 for no label. */
    uint32_t bytes;
};

/* One for each page. */
struct stored_label {
    _Atomic uint64_t id;
    _Atomic uint32_t bytes;
    _Atomic uint32_t flags; /* For the first blocks of the span that starts here. */
};

enum heap_zone {
    HEAP_NORMAL,
    HEAP_SHARED,       /* The normal zone, for whole pages that heap_share() is to be used on. */
    HEAP_RESERVE_HALF, /* For finishing work that was admitted before the store filled. */
    HEAP_RESERVE,      /* For giving messages back. */
};

struct heap_state {
    struct page_budget budget;
    _Atomic uint32_t closing_nonce;

    /* Hints, as page numbers. */
    _Atomic uint32_t disk_rover;
    _Atomic uint64_t freed_on_disk; /* A page_range. */
    struct size_class {
        alignas(CACHE_LINE) _Atomic uint32_t lowest_freed; /* 0 for none. */
        _Atomic uint32_t rover;
        _Atomic uint32_t latest_on_disk;
        _Atomic uint32_t last_freer;
    } classes[SIZE_CLASSES];
};

struct heap {
    struct pages pages;
    struct heap_state *state; /* The twins have one between them. */
    const struct heap *disk;
    block_ref mark; /* BLOCK_ON_DISK or 0. */
};

static inline bool block_is_on_disk(block_ref ref)
{
    return unlikely(ref & BLOCK_ON_DISK);
}

static inline bool heap_is_on_disk(const struct heap *heap)
{
    return block_is_on_disk(heap->mark);
}

static inline const struct heap *heap_of(const struct heap *heap, block_ref ref)
{
    return block_is_on_disk(ref) ? heap->disk : heap;
}

static inline uint32_t block_page(block_ref ref)
{
    return bit_field(ref, 8, 23);
}

static inline uint32_t block_place(block_ref ref)
{
    return bit_field(ref, 2, 6);
}

/* Of its word, in its heap. */
static inline uint32_t block_number(block_ref ref)
{
    return bit_field(ref, 2, 29);
}

static inline _Atomic uint64_t *block_word(const struct heap *heap, block_ref ref)
{
    return (_Atomic uint64_t *)heap_of(heap, ref)->pages.table.records + block_number(ref);
}

static inline uint64_t block_word_for(block_ref ref, enum block_state state, uint32_t tag,
                                      uint32_t owner)
{
    return (ref & ~UINT64_C(0xffffffff)) | (uint64_t)owner << 15 | (uint64_t)tag << 3 | state;
}

/* The state of the block that `ref` names: FREE if the word has moved on to another. */
static inline enum block_state block_state(uint64_t word, block_ref ref)
{
    return (word ^ ref) >> 32 ? BLOCK_FREE : bit_field(word, 0, 3);
}

static inline uint32_t block_tag(uint64_t word)
{
    return bit_field(word, 3, 12);
}

static inline uint32_t block_owner(uint64_t word)
{
    return bit_field(word, 15, OWNER_BITS);
}

static inline char *block_address(const struct heap *heap, block_ref ref, uint32_t block_bytes)
{
    return page_address(&heap_of(heap, ref)->pages, block_page(ref)) +
           (size_t)block_place(ref) * block_bytes;
}

/* Whether a reference read from shared memory is safe to look up. */
static inline bool block_is_in_range(const struct heap *heap, block_ref ref)
{
    return block_page(ref) < table_used(&heap_of(heap, ref)->pages.table);
}

static inline bool block_is_allocated(const struct heap *heap, block_ref ref)
{
    return block_state(atomic_load(block_word(heap, ref)), ref) != BLOCK_FREE;
}

/* The first page of the span that a block is in. */
static inline uint32_t block_span_page(const struct heap *heap, block_ref ref)
{
    const _Atomic uint64_t *words = heap_of(heap, ref)->pages.table.words;
    uint32_t page = block_page(ref);
    while (page > 0 && page_state(atomic_load(&words[page])) == PAGE_TAIL)
        page--;
    return page;
}

/*
 * Runs of this many pages are dealt round to 32 stripes, so that one word can say roughly where
 * some blocks are. A block is in the stripe of its span's first page.
 */
#define STRIPE_PAGES 128
#define ALL_STRIPES UINT32_MAX

static inline uint32_t stripe_of(uint32_t page)
{
    return UINT32_C(1) << page / STRIPE_PAGES % 32;
}

/* As block_address(), for a block that may be shared. */
static inline char *body_address(const struct heap *heap, block_ref ref, uint32_t block_bytes)
{
    return block_bytes % PAGE_BYTES == 0 && block_is_in_range(heap, ref)
               ? page_address(&heap_of(heap, ref)->pages, block_span_page(heap, ref))
               : block_address(heap, ref, block_bytes);
}

/* These two are for the owner of the block or share. */
bool heap_is_shared(const struct heap *heap, block_ref ref);
void heap_set_label(const struct heap *heap, block_ref share, struct span_label label);

/* None if the block is not a shared one, or if this share has been freed. */
struct span_label heap_label(const struct heap *heap, block_ref share);

/* Whether the span that starts at `page` has that label still, and any share. */
bool heap_has_labelled(const struct heap *heap, uint32_t page, uint64_t id);

/* How many words of its block come after a share's. */
uint32_t heap_shares_after(const struct heap *heap, struct block share);

/* Means nothing unless the block is known to be allocated. */
struct block heap_locate(const struct heap *heap, block_ref ref);

/* The size of the block that a request for `bytes` gets. */
uint32_t heap_block_bytes(uint64_t bytes);

/*
 * Allocates a PRIVATE block. Each candidate is written to *claim before it is
 * tried, so if the caller dies, the block is its own exactly when *claim names a
 * PRIVATE block with this owner. What out->ref holds beforehand is a hint: the
 * caller's previous block, or anything else.
 *
 * Returns 0, -EAGAIN with no sentence if the zone is full, or an error.
 */
int heap_alloc(const struct heap *heap, uint64_t bytes, enum heap_zone zone, uint32_t owner,
               _Atomic uint64_t *claim, struct block *out);

/*
 * As heap_alloc(), for one more share of the shared block that `from` stands for. Fails if
 * that share has been freed, or if no word is left after it: a block has one for each KiB.
 */
bool heap_share(const struct heap *heap, block_ref from, uint32_t owner, _Atomic uint64_t *claim,
                struct block *out);

/* For the allocator of a block that is not shared, before anyone else could free it. */
void heap_flag(const struct heap *heap, block_ref ref);

/* Frees the block if its word is still `word`. */
bool heap_free_if(const struct heap *heap, block_ref ref, uint64_t word);

/* Frees the block unless that has been done. */
void heap_free(const struct heap *heap, block_ref ref);

/* Turns every empty span into free pages. */
void heap_dissolve_empty(const struct heap *heap);

/* Calls `visit` for each allocated block, and for each share of one. */
void heap_scan(const struct heap *heap, void (*visit)(block_ref ref, uint64_t word, void *context),
               void *context);

/*
 * The same for some stripes, and far quicker where blocks are large. It misses only a word that an
 * allocator has taken in a span that is gone, and has yet to give back: that allocator's claim
 * names it.
 */
void heap_scan_spans(const struct heap *heap, uint32_t stripes,
                     void (*visit)(block_ref ref, uint64_t word, void *context), void *context);

/* The same, for the shares of labelled blocks only. */
void heap_scan_labelled(const struct heap *heap,
                        void (*visit)(block_ref ref, uint64_t word, void *context), void *context);

/* Returns NULL, or what is wrong with the page table and at which page. */
const char *heap_verify(const struct heap *heap, uint32_t *page);

/* Takes a scan, which is short where blocks are flagged. */
uint64_t heap_used_bytes(const struct heap *heap);

/* Of the spans that have any block in use, outside the reserve. A much shorter scan. */
uint64_t heap_busy_bytes(const struct heap *heap);

#endif

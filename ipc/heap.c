#include "ipc/heap.h"

#include "ipc/crash_point.h"
#include "ipc/disk_heap.h"
#include "ipc/span.h"

#include <pthread.h>

/* How many spans to try above the lowest freed block, which is likely still in cache. */
#define PROBE_SPANS 64

/*
 * Lines that a consumer has just read are in its own core's cache, and writing over them takes up
 * to three times as long as it does once they have left for the cache that cores share. So a
 * producer goes a lap upwards, longer than the first cache and shorter than the second, before it
 * comes back to the lowest freed block. One that is its own consumer comes back at once.
 */
#define LAP_BYTES (4 * MIB)
#define LAPS_PER_BUDGET 32

/* A copy into a larger block takes its lines without reading them. A prefetch would spoil that. */
#define MAX_PREFETCHED_BYTES (3 * KIB)

/* 1, 2, 3, 4, 6, 8, 12 ... 96, 128 KiB, and then whole pages. */
uint32_t heap_block_bytes(uint64_t bytes)
{
    if (bytes <= 2 * MIN_BLOCK_BYTES)
        return (uint32_t)round_up(MAX(bytes, 1), MIN_BLOCK_BYTES);
    return (uint32_t)round_up(bytes, MIN(UINT64_C(1) << (log2_floor(bytes - 1) - 1), PAGE_BYTES));
}

/* The span is read first, since one that has been formed anew had its label wiped before. */
static uint64_t label_id(const struct heap *heap, uint32_t page, uint64_t *shape)
{
    *shape = atomic_load(page_word(heap, page));
    return is_span(*shape) && shape_is_shared(*shape) ? atomic_load(&label_at(heap, page)->id) : 0;
}

static void prefetch_next_block(const struct request *request)
{
    block_ref ref = request->result;
    uint32_t bytes = shape_block_bytes(request->shape);
    if (bytes > MAX_PREFETCHED_BYTES || block_place(ref) + 1 == shape_blocks(request->shape) ||
        !is_free(load_relaxed(block_word(request->heap, ref) + 1)))
        return;
    const char *next = block_address(request->heap, ref, bytes) + bytes;
    for (uint32_t at = 0; at < bytes; at += CACHE_LINE)
        prefetch_for_write(next + at);
}

static bool is_like(const struct request *request, block_ref block)
{
    const struct heap *heap = request->heap;
    return !block_is_on_disk(block) && block_page(block) >= heap->pages.budget->reserve_pages &&
           block_is_in_range(heap, block) &&
           is_span_of(atomic_load(page_word(heap, block_page(block))), request->shape);
}

/* Going on through a span keeps a producer off the words that its consumer is freeing. */
static bool take_after(struct request *request, block_ref previous)
{
    if (!span_take_block(request, block_page(previous), block_place(previous) + 1))
        return false;
    prefetch_next_block(request);
    return true;
}

/* Lowest first keeps a flowing queue within a lap. */
static bool probe_recently_freed(struct request *request, struct size_class *class)
{
    uint32_t hint = load_relaxed(&class->lowest_freed);
    if (hint == 0)
        return false;

    uint32_t used = table_used(&request->heap->pages.table);
    uint32_t page = hint;
    for (int tried = 0; tried < PROBE_SPANS && page < used; tried++) {
        uint64_t word = atomic_load(page_word(request->heap, page));
        if (is_span_of(word, request->shape) && span_take_block(request, page, 0)) {
            if (page != hint)
                cas32(&class->lowest_freed, hint, page);
            return true;
        }
        page += is_span(word) ? MAX(shape_pages(word), 1) : 1;
    }
    cas32(&class->lowest_freed, hint, 0);
    return false;
}

/* Looks at each page in [first, end) once, for a free block or enough pages for a span. */
static bool search(struct request *request, uint32_t first, uint32_t end)
{
    const struct heap *heap = request->heap;
    uint32_t needed = shape_pages(request->shape);
    uint32_t free_run = 0;

    for (uint32_t page = first; page < end; page++) {
        uint64_t word = atomic_load(page_word(heap, page));
        if (is_span_of(word, request->shape) && span_take_block(request, page, 0))
            return true;

        bool available =
            page_state(word) == PAGE_FREE || (is_span(word) && span_dissolve(heap, page, word));
        free_run = available ? free_run + 1 : 0;
        if (free_run == needed) {
            uint32_t start = page + 1 - needed;
            if (pages_claim_free(&heap->pages, start, needed) && span_form_and_take(request, start))
                return true;
            free_run = 0;
        }
    }
    return false;
}

/* Only for a hint, so two threads may have the same. */
static uint32_t thread_mark(const struct heap *heap)
{
    return (uint32_t)(pthread_self() / KIB) ^ heap->pages.client;
}

/* The heap grows for this only while it ends within the lap. */
static bool continue_lap(struct request *request, block_ref previous)
{
    const struct pages *pages = &request->heap->pages;
    uint32_t count = shape_pages(request->shape);
    const struct size_class *class = class_of(request->heap, request->shape);
    uint32_t start = load_relaxed(&class->lowest_freed);
    uint32_t next = block_page(previous) + count;
    uint64_t lap_bytes = MIN(load_relaxed(&pages->budget->bytes) / LAPS_PER_BUDGET, LAP_BYTES);
    uint32_t end = start + (uint32_t)(lap_bytes / PAGE_BYTES);
    if (start == 0 || next <= start || next + count > end ||
        load_relaxed(&class->last_freer) == thread_mark(request->heap))
        return false;

    uint32_t used = table_used(&pages->table);
    uint32_t page;
    return search(request, next, MIN(end, used)) ||
           (used + count <= end && pages_claim_new(pages, count, &page) == 0 &&
            span_form_and_take(request, page));
}

static int alloc_normal(struct request *request)
{
    const struct pages *pages = &request->heap->pages;
    struct size_class *class = class_of(request->heap, request->shape);
    if (probe_recently_freed(request, class))
        return 0;

    uint32_t first = pages->budget->reserve_pages;
    uint32_t end = table_used(&pages->table);
    uint32_t rover = (uint32_t)clamp(load_relaxed(&class->rover), first, end);
    bool found = search(request, rover, end) ||
                 search(request, first, MIN(rover + shape_pages(request->shape), end));
    while (!found) {
        uint32_t page;
        int rc = pages_claim_new(pages, shape_pages(request->shape), &page);
        if (rc < 0)
            return rc;
        found = span_form_and_take(request, page);
    }
    store_relaxed(&class->rover, block_page(request->result));
    return 0;
}

int heap_alloc(const struct heap *heap, uint64_t bytes, enum heap_zone zone, uint32_t owner,
               _Atomic uint64_t *claim, struct block *out)
{
    uint32_t block_bytes = heap_block_bytes(bytes);
    struct request request = {heap, shape_for(block_bytes, zone == HEAP_SHARED), owner, claim, 0};

    int rc;
    if (heap_is_on_disk(heap)) {
        rc = disk_heap_alloc(&request);
    } else if (zone <= HEAP_SHARED) {
        bool goes_on = is_like(&request, out->ref) &&
                       (take_after(&request, out->ref) || continue_lap(&request, out->ref));
        rc = goes_on ? 0 : alloc_normal(&request);
    } else {
        uint32_t end = heap->pages.budget->reserve_pages / (zone == HEAP_RESERVE_HALF ? 2 : 1);
        rc = search(&request, 0, end) ? 0 : -EAGAIN;
    }
    if (rc < 0)
        return rc;
    if (shape_is_shared(request.shape))
        wipe_label(heap, block_page(request.result));
    /* Pairs with read_body(): who reads our bytes with no pin sees the word and label changed. */
    atomic_thread_fence(memory_order_release);
    *out = (struct block){request.result, block_address(heap, request.result, block_bytes),
                          block_bytes};
    return 0;
}

bool heap_share(const struct heap *heap, block_ref from, uint32_t owner, _Atomic uint64_t *claim,
                struct block *out)
{
    heap = heap_of(heap, from);
    uint32_t page = block_span_page(heap, from);
    struct request request = {heap, atomic_load(page_word(heap, page)), owner, claim, 0};
    if (!block_is_allocated(heap, from) || !shape_is_shared(request.shape))
        return false;

    uint32_t place = block_number(from) - page * BLOCKS_PER_SPAN;
    while (++place < shape_words(request.shape)) {
        uint64_t seen = atomic_load(span_block_word(heap, page, place));
        if (is_free(seen) && span_take_word(&request, page, place, seen)) {
            *out = heap_locate(heap, request.result);
            return span_keep_word_if(&request, block_is_allocated(heap, from));
        }
    }
    return false;
}

void heap_flag(const struct heap *heap, block_ref ref)
{
    if (block_is_on_disk(ref))
        return;
    atomic_fetch_or(&label_at(heap, block_page(ref))->flags, flag_of(block_place(ref)));
    CRASH_POINT("heap.block_flagged");
}

bool heap_free_if(const struct heap *heap, block_ref ref, uint64_t word)
{
    if (block_is_on_disk(ref))
        return span_free_block(heap->disk, ref, word);

    uint32_t page = block_span_page(heap, ref);
    struct size_class *class = class_of(heap, load_relaxed(page_word(heap, page)));
    if (!span_free_block(heap, ref, word))
        return false;

    uint32_t hint = load_relaxed(&class->lowest_freed);
    if (page >= heap->pages.budget->reserve_pages && (hint == 0 || page < hint))
        store_relaxed(&class->lowest_freed, page);
    if (load_relaxed(&class->last_freer) != thread_mark(heap))
        store_relaxed(&class->last_freer, thread_mark(heap));
    return true;
}

void heap_free(const struct heap *heap, block_ref ref)
{
    for (;;) {
        uint64_t word = atomic_load(block_word(heap, ref));
        if (block_state(word, ref) == BLOCK_FREE || heap_free_if(heap, ref, word))
            return;
    }
}

static uint64_t span_of(const struct heap *heap, block_ref ref)
{
    return atomic_load(page_word(heap_of(heap, ref), block_span_page(heap, ref)));
}

bool heap_is_shared(const struct heap *heap, block_ref ref)
{
    return shape_is_shared(span_of(heap, ref));
}

void heap_set_label(const struct heap *heap, block_ref share, struct span_label label)
{
    struct stored_label *stored = label_at(heap_of(heap, share), block_span_page(heap, share));
    atomic_store(&stored->bytes, label.bytes);
    atomic_store(&stored->id, label.id);
}

struct span_label heap_label(const struct heap *heap, block_ref share)
{
    heap = heap_of(heap, share);
    uint32_t page = block_span_page(heap, share);
    struct span_label label = {label_id(heap, page, &(uint64_t){0}), 0};
    if (label.id != 0)
        label.bytes = atomic_load(&label_at(heap, page)->bytes);
    return label.id != 0 && block_is_allocated(heap, share) ? label : (struct span_label){0};
}

bool heap_has_labelled(const struct heap *heap, uint32_t page, uint64_t id)
{
    uint64_t shape;
    return label_id(heap, page, &shape) == id && !span_is_empty(heap, page, shape);
}

uint32_t heap_shares_after(const struct heap *heap, struct block share)
{
    uint32_t end = block_span_page(heap, share.ref) * BLOCKS_PER_SPAN +
                   share.bytes / (uint32_t)MIN_BLOCK_BYTES;
    return end - 1 - block_number(share.ref);
}

struct block heap_locate(const struct heap *heap, block_ref ref)
{
    uint32_t bytes = shape_block_bytes(span_of(heap, ref));
    return (struct block){ref, body_address(heap, ref, bytes), bytes};
}

void heap_dissolve_empty(const struct heap *heap)
{
    for (uint32_t page = 0; page < table_used(&heap->pages.table); page++) {
        uint64_t word = atomic_load(page_word(heap, page));
        if (is_span(word))
            span_dissolve(heap, page, word);
    }
}

static void scan_words(const struct heap *heap, uint32_t page, uint32_t count,
                       void (*visit)(block_ref ref, uint64_t word, void *context), void *context)
{
    for (uint32_t place = 0; place < count; place++) {
        uint64_t word = atomic_load(span_block_word(heap, page, place));
        if (!is_free(word))
            visit(ref_of(heap, page, place, bit_field(word, 32, 32)), word, context);
    }
}

/* Every word, not only those of today's spans: an allocator can die holding a stale one. */
void heap_scan(const struct heap *heap, void (*visit)(block_ref ref, uint64_t word, void *context),
               void *context)
{
    for (uint32_t page = 0; page < table_used(&heap->pages.table); page++)
        scan_words(heap, page, BLOCKS_PER_SPAN, visit, context);
}

/* A span with a block in use stays as it is, and no other can overlap it. */
void heap_scan_spans(const struct heap *heap, uint32_t stripes,
                     void (*visit)(block_ref ref, uint64_t word, void *context), void *context)
{
    uint32_t used = table_used(&heap->pages.table);
    for (uint32_t page = 0; page < used;) {
        if (!(stripes & stripe_of(page))) {
            page += STRIPE_PAGES - page % STRIPE_PAGES;
            continue;
        }
        uint64_t word = atomic_load(page_word(heap, page));
        uint32_t pages = is_span(word) ? MAX(shape_pages(word), 1) : 1;
        if (is_span(word) && page + pages <= table_used(&heap->pages.table))
            scan_words(heap, page, MIN(shape_words(word), pages * BLOCKS_PER_SPAN), visit, context);
        page += pages;
    }
}

void heap_scan_labelled(const struct heap *heap,
                        void (*visit)(block_ref ref, uint64_t word, void *context), void *context)
{
    for (uint32_t page = 0; page < table_used(&heap->pages.table); page++) {
        uint64_t shape;
        if (label_id(heap, page, &shape) != 0 &&
            page + shape_pages(shape) <= table_used(&heap->pages.table))
            scan_words(heap, page, shape_words(shape), visit, context);
    }
}

static bool has_flagged_free_block(const struct heap *heap, uint32_t page)
{
    for (uint32_t left = span_flags(heap, page); left != 0; left &= left - 1) {
        uint32_t place = (uint32_t)__builtin_ctz(left);
        uint64_t word = atomic_load(span_block_word(heap, page, place));
        if (is_free(word) && span_flags(heap, page) & flag_of(place) &&
            atomic_load(span_block_word(heap, page, place)) == word)
            return true;
    }
    return false;
}

static const char *verify_page(const struct heap *heap, uint32_t page, uint64_t word)
{
    if (has_flagged_free_block(heap, page))
        return "has a free block that is flagged as in use";
    if (page_state(word) > PAGE_TAIL)
        return "has an unknown state";
    if (!is_span(word))
        return NULL;

    uint32_t block_bytes = shape_block_bytes(word);
    if (block_bytes == 0 || block_bytes > GIB ||
        shape_for(block_bytes, shape_is_shared(word)) != (word & SHAPE_MASK) ||
        page + shape_pages(word) > table_used(&heap->pages.table))
        return "has an impossible shape";

    /* A span in use cannot be dissolved, so its tails cannot change under us. */
    uint64_t first_block = atomic_load(span_block_word(heap, page, 0));
    for (uint32_t tail = page + 1; tail < page + shape_pages(word); tail++) {
        if (page_state(atomic_load(page_word(heap, tail))) != PAGE_TAIL && !is_free(first_block) &&
            atomic_load(page_word(heap, page)) == word &&
            atomic_load(span_block_word(heap, page, 0)) == first_block)
            return "overlaps another span";
    }
    return NULL;
}

const char *heap_verify(const struct heap *heap, uint32_t *page)
{
    for (*page = 0; *page < table_used(&heap->pages.table); ++*page) {
        const char *fault = verify_page(heap, *page, atomic_load(page_word(heap, *page)));
        if (fault != NULL)
            return fault;
    }
    return NULL;
}

static uint32_t count_blocks(const struct heap *heap, uint32_t page, uint64_t shape)
{
    if (shape_is_shared(shape))
        return !span_is_empty(heap, page, shape);
    uint32_t flags = span_flags(heap, page);
    uint32_t count = 0;
    for (uint32_t place = 0; place < MIN(shape_blocks(shape), BLOCKS_PER_SPAN); place++)
        count +=
            flags & flag_of(place) || !is_free(atomic_load(span_block_word(heap, page, place)));
    return count;
}

uint64_t heap_used_bytes(const struct heap *heap)
{
    uint64_t bytes = 0;
    uint32_t used = table_used(&heap->pages.table);
    for (uint32_t page = 0; page < used;) {
        uint64_t word = atomic_load(page_word(heap, page));
        uint32_t pages = is_span(word) ? MAX(shape_pages(word), 1) : 1;
        if (is_span(word) && page + pages <= table_used(&heap->pages.table))
            bytes += (uint64_t)count_blocks(heap, page, word) * shape_block_bytes(word);
        page += pages;
    }
    return bytes;
}

uint64_t heap_busy_bytes(const struct heap *heap)
{
    uint64_t pages = 0;
    for (uint32_t page = heap->pages.budget->reserve_pages; page < table_used(&heap->pages.table);
         page++) {
        uint64_t word = atomic_load(page_word(heap, page));
        if (is_span(word) && !span_is_empty(heap, page, word))
            pages += shape_pages(word);
    }
    return pages * PAGE_BYTES;
}

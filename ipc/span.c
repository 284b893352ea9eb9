#include "ipc/span.h"

#include "ipc/crash_point.h"

bool span_is_empty(const struct heap *heap, uint32_t page, uint64_t shape)
{
    for (uint32_t place = 0; place < shape_words(shape); place++) {
        if (!is_free(atomic_load(span_block_word(heap, page, place))))
            return false;
    }
    return true;
}

/*
 * An allocator takes a block and then reads the span; we mark the span and then
 * read its blocks. So either we see the block, or it sees the mark and cancels
 * it (span_keep), or it comes too late and gives the block back.
 */
bool span_dissolve(const struct heap *heap, uint32_t page, uint64_t word)
{
    if (!span_is_empty(heap, page, word))
        return false;

    uint64_t nonce = atomic_fetch_add(&heap->state->closing_nonce, 1);
    uint64_t closing = nonce << 32 | (word & SHAPE_MASK) | PAGE_BACKED | PAGE_CLOSING;
    if (!cas64(page_word(heap, page), word, closing))
        return false;
    CRASH_POINT("heap.span_closing");

    if (!span_is_empty(heap, page, word) || !pages_take_over(&heap->pages, page, closing))
        return false;
    CRASH_POINT("heap.span_closed");
    pages_release(&heap->pages, page);
    if (heap_is_on_disk(heap))
        page_range_widen(&heap->state->freed_on_disk,
                         (struct page_range){page, page + shape_pages(word)});
    return true;
}

bool span_free_block(const struct heap *heap, block_ref ref, uint64_t word)
{
    uint32_t flag = flag_of(block_place(ref));
    if (span_flags(heap, block_page(ref)) & flag) {
        atomic_fetch_and(&label_at(heap, block_page(ref))->flags, ~flag);
        CRASH_POINT("heap.block_unflagged");
    }
    if (!cas64(block_word(heap, ref), word, block_word_for(ref, BLOCK_FREE, 0, 0)))
        return false;
    CRASH_POINT("heap.block_freed");
    if (heap_is_on_disk(heap)) {
        uint32_t page = block_span_page(heap, ref);
        uint64_t span = atomic_load(page_word(heap, page));
        if (is_span(span))
            span_dissolve(heap, page, span);
    }
    return true;
}

static bool span_keep(const struct heap *heap, uint32_t page, uint64_t shape)
{
    for (;;) {
        uint64_t word = atomic_load(page_word(heap, page));
        if (!is_span_of(word, shape))
            return false;
        if (page_state(word) == PAGE_SPAN || cas64(page_word(heap, page), word, span_word(shape)))
            return true;
    }
}

bool span_take_word(struct request *request, uint32_t page, uint32_t place, uint64_t seen)
{
    block_ref ref = ref_of(request->heap, page, place, MAX(bit_field(seen, 32, 32) + 1, 1));
    uint64_t mine = block_word_for(ref, BLOCK_PRIVATE, 0, request->owner);
    store_release(request->claim, ref); /* Published by the exchange below. */
    CRASH_POINT("heap.claim_noted");
    if (!cas64(block_word(request->heap, ref), seen, mine))
        return false;
    CRASH_POINT("heap.block_taken");
    request->result = ref;
    return true;
}

bool span_keep_word_if(const struct request *request, bool is_valid)
{
    block_ref ref = request->result;
    if (!is_valid)
        span_free_block(request->heap, ref, block_word_for(ref, BLOCK_PRIVATE, 0, request->owner));
    return is_valid;
}

bool span_take_block(struct request *request, uint32_t page, uint32_t first_place)
{
    const struct heap *heap = request->heap;
    uint64_t shape = request->shape;
    for (uint32_t place = first_place; place < MAX(shape_blocks(shape), 1); place++) {
        uint64_t seen = atomic_load(span_block_word(heap, page, place));
        if (is_free(seen) && (!shape_is_shared(shape) || span_is_empty(heap, page, shape)) &&
            span_take_word(request, page, place, seen))
            return span_keep_word_if(request, span_keep(heap, page, shape));
    }
    return false;
}

bool span_form_and_take(struct request *request, uint32_t claimed_page)
{
    if (shape_is_shared(request->shape))
        wipe_label(request->heap, claimed_page);
    atomic_store(page_word(request->heap, claimed_page), span_word(request->shape));
    CRASH_POINT("heap.span_formed");
    return span_take_block(request, claimed_page, 0);
}

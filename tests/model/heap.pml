/*
 * The heap: allocators of different sizes compete for one page, so each may have
 * to dissolve the other's empty span while the other is taking a block from it.
 *
 * Property: no two allocations overlap. While a block is held, its page stays a
 * span of the shape that the block was cut from.
 *
 * Left out: spans of several pages, hints, the budget, and recovery. A block's
 * generation is left out too, which only lets more exchanges succeed. Nobody waits
 * for anyone, so a death or a stop is just a process that takes no more steps.
 *
 * Parameter: ALLOCATORS. The second wants the whole page, and the others half.
 */
#define PROCESSES (ALLOCATORS + 1)

#include "steps.pml"

/* ipc/pages.h. A shape is the number of blocks in the span. */
#define PAGE_FREE 0
#define CLAIMED 1
#define SPAN 2
#define CLOSING 3

#define page_word(state, shape, nonce) ((state) | (shape) << 2 | (nonce) << 4)
#define page_state(word) ((word) & 3)
#define page_shape(word) ((word) >> 2 & 3)
#define is_span(word) (page_state(word) >= SPAN)
#define is_span_of(word, shape) (is_span(word) && page_shape(word) == shape)

byte page = page_word(SPAN, 2, 0);
byte closing_nonce;
bool taken[2]; /* The block words. */

#define MY_SHAPE (SELF == 2 -> 1 : 2)

/* Sets `ok`. */
inline span_is_empty()
{
    ok = true;
    do
    :: ok && place < page_shape(word) -> load(ok, !taken[place]); place++
    :: else -> place = 0; break
    od
}

/* Sets `ok`. */
inline span_dissolve()
{
    span_is_empty();
    if
    :: ok ->
        load(seen, page_word(CLOSING, page_shape(word), closing_nonce));
#ifndef FAULT_NO_NONCE
        closing_nonce++;
#endif
        cas(page, word, seen)
    :: else
    fi;
#ifndef FAULT_SPAN_IS_NOT_READ_AGAIN
    if
    :: ok -> span_is_empty()
    :: else
    fi;
#endif
    if
    :: ok -> cas(page, seen, CLAIMED) /* pages_take_over() */
    :: else
    fi;
    if
    :: ok -> store(page, PAGE_FREE) /* pages_release() */
    :: else
    fi;
    seen = 0
}

/* Sets `ok`. */
inline span_keep()
{
    do
    :: load(seen, page);
        ok = is_span_of(seen, MY_SHAPE);
        if
#ifndef FAULT_CLOSING_IS_NOT_CANCELLED
        :: ok && page_state(seen) == CLOSING -> cas(page, seen, page_word(SPAN, MY_SHAPE, 0))
#endif
        :: else -> break
        fi;
        if
        :: ok -> break
        :: else
        fi
    od;
    seen = 0
}

/* Sets `holding`, and `place` with it. */
inline take_block()
{
    do
    :: place == MY_SHAPE -> place = 0; break
    :: else ->
        load(ok, !taken[place]);
        if
        :: ok -> cas(taken[place], false, true)
        :: else
        fi;
        if
        :: ok ->
            span_keep();
            holding = ok;
            if
            :: !ok -> store(taken[place], false); place = 0
            :: else
            fi;
            break
        :: else -> place++
        fi
    od
}

inline search()
{
    load(word, page);
    if
    :: is_span_of(word, MY_SHAPE) -> take_block()
    :: else
    fi;

    ok = (page_state(word) == PAGE_FREE);
    if
    :: !holding && is_span(word) -> span_dissolve()
    :: else
    fi;
    word = 0;
    if
    :: ok -> cas(page, PAGE_FREE, CLAIMED) /* pages_claim_free() */
    :: else
    fi;
    if
    :: ok -> store(page, page_word(SPAN, MY_SHAPE, 0)); take_block() /* take_from_new_span() */
    :: else
    fi;
    ok = false
}

active [ALLOCATORS] proctype allocator()
{
    byte word, seen, place;
    bool ok, holding;
    atomic {
        search();
        if
        :: holding ->
            step(); /* heap_free() */
            assert(is_span_of(page, MY_SHAPE));
            taken[place] = false
        :: else
        fi;
        FINISH_OR_DIE;
        place = 0; holding = false
    }
}

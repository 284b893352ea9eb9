/*
 * A badge is a small hash of whose a parked record is, and 0 if it is nobody's. A badge hint is a
 * Bloom filter that never lacks the badge of any of some set of records.
 *
 * A badge has a bit or two in one of the hint's words. Whoever adds a record then sets those. As
 * with a due hint (due.h), bits are cleared in two steps that any adder cancels: mark the word with
 * one's holder, work out which bits are needed, exchange. So a clearer that stops or dies leaves
 * too many bits, which costs a look, and never too few.
 */
#ifndef IPC_BADGES_H
#define IPC_BADGES_H

#include "ipc/crash_point.h"
#include "ipc/heap.h"

#define BADGE_WORDS 3

/* The rest of a word is its mark: 0, or a holder plus 1. */
#define BADGE_BITS (63 - OWNER_BITS)
#define ALL_BADGES ((UINT64_C(1) << BADGE_BITS) - 1)

/* It has a bit to itself, so its records are found as quickly however many other badges there are.
 */
#define BADGE_APART 1U

struct badge_hint {
    _Atomic uint64_t words[BADGE_WORDS];
};

/* As wide as a holder, and above BADGE_APART. */
static inline uint32_t badge_from_hash(uint64_t hash)
{
    return MAX(bit_field(hash, 0, OWNER_BITS), BADGE_APART + 1);
}

static inline uint64_t badge_bits(uint32_t badge)
{
    const uint32_t shared = BADGE_BITS - 1;
    uint32_t rest = badge / BADGE_WORDS;
    return badge == BADGE_APART
               ? UINT64_C(1) << shared
               : UINT64_C(1) << rest % shared | UINT64_C(1) << rest / shared % shared;
}

/* What the badge `other` needs in the word that `badge` is in. */
static inline uint64_t badge_bits_beside(uint32_t badge, uint32_t other)
{
    return other % BADGE_WORDS == badge % BADGE_WORDS ? badge_bits(other) : 0;
}

static inline bool badge_is_among(uint32_t badge, uint64_t bits)
{
    return (badge_bits(badge) & ~bits) == 0;
}

/* The bits of the word that the badge is in. */
static inline uint64_t badges_read(const struct badge_hint *hint, uint32_t badge)
{
    return atomic_load(&hint->words[badge % BADGE_WORDS]) & ALL_BADGES;
}

static inline void badges_add(struct badge_hint *hint, uint32_t badge)
{
    _Atomic uint64_t *word = &hint->words[badge % BADGE_WORDS];
    uint64_t seen = atomic_load(word);
    for (uint64_t wanted; (wanted = (seen & ALL_BADGES) | badge_bits(badge)) != seen &&
                          !atomic_compare_exchange_weak(word, &seen, wanted);)
        continue;
}

/* Returns the mark, for badges_keep(). */
static inline uint64_t badges_mark(struct badge_hint *hint, uint32_t badge, uint32_t holder)
{
    _Atomic uint64_t *word = &hint->words[badge % BADGE_WORDS];
    uint64_t seen = atomic_load(word);
    uint64_t mark;
    do
        mark = (seen & ALL_BADGES) | (holder + UINT64_C(1)) << BADGE_BITS;
    while (!atomic_compare_exchange_weak(word, &seen, mark));
    CRASH_POINT("badges.marked");
    return mark;
}

/* `needed` was worked out after the mark. Returns those of them that the word had then. */
static inline uint64_t badges_keep(struct badge_hint *hint, uint32_t badge, uint64_t mark,
                                   uint64_t needed)
{
    CRASH_POINT("badges.worked_out");
    needed &= mark & ALL_BADGES;
    cas64(&hint->words[badge % BADGE_WORDS], mark, needed);
    return needed;
}

#endif

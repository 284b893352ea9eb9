/* Seeded random numbers: SplitMix64. */
#ifndef TESTS_CRASH_RANDOM_H
#define TESTS_CRASH_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline uint32_t random_below(uint64_t *state, uint64_t limit)
{
    return (uint32_t)((random_next(state) >> 32) * limit >> 32);
}

static inline bool random_one_in(uint64_t *state, uint32_t count)
{
    return random_below(state, count) == 0;
}

#endif

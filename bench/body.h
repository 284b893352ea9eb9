/*
 * Writing and verifying every byte of a body, at close to the speed of memory.
 *
 * A body begins with its stamp, which names its producer, lane and sequence number. Word i is
 * stamp + i * BODY_STRIDE, so a stale, torn or shifted word never verifies.
 */
#ifndef BENCH_BODY_H
#define BENCH_BODY_H

#include "system.h"

#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#define MIN_BODY_BYTES sizeof(uint64_t)
#define BODY_STRIDE UINT64_C(0x9e3779b97f4a7c15)
#define STAMP_LANE_SHIFT 48
#define STAMP_PRODUCER_SHIFT 56

/*
 * The widest vector that the build allows. Narrower stores would also stall a peer that
 * copies the fresh body with wide loads.
 */
#if defined(__AVX512F__)
#define BODY_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define BODY_VECTOR_BYTES 32
#else
#define BODY_VECTOR_BYTES 16
#endif
#define BODY_VECTOR_WORDS (BODY_VECTOR_BYTES / 8)

typedef uint64_t body_vector __attribute__((vector_size(BODY_VECTOR_BYTES)));

HOT uint64_t stamp_first(unsigned producer)
{
    return (uint64_t)producer << STAMP_PRODUCER_SHIFT | 1;
}

HOT unsigned stamp_producer(uint64_t stamp)
{
    return (unsigned)(stamp >> STAMP_PRODUCER_SHIFT);
}

/* What an adapter that uses lanes adds to the loop's stamp. */
HOT uint64_t stamp_lane_bits(unsigned lane)
{
    return (uint64_t)lane << STAMP_LANE_SHIFT;
}

HOT unsigned stamp_lane(uint64_t stamp)
{
    return (uint8_t)(stamp >> STAMP_LANE_SHIFT);
}

HOT uint64_t body_stamp(const void *body)
{
    uint64_t stamp;
    memcpy(&stamp, body, sizeof stamp);
    return stamp;
}

HOT body_vector body_first_vector(uint64_t stamp)
{
    static const uint64_t indexes[] = {0, 1, 2, 3, 4, 5, 6, 7};
    body_vector index;
    memcpy(&index, indexes, sizeof index);
    return index * BODY_STRIDE + stamp;
}

/* For the last bytes of a body, which fill no word. */
HOT unsigned char body_byte(uint64_t stamp, size_t offset)
{
    return (unsigned char)((stamp + offset / 8 * BODY_STRIDE) >> (offset % 8 * 8));
}

HOT void body_fill(void *body, size_t size_bytes, uint64_t stamp)
{
    unsigned char *bytes = (unsigned char *)body;
    body_vector vector = body_first_vector(stamp);
    size_t at = 0;

    for (; at + sizeof vector <= size_bytes; at += sizeof vector) {
        memcpy(bytes + at, &vector, sizeof vector);
        vector += BODY_VECTOR_WORDS * BODY_STRIDE;
    }
    for (; at + sizeof stamp <= size_bytes; at += sizeof stamp) {
        uint64_t word = stamp + at / 8 * BODY_STRIDE;
        memcpy(bytes + at, &word, sizeof word);
    }
    for (; at < size_bytes; at++)
        bytes[at] = body_byte(stamp, at);
}

HOT bool body_vector_is_zero(body_vector vector)
{
#if defined(__AVX512F__)
    return _mm512_test_epi64_mask((__m512i)vector, (__m512i)vector) == 0;
#elif defined(__AVX2__)
    return _mm256_testz_si256((__m256i)vector, (__m256i)vector);
#else
    return (vector[0] | vector[1]) == 0;
#endif
}

HOT bool body_is_intact(const void *body, size_t size_bytes, uint64_t stamp)
{
    const unsigned char *bytes = (const unsigned char *)body;
    body_vector expected = body_first_vector(stamp);
    body_vector differences = {0};
    uint64_t difference = 0;
    size_t at = 0;

    for (; at + sizeof expected <= size_bytes; at += sizeof expected) {
        body_vector found;
        memcpy(&found, bytes + at, sizeof found);
        differences |= found ^ expected;
        expected += BODY_VECTOR_WORDS * BODY_STRIDE;
    }
    for (; at + sizeof stamp <= size_bytes; at += sizeof stamp)
        difference |= body_stamp(bytes + at) ^ (stamp + at / 8 * BODY_STRIDE);
    for (; at < size_bytes; at++)
        difference |= bytes[at] ^ body_byte(stamp, at);
    return body_vector_is_zero(differences) && difference == 0;
}

#endif

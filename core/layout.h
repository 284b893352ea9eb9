/*
 * The store's memory file:
 *
 *   header | catalog words, queues | holder words, holders | page words, block words | pages
 *
 * Each table has room for its limit and is backed only as far as it is used.
 * Any change to this file, or to the structures that it takes from ipc/, needs a
 * new LAYOUT_VERSION.
 */
#ifndef CORE_LAYOUT_H
#define CORE_LAYOUT_H

#include "core/ledger.h"
#include "ipc/board.h"

#include <ringlane/ringlane.h>

#define LAYOUT_MAGIC "RINGLANE"
#define LAYOUT_VERSION 1

#define MAX_QUEUES (UINT32_C(1) << 16)
#define MAX_HOLDERS (UINT32_C(1) << OWNER_BITS)

/* The same in every layout, so that any version can explain a mismatch and collect garbage. */
struct preamble {
    char magic[8];
    uint32_t layout_version;
    uint32_t page_capacity;
    uint64_t mount_namespace; /* In which the path is meant. */
    char store_path[4096];
};

struct store_header {
    struct preamble preamble;

    alignas(CACHE_LINE) _Atomic uint32_t queues_used;
    _Atomic uint32_t holders_used;
    _Atomic uint32_t pages_used;
    _Atomic uint32_t room_waiters; /* A producer may be waiting for the store's budget. */

    alignas(CACHE_LINE) _Atomic uint32_t creator; /* The client that is creating a queue. */
    _Atomic uint32_t creations;                   /* A futex. */
    _Atomic uint32_t holder_rover;
    _Atomic uint32_t tidy_rover;
    _Atomic int64_t swept_ns;
    _Atomic uint64_t deaths;
    _Atomic uint64_t deaths_reaped;

    alignas(CACHE_LINE) _Atomic uint64_t next_position;
    _Atomic uint64_t epochs_recorded;

    struct heap_state heap;
    struct client_table clients;
};

/* Queues ------------------------------------------------------------------ */

/* A catalog word: bits 0-1 state, 2-31 generation, 32-63 the name's hash, or if DYING a client. */
enum queue_state {
    QUEUE_FREE,
    QUEUE_LIVE,
    QUEUE_DROPPED,
    QUEUE_DYING
};

static inline uint64_t catalog_word(enum queue_state state, uint32_t generation, uint32_t detail)
{
    return (uint64_t)detail << 32 | (uint32_t)(generation << 2) | state;
}

static inline enum queue_state catalog_state(uint64_t word)
{
    return bit_field(word, 0, 2);
}

static inline uint32_t catalog_generation(uint64_t word)
{
    return bit_field(word, 2, 30);
}

/* One life of one catalog entry. */
struct queue_ref {
    uint32_t index;
    uint64_t live_word;
};

/* Messages that have been given back go to a ring of their own, which is served first. */
enum ring_name {
    RING_FRESH,
    RING_RETURNED
};

enum side {
    SIDE_TAKE,
    SIDE_PUT,
    SIDES
};

/* Anything else is a holder's id plus 1: it is about to clear the hint. */
enum {
    HINT_CLEAR,
    HINT_SET
};

struct queue_settings {
    uint32_t flags;
    uint32_t alignment;
    uint64_t limits[GAUGES]; /* 0 for none; for memory, half of the budget. */
    char name[RLQ_MAX_NAME_BYTES + 1];
};

struct queue {
    /* Read for each message, and seldom written. */
    alignas(2 * CACHE_LINE) struct ring rings[RINGS_PER_ROSTER];
    _Atomic uint32_t returned_hint;
    _Atomic uint32_t waiters[SIDES];
    _Atomic uint32_t first_holder;
    _Atomic uint32_t takers;    /* Never fewer than the holders that may have leases. */
    _Atomic uint32_t streaming; /* Puts come so fast that density matters more than latency. */

    /* Written by producers and housekeeping. */
    alignas(2 * CACHE_LINE) _Atomic uint64_t credit[GAUGES]; /* See limits.h. */
    _Atomic uint64_t puts_when_tidied[RINGS_PER_ROSTER];
    _Atomic uint32_t attachments; /* Lets a check tell that nobody came while it looked. */

    /* Fixed before the queue is published. */
    alignas(CACHE_LINE) struct queue_settings settings;
};

/* Holders ----------------------------------------------------------------- */

/*
 * A holder word: bits 0-1 state, 2-17 queue, 18-35 its generation, 36-63 client.
 * A NEW holder may or may not be in its queue's roster yet. An IDLE one is, and
 * waits there for the next handle, with its ledgers intact.
 */
enum holder_state {
    HOLDER_FREE,
    HOLDER_NEW,
    HOLDER_ACTIVE,
    HOLDER_IDLE
};

enum mark {
    MARK_NONE,
    MARK_SLEEPING,
    MARK_POLLING
};

struct holder {
    struct board board;

    alignas(CACHE_LINE) struct ledger in;
    struct ledger out;

    _Atomic block_ref put_block; /* The body that the put on the board would publish. */
    _Atomic block_ref settle_segment;
    _Atomic uint64_t settle_run; /* Its offset << 32 | the leases being settled; 0 between. */
    _Atomic uint64_t draft_bytes;
    _Atomic uint32_t leases;
    _Atomic uint32_t reaping; /* A dead holder that must not be reused while we work on it. */

    _Atomic uint32_t is_taker;

    _Atomic uint32_t marks[SIDES]; /* Futexes. */
    _Atomic uint64_t doorbell;
};

static_assert(sizeof(struct store_header) == 23936, "this needs a new LAYOUT_VERSION");
static_assert(sizeof(struct queue) == 512, "this needs a new LAYOUT_VERSION");
static_assert(sizeof(struct holder) == 512, "this needs a new LAYOUT_VERSION");

/* Offsets ----------------------------------------------------------------- */

#define HEADER_BYTES (64 * KIB)
#define QUEUE_WORDS_OFFSET HEADER_BYTES
#define QUEUES_OFFSET (QUEUE_WORDS_OFFSET + MAX_QUEUES * sizeof(uint64_t))
#define HOLDER_WORDS_OFFSET (QUEUES_OFFSET + MAX_QUEUES * sizeof(struct queue))
#define HOLDERS_OFFSET (HOLDER_WORDS_OFFSET + MAX_HOLDERS * sizeof(uint64_t))
#define PAGE_WORDS_OFFSET (HOLDERS_OFFSET + MAX_HOLDERS * sizeof(struct holder))

#define SPAN_WORDS_BYTES (BLOCKS_PER_SPAN * sizeof(uint64_t))

static inline uint64_t block_words_offset(uint32_t page_capacity)
{
    return PAGE_WORDS_OFFSET + round_up(page_capacity * sizeof(uint64_t), PAGE_BYTES);
}

static inline uint64_t pages_offset(uint32_t page_capacity)
{
    return round_up(block_words_offset(page_capacity) + page_capacity * SPAN_WORDS_BYTES,
                    HUGE_PAGE_BYTES);
}

#endif

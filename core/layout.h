/*
 * The store's memory file:
 *
 *   header | catalog words, summaries, queues | holder words, holders |
 *   page words, labels, block words | pages
 *
 * Each table has room for its limit and is backed only as far as it is used.
 * Any change to this file, or to the structures that it takes from ipc/, needs a
 * new LAYOUT_VERSION.
 */
#ifndef CORE_LAYOUT_H
#define CORE_LAYOUT_H

#include "core/backlog/state.h"
#include "core/exchange/state.h"
#include "core/ledger.h"
#include "core/memo.h"
#include "core/wal/state.h"
#include "ipc/doorbell.h"
#include "ipc/parking.h"

#include <ringlane/ringlane.h>

#define LAYOUT_MAGIC "RINGLANE"
#define LAYOUT_VERSION 5

#define MAX_QUEUES (UINT32_C(1) << 16)
#define MAX_ALIGNMENT 4096
#define POLL_BUCKETS 256
#define MAX_HOLDERS (UINT32_C(1) << OWNER_BITS)

/* The same in every layout, so that any version can explain a mismatch and collect garbage. */
struct preamble {
    char magic[8];
    uint32_t layout_version;
    uint32_t page_capacity;
    uint64_t mount_namespace; /* In which the path is meant. */
    char store_path[4096];
    _Atomic uint64_t has_had_memory_queue; /* If not, the log has all that matters. */
};

#define WAIT_RECORDS 128

/* See latency.h. */
struct wait_record {
    _Atomic uint32_t tag; /* Of its queue, or 0. */
    _Atomic uint32_t sampled_s;
    struct samples waits_ms;
    struct samples work_us;
};

struct store_header {
    struct preamble preamble;

    alignas(CACHE_LINE) _Atomic uint32_t queues_used;
    _Atomic uint32_t holders_used;
    _Atomic uint32_t pages_used;
    _Atomic uint32_t room_waiters; /* A producer may be waiting for the store's budget. */

    alignas(
        CACHE_LINE) _Atomic uint32_t creator; /* The client that is creating or changing a queue. */
    _Atomic uint32_t creations;               /* A futex. */
    _Atomic uint32_t holder_rover;
    _Atomic uint32_t tidy_rover;
    _Atomic int64_t swept_ns;
    _Atomic uint64_t deaths;
    _Atomic uint64_t deaths_reaped;

    alignas(CACHE_LINE) _Atomic uint64_t next_position;
    _Atomic uint64_t epochs_recorded;

    alignas(CACHE_LINE) _Atomic uint32_t poller_wakes[POLL_BUCKETS]; /* See poll_set.h. */
    struct doorbell_notices doorbells;

    struct routing_state routing;
    struct log_state log;
    struct backlog_state backlog;
    struct heap_state heap;
    struct client_table clients;
    struct wait_record waits[WAIT_RECORDS];
};

/* Queues ------------------------------------------------------------------ */

/*
 * A catalog word: bits 0-1 state, 2-31 generation, 32-63 a detail. If DYING that is a client, and
 * if LIVE it is QUEUE_HAS_OWNER, then the role in bits 33-34, and then the name's hash.
 */
enum queue_state {
    QUEUE_FREE,
    QUEUE_LIVE,
    QUEUE_DROPPED,
    QUEUE_DYING
};

#define QUEUE_STATE_MASK UINT64_C(3)
#define QUEUE_HAS_OWNER (UINT64_C(1) << 32)
#define QUEUE_ROLE_SHIFT 33
#define QUEUE_ROLE_MASK (UINT64_C(3) << QUEUE_ROLE_SHIFT)
#define QUEUE_HASH_MASK (UINT64_MAX << 35)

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

/* The first entry is the log's journal (wal/journal.h), which has no name. */
#define JOURNAL_INDEX 0

/* One life of one catalog entry. */
struct queue_ref {
    uint32_t index;
    uint64_t live_word;
};

/* Each lane has two rings. Messages that have been given back are in the second, served first. */
enum ring_name {
    RING_FRESH,
    RING_RETURNED,
    RINGS_PER_LANE
};

#define LANES (RLQ_MAX_PRIORITY + 1)
#define RINGS_PER_HINT 32
static_assert(LANES * RINGS_PER_LANE == MAX_RINGS && RINGS_PER_LANE == FIRST_RINGS,
              "lane 0 needs no table of rings");

enum side {
    SIDE_TAKE,
    SIDE_PUT,
    SIDES
};

/* Streams, groups and exchanges are queues in the catalog, and share their memory and log. */
enum role {
    ROLE_QUEUE,
    ROLE_STREAM,   /* Its entries are the fresh ring of lane 0. */
    ROLE_GROUP,    /* Its messages are pending entries. */
    ROLE_EXCHANGE, /* Its bindings are parked. */
    ROLES
};

static inline const char *role_noun(enum role role)
{
    static const char *const nouns[ROLES] = {"queue", "stream", "group", "exchange"};
    return nouns[role % ROLES];
}

/* A name is unique in its scope: 0 for queues and streams, this, or the id of a group's stream. */
#define SCOPE_OF_EXCHANGES UINT64_MAX

/* Beside the queue's flags that are fixed. An exchange's are kept as those too. */
#define TRAIT_INTERNAL (1U << 15)
#define QUEUE_TRAITS                                                                               \
    (RLQ_QUEUE_TRANSIENT | RLQ_QUEUE_AUTO_DELETE | RLQ_QUEUE_DISCARD_UNROUTED |                    \
     RLQ_QUEUE_SORT_RETURNS)

/* What a queue is created with and keeps. */
struct queue_settings {
    uint64_t id; /* From the same series as messages' ids. */
    uint64_t scope;
    uint32_t role;
    uint32_t is_durable;
    uint32_t alignment;
    uint32_t owner; /* A client, or NO_CLIENT. */
    uint16_t exchange_type;
    uint16_t traits;
    uint32_t stream_index; /* Of a group's stream, in the catalog. */
    char name[RLQ_MAX_NAME_BYTES + 1];
    union {
        union memo first_memo;               /* A group's. */
        char label[RLQ_MAX_LABEL_BYTES + 1]; /* A queue's or an exchange's. */
    };
};

static_assert(RLQ_MAX_LABEL_BYTES + 1 == sizeof(union memo), "a label is logged as a first memo");

/* Whether the entry itself is in the log, and so outlives a reboot. */
static inline bool settings_are_logged(const struct queue_settings *settings)
{
    return settings->owner == NO_CLIENT && !(settings->traits & RLQ_QUEUE_TRANSIENT);
}

#define QUEUE_POLICY_FLAGS                                                                         \
    (RLQ_QUEUE_DROP_OLDEST | RLQ_QUEUE_DEAD_LETTER_BY_KEY | RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY)

/* Beside those. */
enum policy_flags {
    POLICY_TO_EXCHANGE = 1 << 16, /* dead_letter names an exchange. */
    POLICY_LOSSLESS = 1 << 17,
};

/* Of a dead-letter exchange's name and key together. Every queue, however idle, has room for two.
 */
#define MAX_DEAD_LETTER_BYTES 286

/*
 * The settings that can be changed, with the defaults filled in. A limit, ttr or ttl of 0 is none.
 */
struct policy {
    uint32_t flags;
    uint32_t backoff;
    uint64_t limits[GAUGES]; /* For memory, 0 is half of the budget. */
    uint64_t max_attempts;
    int64_t backoff_ns;
    int64_t max_backoff_ns;
    int64_t ttr_ns;
    int64_t ttl_ns;
    int64_t dedup_window_ns;
    union {
        struct {
            uint64_t retention[GAUGE_MEMORY]; /* A stream's max_entries and max_bytes. */
            int64_t max_age_ns;
        };
        struct {
            uint64_t max_ready[GAUGE_MEMORY]; /* A queue's. Either may be RLQ_ZERO. */
            int64_t max_unused_ns;
        };
    };
    uint32_t weight_count;
    uint16_t lanes_left_out;                  /* From the top. */
    uint16_t overflow;                        /* enum rlq_overflow, less RLQ_OVERFLOW_DROP_HEAD. */
    rlq_lane_weight weights[RLQ_MAX_WEIGHTS]; /* Highest lane first. */

    /* A name and then a key, each ended by a NUL. For an exchange, the name is its alternate's. */
    char dead_letter[MAX_DEAD_LETTER_BYTES + 2];
};

struct queue {
    /* Read for each message, and seldom written. */
    alignas(2 * CACHE_LINE) struct ring rings[RINGS_PER_LANE];
    _Atomic uint32_t policy_version;
    _Atomic uint32_t waiters[SIDES];
    _Atomic uint32_t takers;        /* Never fewer than the holders that may have leases. */
    _Atomic uint32_t streaming;     /* Puts come so fast that density matters more than latency. */
    _Atomic uint32_t top_lane;      /* The highest that has been used. */
    _Atomic int64_t next_due_ns;    /* A due hint over the parking. */
    _Atomic int64_t next_expiry_ns; /* A due hint over the leases: see expiry.h. */
    _Atomic uint64_t ring_hints[MAX_RINGS / RINGS_PER_HINT]; /* See lanes.h. */
    _Atomic block_ref ring_table;
    _Atomic uint32_t first_holder;
    _Atomic uint16_t lanes_used; /* Beside lane 0. Approximate. */
    _Atomic bool must_relay;     /* See wait.h. */
    _Atomic uint32_t seekers;    /* Never fewer than the holders that are seeking. */
    _Atomic bool has_ttls;       /* A message with a ttl has been put. */
    _Atomic bool drop_is_logged;
    _Atomic bool has_used_disk;  /* Set before it has any block there. */
    _Atomic bool is_bound;       /* A binding may lead here. */
    _Atomic uint64_t admissions; /* See admission.h. */
    union {
        _Atomic uint32_t seeks;   /* By a lossless stream's readers. */
        _Atomic uint32_t returns; /* A queue's: see returns.h. */
    };
    _Atomic uint32_t stripes; /* In which it may have blocks: see ipc/pins.h. */
    _Atomic uint64_t memo;    /* See memo.h. */
    uint64_t hash_seed;

    /* Written by producers and housekeeping. */
    alignas(2 * CACHE_LINE) _Atomic uint64_t credit[GAUGES]; /* See limits.h. */
    _Atomic uint32_t puts_when_tidied[RINGS_PER_LANE];       /* The low bits. */
    _Atomic uint32_t last_turn; /* Where a weighted round stood when a handle last closed. */
    union {
        _Atomic uint64_t drops_swept; /* An exchange's: see exchange/state.h. */
        _Atomic uint64_t refusals;    /* A queue's: see overflow.h. */
    };
    union {
        _Atomic uint64_t resume_at; /* A stream's: see stream/retention.h. */
        _Atomic uint64_t last_use;  /* A queue's or an exchange's: see lifetime.h. */
    };
    struct parking parking;

    /* The one in force is policy_version % 2, and the other is where the next is written. */
    struct policy policies[2];
    struct queue_settings settings;
    _Atomic uint64_t full_puts; /* For statistics alone. */
};

/* One for each catalog entry, in an array of their own. See summary.h. */
struct stored_summary {
    _Atomic uint64_t attachments; /* Tells whether anybody has come since. Never reset. */
    _Atomic uint64_t held[GAUGES];
    _Atomic uint32_t idle_ring_bytes;
    _Atomic uint32_t is_durable;
    _Atomic uint64_t seal;
};

static inline int64_t queue_next_timer_ns(const struct queue *queue)
{
    return MIN(atomic_load(&queue->next_due_ns), atomic_load(&queue->next_expiry_ns));
}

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
    MARK_POLLING,
    MARK_LED /* Its leader waits for it. */
};

/* What others must know to end a holder's leases. */
enum lease_notes {
    LEASES_ARE_FORWARDED = 1 << 0,  /* Noted before its first take. */
    LEASES_DIED_IN_COMPANY = 1 << 1 /* Noted before recovery takes them away one by one. */
};

struct holder {
    struct board board;

    alignas(CACHE_LINE) struct ledger ledger;

    _Atomic block_ref put_block; /* The body that the put or move on the board would publish. */
    _Atomic block_ref settle_segment;
    _Atomic uint64_t settle_run; /* See settle.c; 0 between settlements. */
    _Atomic uint64_t draft_bytes;
    _Atomic uint32_t leases;
    _Atomic uint32_t reaping; /* A dead holder that must not be reused while we work on it. */

    _Atomic uint64_t seeking; /* See seek.h. */
    _Atomic bool seek_disturbed;
    _Atomic bool is_taker;
    _Atomic uint8_t lease_notes; /* enum lease_notes */
    _Atomic bool is_consumer;    /* See lifetime.h and admission.h. */

    _Atomic uint32_t marks[SIDES]; /* Futexes. */
    _Atomic uint32_t leader;
    union {                          /* Recovery clears it. */
        _Atomic uint64_t reads_next; /* In a stream: the count of the entry that is next; or 0. */
        struct {                     /* In a queue. */
            _Atomic uint32_t picked; /* 1 + the size of what it may trim; or 0. */
            _Atomic uint32_t ttr_ms; /* A taker's: 1 + its ttr, rounded down; or 0. See expiry.h. */
        };
    };
    union {
        _Atomic uint64_t read_bytes;      /* Of the entries before that. */
        _Atomic uint64_t last_claim;      /* In the journal: a position inside its latest cell. */
        struct {                          /* In a queue. */
            _Atomic uint32_t window;      /* See overflow.h. */
            _Atomic uint32_t empty_takes; /* For statistics. */
        };
    };
};

static_assert(sizeof(struct store_header) == 61952, "this needs a new LAYOUT_VERSION");
static_assert(sizeof(struct queue) == 1792, "this needs a new LAYOUT_VERSION");
static_assert(sizeof(struct stored_summary) == 48, "this needs a new LAYOUT_VERSION");
static_assert(sizeof(struct holder) == 1088, "this needs a new LAYOUT_VERSION");

/* Offsets ----------------------------------------------------------------- */

#define HEADER_BYTES (64 * KIB)
#define QUEUE_WORDS_OFFSET HEADER_BYTES
#define SUMMARIES_OFFSET (QUEUE_WORDS_OFFSET + MAX_QUEUES * sizeof(uint64_t))
#define QUEUES_OFFSET (SUMMARIES_OFFSET + MAX_QUEUES * sizeof(struct stored_summary))
#define HOLDER_WORDS_OFFSET (QUEUES_OFFSET + MAX_QUEUES * sizeof(struct queue))
#define HOLDERS_OFFSET (HOLDER_WORDS_OFFSET + MAX_HOLDERS * sizeof(uint64_t))
#define PAGE_WORDS_OFFSET (HOLDERS_OFFSET + MAX_HOLDERS * sizeof(struct holder))

#define SPAN_WORDS_BYTES (BLOCKS_PER_SPAN * sizeof(uint64_t))

/* In these, `start` is where a heap's page words are: that, or 0 in the backlog's file. */

static inline uint64_t labels_offset(uint64_t start, uint32_t page_capacity)
{
    return start + round_up(page_capacity * sizeof(uint64_t), PAGE_BYTES);
}

static inline uint64_t block_words_offset(uint64_t start, uint32_t page_capacity)
{
    return labels_offset(start, page_capacity) +
           round_up(page_capacity * sizeof(struct stored_label), PAGE_BYTES);
}

static inline uint64_t pages_offset(uint64_t start, uint32_t page_capacity)
{
    return round_up(block_words_offset(start, page_capacity) + page_capacity * SPAN_WORDS_BYTES,
                    HUGE_PAGE_BYTES);
}

/* Points a heap's pages into their region, which is mapped. */
static inline void layout_pages(struct pages *pages, uint64_t start, uint32_t page_capacity)
{
    char *base = pages->region->base;
    pages->table = (struct table){.words = (_Atomic uint64_t *)(base + start),
                                  .records = base + block_words_offset(start, page_capacity),
                                  .record_bytes = SPAN_WORDS_BYTES,
                                  .capacity = page_capacity,
                                  .used = pages->table.used,
                                  .labels = base + labels_offset(start, page_capacity),
                                  .label_bytes = sizeof(struct stored_label)};
    pages->memory = base + pages_offset(start, page_capacity);
}

#endif

/*
 * The exchanges of a test, and a shared record of which of the ledger's queues they lead to.
 *
 *   hub (topic)  to.one   queue 0
 *                to.many  queue 0, by two bindings; queue 1; and subscribers
 *                         queue 2, by the loose binding, which comes and goes
 *                         queue 3, through the spoke, a fanout exchange that comes and goes
 *
 * The queues that are named for the two keys dead-letter to the hub.
 */
#ifndef TESTS_CRASH_WIRING_H
#define TESTS_CRASH_WIRING_H

#include "tests/crash/bounds.h"
#include "tests/crash/ledger.h"

#include <ringlane/exchange.h>

#define HUB "hub"
#define SPOKE BRIEF_PREFIX " spoke"

#define LOOSE_QUEUE 2
#define SPOKE_QUEUE 3
#define FIXED_QUEUES 2

enum routing_key {
    TO_ONE,
    TO_MANY,
    TO_NONE,
    ROUTING_KEYS
};

/* Whether a queue is reached is known only while the latest change ran alone, and returned. */
struct wire {
    _Atomic uint64_t changes_begun;
    _Atomic uint64_t changes_ended;
    _Atomic uint64_t outcome; /* changes_begun << 1 | whether it is connected */
};

struct wiring {
    struct wire wires[LEDGER_QUEUES];
    _Atomic uint32_t subscriptions_begun;
    _Atomic uint32_t subscriptions_ended;
    struct bounds published;
    struct bounds unroutable;
    _Atomic uint32_t last_keyed; /* One more than the latest publication with a dedup_key. */
};

extern struct wiring *the_wiring;

const char *routing_key_text(enum routing_key key);

/* Starts the record afresh, for a store that has none of this, but may have the ledger's queues. */
void wiring_create(rlq_store *store);

rlq_exchange *wiring_open_hub(rlq_store *store);

/* Queues, a bit for each. */
struct destinations {
    uint32_t certain;
    uint32_t possible;
};

/* How things stood when a publish began. */
struct wiring_mark {
    uint64_t changes_begun[LEDGER_QUEUES];
    uint32_t subscriptions_ended;
};

struct wiring_mark wiring_mark(void);

/* The queues that a key may ever lead to. */
uint32_t wiring_candidates(enum routing_key key);

/* Where a key has led all the while, or at any time, since the mark. */
struct destinations wiring_since(const struct wiring_mark *mark, enum routing_key key);

/* Each returns whether it did what it is named for. */
bool wiring_bind(rlq_exchange *hub);
bool wiring_unbind(rlq_exchange *hub);
bool wiring_drop_loose_queue(rlq_store *store);
bool wiring_add_spoke(rlq_store *store, rlq_exchange *hub);
bool wiring_drop_spoke(rlq_store *store);

/*
 * For the store's only client, once it has swept. Requires that the bindings are as they are known
 * to be, and learns which way the changes went that were cut short.
 */
void wiring_resolve(rlq_store *store);

#endif

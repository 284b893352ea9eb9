/*
 * The one thread that a process may have, which does for its durable queues what nobody
 * waits for: it flushes acks and asynchronous puts, and looks after the log and the backlog. It
 * serves each store that has asked for something, and ends when the last of them closes. If it
 * cannot be started, the work is done at once by whoever asks.
 */
#ifndef CORE_WAL_SERVICE_H
#define CORE_WAL_SERVICE_H

#include "core/store.h"

enum wants {
    WANT_FLUSH_LATER = 1 << 0, /* Within some milliseconds. */
    WANT_FLUSH_SOON = 1 << 1,  /* Once a burst of puts has had time to end. */
    WANT_FLUSH_NOW = 1 << 2,
    WANT_UPKEEP = 1 << 3,
    WANT_PAGING = 1 << LOG_TIMERS, /* It has no timer: see backlog/advice.h. */
};

void service_ask(rlq_store *store, uint32_t want);

/* For the entries before `position`. Does nothing for a client that has opened no durable queue. */
static inline void service_request(rlq_store *store, enum wants want, uint64_t position)
{
    raise_to64(&store->log.last_entry, position);
    if (want == WANT_FLUSH_NOW)
        raise_to64(&store->log.last_urgent, position);
    if (unlikely(!(atomic_load(&store->log.wants) & want)))
        service_ask(store, want);
}

/* Soon, and again when the store is closed. */
static inline void service_ask_for_upkeep(rlq_store *store)
{
    store_relaxed(&store->log.has_written, true);
    service_request(store, WANT_FLUSH_LATER, 0);
}

/* Whether a flush that was asked for has yet to happen. */
static inline bool service_is_wanted(const rlq_store *store)
{
    return atomic_load(&store->log.last_entry) > atomic_load(&store->header->log.durable);
}

/*
 * For the end of a flush: whether WANT_FLUSH_LATER is set, so that the thread will come by. If
 * flushes follow each other closely and the thread is there already, this sees to it.
 */
bool service_follows_flush(rlq_store *store);

bool service_is_this_thread(void);

/* Returns once the thread is done with the store. */
void service_leave(rlq_store *store);

#endif

/*
 * Open handles, by name. One that is not pinned is closed once it has been idle for a while, or to
 * make way for others, so keep no pointer to it past the next addition or the end of the turn.
 */
#ifndef AMQP_CACHE_H
#define AMQP_CACHE_H

#include "vhost.h"
#include "wire.h"

#include <uthash.h>

struct cached {
    struct host *host;
    const char *name; /* The handle's own. */
    size_t name_bytes;
    rlq_queue *handle;
    struct watch watch;
    uint32_t watched_events;

    /* The rest is cache.c's. */
    uint32_t pins;
    uint32_t idle_sweeps;
    TAILQ_ENTRY(cached) link;
    UT_hash_handle hh;
};

struct cache {
    void (*close)(struct cached *entry); /* It calls cache_remove(). */
    struct cached *table;
    struct cached *latest;
    TAILQ_HEAD(, cached) unpinned; /* The least recently used first. */
    size_t unpinned_count;
};

void cache_open(struct cache *cache, void (*close)(struct cached *entry));
void cache_close(struct cache *cache);

/* Returns NULL if there is none. */
struct cached *cache_find(struct cache *cache, amqp_bytes_t name);

/* The entry has its host, its handle and watch.fire, and is otherwise zero. */
void cache_add(struct cache *cache, struct cached *entry);
void cache_remove(struct cache *cache, struct cached *entry);

void cache_pin(struct cache *cache, struct cached *entry);
void cache_unpin(struct cache *cache, struct cached *entry);

/* Calls `visit` for each entry, which it may close. Then closes the idle ones. */
void cache_sweep(struct cache *cache, void (*visit)(struct cached *entry));

/* Starts or stops watching for one of enum rlq_poll_events. */
void cached_watch(struct cached *entry, uint32_t event, bool is_wanted);

#endif

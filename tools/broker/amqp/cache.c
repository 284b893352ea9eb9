#include "cache.h"

#include "host.h"

enum {
    MAX_UNPINNED = 1024,
    MAX_IDLE_SWEEPS = 30 * SECOND / SWEEP_NS
};

void cache_open(struct cache *cache, void (*close)(struct cached *entry))
{
    *cache = (struct cache){.close = close};
    TAILQ_INIT(&cache->unpinned);
}

void cache_close(struct cache *cache)
{
    cache_sweep(cache, cache->close);
}

void cache_pin(struct cache *cache, struct cached *entry)
{
    if (entry->pins++ == 0) {
        TAILQ_REMOVE(&cache->unpinned, entry, link);
        cache->unpinned_count--;
    }
}

void cache_unpin(struct cache *cache, struct cached *entry)
{
    if (--entry->pins == 0) {
        TAILQ_INSERT_TAIL(&cache->unpinned, entry, link);
        cache->unpinned_count++;
        entry->idle_sweeps = 0;
    }
}

struct cached *cache_find(struct cache *cache, amqp_bytes_t name)
{
    struct cached *entry = cache->latest;
    if (entry == NULL || !bytes_equal(name, bytes_at(entry->name, entry->name_bytes))) {
        HASH_FIND(hh, cache->table, name.bytes, (unsigned)name.len, entry);
        if (entry == NULL)
            return NULL;
        cache->latest = entry;
        cache_pin(cache, entry);
        cache_unpin(cache, entry);
    }
    entry->idle_sweeps = 0;
    return entry;
}

void cache_add(struct cache *cache, struct cached *entry)
{
    if (cache->unpinned_count >= MAX_UNPINNED)
        cache->close(TAILQ_FIRST(&cache->unpinned));
    entry->name = rlq_queue_name(entry->handle);
    entry->name_bytes = strlen(entry->name);
    HASH_ADD_KEYPTR(hh, cache->table, entry->name, (unsigned)entry->name_bytes, entry);
    entry->pins = 1;
    cache_unpin(cache, entry);
    host_keep_sweeping(entry->host);
}

void cache_remove(struct cache *cache, struct cached *entry)
{
    watch_stop(&entry->watch);
    cache_pin(cache, entry);
    HASH_DELETE(hh, cache->table, entry);
    if (cache->latest == entry)
        cache->latest = NULL;
}

void cache_sweep(struct cache *cache, void (*visit)(struct cached *entry))
{
    for (struct cached *entry = cache->table, *next; entry != NULL; entry = next) {
        next = entry->hh.next;
        visit(entry);
    }
    for (struct cached *entry = TAILQ_FIRST(&cache->unpinned), *next; entry != NULL; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (++entry->idle_sweeps > MAX_IDLE_SWEEPS)
            cache->close(entry);
    }
}

/* After a failure, which can only be a lack of memory, the next sweep stands in for the watch. */
void cached_watch(struct cached *entry, uint32_t event, bool is_wanted)
{
    uint32_t events = is_wanted ? entry->watched_events | event : entry->watched_events & ~event;
    if (events != entry->watched_events &&
        watch_set(&entry->watch, entry->host->vhost, entry->handle, events) == 0)
        entry->watched_events = events;
}

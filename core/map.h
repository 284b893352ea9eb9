/*
 * A private hash table of items that start with a link. Its user compares keys. Start it as zeros.
 */
#ifndef CORE_MAP_H
#define CORE_MAP_H

#include "ipc/base.h"

struct map_link {
    struct map_link *next;
    uint64_t hash;
};

struct map {
    struct map_link **buckets;
    size_t capacity;
    size_t count;
};

static inline size_t map_bucket(const struct map *map, uint64_t hash)
{
    return (hash * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (map->capacity - 1);
}

/* The first item with this hash; or with `after`, the next. */
static inline void *map_find(const struct map *map, uint64_t hash, const struct map_link *after)
{
    struct map_link *link = after != NULL    ? after->next
                            : map->count > 0 ? map->buckets[map_bucket(map, hash)]
                                             : NULL;
    while (link != NULL && link->hash != hash)
        link = link->next;
    return link;
}

/* Allocates an item of zeros, and adds it. Returns NULL, with a sentence, if there is no memory. */
void *map_add(struct map *map, uint64_t hash, size_t item_bytes);

/* Removes an item and frees it. */
void map_delete(struct map *map, struct map_link *item);

/* `visit` may delete the item that it is given, and no other. */
void map_each(struct map *map, void (*visit)(void *item, void *context), void *context);

/* Frees every item. */
void map_clear(struct map *map);

#endif

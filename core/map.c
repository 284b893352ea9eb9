#include "core/map.h"

#include "ipc/error.h"

#include <stdlib.h>

static void link_item(void *item, void *context)
{
    struct map *map = context;
    struct map_link *link = item;
    struct map_link **bucket = &map->buckets[map_bucket(map, link->hash)];
    link->next = *bucket;
    *bucket = link;
    map->count++;
}

static bool grow(struct map *map)
{
    size_t capacity = MAX(2 * map->capacity, (size_t)16);
    struct map grown = {calloc(capacity, sizeof(void *)), capacity, 0};
    if (grown.buckets == NULL)
        return false;
    map_each(map, link_item, &grown);
    free(map->buckets);
    *map = grown;
    return true;
}

void *map_add(struct map *map, uint64_t hash, size_t item_bytes)
{
    struct map_link *item =
        2 * map->count < map->capacity || grow(map) ? calloc(1, item_bytes) : NULL;
    if (item == NULL) {
        error_set("out of memory for a table");
        return NULL;
    }
    item->hash = hash;
    link_item(item, map);
    return item;
}

void map_delete(struct map *map, struct map_link *item)
{
    struct map_link **link = &map->buckets[map_bucket(map, item->hash)];
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    map->count--;
    free(item);
}

void map_each(struct map *map, void (*visit)(void *item, void *context), void *context)
{
    for (size_t i = 0; i < map->capacity; i++) {
        for (struct map_link *link = map->buckets[i], *next; link != NULL; link = next) {
            next = link->next;
            visit(link, context);
        }
    }
}

static void free_item(void *item, void *context)
{
    (void)context;
    free(item);
}

void map_clear(struct map *map)
{
    map_each(map, free_item, NULL);
    free(map->buckets);
    *map = (struct map){0};
}

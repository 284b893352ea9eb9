/* Private arrays that grow by doubling. */
#ifndef CORE_ARRAY_H
#define CORE_ARRAY_H

#include "ipc/error.h"

#include <stdlib.h>
#include <string.h>

static inline int array_reserve(void *items_at, size_t *capacity, size_t count, size_t item_bytes)
{
    if (likely(count <= *capacity))
        return 0;
    void *items;
    memcpy(&items, items_at, sizeof items);
    size_t grown = MAX(2 * *capacity, MAX(count, (size_t)8));
    if ((items = reallocarray(items, grown, item_bytes)) == NULL)
        return fail(ENOMEM, "out of memory for a list of %zu items", count);
    memcpy(items_at, &items, sizeof items);
    *capacity = grown;
    return 0;
}

/* Makes room for `count` items. Returns 0, or -ENOMEM and leaves the array as it is. */
#define ARRAY_RESERVE(items, capacity, count)                                                      \
    array_reserve(&(items), &(capacity), count, sizeof(__typeof__(*(items))))

#endif

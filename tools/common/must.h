/* What the programs do when memory runs out. */
#ifndef COMMON_MUST_H
#define COMMON_MUST_H

#include <err.h>
#include <stdlib.h>

/* Returns `allocation`, or exits if it is NULL. The store survives any exit. */
__attribute__((returns_nonnull)) static inline void *must(void *allocation)
{
    if (allocation == NULL)
        errx(EXIT_FAILURE, "out of memory");
    return allocation;
}

#endif

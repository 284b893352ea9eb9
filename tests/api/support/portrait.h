/*
 * A portrait is text that tells all that a store must keep through a reboot: a line for
 * each queue, stream and exchange, and for each thing that it holds, in order. Times are "@" and
 * milliseconds since 1970.
 * Portraits are kept in ../stores/, so what one says of a given store must not change.
 */
#ifndef TESTS_API_PORTRAIT_H
#define TESTS_API_PORTRAIT_H

#include "jobs.h"

/* To be freed. */
char *portrait_of(rlq_store *store);

enum likeness {
    SAME_IDS,
    NEW_IDS
};

/* Requires that the store matches the portrait, but for the blur of converting its times. */
void require_portrait(rlq_store *store, const char *expected, enum likeness likeness);

#endif

/*
 * Clearing up after a dead holder.
 *
 * There is no lock. Every step is repeatable and gives the same result whoever
 * takes it, so any number of clients may recover one holder at once, and any of
 * them may die or stop. The cost follows what the holder had pinned, not the
 * backlog.
 */
#ifndef CORE_RECOVER_H
#define CORE_RECOVER_H

#include "core/store.h"

/* Does nothing unless the holder is dead. Returns false if it must leave work for a later sweep. */
bool recover_holder(rlq_store *store, uint32_t id);

#endif

/* Where code that serves every handle has to know what its role is. */
#ifndef CORE_ROLES_H
#define CORE_ROLES_H

#include "core/handle.h"
#include "core/stats.h"

/* What follows the queue handle starts as zeros. */
size_t role_handle_bytes(enum role role);

/* Lets go of all that. */
void role_close(rlq_queue *queue);

/* How its parked records are ordered for listing. */
ranking *role_ranking(enum role role);

/* How to tell since when they have been idle, or NULL. */
dating *role_dating(enum role role);

/* The handle whose queue gets what this one waits for. */
rlq_queue *role_source(rlq_queue *queue);

/* Whether a take or a read would return at once. */
bool role_would_not_wait(rlq_queue *queue);

/* Needs no handle, and may be out of date. */
bool role_needs_tidying(rlq_store *store, struct queue_ref ref, const struct totals *totals);

/* Applies retention, removes bindings that lead nowhere, or drops a group that has no stream. */
void role_tidy(rlq_queue *queue);

#endif

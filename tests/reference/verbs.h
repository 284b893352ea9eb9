/*
 * The verbs. Each makes a random call on the library and on the model, and compares the two.
 * One that has nothing to work on does nothing.
 */
#ifndef TESTS_REFERENCE_VERBS_H
#define TESTS_REFERENCE_VERBS_H

#include "tests/reference/compare.h"
#include "tests/reference/world.h"

typedef void verb(struct handle *handle);

verb verb_put, verb_put_batch, verb_reserve, verb_end_draft, verb_ack_and_put;

verb verb_take, verb_take_batch, verb_inspect, verb_touch, verb_ack, verb_ack_batch, verb_release,
    verb_release_all, verb_fail, verb_bury, verb_settle_stale, verb_reopen;

verb verb_peek, verb_delete, verb_kick, verb_move, verb_purge, verb_kick_all, verb_move_all;

verb verb_configure, verb_schedule, verb_unschedule, verb_wait, verb_change_date, verb_compare;

/* One of the handle's leases, lost or not, whose bytes have been checked; or NULL. */
struct lease *pick_lease(struct handle *handle);

#endif

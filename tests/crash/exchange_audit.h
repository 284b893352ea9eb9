/* Judging the hub against the wiring and the ledger, for the store's only client. */
#ifndef TESTS_CRASH_EXCHANGE_AUDIT_H
#define TESTS_CRASH_EXCHANGE_AUDIT_H

#include "tests/crash/publisher.h"

/* Takes and acks all that is in the ledger's queues. */
void exchange_drain(rlq_store *store);

/* Requires that `old` and a new handle both route as the bindings say, and that limits are exact.
 */
void exchange_probe(struct publisher *old);

/* Holds the counts to the calls. The ledger's audit, which must follow, accounts for each copy. */
void exchange_audit(rlq_store *store);

#endif

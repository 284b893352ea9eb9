/*
 * Ending leases for good.
 *
 * While a holder lives, only it writes the runs that it holds, so an ack needs
 * no exchange. It happens at the instant that the holder posts it: if the holder
 * dies after that, recovery finishes the job.
 */
#ifndef CORE_SETTLE_H
#define CORE_SETTLE_H

#include "core/handle.h"

int settle_as_dropped(rlq_queue *queue, const rlq_message *message);

/* Repeatable, and safe for several reapers at once. */
void settle_finish_for_dead(rlq_queue *reaper, struct holder *dead);

int fail_not_held(void);

#endif

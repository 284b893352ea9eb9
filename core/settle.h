/*
 * Acks.
 *
 * While a holder lives, only it writes its TAKEN runs, so such an ack needs no
 * exchange. It happens at the instant that the holder posts it: if the holder dies
 * after that, recovery finishes the job. A TIMED run can be taken away, so its ack
 * happens at an exchange, which leaves the holder's name in the word.
 */
#ifndef CORE_SETTLE_H
#define CORE_SETTLE_H

#include "core/handle.h"

/* Acks a run that has just been taken, and keeps its bytes on loan. */
void settle_on_loan(rlq_queue *queue, const rlq_message *run, uint32_t count);

/*
 * Returns whether a dead holder's ack happened, and if so finishes it, all but the
 * ledger and the note. Repeatable, and safe for several reapers at once.
 */
bool settle_finish_for_dead(rlq_queue *reaper, uint32_t dead_holder);

#endif

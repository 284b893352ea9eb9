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

/* Ready cells, which are to be removed as if they were a TIMED run that had been taken. */
struct untaken {
    struct cursor run;
    uint64_t word; /* The first one's, which was read before any of the others. */
    uint32_t span;
    uint32_t in_blocks; /* A bit for each, among the first 32, whose body is in a block. */
    struct tally tally;
};

/* Returns false if the word has changed. */
bool settle_untaken(rlq_queue *queue, const struct untaken *cells);

/*
 * Returns whether a dead holder's ack happened, and if so finishes it, all but the
 * ledger and the note. Repeatable, and safe for several reapers at once.
 */
bool settle_finish_for_dead(rlq_queue *reaper, uint32_t dead_holder);

#endif

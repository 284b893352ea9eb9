/*
 * The atomic move: settle leases in one run and publish another run, both or neither.
 *
 * Put-then-ack would duplicate on a kill, and ack-then-put would lose. Instead
 * both cells are made to point at the mover's board, and one exchange on the
 * status word there decides for both:
 *
 *   1. target  CLAIMED   -> PREPARED
 *   2. source  TAKEN     -> MOVING
 *   3. status  UNDECIDED -> COMMITTED
 *   4. source  MOVING    -> TAKEN, less the leases;  target PREPARED -> READY
 *
 * Anyone who meets either cell may abort an undecided move and then do step 4, or
 * undo it, for that cell. So a stopped mover holds up nobody, and any number of
 * movers may race for one source: that is how a dead holder's leases are returned.
 */
#ifndef IPC_MOVE_H
#define IPC_MOVE_H

#include "ipc/ring.h"

struct move_source {
    _Atomic uint64_t *cell; /* The caller has its segment pinned. */
    uint64_t word;          /* TAKEN, as last seen. */
    uint32_t leases;
};

/*
 * Takes the place of ring_commit(). Returns false, with the target VOID and the
 * source untouched, if the source had changed or someone aborted the move.
 */
bool move_commit(struct ring_view *target, uint32_t span, uint32_t first_span,
                 struct move_source source);

/* Carries a PREPARED or MOVING cell to its outcome. False means damage. */
bool move_resolve(const struct roster *roster, _Atomic uint64_t *cell, uint64_t word);

#endif

/*
 * A register: a small value that a move (move.h) replaces, and that needs no room.
 *
 * Its word is laid out as a cell's: 0 until it is first set, then READY with a holder and a
 * serial number. The value is on that holder's board, in the slot for that serial's parity. The
 * next is proposed in the other slot of the proposer's own board, which the word cannot name, and
 * a board stays in its roster for good. A reader copies the value and checks that the word stands.
 */
#ifndef IPC_REGISTER_H
#define IPC_REGISTER_H

#include "ipc/move.h"

/* Returns the word that goes with the value. If that is 0, `value` is left as it is. */
uint64_t register_read(const struct roster *roster, _Atomic uint64_t *word,
                       uint64_t value[REGISTER_WORDS]);

/* Makes the move set it. Fails if the word is no longer `seen`. */
bool register_lock(struct move *move, struct pins *pins, _Atomic uint64_t *word, uint64_t seen,
                   const uint64_t value[REGISTER_WORDS]);

/* Returns the word, once any move of it is decided. Call it before closing a dead holder's move. */
uint64_t register_settle(const struct roster *roster, _Atomic uint64_t *word);

#endif

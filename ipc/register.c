#include "ipc/register.h"

#define VALUE_BYTES (REGISTER_WORDS * sizeof(uint64_t))

uint64_t register_settle(const struct roster *roster, _Atomic uint64_t *word)
{
    uint64_t seen;
    while (cell_is_locked(seen = atomic_load(word)) && move_await(roster, word, seen))
        continue;
    return seen;
}

uint64_t register_read(const struct roster *roster, _Atomic uint64_t *word,
                       uint64_t value[REGISTER_WORDS])
{
    for (;;) {
        uint64_t seen = register_settle(roster, word);
        if (!roster_has(roster, cell_holder(seen), 0))
            return seen;
        const struct board *board = roster_board(roster, cell_holder(seen));
        copy_shared(value, board->proposals[cell_detail(seen) % 2], VALUE_BYTES);
        CRASH_POINT("register.copied");

        atomic_thread_fence(memory_order_acquire); /* Keeps the copy before the check. */
        if (atomic_load(word) == seen)
            return seen;
    }
}

bool register_lock(struct move *move, struct pins *pins, _Atomic uint64_t *word, uint64_t seen,
                   const uint64_t value[REGISTER_WORDS])
{
    uint32_t serial = cell_detail(seen) + 1;
    atomic_thread_fence(memory_order_release); /* Pairs with the fence in register_read(). */
    copy_shared(pins->board->proposals[serial % 2], value, VALUE_BYTES);
    CRASH_POINT("register.proposed");

    struct change change = {.seen = seen,
                            .lock = CELL_PREPARED,
                            .if_aborted = seen,
                            .if_committed = cell_word(CELL_READY, 0, pins->holder, serial)};
    return move_lock_word(move, pins, word, change);
}

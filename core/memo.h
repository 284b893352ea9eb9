/*
 * A memo is what a stream or a group keeps beside its records. It is a register
 * (ipc/register.h), so a transfer changes and logs it together with them.
 */
#ifndef CORE_MEMO_H
#define CORE_MEMO_H

#include "ipc/move.h"

#include <ringlane/stream.h>

union memo {
    /* May lag behind the stream's last entry, but not in the log once that entry is gone. */
    rlq_stream_history history;

    struct position {
        rlq_entry_id after;
        rlq_entry_id highest; /* No later entry has ever been pending. */
        uint64_t number;      /* Of the entry before the next, when `after` was set. */
        uint64_t next_read;   /* The group's read_count plus 1, which is 0 if that is unknown. */
        uint64_t missed : 63;
        uint64_t was_ahead : 1; /* Of the stream's last id then, so `number` may be too low. */
    } position;

    uint64_t words[REGISTER_WORDS];
};

static_assert(sizeof(union memo) == 56, "this needs a new LAYOUT_VERSION and LOG_VERSION");

/* As read, and then perhaps changed for a transfer to set. */
struct memo_version {
    uint64_t word;
    union memo value;
};

void memo_read(rlq_queue *queue, struct memo_version *out);

/* Whether nobody has set it since it was read. */
bool memo_stands(rlq_queue *queue, const struct memo_version *memo);

bool memo_lock(rlq_queue *queue, struct move *move, const struct memo_version *memo);

/* A transfer of nothing else. Returns 0, SOURCE_GONE, -ENOSPC or another error. */
int memo_write(rlq_queue *queue, const struct memo_version *memo);

#endif

#include "core/memo.h"

#include "core/transfer.h"
#include "ipc/register.h"

void memo_read(rlq_queue *queue, struct memo_version *out)
{
    out->word = register_read(&queue->pins.roster, &queue->shared->memo, out->value.words);
    if (out->word == 0)
        out->value = queue->shared->settings.first_memo;
}

bool memo_stands(rlq_queue *queue, const struct memo_version *memo)
{
    return register_settle(&queue->pins.roster, &queue->shared->memo) == memo->word;
}

bool memo_lock(rlq_queue *queue, struct move *move, const struct memo_version *memo)
{
    return register_lock(move, &queue->pins, &queue->shared->memo, memo->word, memo->value.words);
}

int memo_write(rlq_queue *queue, const struct memo_version *memo)
{
    return transfer_fail_if_full(transfer_run(&(struct transfer){.to = queue, .memo = memo}));
}

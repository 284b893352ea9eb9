#include "tests/power/oracle.h"

#include "tests/crash/process.h"

#include <string.h>

struct oracle *oracle;

void oracle_reset(void)
{
    if (oracle == NULL)
        oracle = process_share(sizeof *oracle);
    memset(oracle, 0, (size_t)((char *)&oracle->messages[oracle->message_count] - (char *)oracle));
}

uint64_t oracle_instant(void)
{
    return ++oracle->instant;
}

static outcomes recent_outcomes(const struct message *message)
{
    return message->changed < oracle->synced ? message->now : message->since_sync;
}

/* Another thread can meet the cut between any two of these stores, so their order matters. */
void oracle_begin_change(struct message *message, outcomes next)
{
    message->since_sync = recent_outcomes(message) | next;
    atomic_signal_fence(memory_order_seq_cst);
    message->changed = UNFINISHED;
}

void oracle_end_change(struct message *message, outcomes next)
{
    message->now = next;
    atomic_signal_fence(memory_order_seq_cst);
    message->changed = oracle_instant();
}

void oracle_settle(struct message *message, outcomes known)
{
    message->now = message->since_sync = known;
    atomic_signal_fence(memory_order_seq_cst);
    message->changed = 0;
}

static bool is_promised(const struct stay *stay)
{
    return stay->is_confirmed ||
           (stay->put_ended != 0 &&
            (stay->put_ended < oracle->synced ||
             (stay->ticket != 0 && stay->ticket <= oracle->confirmed_ticket)));
}

static outcomes outcomes_after_loss(struct message *message)
{
    outcomes possible = recent_outcomes(message);
    bool was_promised = false;
    for (enum queue_number queue = 0; queue < QUEUES; queue++) {
        struct stay *stay = &message->stays[queue];
        stay->is_confirmed = is_promised(stay);
        stay->ticket = 0;
        if (stay->is_confirmed) {
            was_promised = true;
            possible &= ~(IN(queue) - IN(0));
        } else {
            stay->put_ended = 0; /* Or a later sync would seem to cover it. */
        }
    }
    if (possible & oracle->taking)
        possible |= (possible & ANY_ATTEMPTS) << 1 | RLQ_READY | RLQ_BURIED;
    if (!message->is_entered || (possible & IN(QUEUE_MEMORY)))
        return GONE;
    return was_promised ? possible : possible | GONE;
}

void oracle_lose_memory(void)
{
    for (uint32_t i = 0; i < oracle->message_count; i++)
        oracle_settle(&oracle->messages[i], outcomes_after_loss(&oracle->messages[i]));
    oracle->confirmed_ticket = 0;
    oracle->taking = 0;
}

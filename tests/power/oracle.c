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

outcomes oracle_recent_outcomes(const struct fate *fate)
{
    return fate->changed < oracle->synced ? fate->now : fate->since_sync;
}

/* Another thread can meet the cut between any two of these stores, so their order matters. */
void oracle_begin_change(struct fate *fate, outcomes next)
{
    fate->since_sync = oracle_recent_outcomes(fate) | next;
    atomic_signal_fence(memory_order_seq_cst);
    fate->changed = UNFINISHED;
}

void oracle_end_change(struct fate *fate, outcomes next)
{
    fate->now = next;
    atomic_signal_fence(memory_order_seq_cst);
    fate->changed = oracle_instant();
}

void oracle_settle(struct fate *fate, outcomes known)
{
    fate->now = fate->since_sync = known;
    atomic_signal_fence(memory_order_seq_cst);
    fate->changed = 0;
}

void oracle_forget_bindings_to(uint32_t destination)
{
    for (enum exchange_number exchange = 0; exchange < EXCHANGES; exchange++)
        memset(oracle->bindings[exchange][destination], 0, SUBJECTS * sizeof(struct version));
}

static bool is_promised(const struct stay *stay)
{
    return stay->is_confirmed ||
           (stay->put_ended != 0 &&
            (stay->put_ended < oracle->synced ||
             (stay->ticket != 0 && stay->ticket <= oracle->confirmed_ticket)));
}

bool oracle_close_promise(struct stay *stay)
{
    stay->is_confirmed = is_promised(stay);
    stay->ticket = 0;
    if (!stay->is_confirmed)
        stay->put_ended = 0; /* Or a later sync would seem to cover it. */
    return stay->is_confirmed;
}

static outcomes outcomes_after_loss(struct message *message)
{
    outcomes possible = oracle_recent_outcomes(&message->fate);
    bool was_promised = false;
    for (enum queue_number queue = 0; queue < QUEUES; queue++) {
        if (oracle_close_promise(&message->stays[queue])) {
            was_promised = true;
            possible &= ~(IN(queue) - IN(0));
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
        oracle_settle(&oracle->messages[i].fate, outcomes_after_loss(&oracle->messages[i]));
    oracle_forget_bindings_to(TO_SUBSCRIPTION);
    oracle->confirmed_ticket = 0;
    oracle->taking = 0;
}

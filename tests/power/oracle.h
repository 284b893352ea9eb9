/*
 * What a recovery may show. It is shared by all of a test's processes, and written before each
 * call with what might come of it, and after it with what has been promised.
 *
 * Anyone may put new messages. One thread at a time may change a message or anything else.
 * Streams and groups have their part in entries.h.
 */
#ifndef TESTS_POWER_ORACLE_H
#define TESTS_POWER_ORACLE_H

#include "ipc/base.h"

#include <ringlane/jobs.h>

/* A message only ever moves to a later one of these. */
enum queue_number {
    QUEUE_PLAIN,
    QUEUE_JOBS, /* Gives a message up after JOB_ATTEMPTS. */
    QUEUE_DEAD,
    QUEUE_STAGE_1,
    QUEUE_STAGE_2,
    QUEUE_STAGE_3,
    QUEUE_MEMORY,
    QUEUE_SCRATCH, /* Is dropped and created again. */
    QUEUE_TICKS,   /* Holds nothing but what its schedule has put. */
    QUEUES
};

/* One of each type. */
enum exchange_number {
    NO_EXCHANGE,
    EXCHANGE_FANOUT, /* It and its bindings never change, so anyone may publish to it. */
    EXCHANGE_DIRECT,
    EXCHANGE_TOPIC,
    EXCHANGE_HEADERS,
    EXCHANGES
};

/* A binding leads to a queue's number, or to one of these. */
#define TO_SUBSCRIPTION QUEUES
#define TO_EXCHANGE(exchange) (QUEUES + (uint32_t)(exchange))
#define DESTINATIONS TO_EXCHANGE(EXCHANGES)

/* What a message is about, and what a binding asks for. */
#define SUBJECTS 2

#define JOB_ATTEMPTS 2
#define USED_LANES 3
#define SCHEDULES 3
#define MAX_MESSAGES 65536
#define UNFINISHED UINT64_MAX

/* A set of outcomes for a message: each queue, state and count of attempts that it may have. */
typedef uint64_t outcomes;

#define ANY_STATE ((outcomes)(RLQ_READY | RLQ_DELAYED | RLQ_BURIED))
#define GONE ((outcomes)1 << 4)
#define IN(queue) ((outcomes)1 << (5 + (queue)))
#define ANY_QUEUE (IN(QUEUES) - IN(0))
#define ATTEMPTS(count) ((outcomes)1 << (16 + MIN(count, 47)))
#define ANY_ATTEMPTS (~(ATTEMPTS(0) - 1))

/* What a recovery may show of something that changes without waiting for the disk. */
struct fate {
    outcomes now;
    outcomes since_sync;
    uint64_t changed; /* The instant when `now` became true, or UNFINISHED during a call. */
};

/* A message's stay in one queue. Instants are from oracle_instant(). */
struct stay {
    uint64_t id; /* 0 if unknown. */
    uint64_t ticket;
    uint64_t put_began;
    _Atomic uint64_t put_ended; /* 0 until it has. */
    int64_t expires_at_ns;
    uint32_t size;
    bool is_confirmed;
    bool is_out_of_line; /* It has been delayed or taken, so its put no longer gives its place. */
};

/* A publish makes one for each queue that it reaches, in a row. */
struct message {
    _Atomic bool is_entered;
    uint32_t lane;
    uint32_t header_seed; /* 0 for no headers. */
    bool has_key;
    bool is_fleeting; /* Its ttl is so short that it may or may not be there. */
    bool has_failed;
    enum exchange_number exchange;
    uint32_t subject;
    uint32_t earlier_copies;
    struct stay stays[QUEUES];
    struct fate fate;
};

/* Settings, a schedule or a binding, as a number that is 0 if it does not exist. */
struct version {
    uint32_t confirmed;
    uint32_t attempted;
};

struct oracle {
    _Atomic uint64_t instant;
    _Atomic uint64_t synced; /* Whatever ended before this instant is durable. */
    _Atomic uint64_t confirmed_ticket;
    _Atomic uint32_t message_count;
    _Atomic outcomes taking; /* The queue of a take whose message is not yet known. */
    uint32_t latest_version;
    uint64_t ticks; /* How many messages QUEUE_TICKS has at least. */
    struct version queues[QUEUES];
    struct version schedules[SCHEDULES];
    struct version ticker;
    struct version exchanges[EXCHANGES];
    struct version bindings[EXCHANGES][DESTINATIONS][SUBJECTS];
    struct message messages[MAX_MESSAGES];
};

extern struct oracle *oracle;

void oracle_reset(void);

uint64_t oracle_instant(void);

static inline uint32_t oracle_number(const struct message *message)
{
    return (uint32_t)(message - oracle->messages);
}

/* The number that its body and its due time follow from: that of the first copy. */
static inline uint32_t oracle_original(const struct message *message)
{
    return oracle_number(message) - message->earlier_copies;
}

/* Around a call that changes something. */
void oracle_begin_change(struct fate *fate, outcomes next);
void oracle_end_change(struct fate *fate, outcomes next);

/* For what is already durable. */
void oracle_settle(struct fate *fate, outcomes known);

/* All that it has been since the last sync. */
outcomes oracle_recent_outcomes(const struct fate *fate);

void oracle_forget_bindings_to(uint32_t destination);

/* Once the memory is lost: returns whether the put was confirmed, which is now final. */
bool oracle_close_promise(struct stay *stay);

/* Once the memory is lost: makes each message's `now` all that a recovery may show. */
void oracle_lose_memory(void);

#endif

/*
 * What a recovery may show. It is shared by all of a test's processes, and written before each
 * call with what might come of it, and after it with what has been promised.
 *
 * Anyone may put new messages. One thread at a time may change a message, a queue or a schedule.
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

struct message {
    _Atomic bool is_entered;
    uint32_t lane;
    uint32_t header_seed; /* 0 for no headers. */
    bool has_key;
    bool is_fleeting; /* Its ttl is so short that it may or may not be there. */
    bool has_failed;
    struct stay stays[QUEUES];

    outcomes now;
    outcomes since_sync;
    uint64_t changed; /* The instant when `now` became true, or UNFINISHED during a call. */
};

/* A queue's settings or a schedule, as a number that is 0 if it does not exist. */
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
    struct message messages[MAX_MESSAGES];
};

extern struct oracle *oracle;

void oracle_reset(void);

uint64_t oracle_instant(void);

static inline uint32_t oracle_number(const struct message *message)
{
    return (uint32_t)(message - oracle->messages);
}

/* Around a call that changes a message. */
void oracle_begin_change(struct message *message, outcomes next);
void oracle_end_change(struct message *message, outcomes next);

/* For what is already durable. */
void oracle_settle(struct message *message, outcomes known);

/* Once the memory is lost: makes each message's `now` all that a recovery may show. */
void oracle_lose_memory(void);

#endif

#include "tests/power/audit.h"

#include "tests/crash/require.h"
#include "tests/power/consumer.h"
#include "tests/power/content.h"
#include "tests/power/manager.h"
#include "tests/power/pubsub.h"

#include <ringlane/admin.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A put may be held up this long on a busy machine. A reboot takes far longer. */
#define TIME_TOLERANCE_NS (30 * SECOND)

struct audit {
    enum queue_number queue;
    const struct message *last_in_line[USED_LANES]; /* The one whose put began last. */
    uint32_t count;
    struct sighting {
        struct message *message;
        enum queue_number queue;
        uint64_t id;
        uint32_t state;
        uint32_t attempts;
    } sightings[MAX_MESSAGES];
    bool is_seen[MAX_MESSAGES];
};

static void check_order(struct audit *audit, const struct message *message, uint32_t attempts)
{
    const struct message **last = &audit->last_in_line[message->lane];
    const struct stay *stay = &message->stays[audit->queue];
    bool is_in_line = attempts == 0 && !stay->is_out_of_line && stay->put_began != 0;
    if (*last == NULL) {
        *last = is_in_line ? message : NULL;
        return;
    }

    REQUIRE(attempts == 0, "the redelivery of message %u is behind message %u",
            oracle_number(message), oracle_number(*last));
    uint64_t latest = (*last)->stays[audit->queue].put_began;
    bool is_older = stay->put_began == latest ? message < *last /* In one batch. */
                                              : stay->put_ended != 0 && stay->put_ended < latest;
    REQUIRE(!is_in_line || !is_older, "message %u has overtaken message %u in queue %d",
            oracle_number(*last), oracle_number(message), audit->queue);
    if (is_in_line && stay->put_began >= latest)
        *last = message;
}

static bool is_near(int64_t found_ns, int64_t expected_ns)
{
    return llabs(found_ns - expected_ns) < TIME_TOLERANCE_NS;
}

static void check_details(const struct message *message, const struct stay *stay,
                          const rlq_details *details)
{
    uint32_t number = oracle_number(message);
    bool has_reason = strcmp(details->reason, content_text(number).chars) == 0;
    bool needs_reason = details->cause == RLQ_CAUSE_BURIED || details->cause == RLQ_CAUSE_FAILED;
    REQUIRE(has_reason || (!needs_reason && details->reason[0] == '\0'),
            "message %u has the reason '%s'", number, details->reason);

    int64_t failed_at_ns = details->due_at_ns - BACKOFF_NS;
    bool backs_off = message->has_failed && has_reason && failed_at_ns <= wall_now_ns() &&
                     failed_at_ns >= details->put_at_ns - TIME_TOLERANCE_NS;
    REQUIRE(details->state != RLQ_DELAYED || backs_off ||
                is_near(details->due_at_ns, content_due_at_ns(oracle_original(message))),
            "message %u is due at another time", number);
    REQUIRE(stay->is_out_of_line || message->is_fleeting || details->origin_id != 0 ||
                is_near(details->expires_at_ns, stay->expires_at_ns),
            "message %u expires at another time", number);
}

static int see_message(const rlq_details *details, void *context)
{
    struct audit *audit = context;
    struct message *message = content_recognise(audit->queue, details);
    uint32_t number = oracle_number(message);
    REQUIRE(!audit->is_seen[number], "message %u is there twice, the second time in queue %d",
            number, audit->queue);
    audit->is_seen[number] = true;
    audit->sightings[audit->count++] =
        (struct sighting){message, audit->queue, details->id, details->state, details->attempts};

    outcomes found = details->state | ATTEMPTS(details->attempts);
    REQUIRE((message->fate.now & found) == found,
            "message %u in queue %d has state %u and %u attempts, but its outcomes are %#" PRIx64,
            number, audit->queue, details->state, details->attempts, message->fate.now);
    check_details(message, &message->stays[audit->queue], details);
    if (details->state == RLQ_READY)
        check_order(audit, message, details->attempts);
    return 0;
}

/* Sightings come in the order of delivery, which the next recovery must keep. */
static void record_sighting(const struct sighting *seen)
{
    struct message *message = seen->message;
    for (enum queue_number later = seen->queue + 1; later < QUEUES; later++)
        message->stays[later].id = 0;

    struct stay *stay = &message->stays[seen->queue];
    stay->id = seen->id;
    stay->is_confirmed = true;
    stay->is_out_of_line |= seen->attempts != 0;
    stay->put_began = oracle_instant();
    stay->put_ended = oracle_instant();
    oracle_settle(&message->fate, seen->state == RLQ_READY
                                      ? consumer_if_abandoned(seen->queue, seen->attempts)
                                      : IN(seen->queue) | seen->state | ATTEMPTS(seen->attempts));
}

static void record_absences(const struct audit *audit)
{
    for (uint32_t number = 0; number < oracle->message_count; number++) {
        struct message *message = &oracle->messages[number];
        if (audit->is_seen[number] || message->is_fleeting)
            continue;
        REQUIRE(message->fate.now & GONE, "message %u is missing, and its outcomes are %#" PRIx64,
                number, message->fate.now);
        oracle_settle(&message->fate, GONE);
    }
}

static void report_fault(const char *fault, void *context)
{
    (void)context;
    require_fail("rlq_check() says: %s", fault);
}

void audit_check(struct client *client)
{
    REQUIRE_OK(rlq_check(client->store, report_fault, NULL));
}

void audit_recovery(struct client *client)
{
    static struct audit once_a_boot; /* Each boot is a new process. */
    struct audit *audit = &once_a_boot;
    manager_audit(client);
    for (audit->queue = 0; audit->queue < QUEUE_TICKS; audit->queue++) {
        memset(audit->last_in_line, 0, sizeof audit->last_in_line);
        if (oracle->queues[audit->queue].confirmed != 0)
            REQUIRE_OK(rlq_browse(client_queue(client, audit->queue), ANY_STATE | RLQ_TAKEN,
                                  see_message, audit));
    }
    record_absences(audit);
    for (uint32_t i = 0; i < audit->count; i++)
        record_sighting(&audit->sightings[i]);

    pubsub_audit(client);
    client_close_handles(client); /* A queue that is open is not audited. */
    audit_check(client);
}

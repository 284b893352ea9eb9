#include "core/dead_letter.h"

#include "core/body.h"
#include "core/deaths.h"
#include "core/exchange/router.h"
#include "core/failure.h"
#include "core/headers.h"
#include "core/overflow.h"
#include "core/policy.h"
#include "core/redeliver.h"
#include "core/seek.h"
#include "core/stream/pending.h"
#include "core/transfer.h"

#include <stdlib.h>

#define MAX_HOPS 64

/* So the copies that one message leads to are a few thousand times its widest fanout at most. */
#define HOPS_PER_DOUBLING 6

struct letter {
    rlq_queue *queue;
    struct source *source; /* NULL if it was refused. */
    struct parcel *dead;
    event_set counted;

    struct parcel message; /* Its body is the source's, or that of a group's entry. */
    const char *sender;    /* The queue's name, or the stream's. */
    struct address address;
    rlq_deaths deaths; /* With this one. */
    struct failure_note note;
    uint32_t doublings; /* That it takes to reach all of its targets. */
};

static bool is_rejected(const struct letter *letter)
{
    return letter->dead->extra.cause == RLQ_CAUSE_REJECTED;
}

static bool may_go_to(const struct letter *letter, const char *queue)
{
    return is_rejected(letter) ||
           (strcmp(queue, letter->sender) != 0 && !deaths_rule_out(letter->deaths, queue));
}

static int nowhere_if_missing(int rc)
{
    return rc == -ENOENT || rc == -EPROTOTYPE ? -ENXIO : rc;
}

static struct parcel message_for(const struct letter *letter, rlq_queue *target)
{
    struct parcel message = letter->message;
    parcel_renew(&message, target);
    message.is_plain = false;
    message.block = message.block_bytes = 0;
    message.extra.note_bytes = letter->message.extra.note_bytes;
    message.extra.cause = letter->dead->extra.cause;
    message.extra.hops =
        is_rejected(letter)
            ? 0
            : (uint8_t)(letter->dead->extra.hops + 1 + HOPS_PER_DOUBLING * letter->doublings);
    return message;
}

static int send_to_one(const struct letter *letter, rlq_queue *target)
{
    struct parcel message = message_for(letter, target);
    return transfer_copy(
        &(struct transfer){
            .source = letter->source,
            .events = letter->source != NULL ? letter->counted | EVENT(COUNT_DEAD_LETTERED) : 0,
            .to = target},
        &message);
}

static int send_to_queue(const struct letter *letter, const char *name)
{
    rlq_queue *target;
    int rc = name[0] != '\0' && may_go_to(letter, name)
                 ? handle_attach_by_name(letter->queue->store,
                                         (struct catalog_name){ROLE_QUEUE, name, 0}, &target)
                 : -ENXIO;
    if (rc != 0)
        return nowhere_if_missing(rc);
    rc = send_to_one(letter, target);
    handle_detach(target);
    return rc;
}

static int send_copy(const struct letter *letter, struct outlet *outlet, struct source *buried)
{
    struct parcel message = message_for(letter, outlet->queue);
    if (outlet->block != NULL) {
        message.body = outlet->block->block.data;
        message.headers = outlet->block->block.data + message.size;
        body_fill(outlet->block, &message);
    }
    struct transfer transfer = {.source = buried,
                                .events = buried != NULL ? EVENT(COUNT_DEAD_LETTERED) : 0,
                                .to = outlet->queue,
                                .message = {.parcel = &message, .destination = TO_LANE_END},
                                .new_block = outlet->block,
                                .purpose = FOR_DRAFT};
    int rc = transfer_run(&transfer);
    outlet->block = transfer.new_block;
    CRASH_POINT("dead_letter.copy_sent");
    if (rc == 0)
        overflow_after_arrival(outlet->queue, message.extra.is_fleeting);
    return rc;
}

/*
 * A move has one target. Burying it first makes us its only sender, and keeps it if we get no
 * further.
 */
static int send_to_all(const struct letter *letter, struct fanout fanout)
{
    int rc = fanout_prepare(&fanout);
    if (rc == 0 && fanout.count == 0)
        rc = -ENXIO;
    if (rc == 0 && letter->source != NULL)
        rc = bury(letter->source, letter->dead, letter->counted);

    size_t sent = 0;
    while (rc == 0 && sent + 1 < fanout.count &&
           send_copy(letter, &fanout.outlets[sent], NULL) == 0)
        sent++;
    struct source buried;
    if (rc == 0 && sent + 1 == fanout.count) {
        bool is_there = letter->source != NULL &&
                        seek_message(letter->queue, letter->dead->extra.id, &buried) == 0;
        bool is_buried = is_there && buried.place == PLACE_PARKED && buried.kind == KIND_BURIED;
        if (!is_buried || send_copy(letter, &fanout.outlets[sent], &buried) == SOURCE_GONE)
            (void)send_copy(letter, &fanout.outlets[sent], NULL);
        if (is_there)
            source_let_go(&buried);
    }
    fanout_release(&fanout);
    return rc;
}

static int find_exchange(rlq_queue *queue)
{
    struct catalog_name name = {ROLE_EXCHANGE, queue->policy.dead_letter, 0};
    rlq_queue *known = queue->dead_letter_exchange;
    if (known != NULL && !handle_is_dropped(known) &&
        strcmp(known->shared->settings.name, name.text) == 0)
        return 0;
    handle_detach(known);
    queue->dead_letter_exchange = NULL;
    return nowhere_if_missing(
        handle_attach_by_name(queue->store, name, &queue->dead_letter_exchange));
}

static int find_targets(const struct letter *letter, rlq_exchange *exchange, struct fanout *out)
{
    int count = router_route(exchange, &letter->address);
    out->outlets = exchange->outlets;
    out->count = 0;
    for (int i = 0; i < count; i++) {
        rlq_queue *target = exchange->outlets[i].queue;
        int rc = handle_check_live(target);
        if (rc != 0)
            return rc;
        if (may_go_to(letter, target->shared->settings.name))
            out->outlets[out->count++] = exchange->outlets[i];
    }
    return MIN(count, 0);
}

/* Returns -EDQUOT if that leaves none. */
static int leave_out_refusers(struct fanout *fanout)
{
    int rc = 0;
    for (size_t i = fanout->count; i-- > 0;) {
        rlq_queue *target = fanout->outlets[i].queue;
        if ((rc = overflow_check(target, fanout->message->size)) != 0) {
            overflow_refuse(target, NULL);
            fanout->outlets[i] = fanout->outlets[--fanout->count];
        }
    }
    return fanout->count == 0 ? rc : 0;
}

static int send_to_exchange(struct letter *letter)
{
    int rc = find_exchange(letter->queue);
    rlq_exchange *exchange = as_exchange(letter->queue->dead_letter_exchange);
    struct fanout fanout = {.message = &letter->message};
    while (rc == 0 && (rc = find_targets(letter, exchange, &fanout)) == -EIDRM) {
        router_expect_drop(exchange);
        rc = 0;
    }
    if (rc != 0 || (rc = leave_out_refusers(&fanout)) != 0)
        return rc;
    letter->doublings = fanout.count > 1 ? log2_floor(fanout.count - 1) + 1 : 0;
    return fanout.count == 1 ? send_to_one(letter, fanout.outlets->queue)
                             : send_to_all(letter, fanout);
}

/* Gives the message its new history and route, in `to`, as far as its own headers leave room. */
static void readdress(struct letter *letter, char *to)
{
    const struct policy *policy = &letter->queue->policy;
    rlq_headers rest = {letter->message.headers, letter->message.extra.header_bytes};
    rlq_deaths before = deaths_read(&rest);
    rlq_headers kept = rest;
    rlq_death death = {
        .queue = letter->sender, .cause = letter->dead->extra.cause, .at_ns = wall_now_ns()};
    route_read(&rest, &death.exchange, &death.routing_key);
    if (death.exchange[0] == '\0')
        death.routing_key = letter->sender;

    const char *key = policy_dead_letter_key(policy);
    if (key[0] == '\0' && !(policy->flags & RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY))
        key = death.routing_key;
    letter->address = (struct address){.key = key, .key_bytes = strlen(key), .headers = rest};

    char route[MAX_ROUTE_BYTES];
    size_t route_bytes = 0;
    if (policy->flags & (POLICY_TO_EXCHANGE | RLQ_QUEUE_DEAD_LETTER_BY_KEY)) {
        kept = rest;
        route_bytes = header_write(route, MIN(sizeof route, RLQ_MAX_HEADER_BYTES - kept.size),
                                   ROUTE_TYPE, policy->dead_letter, key, strlen(key));
    }
    letter->deaths = deaths_add(before, death, to, RLQ_MAX_HEADER_BYTES - route_bytes - kept.size);
    char *end = append_bytes(append_bytes(to + letter->deaths.size, route, route_bytes), kept.data,
                             kept.size);
    letter->message.headers = to;
    letter->message.extra.header_bytes = (uint16_t)(end - to);
}

static int readdress_and_send(struct letter *letter)
{
    char *headers = malloc(RLQ_MAX_HEADER_BYTES);
    if (headers == NULL)
        return fail(ENOMEM, "out of memory for a dead letter's headers");
    readdress(letter, headers);

    const struct policy *policy = &letter->queue->policy;
    int rc = policy->flags & POLICY_TO_EXCHANGE
                 ? send_to_exchange(letter)
                 : send_to_queue(letter, policy->flags & RLQ_QUEUE_DEAD_LETTER_BY_KEY
                                             ? letter->address.key
                                             : policy->dead_letter);
    free(headers);
    return rc;
}

/* `keeper` is the handle on the queue or stream whose payload the message has. */
static int send(struct letter *letter, rlq_queue *keeper, uint64_t id)
{
    struct pin *watched = NULL;
    if (letter->message.block != 0 &&
        (watched = pin_watch_body(&keeper->pins, letter->message.block)) == NULL)
        return -ENOENT;

    letter->sender = keeper->shared->settings.name;
    struct failure failure = failure_read(letter->dead);
    if (failure.origin[0] == '\0')
        failure =
            (struct failure){id, letter->dead->extra.deliveries, letter->sender, failure.reason};
    failure_write(failure, &letter->note, &letter->message);

    int rc = readdress_and_send(letter);
    if (watched != NULL)
        pin_unuse(&keeper->pins, watched);
    return rc;
}

static int send_entry(struct letter *letter)
{
    rlq_group *group = as_group(letter->queue);
    rlq_pending pending;
    int rc = pending_read(letter->source, &pending);
    if (rc != 0 || (rc = group_attach_stream(group)) != 0)
        return rc;

    rlq_queue *stream = &group->stream->queue;
    struct finger finger = {0};
    struct view entry;
    if ((rc = finger_find_entry(stream, &finger, pending.id, &entry)) == 0) {
        letter->message = entry.parcel;
        rc = send(letter, stream, entry.stamp.number);
    } else if (rc == -ENOENT) {
        rc = transfer_out(letter->source, letter->counted | EVENT(COUNT_DROPPED));
    }
    finger_lift(&stream->pins, &finger);
    return rc;
}

static int post(rlq_queue *queue, struct source *source, struct parcel *dead, event_set counted)
{
    if (!policy_sends_dead_letters(&queue->policy) ||
        (dead->extra.hops >= MAX_HOPS && dead->extra.cause != RLQ_CAUSE_REJECTED))
        return -ENXIO;
    struct letter letter = {
        .queue = queue, .source = source, .dead = dead, .counted = counted, .message = *dead};
    return queue->role == ROLE_GROUP ? send_entry(&letter) : send(&letter, queue, dead->extra.id);
}

int dead_letter(struct source *source, struct parcel *dead, event_set counted)
{
    return post(source->queue, source, dead, counted);
}

int dead_letter_refused(rlq_queue *queue, struct parcel *dead)
{
    int rc = post(queue, NULL, dead, 0);
    if (rc == 0)
        ledger_count_call(&queue->holder->ledger, COUNT_DEAD_LETTERED);
    return rc;
}

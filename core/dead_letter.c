#include "core/dead_letter.h"

#include "core/body.h"
#include "core/exchange/router.h"
#include "core/failure.h"
#include "core/headers.h"
#include "core/policy.h"
#include "core/redeliver.h"
#include "core/seek.h"
#include "core/stream/pending.h"
#include "core/transfer.h"

/* Ends a cycle of dead-letter queues that does not pass through the message's origin. */
#define MAX_HOPS 8

struct letter {
    struct source *source;
    struct parcel *dead;
    event_set counted;

    struct parcel message; /* Its payload is the source's, or that of a group's entry. */
    const char *sender;    /* The queue's name, or the stream's. */
    const char *origin;
    struct failure_note note;
};

static struct parcel message_for(const struct letter *letter, const rlq_queue *target)
{
    struct parcel message = letter->message;
    parcel_renew(&message, target);
    message.is_plain = false;
    message.block = message.block_bytes = 0;
    message.extra.note_bytes = letter->message.extra.note_bytes;
    message.extra.cause = letter->dead->extra.cause;
    message.extra.hops = letter->dead->extra.hops + 1;
    return message;
}

static int send_to_one(const struct letter *letter, rlq_queue *target)
{
    struct parcel message = message_for(letter, target);
    return transfer_copy(&(struct transfer){.source = letter->source,
                                            .events = letter->counted | EVENT(COUNT_DEAD_LETTERED),
                                            .to = target},
                         &message);
}

static int send_to_queue(const struct letter *letter)
{
    rlq_queue *queue = letter->source->queue;
    struct catalog_name name = {ROLE_QUEUE, queue->policy.dead_letter, 0};
    rlq_queue *target;
    int rc = strcmp(name.text, letter->origin) != 0
                 ? handle_attach_by_name(queue->store, name, &target)
                 : -ELOOP;
    if (rc != 0)
        return rc;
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
    return rc;
}

/*
 * A move has one target. Burying it first makes us its only sender, and keeps it if we get no
 * further.
 */
static int send_to_all(const struct letter *letter, struct fanout fanout)
{
    int rc = fanout_prepare(&fanout);
    if (rc == 0)
        rc = fanout.count > 0 ? bury(letter->source, letter->dead, letter->counted) : -ENXIO;

    size_t sent = 0;
    while (rc == 0 && sent + 1 < fanout.count &&
           send_copy(letter, &fanout.outlets[sent], NULL) == 0)
        sent++;
    struct source buried;
    if (rc == 0 && sent + 1 == fanout.count) {
        bool is_there = seek_message(letter->source->queue, letter->dead->extra.id, &buried) == 0;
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
    return handle_attach_by_name(queue->store, name, &queue->dead_letter_exchange);
}

static struct address address_of(const struct letter *letter)
{
    struct address address = {
        .headers = {letter->message.headers, letter->message.extra.header_bytes}};
    const char *exchange;
    route_read(&address.headers, &exchange, &address.key);
    const char *given_key = policy_dead_letter_key(&letter->source->queue->policy);
    if (given_key[0] != '\0' || exchange[0] == '\0')
        address.key = given_key[0] != '\0' ? given_key : letter->sender;
    address.key_bytes = strlen(address.key);
    return address;
}

static int find_targets(const struct letter *letter, rlq_exchange *exchange,
                        const struct address *address, struct fanout *out)
{
    int count = router_route(exchange, address);
    out->outlets = exchange->outlets;
    out->count = 0;
    for (int i = 0; i < count; i++) {
        rlq_queue *target = exchange->outlets[i].queue;
        int rc = handle_check_live(target);
        if (rc != 0)
            return rc;
        if (target->shared != letter->source->queue->shared &&
            strcmp(target->shared->settings.name, letter->origin) != 0)
            out->outlets[out->count++] = exchange->outlets[i];
    }
    return MIN(count, 0);
}

static int send_to_exchange(const struct letter *letter)
{
    rlq_queue *queue = letter->source->queue;
    struct address address = address_of(letter);
    int rc = find_exchange(queue);
    rlq_exchange *exchange = as_exchange(queue->dead_letter_exchange);
    struct fanout fanout = {.message = &letter->message};
    while (rc == 0 && (rc = find_targets(letter, exchange, &address, &fanout)) == -EIDRM) {
        router_expect_drop(exchange);
        rc = 0;
    }
    if (rc != 0)
        return rc;
    return fanout.count == 1 ? send_to_one(letter, fanout.outlets->queue)
                             : send_to_all(letter, fanout);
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
    letter->origin = failure.origin;
    if (failure.origin[0] == '\0')
        failure =
            (struct failure){id, letter->dead->extra.deliveries, letter->sender, failure.reason};
    failure_write(failure, &letter->note, &letter->message);

    int rc = letter->source->queue->policy.flags & POLICY_TO_EXCHANGE ? send_to_exchange(letter)
                                                                      : send_to_queue(letter);
    if (watched != NULL)
        pin_unuse(&keeper->pins, watched);
    return rc;
}

static int send_entry(struct letter *letter)
{
    rlq_group *group = as_group(letter->source->queue);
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

int dead_letter(struct source *source, struct parcel *dead, event_set counted)
{
    rlq_queue *queue = source->queue;
    if (queue->policy.dead_letter[0] == '\0' || dead->extra.hops >= MAX_HOPS)
        return -ENOENT;
    struct letter letter = {.source = source, .dead = dead, .counted = counted, .message = *dead};
    return queue->role == ROLE_GROUP ? send_entry(&letter) : send(&letter, queue, dead->extra.id);
}

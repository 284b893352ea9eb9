#include "tests/crash/desk.h"

#include "tests/crash/body.h"
#include "tests/crash/require.h"

#include <ringlane/admin.h>
#include <ringlane/schedule.h>

#include <stdio.h>

#define NAME_BYTES 16

const char *desk_name(enum job_queue index)
{
    static const char *const names[JOB_QUEUES] = {"work", "next", "dead"};
    return names[index];
}

void desks_create(rlq_store *store, rlq_queue_options work, rlq_queue_options next)
{
    fates_reset();
    rlq_queue_options settings[JOB_QUEUES] = {work, next};
    for (enum job_queue index = JOB_QUEUES; index-- > 0;) {
        rlq_queue_options *options = &settings[index];
        options->struct_size = sizeof *options;
        options->flags |= ledger_queue_kind();
        options->backoff = RLQ_BACKOFF_FIXED;
        options->backoff_ns = options->max_backoff_ns = JOB_TIME_NS;
        options->dedup_window_ns = index == WORK_QUEUE ? RLQ_MAX_DELAY_NS : JOB_TIME_NS;
        the_fates->queues[index].is_timed = options->ttr_ns != 0;
        the_fates->queues[index].has_dead_letter = options->dead_letter != NULL;

        rlq_queue *queue;
        REQUIRE_OK(rlq_queue_open(store, desk_name(index), options, &queue));
        rlq_queue_close(queue);
    }
}

void desk_open(struct desk *desk, rlq_store *store, enum job_queue index, uint32_t flags)
{
    rlq_queue_options options = {.struct_size = sizeof options,
                                 .flags = flags | RLQ_QUEUE_EXISTING};
    *desk = (struct desk){.index = index, .auto_acks = flags & RLQ_QUEUE_AUTO_ACK};
    if (!the_fates->queues[index].is_dropped)
        REQUIRE_OK(rlq_queue_open(store, desk_name(index), &options, &desk->queue));
}

void desks_open(struct desk *desks, rlq_store *store)
{
    for (enum job_queue index = 0; index < JOB_QUEUES; index++)
        desk_open(&desks[index], store, index, 0);
}

/* Any call may find the store or a queue full, or a queue dropped that the test has dropped. */
static bool succeeded(int rc, int allowed_error)
{
    bool any_is_dropped = false;
    for (enum job_queue index = 0; index < JOB_QUEUES; index++)
        any_is_dropped |= the_fates->queues[index].is_dropped;
    bool is_allowed = rc == -EAGAIN || rc == -ENOSPC || (rc == -EIDRM && any_is_dropped);
    return require_result(rc, is_allowed ? rc : allowed_error, "a call on a job") == 0;
}

/* Leases ------------------------------------------------------------------ */

/* A body must be there until it is settled, even if its lease is lost. */
static uint32_t held_job(const struct desk *desk, uint32_t place)
{
    uint32_t number = desk->numbers[place];
    REQUIRE(body_is_intact(desk->held[place].data, desk->held[place].size, number),
            "job %u changed while it was held", number);
    return number;
}

/* The error, if any, by which a lease may say that it is lost. */
static int allowed_loss(const struct desk *desk, uint32_t place)
{
    bool may_be_lost =
        the_fates->queues[desk->index].is_timed && now_ns() >= desk->taken_ns[place] + JOB_TIME_NS;
    return may_be_lost ? -ETIMEDOUT : 0;
}

static void check_bodies(const struct desk *desk)
{
    for (uint32_t place = 0; place < desk->held_count; place++)
        held_job(desk, place);
}

static void forget_latest(struct desk *desk, uint32_t count)
{
    while (count-- > 0)
        cas32(&the_fates->jobs[desk->numbers[--desk->held_count]].holder, actor_self() + 1, 0);
}

void desk_close(struct desk *desk)
{
    check_bodies(desk);
    rlq_queue_close(desk->queue);
    desk->queue = NULL;
    forget_latest(desk, desk->held_count);
}

void desks_close(struct desk *desks)
{
    for (enum job_queue index = 0; index < JOB_QUEUES; index++)
        desk_close(&desks[index]);
}

uint32_t desk_take(struct desk *desk, uint32_t capacity)
{
    capacity = MIN(capacity, DESK_LEASES - desk->held_count);
    if (capacity == 0)
        return 0;

    bool is_timed = the_fates->queues[desk->index].is_timed;
    uint32_t acks = desk->auto_acks ? capacity : 0;
    the_fates->possible_auto_acks += acks;
    fates_call_begins(desk->index, VERB_ACK, acks);
    the_fates->taking[actor_self()] = is_timed ? 0 : capacity;

    int64_t began_ns = now_ns();
    uint32_t began_at = ++the_ledger->ticks;
    rlq_message *out = &desk->held[desk->held_count];
    size_t count = 1;
    int rc = capacity == 1 ? rlq_take(desk->queue, 0, out)
                           : rlq_take_batch(desk->queue, 0, out, capacity, &count);
    if (!succeeded(rc, desk->held_count > 0 ? -ENOBUFS : 0))
        count = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t number = fates_delivered(desk->index, &out[i], began_at);
        if (desk->auto_acks) {
            fates_end_begins(number);
            fates_end_returned(number, true);
        } else {
            the_fates->jobs[number].holder = is_timed ? 0 : actor_self() + 1;
            desk->numbers[desk->held_count] = number;
            desk->taken_ns[desk->held_count++] = began_ns;
        }
    }
    the_fates->taking[actor_self()] = 0;
    fates_call_returned(desk->index, VERB_ACK, acks, MIN(acks, count));
    the_fates->possible_auto_acks -= acks;
    return (uint32_t)count;
}

static int call_on_lease(rlq_queue *queue, const rlq_message *message, enum job_verb verb,
                         int64_t delay_ns)
{
    switch (verb) {
    case VERB_ACK:
        return rlq_ack(queue, message);
    case VERB_RELEASE:
        return rlq_release_after(queue, message, delay_ns);
    case VERB_FAIL:
        return rlq_fail(queue, message, "it failed");
    case VERB_BURY:
        return rlq_bury(queue, message, "it was buried");
    default:
        return rlq_touch(queue, message);
    }
}

bool desk_settle(struct desk *desk, enum job_verb verb, int64_t delay_ns)
{
    if (desk->held_count == 0)
        return false;
    uint32_t place = desk->held_count - 1;
    uint32_t number = held_job(desk, place);
    int64_t began_ns = now_ns();

    if (verb == VERB_ACK)
        fates_end_begins(number);
    fates_call_begins(desk->index, verb, 1);
    int rc = call_on_lease(desk->queue, &desk->held[place], verb, delay_ns);
    bool done = succeeded(rc, allowed_loss(desk, place));
    fates_call_returned(desk->index, verb, 1, done);
    if (verb == VERB_ACK)
        fates_end_returned(number, done);

    if (verb == VERB_TOUCH && done)
        desk->taken_ns[place] = began_ns;
    if (verb != VERB_TOUCH && (done || rc == -ETIMEDOUT))
        forget_latest(desk, 1);
    return done;
}

/* The error that any one of the leases may give. */
static int allowed_loss_of_any(const struct desk *desk)
{
    int error = 0;
    for (uint32_t place = 0; place < desk->held_count; place++)
        error = MIN(allowed_loss(desk, place), error);
    return error;
}

/* If one lease was lost we cannot tell which, so each of the acks stays a possibility. */
bool desk_ack_all(struct desk *desk)
{
    uint32_t count = desk->held_count;
    check_bodies(desk);
    for (uint32_t i = 0; i < count; i++)
        fates_end_begins(desk->numbers[i]);
    fates_call_begins(desk->index, VERB_ACK, count);

    int rc = rlq_ack_batch(desk->queue, desk->held, count);
    if (REQUIRE_OK_OR(allowed_loss_of_any(desk), rc) == 0) {
        fates_call_returned(desk->index, VERB_ACK, count, count);
        for (uint32_t i = 0; i < count; i++)
            fates_end_returned(desk->numbers[i], true);
    }
    forget_latest(desk, count);
    return rc == 0 && count > 0;
}

/* After an error we cannot tell which are still held, so the caller must close the desk. */
bool desk_release_all(struct desk *desk)
{
    uint32_t count = desk->held_count;
    check_bodies(desk);
    fates_call_begins(desk->index, VERB_RELEASE, count);
    bool done = succeeded(rlq_release_all(desk->queue), 0);
    if (done && allowed_loss_of_any(desk) == 0)
        fates_call_returned(desk->index, VERB_RELEASE, count, count);
    forget_latest(desk, count);
    return done;
}

/* Putting ----------------------------------------------------------------- */

static const char *name_of(uint32_t name, char text[NAME_BYTES])
{
    (void)snprintf(text, NAME_BYTES, "name %u", name);
    return name != 0 ? text : NULL;
}

struct put_result {
    int rc;
    uint32_t number;
    int was_duplicate;
};

static int add_schedule(rlq_queue *queue, const void *body, struct job_order order)
{
    char name[NAME_BYTES];
    rlq_schedule_options options = {.struct_size = sizeof options,
                                    .period_ns = JOB_TIME_NS,
                                    .count = FIRINGS,
                                    .priority = order.priority};
    return rlq_schedule(queue, name_of(order.schedule, name), body, order.size, &options);
}

/* Also acks the latest lease of `source`, unless that is NULL. */
static struct put_result put_job(struct desk *desk, struct job_order order, struct desk *source)
{
    static char body[LARGEST_BODY];
    uint32_t place = source != NULL ? source->held_count - 1 : 0;
    struct put_result result = {
        .number = fates_add(desk->index, order, source != NULL ? held_job(source, place) : 0)};
    body_write(body, order.size, result.number);

    char key[NAME_BYTES];
    uint64_t id = 0;
    uint64_t ticket = 0;
    rlq_put_options options = {.struct_size = sizeof options,
                               .flags = RLQ_PUT_NO_WAIT | (order.is_async ? RLQ_PUT_ASYNC : 0U),
                               .ids = &id,
                               .ticket = &ticket,
                               .priority = order.priority,
                               .delay_ns = order.is_delayed ? JOB_TIME_NS : 0,
                               .ttl_ns = order.has_ttl ? JOB_TIME_NS : 0,
                               .dedup_key = name_of(order.key, key),
                               .was_duplicate = &result.was_duplicate};
    fates_call_begins(desk->index, VERB_DUPLICATE, order.key != 0);
    if (order.schedule != 0)
        result.rc = add_schedule(desk->queue, body, order);
    else if (source == NULL)
        result.rc = rlq_put(desk->queue, body, order.size, &options);
    else
        result.rc = rlq_ack_and_put(source->queue, &source->held[place], desk->queue, body,
                                    order.size, &options);
    bool done = succeeded(result.rc, source != NULL ? allowed_loss(source, place) : 0);
    fates_call_returned(desk->index, VERB_DUPLICATE, order.key != 0, result.was_duplicate != 0);
    REQUIRE(!done || order.is_async || ticket <= rlq_confirmed(desk->queue),
            "the put of job %u returned before it was confirmed", result.number);

    struct job *job = &the_fates->jobs[result.number];
    job->put_state = done && !result.was_duplicate ? COMMITTED : UNPUBLISHED;
    job->id = job->put_state == COMMITTED ? id : 0;
    if (result.was_duplicate && desk->index == WORK_QUEUE)
        the_fates->names[order.key].was_duplicate = true;
    return result;
}

uint32_t desk_put(struct desk *desk, struct job_order order)
{
    struct put_result result = put_job(desk, order, NULL);
    return result.rc == 0 ? result.number : 0;
}

/* Only a duplicate lets the parent end with no child to show for it. */
bool desk_ack_and_put(struct desk *desk, struct desk *target, struct job_order order)
{
    if (desk->held_count == 0)
        return false;
    uint32_t parent = held_job(desk, desk->held_count - 1);

    if (order.key != 0)
        fates_end_begins(parent);
    fates_call_begins(desk->index, VERB_ACK, 1);
    struct put_result result = put_job(target, order, desk);
    fates_call_returned(desk->index, VERB_ACK, 1, result.rc == 0);
    if (order.key != 0)
        fates_end_returned(parent, result.was_duplicate);

    if (result.rc == 0 || result.rc == -ETIMEDOUT)
        forget_latest(desk, 1);
    return result.rc == 0;
}

bool desk_unschedule(struct desk *desk, uint32_t name)
{
    char text[NAME_BYTES];
    the_fates->names[name].may_be_unscheduled = true;
    return succeeded(rlq_unschedule(desk->queue, name_of(name, text)), -ENOENT);
}

/* Jobs that nobody holds -------------------------------------------------- */

static rlq_queue *move_target(struct desk *desks, enum job_queue from)
{
    return desks[(from + 1) % JOB_QUEUES].queue;
}

static int call_by_id(struct desk *desks, enum job_verb verb, uint32_t number, uint64_t id)
{
    enum job_queue index = the_fates->jobs[number].queue;
    rlq_queue *queue = desks[index].queue;
    if (verb == VERB_MOVE)
        return rlq_move(queue, id, move_target(desks, index));
    if (verb != VERB_PEEK)
        return verb == VERB_KICK ? rlq_kick(queue, id) : rlq_delete(queue, id);

    rlq_details details = {.struct_size = sizeof details};
    int rc = rlq_peek(queue, id, &details);
    REQUIRE(rc != 0 || fates_identify(details.data, details.size) == number,
            "a peek at job %u found another", number);
    return rc;
}

bool desks_apply_to_job(struct desk *desks, enum job_verb verb, uint32_t number)
{
    struct job *job = &the_fates->jobs[number];
    uint64_t id = job->id;
    if (id == 0 || desks[job->queue].queue == NULL)
        return false;

    if (verb == VERB_DELETE)
        fates_end_begins(number);
    fates_call_begins(job->queue, verb, 1);
    int rc = call_by_id(desks, verb, number, id);
    bool is_refusal = (rc == -EBUSY && verb != VERB_PEEK) || (rc == -EALREADY && verb == VERB_KICK);
    bool done = succeeded(rc, is_refusal ? rc : -ENOENT);
    fates_call_returned(job->queue, verb, 1, done);
    if (verb == VERB_DELETE)
        fates_end_returned(number, done);
    if (rc == -ENOENT)
        cas32(&job->unfound_at, 0, ++the_ledger->ticks);
    return done;
}

uint64_t desks_apply_to_states(struct desk *desks, enum job_verb verb, enum job_queue index,
                               uint32_t states)
{
    rlq_queue *queue = desks[index].queue;
    uint64_t count = 0;
    fates_call_begins(index, verb, MAX_JOBS);
    succeeded(verb == VERB_PURGE ? rlq_purge(queue, states, &count)
              : verb == VERB_KICK
                  ? rlq_kick_all(queue, states, MAX_JOBS, &count)
                  : rlq_move_all(queue, states, MAX_JOBS, move_target(desks, index), &count),
              0);
    fates_call_returned(index, verb, MAX_JOBS, count);
    return count;
}

/* Queues ------------------------------------------------------------------ */

bool desks_configure(rlq_store *store, int64_t backoff_ns)
{
    rlq_queue_options options = {
        .struct_size = sizeof options, .backoff_ns = backoff_ns, .max_backoff_ns = backoff_ns};
    the_ledger->changes_in_flight++;
    bool done = succeeded(rlq_configure(store, desk_name(WORK_QUEUE), &options), -EBUSY);
    the_ledger->changes_in_flight--;
    return done;
}

bool desks_create_and_drop(rlq_store *store)
{
    static const char body[3000];
    rlq_queue_options options = {.struct_size = sizeof options, .flags = ledger_queue_kind()};
    rlq_put_options no_wait = {.struct_size = sizeof no_wait, .flags = RLQ_PUT_NO_WAIT};
    rlq_queue *queue;
    the_ledger->creations_in_flight++;
    bool is_open = succeeded(rlq_queue_open(store, BRIEF_PREFIX, &options, &queue), -EBUSY);
    the_ledger->creations_in_flight--;
    if (!is_open)
        return false;

    succeeded(rlq_put(queue, body, sizeof body, &no_wait), -EIDRM);
    bool was_dropped = REQUIRE_OK_OR(-ENOENT, rlq_drop(store, BRIEF_PREFIX)) == 0;
    rlq_queue_close(queue);
    return was_dropped;
}

bool desks_compact(rlq_store *store)
{
    return succeeded(rlq_compact(store), -EBUSY);
}

bool desks_own_a_queue(rlq_store *store)
{
    rlq_queue_options options = {.struct_size = sizeof options,
                                 .flags = RLQ_QUEUE_MEMORY | RLQ_QUEUE_OWNED};
    rlq_put_options later = {
        .struct_size = sizeof later, .flags = RLQ_PUT_NO_WAIT, .delay_ns = RLQ_MAX_DELAY_NS};
    rlq_queue *queue;
    int rc = rlq_queue_open(store, OWNED_QUEUE, &options, &queue);
    if (!succeeded(rc, rc == -EEXIST ? rc : -EBUSY))
        return false;
    bool was_put = succeeded(rlq_put(queue, "", 0, &later), 0);
    rlq_queue_close(queue);
    return was_put;
}

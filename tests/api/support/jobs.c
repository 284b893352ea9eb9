/* Putting messages into each state, and checking where they are. */
#include "jobs.h"

#include <stdlib.h>

uint64_t put_with(rlq_queue *queue, uint64_t tag, size_t size, const rlq_put_options *options)
{
    uint64_t id = 0;
    rlq_put_options own = *options;
    own.flags |= RLQ_PUT_NO_WAIT;
    own.ids = &id;
    require_ok(try_put(queue, tag, size, &own));
    return id;
}

rlq_message put_taken(rlq_queue *queue, uint64_t tag, size_t size)
{
    put(queue, tag, size);
    return take_exactly(queue, tag, 1);
}

static void bury_next(rlq_queue *queue, uint64_t tag)
{
    rlq_message message = take_exactly(queue, tag, 1);
    require_ok(rlq_bury(queue, &message, "set aside"));
}

uint64_t put_buried(rlq_queue *queue, uint64_t tag, size_t size)
{
    uint64_t id = put(queue, tag, size);
    bury_next(queue, tag);
    return id;
}

uint64_t put_in_state(rlq_queue *queue, uint32_t state, uint64_t tag, size_t size)
{
    uint64_t id =
        PUT(queue, tag, size, .priority = 7, .delay_ns = state == RLQ_DELAYED ? HOUR : 0, LABELLED);
    if (state == RLQ_BURIED)
        bury_next(queue, tag);
    return id;
}

void put_batch_with(rlq_queue *queue, size_t count, size_t size, const rlq_put_options *options)
{
    char *data = malloc(count * size);
    struct iovec *bodies = calloc(count, sizeof *bodies);
    require(data != NULL && bodies != NULL);
    for (size_t i = 0; i < count; i++) {
        bodies[i] = (struct iovec){data + i * size, size};
        body_write(bodies[i].iov_base, i, size);
    }
    size_t put_count = 0;
    require_ok(rlq_put_batch(queue, bodies, count, options, &put_count));
    require_eq(put_count, count);
    free(bodies);
    free(data);
}

rlq_draft draft_with(rlq_queue *queue, uint64_t tag, size_t size, const rlq_put_options *options)
{
    rlq_draft draft;
    require_ok(rlq_reserve(queue, size, options, &draft));
    body_write(draft.data, tag, size);
    return draft;
}

void churn(rlq_queue *queue, size_t size)
{
    for (int round = 0; round < 8; round++) {
        put_many(queue, 256 * KIB / size, size);
        consume_all(queue, 256 * KIB / size, size);
        require_working(queue);
    }
}

rlq_message take_soon(rlq_queue *queue)
{
    rlq_message message;
    int rc;
    await((rc = rlq_take(queue, 0, &message)) != -EAGAIN);
    require_ok(rc);
    return message;
}

rlq_message take_at(const char *file, int line, rlq_queue *queue, uint64_t tag, uint32_t attempt)
{
    rlq_message message = take_soon(queue);
    if (tag_of(&message) != tag || message.attempt != attempt) {
        fail_at(file, line, "took message %lu at attempt %u, not %lu at %u", tag_of(&message),
                message.attempt, tag, attempt);
    }
    return message;
}

void finish_at(const char *file, int line, rlq_queue *queue, uint64_t tag, uint32_t attempt)
{
    rlq_message message = take_at(file, line, queue, tag, attempt);
    check_ok(file, line, "rlq_ack()", rlq_ack(queue, &message));
}

int settle(rlq_queue *queue, const rlq_message *message, enum settlement how)
{
    switch (how) {
    case BY_RELEASE:
        return rlq_release(queue, message);
    case BY_RELEASE_AFTER:
        return rlq_release_after(queue, message, HOUR);
    case BY_FAIL:
        return rlq_fail(queue, message, "it broke");
    case BY_BURY:
        return rlq_bury(queue, message, "set aside");
    default:
        return rlq_ack_and_put(queue, message, queue, message->data, message->size, NO_WAIT);
    }
}

rlq_details peek(rlq_queue *queue, uint64_t id)
{
    rlq_details details = {.struct_size = sizeof details};
    require_ok(rlq_peek(queue, id, &details));
    require_eq(details.id, id);
    return details;
}

rlq_details inspect(rlq_queue *queue, const rlq_message *message)
{
    rlq_details details = {.struct_size = sizeof details};
    require_ok(rlq_inspect(queue, message, &details));
    require(details.id == message->id && details.size == message->size);
    require(details.attempts == message->attempt && details.priority == message->priority);
    return details;
}

uint64_t tag_in(const rlq_details *details)
{
    return tag_of(&(rlq_message){.data = details->data, .size = details->size});
}

void require_label(rlq_headers headers)
{
    rlq_header header;
    require_ok(rlq_header_next(&headers, &header));
    require_text(header.name, "label");
    require_text(header.data, "blue");
    require_eq(rlq_header_next(&headers, &header), -ENOENT);
}

void check_states(const char *file, int line, int64_t patience_ns, rlq_store *store,
                  const char *name, rlq_lane_stats expected)
{
    for (int64_t give_up_ns = now_ns() + patience_ns;; sleep_ns(50 * MICROSECOND)) {
        rlq_queue_stats stats = stats_of(store, name);
        if (stats.ready == expected.ready && stats.taken == expected.taken &&
            stats.delayed == expected.delayed && stats.buried == expected.buried)
            return;
        if (now_ns() >= give_up_ns) {
            fail_at(file, line, "%s has %lu ready, %lu taken, %lu delayed and %lu buried", name,
                    stats.ready, stats.taken, stats.delayed, stats.buried);
        }
    }
}

void check_text(const char *file, int line, const char *text, const char *expected)
{
    if (text == NULL || strcmp(text, expected) != 0)
        fail_at(file, line, "found '%s', not '%s'", text != NULL ? text : "(null)", expected);
}

void check_between(const char *file, int line, const char *what, int64_t value, int64_t low,
                   int64_t high)
{
    if (value < low || value > high)
        fail_at(file, line, "%s is %ld, not from %ld to %ld", what, value, low, high);
}

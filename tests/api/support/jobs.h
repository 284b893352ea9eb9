/* The steps that tests about jobs are made of. Bodies are those of traffic.h. */
#ifndef TESTS_API_JOBS_H
#define TESTS_API_JOBS_H

#include "traffic.h"

#include <ringlane/schedule.h>

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

#define ANY_STATE (RLQ_READY | RLQ_TAKEN | RLQ_DELAYED | RLQ_BURIED)
#define NOT_TAKEN (RLQ_READY | RLQ_DELAYED | RLQ_BURIED)

#define SCHEDULE_OPTIONS(...) OPTIONS(rlq_schedule_options, __VA_ARGS__)

/* For put or schedule options: one header, which require_label() looks for. */
#define LABELLED                                                                                   \
    .header_count = 1, .headers = (&(rlq_header){"label", RLQ_HEADER_STRING, .data = "blue"})

/* Putting ----------------------------------------------------------------- */

/* As put(), with options. */
uint64_t put_with(rlq_queue *queue, uint64_t tag, size_t size, const rlq_put_options *options);
#define PUT(queue, tag, size, ...) put_with(queue, tag, size, PUT_OPTIONS(__VA_ARGS__))

/* These take the message back at once, so nothing may be ready ahead of it. */
rlq_message put_taken(rlq_queue *queue, uint64_t tag, size_t size);
uint64_t put_buried(rlq_queue *queue, uint64_t tag, size_t size);

/* A labelled message in lane 7 that is ready, buried, or delayed for an hour. */
uint64_t put_in_state(rlq_queue *queue, uint32_t state, uint64_t tag, size_t size);

/* Puts the tags 0 to count - 1 with one rlq_put_batch(). */
void put_batch_with(rlq_queue *queue, size_t count, size_t size, const rlq_put_options *options);

/* A draft with its body written. */
rlq_draft draft_with(rlq_queue *queue, uint64_t tag, size_t size, const rlq_put_options *options);

/* Passes several MiB through an empty queue, so that whatever is free gets overwritten. */
void churn(rlq_queue *queue, size_t size);

/* Taking ------------------------------------------------------------------ */

/* Tries until there is a message, and never waits inside the library. */
rlq_message take_soon(rlq_queue *queue);

/* The same, and it must be this delivery. */
rlq_message take_at(const char *file, int line, rlq_queue *queue, uint64_t tag, uint32_t attempt);
#define take_exactly(queue, tag, attempt) take_at(HERE, queue, tag, attempt)

/* Also acks it. */
void finish_at(const char *file, int line, rlq_queue *queue, uint64_t tag, uint32_t attempt);
#define finish(queue, tag, attempt) finish_at(HERE, queue, tag, attempt)

/* Every way to settle a lease but a plain ack, in one shape. */
enum settlement {
    BY_RELEASE,
    BY_RELEASE_AFTER, /* An hour. */
    BY_FAIL,
    BY_BURY,
    BY_ACK_AND_PUT, /* Of the same body, to the same queue. */
    SETTLEMENTS
};
int settle(rlq_queue *queue, const rlq_message *message, enum settlement how);

/* Looking ----------------------------------------------------------------- */

rlq_details peek(rlq_queue *queue, uint64_t id);
rlq_details inspect(rlq_queue *queue, const rlq_message *message);

/* Verifies the body, and returns its tag. */
uint64_t tag_in(const rlq_details *details);

void require_label(rlq_headers headers);

#define require_gone(queue, id) require_error(rlq_peek(queue, id, OPTIONS(rlq_details)), ENOENT, "")

/* The counts of ready, taken, delayed and buried messages: now, or once they have settled. */
void check_states(const char *file, int line, int64_t patience_ns, rlq_store *store,
                  const char *name, rlq_lane_stats expected);
#define require_states(store, name, ...)                                                           \
    check_states(HERE, 0, store, name, (rlq_lane_stats){__VA_ARGS__})
#define await_states(store, name, ...)                                                             \
    check_states(HERE, PATIENCE_NS, store, name, (rlq_lane_stats){__VA_ARGS__})

void check_text(const char *file, int line, const char *text, const char *expected);
#define require_text(text, expected) check_text(HERE, text, expected)

void check_between(const char *file, int line, const char *what, int64_t value, int64_t low,
                   int64_t high);
#define require_between(value, low, high) check_between(HERE, #value, (int64_t)(value), low, high)

/* For times of minutes and more, which no delay of a busy machine can blur. */
#define require_near(time_ns, expected_ns)                                                         \
    require_between((time_ns) - (expected_ns), -PATIENCE_NS, PATIENCE_NS)

#endif

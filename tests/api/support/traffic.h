/*
 * Putting and taking bodies that can be verified. Every byte of a body follows from
 * its tag, which is also its first eight bytes. Nothing here waits unless it says so.
 */
#ifndef TESTS_API_TRAFFIC_H
#define TESTS_API_TRAFFIC_H

#include "fixture.h"

/* One size that lies in the ring, and one that has a block of its own. */
#define SMALL UINT64_C(64)
#define LARGE UINT64_C(10000)

void body_write(void *data, uint64_t tag, size_t size);
void require_body(const rlq_message *message, uint64_t tag, size_t size);

/* Verifies a body of at least eight bytes, and returns its tag. */
uint64_t tag_of(const rlq_message *message);

/* From 8 bytes to `max_bytes`, with each magnitude as likely as another. */
size_t random_size(uint64_t *state, size_t max_bytes);

/* What rlq_put() returns. */
int try_put(rlq_queue *queue, uint64_t tag, size_t size, const rlq_put_options *options);

/* Returns the message's id. */
uint64_t put(rlq_queue *queue, uint64_t tag, size_t size);

/* Puts the tags 0 to count - 1. */
void put_many(rlq_queue *queue, uint64_t count, size_t size);

/* Puts the tags from 0 until there is no room, and returns how many. */
uint64_t fill(rlq_queue *queue, size_t size);

/* A draft with its body written. */
rlq_draft draft_of(rlq_queue *queue, uint64_t tag, size_t size);

rlq_message take(rlq_queue *queue);
rlq_message take_within(rlq_queue *queue, int64_t timeout_ns);

/* Takes the next message, which must be this one, and acks it. */
void consume(rlq_queue *queue, uint64_t tag, size_t size);

/* Consumes the tags 0 to count - 1, which must be all that there is. */
void consume_all(rlq_queue *queue, uint64_t count, size_t size);

/* Verifies and acks all that is ready, and returns how many. */
uint64_t drain(rlq_queue *queue);

void require_empty(rlq_queue *queue);

/* Passes a few messages of each kind through an empty queue. */
void require_working(rlq_queue *queue);

/* Returns a stopped child that holds the next `count` messages of "jobs". */
pid_t child_holding(size_t count);

#endif

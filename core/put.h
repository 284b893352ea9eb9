/* The steps of a put, which drafts take one at a time. Each waits as `room` allows. */
#ifndef CORE_PUT_H
#define CORE_PUT_H

#include "core/order.h"
#include "core/room.h"
#include "core/segments.h"

/* A block for a body and whatever follows it. */
int put_new_block(rlq_queue *queue, const struct order *order, size_t size, size_t extra_bytes,
                  struct room *room, struct pin **block);

/*
 * Puts one message. If *block is not NULL the payload goes there, and once the block
 * has been published *block is NULL. Also returns SOURCE_GONE, for order->ack.
 */
int put_message(rlq_queue *queue, const struct order *order, struct iovec body, struct pin **block,
                enum purpose purpose, struct room *room);

#endif

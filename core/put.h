/* The steps of a put, which drafts take one at a time. Each waits as `room` allows. */
#ifndef CORE_PUT_H
#define CORE_PUT_H

#include "core/order.h"
#include "core/room.h"
#include "core/segments.h"

/* As rlq_put(), once the quick ways have failed. */
int put_one(rlq_queue *queue, const void *data, size_t size, const rlq_put_options *options);

/* For a message that has headers and no other option. Returns false if it has done nothing. */
bool put_quickly_with_headers(rlq_queue *queue, uint32_t lane, const void *data, size_t size,
                              rlq_headers headers);

/* Returns whether the order's key is in use, and if so completes the order. */
bool put_is_duplicate(rlq_queue *queue, const struct order *order, int *rc);

/*
 * Puts the first of `bodies`, and any that can go with it. Returns how many; 0 if order->ack is
 * gone.
 */
int put_some(rlq_queue *queue, const struct order *order, const struct iovec *bodies, size_t count,
             struct room *room);

/* Makes sure that a lane has room for a record just now, within the queue's share. Never waits. */
int put_find_room(rlq_queue *queue, uint32_t lane, uint32_t record_bytes);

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

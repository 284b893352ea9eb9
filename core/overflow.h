/*
 * What depends on how many messages are ready: max_ready, max_ready_bytes and RLQ_AT_ONCE.
 *
 * A holder's window is how many leases it will hold without delay. The ready messages that would
 * fill the windows are as good as taken, and the rest are the backlog, which the limits apply to.
 *
 * The backlog is summed from the holders, in an order that can only make it too small: what has
 * come in, then leases, then what has left or been parked or is about to be. Lost leases make it
 * smaller too. So nothing is discarded or refused for a backlog that never was.
 *
 * A put goes ahead and then trims. The trimmer posts the message that it has picked, and then
 * counts its rivals' picks as gone, so of any two at least one allows for the other. If it dies,
 * its reaper trims. If it counts too few, or the message came by a timer, a sweep does. A refusal
 * changes nothing but a count.
 *
 * The messages that would fill the windows are spared, and those behind them go. A ring is freed
 * only from its head, so once much has gone behind a head that nobody takes, the head goes instead.
 */
#ifndef CORE_OVERFLOW_H
#define CORE_OVERFLOW_H

#include "core/stats.h"

/* Whether a consumer has room for one more message. */
bool overflow_has_consumer_for_one(const rlq_queue *queue);

/* Whether a new message would be let in just now. Returns 0 or -EDQUOT. */
int overflow_check(rlq_queue *queue, uint64_t size);

/* Counts a message that is given up on for that, and dead-letters it if the queue says so. */
void overflow_refuse(rlq_queue *queue, const struct parcel *message);

/* Dead-letters or discards what is over the limits, if that is the queue's way. */
void overflow_trim(rlq_queue *queue);

/* After a new message has become ready: that, and its expiry if that is due at once. */
void overflow_after_arrival(rlq_queue *queue, bool is_fleeting);

bool overflow_may_need_trim(const struct queue *shared, const struct totals *totals);

#endif

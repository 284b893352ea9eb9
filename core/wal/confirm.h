/* What the library's calls do so that their changes reach the disk. */
#ifndef CORE_WAL_CONFIRM_H
#define CORE_WAL_CONFIRM_H

#include "core/order.h"

int confirm_logged_put(rlq_queue *queue, const struct order *order, int rc);

/* After a call that has put something and would return `rc`: waits, or hands out a ticket. */
static inline int confirm_put(rlq_queue *queue, const struct order *order, int rc)
{
    return queue->is_logged ? confirm_logged_put(queue, order, rc) : rc;
}

/* Counts `ticket` among those of the handle that its poller reports on. */
void confirm_expect(rlq_queue *queue, uint64_t ticket);

/* After a change that must be on disk when its call returns; `ticket` is as for rlq_sync(). */
int confirm_change(rlq_queue *queue, uint64_t ticket);

/* Makes the handle's next confirmation cover all that anyone has logged. */
void confirm_cover_all(rlq_queue *queue);

/* For a poller, which may be about to sleep: whether to report RLQ_POLL_CONFIRMED. */
bool confirm_has_news(rlq_queue *queue, bool will_sleep);

void confirm_before_close(rlq_queue *queue);

/* Queues themselves. An owned or transient one is never logged. ------------ */

/* Before the catalog's lock is taken. Returns as log_check_writable() does. */
int confirm_prepare(rlq_store *store, const struct queue_settings *settings);

/* Under that lock. */
int confirm_log_queue(rlq_store *store, const struct queue_settings *settings,
                      const struct policy *policy);

/* After the drop, so a death in between can bring a queue back but never lose one. */
void confirm_log_drop(rlq_store *store, const struct queue_settings *settings);

/* After any of those, with the lock let go: waits for the disk. */
int confirm_catalog(rlq_store *store);

/*
 * Flushes what this client has logged, does any upkeep that is due, and frees its side of the log.
 */
void log_close(rlq_store *store);

#endif

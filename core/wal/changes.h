/*
 * What is logged for each change to a queue.
 *
 * While the log cannot be written, new messages are refused, but consumers must go on. So
 * their changes are skipped, and counted, and a checkpoint later mends the log. A power loss
 * before that can only bring back an earlier state of a message.
 */
#ifndef CORE_WAL_CHANGES_H
#define CORE_WAL_CHANGES_H

#include "core/transfer.h"
#include "core/wal/journal.h"

/* Returns 0, or -ENOSPC or -EROFS if new things are refused just now. */
int log_check_writable(const rlq_store *store);

/*
 * Claims a cell, if the transfer needs one, and locks it. Call it after locking all else.
 * Sets out->journal unless nothing was claimed. Returns 0, JOURNAL_FULL, an error, or -EAGAIN if
 * a flusher passed the cell.
 */
int changes_lock(const struct transfer *transfer, struct move *move, struct journal_cell *out);

/* Whether the transfer may go ahead unlogged. */
bool changes_may_be_skipped(const struct transfer *transfer);

/*
 * It flushes a full journal, as an ack does. If that fails, a power loss takes an attempt off their
 * count, and returns them behind those that were logged, but still ahead of the undelivered.
 */
void changes_log_takes(rlq_queue *queue, const rlq_message *messages, uint32_t count);

/* These flush if the journal is full. `checkpoint` is 0 for a change. */

int changes_log_queue(rlq_queue *journal, const struct queue_settings *settings,
                      const struct policy *policy, uint64_t checkpoint);
int changes_log_drop(rlq_queue *journal, uint64_t queue_id);
int changes_log_copy(rlq_queue *journal, const struct source *record, uint64_t checkpoint);
int changes_log_body(rlq_queue *journal, struct block block, struct span_label label);
int changes_log_memo(rlq_queue *journal, rlq_queue *queue, uint64_t checkpoint);
int changes_log_checkpoint(rlq_queue *journal, uint64_t checkpoint, struct log_place start);

/* For a put, which can wait for room: returns JOURNAL_FULL if one flush has made none. */
int changes_log_new_body(rlq_queue *journal, struct block block, struct span_label label);

/* An entry that says nothing, to make the next flush write a frame. */
int changes_log_nothing(rlq_queue *journal);

#endif

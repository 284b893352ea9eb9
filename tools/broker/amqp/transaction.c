#include "transaction.h"

#include "channel.h"
#include "errors.h"
#include "publish.h"
#include "unacked.h"

void tx_select(struct channel *channel, const struct method *method)
{
    (void)method;
    if (channel->mode == MODE_CONFIRM) {
        fail_channel(channel, AMQP_PRECONDITION_FAILED, "cannot switch from confirm to tx mode");
        return;
    }
    channel->mode = MODE_TRANSACTION;
    channel_send(channel, AMQP_TX_SELECT_OK_METHOD, NULL);
}

void add_to_transaction(struct channel *channel, const struct run *run)
{
    struct buffer *messages = &channel->transaction.messages;
    for (const struct iovec *body = run->bodies; body < run->bodies + run->count; body++) {
        if (!hold_bytes(channel, packed_bytes(run, body->iov_len)))
            return;
        pack_message(messages, run, body->iov_len);
        buffer_append(messages, body->iov_base, body->iov_len);
    }
}

void forget_transaction(struct channel *channel)
{
    undo_settlements(channel);
    channel->session->held_bytes -= buffer_size(&channel->transaction.messages);
    buffer_free(&channel->transaction.messages);
    channel->transaction = (struct transaction){0};
}

static bool check_transactional(struct channel *channel)
{
    return channel->mode == MODE_TRANSACTION ||
           fail_channel(channel, AMQP_PRECONDITION_FAILED, "channel is not transactional");
}

void tx_rollback(struct channel *channel, const struct method *method)
{
    (void)method;
    if (check_transactional(channel)) {
        forget_transaction(channel);
        channel_send(channel, AMQP_TX_ROLLBACK_OK_METHOD, NULL);
    }
}

/* Returns false if it must wait or has refused. A refusal frees the messages. */
static bool publish_messages(struct channel *channel)
{
    struct buffer *messages = &channel->transaction.messages;
    channel->transaction.is_committing = true;
    while (buffer_size(messages) > 0) {
        if (!connection_may_read(channel->session->connection))
            return false;
        struct reader packed = reader_of(bytes_in(messages));
        struct run run;
        unpack_message(&packed, &run);
        if (publish_run_now(channel, &run) == 0 || channel->is_closing ||
            channel->session->connection->state != CONNECTION_OPEN)
            return false;
        size_t size = buffer_size(messages) - packed.left;
        channel->session->held_bytes -= size;
        buffer_consume(messages, size);
    }
    return true;
}

void tx_commit(struct channel *channel, const struct method *method)
{
    (void)method;
    struct transaction *transaction = &channel->transaction;
    if (!check_transactional(channel) || !publish_messages(channel))
        return;
    if (transaction->has_failed) {
        fail_channel(channel, AMQP_PRECONDITION_FAILED, "partial tx completion");
        return;
    }
    transaction->needs_disk |= commit_settlements(channel);
    channel_reply(channel, reply_for(false, transaction->needs_disk), AMQP_TX_COMMIT_OK_METHOD,
                  NULL);
    forget_transaction(channel);
}

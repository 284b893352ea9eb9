/*
 * From frames to whole messages.
 *
 * A message whose frames lie together in the input is published from there. Any other is packed in
 * its channel as it comes: three long strings, which are its method's arguments, its properties and
 * its body.
 */
#ifndef AMQP_CONTENT_H
#define AMQP_CONTENT_H

#include "session.h"

/* Messages that differ only in their bodies. */
struct run {
    amqp_bytes_t arguments;
    amqp_bytes_t properties;
    size_t count;
    struct iovec bodies[MAX_BATCH];
};

/* For basic.publish and all that comes before its end. Returns as channel_handle_frame() does. */
bool handle_content(struct channel *channel, const struct frame *frame, struct reader *rest);

void fail_for_stray_content(struct session *session);

void forget_content(struct channel *channel);

/* Counts toward the connection's limit, or refuses. Subtract from held_bytes to undo it. */
bool hold_bytes(struct channel *channel, size_t size);

size_t packed_bytes(const struct run *run, size_t body_bytes);

/* Packs a message as far as its body, which is to follow. */
void pack_message(struct buffer *out, const struct run *run, size_t body_bytes);

/* Makes a run of one. */
void unpack_message(struct reader *packed, struct run *run);

#endif

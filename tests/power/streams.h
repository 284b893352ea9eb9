/* Calls on streams, each recorded in the oracle, and the check that a recovery has restored them.
 */
#ifndef TESTS_POWER_STREAMS_H
#define TESTS_POWER_STREAMS_H

#include "tests/power/client.h"

/* A stream's version is what its max_bytes has over this. */
#define BASE_STREAM_BYTES GIB

rlq_stream_options streams_settings(enum stream_number stream, uint32_t version);

/* Unless it exists. */
void streams_create(struct client *client, enum stream_number stream);
void streams_configure(struct client *client, enum stream_number stream);
void streams_drop(struct client *client, enum stream_number stream);

/* Returns as the library does. Of `put`, the size, count, headers, is_async and is_draft apply. */
int streams_append_as(struct client *client, enum stream_number stream, const struct put *put);
void streams_trim_all(struct client *client, enum stream_number stream);

/* Each makes a random call of its kind. */
void streams_append(struct client *client, enum stream_number stream);
void streams_delete(struct client *client, enum stream_number stream);
void streams_trim(struct client *client, enum stream_number stream);

/* Not for a stream that others append to. */
void streams_advance(struct client *client, enum stream_number stream);

/* A random one that is present, or NULL. */
struct entry *streams_pick(struct client *client, enum stream_number stream);

rlq_stream_stats streams_stat(struct client *client, enum stream_number stream);

/* Requires that it shows only what the oracle allows, and records what it shows as durable. */
void streams_audit(struct client *client, enum stream_number stream);

#endif

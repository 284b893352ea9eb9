/* Calls on groups, each recorded in the oracle, and the check that a recovery has restored them. */
#ifndef TESTS_POWER_GROUPS_H
#define TESTS_POWER_GROUPS_H

#include "tests/power/client.h"

/* The dead-letter queue of the groups that have one. Nothing is taken from it. */
#define LETTERS_NAME "letters"

/* A group's version is what its max_backoff_ns has over BACKOFF_NS. */
rlq_group_options groups_settings(enum stream_number stream, enum group_number group,
                                  uint32_t version);

/* Unless it exists. */
void groups_create(struct client *client, enum stream_number stream, enum group_number group);
void groups_configure(struct client *client, enum stream_number stream, enum group_number group);
void groups_drop(struct client *client, enum stream_number stream, enum group_number group);

/* Each makes a random call of its kind, if it finds something to make it on. */
void groups_seek(struct client *client, enum stream_number stream, enum group_number group);
void groups_take(struct client *client, enum stream_number stream, enum group_number group);
void groups_settle_or_claim(struct client *client, enum stream_number stream,
                            enum group_number group);
void groups_change_consumer(struct client *client, enum stream_number stream,
                            enum group_number group);

/* Requires that it is one of consumer_names, and returns which. */
uint32_t groups_consumer_number(const char *name);

/* Its state, consumer and attempts. */
outcomes groups_outcome_of(const rlq_pending *pending);

/* As streams_audit(), for every group, once the streams have had theirs. */
void groups_audit(struct client *client);

#endif

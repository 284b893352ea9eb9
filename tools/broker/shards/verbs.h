/* What each verb of ringlane shards asks of the shards, and what it makes of their replies. */
#ifndef SHARDS_VERBS_H
#define SHARDS_VERBS_H

#include "shards/client.h"

/* As ringlane's. */
enum shards_status {
    SHARDS_OK,
    SHARDS_FAILED,
    SHARDS_USAGE,
    SHARDS_MISSING,
};

/* SHARD:NUMBER, since a number is unique only within one shard. */
struct shard_id {
    size_t shard; /* Among the link's targets. */
    const char *number;
};

struct shard_job {
    const struct link_config *link;
    struct shard_access access;
    const char *queue;  /* NULL for each target's own. */
    const char *states; /* Valid for parse_states(); NULL for the verb's default. */
    uint64_t count;
    const struct shard_id *ids;
    size_t id_count;

    /* Each fault is said as it is met, and kept here as {"shard","message"}. */
    json_t *faults;
    enum shards_status status;
};

/* Each returns what --json prints, with whatever the shards that did answer gave. */
json_t *shards_stat(struct shard_job *job);
json_t *shards_browse(struct shard_job *job);
json_t *shards_peek(struct shard_job *job);
json_t *shards_delete(struct shard_job *job);

/* With no ids, all that are in the job's states. */
json_t *shards_kick(struct shard_job *job);

#endif

/* Calls on the HTTP API of several shards at once. */
#ifndef SHARDS_CLIENT_H
#define SHARDS_CLIENT_H

#include "links/links.h"

#include <event2/http.h>
#include <jansson.h>

struct shard_access {
    const char *user;
    const char *password;
    const char *ca_path; /* NULL for the system's authorities. */
    int64_t timeout_ns;
};

struct shard_call {
    const struct target_config *target;
    enum evhttp_cmd_type method;
    char *uri; /* NULL if the shard is not to be called. */

    int status;      /* HTTP's; 0 if there was no answer. */
    json_t *reply;   /* An object, which is the caller's; or NULL, and then there is a fault. */
    char fault[512]; /* It may hold any bytes of the far side's. */
};

/* Returns once each call has its outcome, or the time is up. */
void shards_call(const struct shard_access *access, struct shard_call *calls, size_t count);

#endif

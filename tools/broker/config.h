/* The configuration file, which docs/broker.md describes. Faults are reported with their line. */
#ifndef BROKER_CONFIG_H
#define BROKER_CONFIG_H

#include "protocol.h"
#include "users.h"

#include <stdint.h>

#define DEFAULT_VHOST "/"

struct vhost_config {
    char *name;
    char *store_path; /* NULL for the default store. */
    long database;    /* Its number for Redis clients; -1 if it has none. */
    struct string_list memory_streams;
};

struct limits {
    uint64_t max_connections;
    uint64_t max_channels; /* Of one connection, as are the rest. */
    uint64_t max_message_bytes;
    uint64_t max_unread_bytes;
    int64_t login_timeout_ns;
};

struct config {
    struct string_list addresses[PROTOCOLS]; /* None for the default; see address.h. */
    struct string_list http_hosts;           /* Patterns. */
    char *certificate_path;
    char *key_path;
    struct limits limits;
    bool traces_bodies;
    struct vhost_config *vhosts;
    size_t vhost_count;
    struct link_config *links; /* See links/links.h. */
    size_t link_count;
};

/* A NULL path gives the defaults. After a failure there is nothing to free. */
bool config_read(const char *path, struct config *config, struct users *users);

void config_free(struct config *config);

#endif

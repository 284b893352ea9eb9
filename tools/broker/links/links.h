/* Links: queues that this broker pushes to others, or pulls from them. See docs/links.md. */
#ifndef LINKS_LINKS_H
#define LINKS_LINKS_H

#include "string_list.h"

#include <stdint.h>

struct broker;

/* As configured: config.links, and config.link_count ----------------------------- */

/* One far side. A link with several is sharded. */
struct target_config {
    char *name;
    struct string_list addresses; /* For endpoint_parse(). There is at least one. */
    char *http_address;           /* Likewise, of its HTTP API; or NULL. */
    char *queue;                  /* Its queue; NULL if the link pushes to an exchange. */
};

struct link_config {
    char *name;
    bool is_pull;
    char *vhost; /* The local one, which exists. */
    char *queue; /* The local one. */

    char *remote_vhost;
    char *exchange;    /* NULL unless it pushes to one. */
    char *routing_key; /* NULL for each message's own. */
    char *user;
    char *password;
    char *ca_path; /* NULL for the system's authorities. */

    uint32_t window;
    uint16_t heartbeat_s;
    bool deduplicates;

    struct target_config *targets;
    size_t target_count;
};

/* As running -------------------------------------------------------------------- */

enum link_state {
    LINK_DOWN,       /* It waits to connect again. */
    LINK_CONNECTING, /* From looking up the name to logging in. */
    LINK_UP,
    LINK_BLOCKED, /* Connected, but the receiving end is full or has refused a message. */
    LINK_STATES
};

static inline const char *link_state_name(enum link_state state)
{
    static const char *const names[LINK_STATES] = {"down", "connecting", "up", "blocked"};
    return names[state];
}

/* One target of one link. The totals are since the broker started. */
struct link_status {
    const struct link_config *link;
    const struct target_config *target;
    enum link_state state;
    const char *address;  /* The one that it uses, or tries next. */
    char last_error[512]; /* "" if there has been none. It may hold any bytes of the far side's. */
    int64_t last_error_at_s; /* Since 1970. */

    uint64_t pending; /* Messages that it has in hand, and has yet to ack at their source. */
    uint64_t total_forwarded; /* Acked at their source. */
    uint64_t total_bytes;     /* Of their bodies. */
    uint64_t total_refused;   /* Nacks and returns. */
    uint64_t total_resent;    /* After those, or after a lost connection. */
    uint64_t total_connects;  /* That came up. */
    uint64_t total_failures;  /* Connections that were lost, or never came up. */
};

/* Each target of each link, in the order of the configuration; NULL past the last. */
const struct link_status *links_status(const struct broker *broker, size_t index);

/* After vhosts_open(). A failure has been reported, and needs links_close() too. */
bool links_open(struct broker *broker);
void links_close(struct broker *broker);

#endif

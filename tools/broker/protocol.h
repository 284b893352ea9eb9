/* What the broker asks of each wire protocol. No call is made from within another. */
#ifndef BROKER_PROTOCOL_H
#define BROKER_PROTOCOL_H

struct connection;
struct vhost;

enum protocol_id {
    PROTOCOL_AMQP,
    PROTOCOL_RESP,
    PROTOCOL_HTTP, /* libevent has its sockets: see http/http.h. */
    PROTOCOLS
};

struct protocol {
    const char *name; /* Of its flag and its setting. */
    const char *default_port;

    /* Sent, if not NULL, to a client that is one too many. */
    const char *busy_reply;

    /*
     * For each virtual host, before any client comes and after all have gone, unless the protocol
     * is off. `attach` sets the protocol's vhost->state, or returns a library call's error.
     */
    int (*attach)(struct vhost *vhost);
    void (*detach)(struct vhost *vhost);

    /* Returns the session, which the other calls are given. */
    void *(*open)(struct connection *connection);

    /* Consumes what it can of the input. Also follows connection_read_again(). */
    void (*read)(void *session);

    /* The connection was congested, and no longer is. */
    void (*drained)(void *session);

    /* The broker is about to close the connection; the protocol may tell the client why. */
    void (*dismiss)(void *session, const char *reason);

    /* Gives back what the session holds, and frees it. It can write no more. */
    void (*close)(void *session);
};

extern const struct protocol amqp_protocol;
extern const struct protocol resp_protocol;
extern const struct protocol http_protocol;
extern const struct protocol *const protocols[PROTOCOLS];

#endif

/*
 * A virtual host's open handles, by name, and the clients that wait on them.
 *
 * A key stands for a name, whatever has that name just now: its handles are opened when they are
 * needed, and closed once what they refer to is dropped. One that nobody waits on is forgotten when
 * it has been idle for a moment, or when many others have been used since.
 */
#ifndef BROKER_RESP_KEYS_H
#define BROKER_RESP_KEYS_H

#include "vhost.h"
#include "words.h"

#include <ringlane/group.h>
#include <uthash.h>

enum need {
    NEED_ENTRY,   /* In a stream. It is there for every waiter. */
    NEED_MESSAGE, /* From a queue or a group. The waiters take turns. */
    NEED_ROOM,
    NEEDS
};

struct waiter {
    /* Returns whether it still wants its turn. It may remove itself from the key, but no other. */
    bool (*retry)(struct waiter *waiter);
    void *context;
    struct key *key;
    enum need need;
    TAILQ_ENTRY(waiter) link;
    SLIST_ENTRY(waiter) sibling; /* For its owner. */
};

struct key {
    /* At most one of these is set. */
    rlq_stream *stream;
    rlq_queue *queue;
    rlq_group *group;
    bool is_durable; /* Not for a group. */

    /* The rest is keys.c's. */
    struct keys *keys;
    rlq_stream *reader; /* `stream` reads only to be told of new entries. */
    TAILQ_HEAD(waiters, waiter) waiters[NEEDS];
    size_t waiter_count;
    struct watch watch;
    struct task serving;
    uint64_t used_at_tick;
    TAILQ_ENTRY(key) link;
    UT_hash_handle hh;
    const char *group_name; /* NULL, or it follows the stream's. */
    char name[];
};

int keys_attach(struct vhost *vhost);
void keys_detach(struct vhost *vhost);

/*
 * Sets *out, with a handle if there is such a stream, queue or group. `group` may be NULL. The key
 * lasts to the end of the turn, or until a hundred others have been opened. Returns 0 or an error.
 */
int key_open(struct vhost *vhost, const char *name, const char *group, struct key **out);

/* Before a drop, which is quickest and frees the most with no handle open. */
void keys_let_go(struct vhost *vhost, const char *name);

/* For a key that has no handle. These return a library call's result. */
int key_create_stream(struct key *key);
int key_create_queue(struct key *key);

/* A handle on the key's stream that the caller may seek. */
int key_reader(struct key *key, rlq_stream **out);

/* Set all but the links first. Returns false, and does nothing, if that context waits already. */
bool key_add_waiter(struct waiter *waiter);
void key_remove_waiter(struct waiter *waiter);

#endif

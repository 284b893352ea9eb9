/*
 * Messages as jobs: leases that run out, retries, dead letters, and calls by id.
 *
 *                put, delay over            take               ack
 *     delayed ---------------------> ready -------> taken --------------> gone
 *        ^                           ^   ^           | | |
 *        |                      kick |   +-----------+ | | release, ttr, death
 *        |                        buried <-------------+ | bury, given up
 *        +-----------------------------------------------+ fail, release with a delay
 *
 * Attempts are counted at delivery. A message whose lease ends without an ack on its last attempt
 * is given up. That makes it a dead letter, as does rlq_reject(), the end of its ttl, or an
 * overflow of max_ready. It goes to the queue's dead-letter queue, or to each queue that its
 * dead-letter exchange routes it to, as a new message that says why.
 *
 * So that a cycle ends, a dead letter passes over any queue that it has died in since it was last
 * rejected, and goes nowhere after 64 such deaths. One that sends it to several queues counts 6
 * more for each doubling of their number. A rejected one may go anywhere.
 *
 * With nowhere to go it is buried, but it is discarded and counted if:
 *   - it was rejected;
 *   - it expired or overflowed, and the queue has no dead-letter setting; or
 *   - the queue has RLQ_QUEUE_DISCARD_UNROUTED.
 *
 * It is always buried if one of its queues is full, or if all of them refuse it. When there are
 * several, it is buried first and removed with the last copy, so a crash in between leaves it
 * buried and in some of them.
 *
 * When a handle loses a lease while it holds others (by its death, its close, the ttr or
 * rlq_release_all()), any of the messages may be the cause. Each becomes a suspect and is not given
 * up yet. A suspect is delivered in a batch of its own, and from its last attempt on, only to a
 * handle that has no other lease. A release, fail or bury of that message alone clears it. Handles
 * that ack as they take ignore all this.
 *
 * Every call that settles a lease returns as rlq_release() does.
 */
#ifndef RINGLANE_JOBS_H
#define RINGLANE_JOBS_H

#include <ringlane/ringlane.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A longer reason is cut to this, between UTF-8 characters. */
#define RLQ_MAX_REASON_BYTES 1024

/* Leases ------------------------------------------------------------------ */

/**
 * Give the handle's later takes and touches a ttr of its own, which applies unless the queue's is
 * shorter; 0 removes it. Any client ends such a lease, so it runs out even if this process is
 * stopped. Not for a handle with RLQ_QUEUE_AUTO_ACK or RLQ_QUEUE_FORWARDER.
 */
RLQ_API int rlq_set_ttr(rlq_queue *queue, int64_t ttr_ns);

/** The ttr that a take would get now, in nanoseconds; 0 for none, or for a bad handle. */
RLQ_API int64_t rlq_ttr(rlq_queue *queue);

/**
 * Start the lease's ttr again. This never shortens it. A lease that was taken with no ttr stays so,
 * and one whose handle has none any more gets RLQ_MAX_TTR_NS.
 *
 * Returns 0, or:
 *   -EINVAL     this handle does not hold the message
 *   -ETIMEDOUT  the lease is lost. The bytes stay valid until it is settled.
 */
RLQ_API int rlq_touch(rlq_queue *queue, const rlq_message *message);

/**
 * End the queue's overdue leases, and then ask whether this one is still held. It is left as it is.
 *
 * Returns as rlq_touch() does, or -EIDRM if the queue was dropped.
 */
RLQ_API int rlq_check_lease(rlq_queue *queue, const rlq_message *message);

/** As rlq_release(), but the message is delayed first. A delay ends when the ttl does. */
RLQ_API int rlq_release_after(rlq_queue *queue, const rlq_message *message, int64_t delay_ns);

/** Release every message that the handle holds, and let go of those that it has lost. */
RLQ_API int rlq_release_all(rlq_queue *queue);

/**
 * Report that the work failed. The message keeps `reason`, which may be NULL, and
 * is tried again after the queue's back-off, or given up. In a store too full to
 * delay or bury it, it goes to the end of its lane, while there is room for that.
 */
RLQ_API int rlq_fail(rlq_queue *queue, const rlq_message *message, const char *reason);

/** Set the message aside until it is kicked, moved or deleted. `reason` may be NULL. */
RLQ_API int rlq_bury(rlq_queue *queue, const rlq_message *message, const char *reason);

/** Make the message a dead letter now, whatever attempts it has left. `reason` may be NULL. */
RLQ_API int rlq_reject(rlq_queue *queue, const rlq_message *message, const char *reason);

/**
 * Ack `message` and put a new one, both or neither. So a pipeline within one store
 * passes each message on exactly once, whoever is killed. The handles must come from
 * one store handle, and may be the same. `data` may point into the message. If the
 * new message is a duplicate, this is just an ack. In the same queue, it takes the place of the old
 * one under max_messages.
 *
 * Returns as rlq_ack() does, having put nothing; or as rlq_put() does, and then, unless that is
 * -EIO, the lease is still held.
 */
RLQ_API int rlq_ack_and_put(rlq_queue *queue, const rlq_message *message, rlq_queue *target,
                            const void *data, size_t size, const rlq_put_options *options);

/**
 * For a handle with RLQ_QUEUE_FORWARDER: lease what is ready, with no wait, and then call `visit`
 * with each message in the order in which to pass them on. It takes up to `wanted`, but more rather
 * than leave some of a lane's redeliveries behind, as far as max_leases allows. Once its messages
 * pin half of the queue's share of memory, it takes only those, whatever a higher lane has. In a
 * durable queue it puts them in order by lane and id. `visit` may settle its message.
 *
 * Crash: a forwarder that starts once this process has gone gets each lane in the same order, if
 *        nothing else takes from the queue. A memory queue may lose it to a death inside this call.
 *        In a durable one, a message that was delayed or kicked goes back to the place of its id.
 *
 * Returns 0 if it took any, or as rlq_take() does.
 */
RLQ_API int rlq_take_in_order(rlq_queue *queue, size_t wanted,
                              void (*visit)(const rlq_message *message, void *context),
                              void *context);

/* Consumers --------------------------------------------------------------- */

/**
 * Make the handle a consumer, as its first take does unless it has RLQ_QUEUE_GETTER. It stays one
 * until rlq_stop_consuming(), its close or its death.
 *
 * `window` is a promise to take what is ready, without delay, whenever the handle holds fewer than
 * that many messages. So far it "has room", for max_ready and RLQ_AT_ONCE. Call again to change the
 * window, which costs one store. Any handle also has room for what it is waiting for in a take.
 *
 * Returns 0, or -EBUSY if another handle is the queue's exclusive consumer.
 */
RLQ_API int rlq_consume(rlq_queue *queue, uint32_t window);

/**
 * As rlq_consume(), and for as long as the handle is a consumer, no other can become one, in any
 * process. Getters may still take. The handle may be a consumer already.
 *
 * Crash: the next to ask is let in, perhaps before this one's leases have come back. A process that
 *        is only stopped keeps its place.
 *
 * Returns 0, or changes nothing and returns -EBUSY: the queue has another consumer.
 */
RLQ_API int rlq_consume_exclusively(rlq_queue *queue, uint32_t window);

/**
 * Make the handle a consumer in the place of `predecessor`: with its window, and exclusive if that
 * was. No rival gets in between. The predecessor is then as after rlq_stop_consuming(). Both must
 * be on one queue, from one store handle, and only the predecessor may be a consumer, or it returns
 * -EINVAL.
 */
RLQ_API int rlq_consume_instead(rlq_queue *queue, rlq_queue *predecessor);

/**
 * The handle is a getter from now on, and keeps its leases. If it was the last consumer of a queue
 * with RLQ_QUEUE_AUTO_DELETE, that has been dropped by the time the call returns.
 */
RLQ_API int rlq_stop_consuming(rlq_queue *queue);

/** Start the queue's max_unused_ns again. Opening a handle does not. */
RLQ_API int rlq_renew(rlq_queue *queue);

/* What a message carries -------------------------------------------------- */

/** One state, or several joined by `|`. */
enum rlq_state {
    RLQ_READY = 1 << 0,
    RLQ_TAKEN = 1 << 1,
    RLQ_DELAYED = 1 << 2,
    RLQ_BURIED = 1 << 3,
};

/** The latest thing to go wrong with a message. A plain release is not one. */
enum rlq_cause {
    RLQ_CAUSE_NONE,
    RLQ_CAUSE_FAILED,     /**< rlq_fail() */
    RLQ_CAUSE_BURIED,     /**< rlq_bury() */
    RLQ_CAUSE_RELEASED,   /**< It was released on its last attempt. */
    RLQ_CAUSE_TIMED_OUT,  /**< Its ttr passed. */
    RLQ_CAUSE_ABANDONED,  /**< Its handle died or was closed. */
    RLQ_CAUSE_EXPIRED,    /**< Its ttl passed. */
    RLQ_CAUSE_REJECTED,   /**< rlq_reject() */
    RLQ_CAUSE_OVERFLOWED, /**< Its queue was at max_ready or max_ready_bytes. */
};

/** A message's headers, for rlq_header_next() and rlq_header_find(). */
typedef struct rlq_headers {
    const void *data;
    size_t size;
} rlq_headers;

/** A dead letter's history, for rlq_death_next(). It counts as headers; the oldest part may not
 * fit. */
typedef struct rlq_deaths {
    const void *data;
    size_t size;
} rlq_deaths;

/** The times that a message died in one queue in one way: rejected, expired, overflowed or given
 * up. */
typedef struct rlq_death {
    const char *queue;
    uint64_t count;
    uint32_t cause;    /**< enum rlq_cause */
    uint32_t is_first; /**< The message's first death was one of these. */

    /* As at the first of them. */
    int64_t at_ns;           /**< Since 1970. */
    const char *exchange;    /**< "" if it was put straight in a queue, */
    const char *routing_key; /**< and then this is that queue's name. */
} rlq_death;

/** Times are in nanoseconds since 1970, and 0 where there is none. */
typedef struct rlq_details {
    uint32_t struct_size;
    uint32_t state; /**< enum rlq_state */
    const void *data;
    size_t size;
    uint64_t id;
    uint32_t attempts; /**< Deliveries so far, counting one that is taken now. */
    uint32_t priority; /**< Its lane. */
    rlq_headers headers;

    /**
     * Up to 10 ms early; or up to 1 s for the first 127 puts after a pause in a flood of millions a
     * second. A message keeps it when it is moved or dead-lettered.
     */
    int64_t put_at_ns;
    int64_t due_at_ns;     /**< When a delayed message is ready, or a taken one's ttr passes. */
    int64_t expires_at_ns; /**< When its ttl passes. */

    uint32_t holder; /**< Of a taken message: see rlq_list_holders(). */
    uint32_t cause;  /**< enum rlq_cause */
    /** From the latest rlq_fail(), rlq_bury() or rlq_reject(); never NULL. */
    const char *reason;

    /* For a dead letter: where it first died. Otherwise "" and 0. */
    const char *origin;
    uint64_t origin_id;
    uint32_t origin_attempts;

    /** What it was put with, which is above its lane if the queue has too few. */
    uint32_t put_priority;

    /*
     * From rlq_publish(), or from the latest dead-letter exchange to route it. Otherwise "", but
     * RLQ_QUEUE_DEAD_LETTER_BY_KEY leaves a key with no exchange.
     */
    const char *exchange;
    const char *routing_key;

    rlq_deaths deaths; /**< The latest first. Its size is 0 unless this is a dead letter. */
} rlq_details;

/**
 * Describe a message that the handle has taken. Set out->struct_size first.
 *
 * Ownership: the pointers are valid for as long as message->data is.
 */
RLQ_API int rlq_inspect(rlq_queue *queue, const rlq_message *message, rlq_details *out);

/** Read the first header and remove it from `headers`. Returns 0, or -ENOENT at the end. */
RLQ_API int rlq_header_next(rlq_headers *headers, rlq_header *out);

/** Read the first header called `name`. Returns 0, or -ENOENT. */
RLQ_API int rlq_header_find(const rlq_headers *headers, const char *name, rlq_header *out);

/** Read the first death and remove it from `deaths`. Returns 0, or -ENOENT at the end. */
RLQ_API int rlq_death_next(rlq_deaths *deaths, rlq_death *out);

/* One message, by its id -------------------------------------------------- */

/*
 * A delayed or buried message is found in constant time. Any other id, present or not, takes a
 * logarithmic search, of up to about 100 microseconds. Where delays or retries of varying length
 * have shuffled the ids, it also reads the stretch of the queue in which that id could have landed.
 *
 * Each returns 0, or:
 *   -ENOENT  the queue has no such message
 *   -EBUSY   it is taken, so only its holder can change it (not rlq_peek())
 */

/**
 * Copy a message in any state, and leave it as it is. Set out->struct_size first.
 *
 * Ownership: the pointers are valid until the handle's next peek or browse.
 */
RLQ_API int rlq_peek(rlq_queue *queue, uint64_t id, rlq_details *out);

/** Remove a message. A ready one's memory is free once consumers have passed its place. */
RLQ_API int rlq_delete(rlq_queue *queue, uint64_t id);

/**
 * Make a buried or delayed message ready now, at the end of its lane; or ahead of
 * its undelivered messages if it is a delayed retry. A buried one starts again from
 * attempt 1, with no ttl. Also returns -EALREADY if it is ready, or -ENOSPC.
 */
RLQ_API int rlq_kick(rlq_queue *queue, uint64_t id);

/**
 * Move a message to the end of its lane in another queue of the same store handle.
 * It is ready there, with a new id, at attempt 1, with that queue's ttl and no record
 * of failures. Never waits: also returns -EAGAIN, -EDQUOT or -EMSGSIZE, as rlq_put() does.
 *
 * Crash: the message is in exactly one of the queues.
 */
RLQ_API int rlq_move(rlq_queue *queue, uint64_t id, rlq_queue *target);

/* Many messages, by state ------------------------------------------------- */

/*
 * These go through ready messages as strict priority would deliver them, then taken
 * ones, then delayed ones by when they are due, then buried ones as they were buried.
 * A message that changes state meanwhile may be missed, or met in both states. They
 * end even if producers go on. Whatever its limit, a call on delayed messages looks at every
 * delayed or buried one, and a call on buried messages at every buried one.
 * *count, if not NULL, is set after an error too.
 */

/**
 * Call `visit` with a copy of each message in `states`, and consume none. A non-zero
 * result ends the walk and is returned. `visit` may use any handle but this one.
 */
RLQ_API int rlq_browse(rlq_queue *queue, uint32_t states,
                       int (*visit)(const rlq_details *message, void *context), void *context);

/** Remove the messages in `states`, which cannot include RLQ_TAKEN. */
RLQ_API int rlq_purge(rlq_queue *queue, uint32_t states, uint64_t *count);

/** rlq_kick() up to `limit` messages that are RLQ_BURIED, RLQ_DELAYED or either. */
RLQ_API int rlq_kick_all(rlq_queue *queue, uint32_t states, uint64_t limit, uint64_t *count);

/** rlq_move() up to `limit` messages in `states`, which cannot include RLQ_TAKEN. */
RLQ_API int rlq_move_all(rlq_queue *queue, uint32_t states, uint64_t limit, rlq_queue *target,
                         uint64_t *count);

#ifdef __cplusplus
}
#endif

#endif

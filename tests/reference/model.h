/*
 * What the public headers promise, as plain arrays. The model never calls the library.
 *
 * Where the headers allow several outcomes, or the library picks an id, the model sets
 * `is_open`. compare_all() must then check and adopt the library's choice before the next call.
 * Times are monotonic, and 0 where there is none, unless they are called dates.
 */
#ifndef TESTS_REFERENCE_MODEL_H
#define TESTS_REFERENCE_MODEL_H

#include "ipc/base.h"
#include "tests/reference/content.h"

#include <ringlane/admin.h>

#define QUEUE_COUNT 3
#define KEY_COUNT 6
#define SCHEDULE_COUNT 3
#define MAX_MESSAGES 2048
#define MAX_LEASES 64

#define ALL_STATES (RLQ_READY | RLQ_TAKEN | RLQ_DELAYED | RLQ_BURIED)

/* How far the library's idea of a time may be from the model's. Leases end up to 20 ms late. */
#define TOLERANCE_NS (25 * MILLISECOND)

/* The most that one call takes, with its sleeps. Closer delays may end in either order. */
#define CALL_NS (1500 * MICROSECOND)

/* What a put asks for. */
struct request {
    struct content content;
    uint32_t priority;
    uint32_t key; /* From 1 to KEY_COUNT, or 0 for none. */
    int64_t delay_ns;
    int64_t ttl_ns;
};

struct message {
    struct queue *queue;
    uint64_t id; /* 0 until the library has shown it. */
    struct content content;
    uint32_t priority;
    uint32_t state;
    uint32_t attempts;
    bool is_suspect;
    int64_t put_date_ns;
    int64_t due_ns;
    int64_t expires_ns;

    uint32_t cause;
    const char *reason;
    const struct queue *origin;
    uint64_t origin_id;
    uint32_t origin_attempts;
    uint32_t died_in; /* A bit for each queue. */

    int64_t placed_ns; /* When it entered its state. */
    bool is_recent;    /* It did so in this step. */
    bool is_loose;     /* Its place among the recent ones is the library's choice. */
};

struct schedule {
    bool exists;
    struct request request;
    const char *cron; /* "" for a period. A cron is a period too, but counted in dates. */
    int64_t period_ns;
    int64_t next_ns;
    uint64_t remaining;
    uint64_t fired;
};

struct queue {
    rlq_queue_stats stats; /* The name, the settings and the totals. */
    struct queue *dead_letter;
    struct message *messages[MAX_MESSAGES]; /* In the order of rlq_browse(). */
    size_t count;
    struct {
        uint64_t id;
        int64_t until_ns;
    } keys[KEY_COUNT + 1];
    struct schedule schedules[SCHEDULE_COUNT];
    void *used_ids;    /* A tsearch() tree. */
    bool is_unnoticed; /* Delays have ended here since the library last looked. */
};

struct lease {
    struct message *message; /* NULL once the lease is lost. */
    struct content content;
    bool is_alone;
    rlq_message delivery; /* The library's, kept for the caller. */
};

struct holder {
    struct queue *queue;
    bool is_auto_ack;
    uint32_t max_leases;
    struct lease leases[MAX_LEASES];
    size_t lease_count;
};

#define HOLDER_COUNT (QUEUE_COUNT * 3)

extern struct model {
    struct queue queues[QUEUE_COUNT];
    struct holder holders[HOLDER_COUNT];
    int64_t now_ns;
    int64_t date_offset_ns;
    bool is_open;
} model;

/* model.c: messages, and calls by id. Each int is what the library must return. */

void model_reset(void);
void model_configure(struct queue *queue, const rlq_queue_options *options);
bool model_is_full(const struct queue *queue);
struct message *model_find(const struct queue *queue, uint64_t id);
bool model_ttl_has_passed(const struct message *message);

/* Negative, 0 or positive as `a` is browsed before `b`, in order of arrival, or after it. */
int model_order(const struct message *a, const struct message *b);
void model_place(struct message *message, uint32_t state);
void model_loosen(struct message *message);
void model_remove(struct message *message);

/* Records the library's choice of an id, which must be new. */
void model_name(struct message *message, uint64_t id);

/* Adds a message that has no id yet. */
struct message *model_add(struct queue *queue, const struct request *request);

/* The id that makes a put of `request` a duplicate, or 0. */
uint64_t model_original(const struct queue *queue, const struct request *request);
void model_put(struct queue *queue, const struct request *request, uint64_t new_id);

/* Dead-letters or buries the message. Returns what it has become. */
struct message *model_send_on(struct message *message);
void model_expire(struct message *message);

int model_kick(struct message *message);
int model_move(struct message *message, struct queue *target);

/* model_leases.c */

/* What a take would return, and deliver. Expires the messages in its way. */
int model_next(struct holder *holder, struct message **out);
void model_take(struct holder *holder, struct message *message, const rlq_message *delivery);
int model_touch(struct lease *lease);
int model_ack(struct holder *holder, struct lease *lease);
int model_release(struct holder *holder, struct lease *lease, int64_t delay_ns);
int model_fail(struct holder *holder, struct lease *lease, const char *reason);
int model_bury(struct holder *holder, struct lease *lease, const char *reason);

/* The longest delay after a failure of this attempt. */
int64_t model_backoff_ns(const struct message *message);

/* Ends the leases that `cause` ends: RLQ_CAUSE_TIMED_OUT, _RELEASED or _ABANDONED. */
void model_lose(struct holder *holder, uint32_t cause);

/* model_time.c */

int64_t model_schedule_due_ns(const struct schedule *schedule);

/* The first time from `time_ns` on that is not within TOLERANCE_NS of a deadline. */
int64_t model_clear_time_ns(int64_t time_ns);

/* Whether, at `time_ns`, the order of the library's own work could decide who gets room. */
bool model_is_contested(const struct queue *queue, int64_t time_ns);

/* Whether a schedule is due, and has not fired for want of room. */
bool model_is_behind_schedule(const struct queue *queue);
void model_fire_schedules(struct queue *queue);

/* Ends the leases and delays that are over. Leaves it open which ready messages expire. */
void model_catch_up(void);

/* An overdue message that is first of its lane's redeliveries or of the rest, or NULL. */
struct message *model_expired_head(const struct queue *queue);

/* A recent message that is due too close to an older one for their order to be known, or NULL. */
struct message *model_tied(const struct queue *queue);

#endif

/* Timeouts, wake-ups and cancellation. */
#include "support/suite.h"

#include <sys/resource.h>
#include <sys/time.h>

#define TIMEOUT_NS (30 * MILLISECOND)

static rlq_queue *open_with_one_place(rlq_store *store)
{
    return queue_open_with(store, "jobs", QUEUE_OPTIONS(.max_messages = 1));
}

#define require_timeout(call)                                                                      \
    do {                                                                                           \
        int64_t start_ns = now_ns();                                                               \
        require_error(call, EAGAIN, "");                                                           \
        require_ge(now_ns() - start_ns, TIMEOUT_NS);                                               \
    } while (0)

TEST(waiting, no_wait_ends_before_its_timeout)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = open_with_one_place(store);
    rlq_poller *poller = poller_watching(store, queue_open(store, "idle"), RLQ_POLL_MESSAGE);
    const rlq_put_options *options = PUT_OPTIONS(.timeout_ns = TIMEOUT_NS);
    rlq_message message;
    rlq_draft draft;
    size_t count;

    require_timeout(rlq_take(queue, TIMEOUT_NS, &message));
    require_timeout(rlq_take_batch(queue, TIMEOUT_NS, &message, 1, &count));
    require_timeout(rlq_poller_wait(poller, TIMEOUT_NS, &(rlq_poll_event){0}, 1, &count));

    require_ok(rlq_reserve(queue, SMALL, options, &draft));
    put(queue, 0, SMALL);
    require_timeout(try_put(queue, 0, SMALL, options));
    require_timeout(try_put(queue, 0, LARGE, options));
    require_timeout(rlq_reserve(queue, LARGE, options, &(rlq_draft){0}));
    require_timeout(rlq_commit(queue, &draft));
    require_eq(stats_of(store, "jobs").waiting_producers, 0);
    require_eq(stats_of(store, "jobs").waiting_consumers, 0);
}

/*
 * A sleeper looks for itself every 80 ms, which hides a missing wake-up. So each case
 * wakes a process that has only just gone to sleep, many times over. Without the
 * wake-up every one of them is late; a busy machine makes only a few late.
 */
#define HAND_OFFS 40
#define LATE_NS (50 * MILLISECOND)

/* Each step has its own process's handle on "jobs". */
struct hand_off {
    void (*prepare)(rlq_store *store, rlq_queue *queue);
    void (*wait)(rlq_store *store, rlq_queue *queue);
    void (*wake)(rlq_store *store, rlq_queue *queue);
};

static void require_prompt(const rlq_queue_options *options, struct hand_off steps)
{
    rlq_store *store = store_open(2 * MIB);
    rlq_queue *queue = queue_open_with(store, "jobs", options);
    pid_t waiter = child_fork();
    if (waiter == 0) {
        store = store_open(0);
        for (queue = queue_open(store, "jobs");; steps.wait(store, queue))
            child_stop();
    }
    child_await_stop(waiter);

    int late = 0;
    for (int i = 0; i < HAND_OFFS; i++) {
        if (steps.prepare != NULL)
            steps.prepare(store, queue);
        child_resume(waiter);
        await_sleep(waiter);

        int64_t start_ns = now_ns();
        steps.wake(store, queue);
        child_await_stop(waiter);
        late += now_ns() - start_ns > LATE_NS;
    }
    child_kill(waiter);
    require_le(late, HAND_OFFS / 5);
}

static void take_one(rlq_store *store, rlq_queue *queue)
{
    (void)store;
    rlq_message message = take_within(queue, INT64_MAX);
    require_ok(rlq_ack(queue, &message));
}

static void put_small(rlq_store *store, rlq_queue *queue)
{
    (void)store;
    require_ok(try_put(queue, 0, SMALL, NULL));
}

static void put_large(rlq_store *store, rlq_queue *queue)
{
    (void)store;
    require_ok(try_put(queue, 0, 64 * KIB, NULL));
}

TEST(waiting, a_put_wakes_a_consumer)
{
    require_prompt(QUEUE_OPTIONS(), (struct hand_off){NULL, take_one, put_small});
    require_prompt(QUEUE_OPTIONS(), (struct hand_off){NULL, take_one, put_large});
}

static rlq_queue *holder;
static rlq_message held;

static void hold_one(rlq_store *store, rlq_queue *queue)
{
    put(queue, 0, SMALL);
    holder = queue_open(store, "jobs");
    held = take(holder);
}

static void release_held(rlq_store *store, rlq_queue *queue)
{
    (void)store, (void)queue;
    require_ok(rlq_release(holder, &held));
}

static void close_holder(rlq_store *store, rlq_queue *queue)
{
    (void)store, (void)queue;
    rlq_queue_close(holder);
}

TEST(waiting, a_release_or_a_close_wakes_a_consumer)
{
    require_prompt(QUEUE_OPTIONS(), (struct hand_off){hold_one, take_one, release_held});
    require_prompt(QUEUE_OPTIONS(), (struct hand_off){hold_one, take_one, close_holder});
}

static void fill_small(rlq_store *store, rlq_queue *queue)
{
    (void)store;
    fill(queue, SMALL);
}

static void fill_large(rlq_store *store, rlq_queue *queue)
{
    (void)store;
    fill(queue, 64 * KIB);
}

/* Tops up first: this handle may find room where the other found none. */
static void fill_and_put_small(rlq_store *store, rlq_queue *queue)
{
    fill_small(store, queue);
    put_small(store, queue);
}

static void fill_and_put_large(rlq_store *store, rlq_queue *queue)
{
    fill_large(store, queue);
    put_large(store, queue);
}

static void take_all(rlq_store *store, rlq_queue *queue)
{
    (void)store;
    drain(queue);
}

TEST(waiting, an_ack_wakes_a_producer_at_a_limit)
{
    require_prompt(QUEUE_OPTIONS(.max_messages = 5),
                   (struct hand_off){NULL, fill_and_put_small, take_one});
}

TEST(waiting, acks_wake_a_producer_at_the_share)
{
    require_prompt(QUEUE_OPTIONS(), (struct hand_off){NULL, fill_and_put_small, take_all});
    require_prompt(QUEUE_OPTIONS(), (struct hand_off){NULL, fill_and_put_large, take_all});
}

static void fill_hog(rlq_store *store, rlq_queue *queue)
{
    drain(queue);
    rlq_queue_close(holder);
    holder = queue_open_greedy(store, "hog");
    fill(holder, 64 * KIB);
}

static void drain_hog(rlq_store *store, rlq_queue *queue)
{
    (void)store, (void)queue;
    drain(holder);
}

static void drop_hog(rlq_store *store, rlq_queue *queue)
{
    (void)queue;
    require_ok(rlq_drop(store, "hog"));
}

TEST(waiting, room_in_another_queue_wakes_a_producer_at_the_budget)
{
    require_prompt(QUEUE_OPTIONS(), (struct hand_off){fill_hog, fill_and_put_large, drain_hog});
    require_prompt(QUEUE_OPTIONS(), (struct hand_off){fill_hog, fill_and_put_large, drop_hog});
}

static void raise_budget(rlq_store *store, rlq_queue *queue)
{
    (void)queue;
    require_ok(rlq_set_budget(store, info_of(store).budget_bytes + 256 * KIB));
}

TEST(waiting, raising_the_budget_wakes_a_producer)
{
    /* The budget is synced to the store's directory, and a disk may be slow. */
    fixture.store = path_format("%s/store", fixture.memory_dir.text);
    require_prompt(QUEUE_OPTIONS(), (struct hand_off){NULL, fill_and_put_large, raise_budget});
}

static void wait_for_queue_then_for_drop(rlq_store *store, rlq_queue *queue)
{
    queue = queue_open_with(store, "brief",
                            QUEUE_OPTIONS(.flags = RLQ_QUEUE_EXISTING, .wait_ns = RLQ_FOREVER));
    require_error(rlq_take(queue, RLQ_FOREVER, &(rlq_message){0}), EIDRM, "dropped");
    rlq_queue_close(queue);
}

static void create_then_drop(rlq_store *store, rlq_queue *queue)
{
    queue = queue_open(store, "brief");
    await(stats_of(store, "brief").waiting_consumers == 1);
    require_ok(rlq_drop(store, "brief"));
    rlq_queue_close(queue);
}

TEST(waiting, creating_and_dropping_a_queue_wake_those_who_wait_for_it)
{
    require_prompt(QUEUE_OPTIONS(),
                   (struct hand_off){NULL, wait_for_queue_then_for_drop, create_then_drop});
}

static void poll_for(rlq_store *store, rlq_queue *queue, uint32_t events)
{
    static rlq_poller *poller;
    if (poller == NULL)
        poller = poller_watching(store, queue, events);

    /* Room is reported only after a put that failed, and may be a false hope. */
    bool wants_room = events == RLQ_POLL_ROOM;
    if (wants_room)
        fill(queue, SMALL);
    do
        require_ok(rlq_poller_wait(poller, RLQ_FOREVER, &(rlq_poll_event){0}, 1, &(size_t){0}));
    while ((wants_room ? fill(queue, SMALL) : drain(queue)) == 0);
}

static void poll_for_message(rlq_store *store, rlq_queue *queue)
{
    poll_for(store, queue, RLQ_POLL_MESSAGE);
}

static void poll_for_room(rlq_store *store, rlq_queue *queue)
{
    poll_for(store, queue, RLQ_POLL_ROOM);
}

TEST(waiting, a_put_wakes_a_poller)
{
    require_prompt(QUEUE_OPTIONS(), (struct hand_off){NULL, poll_for_message, put_small});
}

TEST(waiting, an_ack_wakes_a_poller)
{
    require_prompt(QUEUE_OPTIONS(.max_messages = 5),
                   (struct hand_off){NULL, poll_for_room, take_one});
}

/* Both sides sleep for every message, so a race between sleeping and waking has many chances. */
TEST(waiting, no_wake_up_is_lost_in_a_long_exchange)
{
    enum {
        MESSAGES = 30000
    };
    const rlq_queue_options *options = QUEUE_OPTIONS(.flags = RLQ_QUEUE_NO_SPIN, .max_messages = 1);
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", options);
    pid_t producer = child_fork();
    if (producer == 0) {
        queue = queue_open_with(store_open(0), "jobs", options);
        for (int i = 0; i < MESSAGES; i++)
            put_small(NULL, queue);
        _exit(0);
    }

    int late = 0;
    for (int i = 0; i < MESSAGES; i++) {
        int64_t start_ns = now_ns();
        take_one(NULL, queue);
        late += now_ns() - start_ns > 75 * MILLISECOND;
        require_le(late, 5);
    }
    child_join(producer);
}

/* Each of several waiters takes one step and leaves, so none can stand in for another. */
static void require_all_prompt(bool consumers)
{
    enum {
        WAITERS = 4,
        ROUNDS = 15
    };
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open_with(store, "jobs", QUEUE_OPTIONS(.max_messages = WAITERS));
    struct iovec empty_bodies[WAITERS] = {{NULL, 0}};
    rlq_message messages[WAITERS];
    if (!consumers)
        fill(queue, SMALL);

    int late = 0;
    for (int round = 0; round < ROUNDS; round++) {
        pid_t waiters[WAITERS];
        for (size_t i = 0; i < WAITERS; i++) {
            if ((waiters[i] = child_fork()) == 0) {
                queue = jobs_open();
                child_stop();
                (consumers ? take_one : put_small)(NULL, queue);
                child_stop();
                _exit(0);
            }
        }
        children_start(waiters, WAITERS);
        for (size_t i = 0; i < WAITERS; i++)
            await_sleep(waiters[i]);

        int64_t start_ns = now_ns();
        if (consumers) {
            require_ok(rlq_put_batch(queue, empty_bodies, WAITERS, NO_WAIT, NULL));
        } else {
            require_ok(rlq_take_batch(queue, 0, messages, WAITERS, &(size_t){0}));
            require_ok(rlq_ack_batch(queue, messages, WAITERS));
        }
        children_start(waiters, WAITERS);
        late += now_ns() - start_ns > LATE_NS;
        children_join(waiters, WAITERS);
    }
    require_le(late, ROUNDS / 3);
}

TEST(waiting, a_batch_of_puts_wakes_as_many_consumers)
{
    require_all_prompt(true);
}

TEST(waiting, a_batch_of_acks_wakes_as_many_producers)
{
    require_all_prompt(false);
}

TEST(waiting, a_drop_ends_every_producers_wait)
{
    rlq_store *store = store_open(0);
    put(open_with_one_place(store), 0, SMALL);
    pid_t producers[4];
    for (size_t i = 0; i < COUNT_OF(producers); i++) {
        if ((producers[i] = child_fork()) == 0) {
            require_error(try_put(jobs_open(), 0, i % 2 ? SMALL : LARGE, NULL), EIDRM, "dropped");
            _exit(0);
        }
    }
    await(stats_of(store, "jobs").waiting_producers == COUNT_OF(producers));
    require_ok(rlq_drop(store, "jobs"));
    children_join(producers, COUNT_OF(producers));
}

TEST(waiting, a_cancel_with_no_wait_ends_the_next_wait_alone)
{
    rlq_queue *queue = open_with_one_place(store_open(0));
    rlq_message message;
    rlq_cancel(queue);
    rlq_cancel(queue);
    put(queue, 0, SMALL);
    consume_all(queue, 1, SMALL);
    require_error(rlq_take(queue, RLQ_FOREVER, &message), ECANCELED, "cancelled");
    require_timeout(rlq_take(queue, TIMEOUT_NS, &message));

    put(queue, 0, SMALL);
    rlq_cancel(queue);
    require_error(try_put(queue, 1, LARGE, NULL), ECANCELED, "cancelled");
    consume_all(queue, 1, SMALL);
}

static rlq_queue *_Atomic queue_to_cancel;
static rlq_poller *_Atomic poller_to_cancel;

static void cancel_on_signal(int signal_number)
{
    (void)signal_number;
    rlq_cancel(queue_to_cancel);
    rlq_poller_cancel(poller_to_cancel);
}

/* In a child, which has a single thread for the signal to interrupt. */
static pid_t fork_with_ticking_signal(void)
{
    pid_t child = child_fork();
    if (child == 0) {
        struct sigaction action = {.sa_handler = cancel_on_signal};
        struct timeval period = {.tv_usec = 2000};
        require_system(sigaction(SIGALRM, &action, NULL));
        require_system(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL));
    }
    return child;
}

TEST(waiting, a_signal_ends_a_wait_only_if_its_handler_cancels)
{
    pid_t child = fork_with_ticking_signal();
    if (child == 0) {
        rlq_store *store = store_open(0);
        rlq_queue *queue = open_with_one_place(store);
        rlq_poller *poller = poller_watching(store, queue_open(store, "idle"), RLQ_POLL_MESSAGE);
        rlq_message message;
        rlq_poll_event event;
        size_t count;
        require_timeout(rlq_take(queue, TIMEOUT_NS, &message));
        require_timeout(rlq_poller_wait(poller, TIMEOUT_NS, &event, 1, &count));

        queue_to_cancel = queue;
        poller_to_cancel = poller;
        for (int i = 0; i < 10; i++) {
            require_error(rlq_take(queue, RLQ_FOREVER, &message), ECANCELED, "cancelled");
            require_error(rlq_poller_wait(poller, RLQ_FOREVER, &event, 1, &count), ECANCELED, "");
            put(queue, 0, SMALL);
            require_error(try_put(queue, 1, SMALL, NULL), ECANCELED, "cancelled");
            consume_all(queue, 1, SMALL);
        }
        _exit(0);
    }
    child_join(child);
}

static long sleeps_during_a_wait(const rlq_queue_options *options)
{
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", options);
    struct rusage before;
    struct rusage after;
    require_system(getrusage(RUSAGE_THREAD, &before));
    for (int i = 0; i < 20; i++)
        require_error(rlq_take(queue, 5 * MILLISECOND, &(rlq_message){0}), EAGAIN, "");
    require_system(getrusage(RUSAGE_THREAD, &after));
    return after.ru_nvcsw - before.ru_nvcsw;
}

TEST(waiting, the_spin_options_decide_whether_a_wait_sleeps)
{
    require_ge(sleeps_during_a_wait(QUEUE_OPTIONS()), 10);
    require_ge(sleeps_during_a_wait(QUEUE_OPTIONS(.flags = RLQ_QUEUE_NO_SPIN)), 10);
    require_le(sleeps_during_a_wait(QUEUE_OPTIONS(.spin_ns = SECOND)), 3);
    require_le(sleeps_during_a_wait(QUEUE_OPTIONS(.spin_ns = RLQ_FOREVER)), 3);
}

TEST(waiting, a_consumer_that_only_spins_notices_a_death)
{
    rlq_queue *queue =
        queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.spin_ns = RLQ_FOREVER));
    put(queue, 0, SMALL);
    child_kill(child_holding(1));
    require_eq(take_within(queue, RECOVERY_NS).attempt, 2);
}

TEST(waiting, a_waiting_producer_gets_the_room_of_a_dead_ones_draft)
{
    rlq_queue *queue = queue_open(store_open(4 * MIB), "jobs");
    pid_t child = child_fork();
    if (child == 0) {
        draft_of(jobs_open(), 0, 2 * MIB);
        child_stop();
        _exit(0);
    }
    child_await_stop(child);
    require_eq(fill(queue, 2 * MIB), 0);
    child_kill(child);
    require_ok(try_put(queue, 0, 2 * MIB, PUT_OPTIONS(.timeout_ns = RECOVERY_NS)));
}

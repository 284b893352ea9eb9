/* The racers, and the ledger of fates. */
#include "race.h"

enum {
    MESSAGES = SANITIZED ? 6000 : 15000,
    MAX_BYTES = 4000,
    BATCH = 8,
    BACKLOG = 32 /* Short, so that the racers meet on the same messages. */
};

/* Shared, and used relaxed, so that it lends the library no ordering that it lacks. */
static struct race {
    rlq_store *store; /* NULL if each racer attaches for itself. */
    int64_t ttr_ns;
    uint64_t seed;
    _Atomic uint64_t put_count;
    _Atomic uint64_t ids[MESSAGES];
    _Atomic uint32_t fates[MESSAGES];
} * race;

struct racer {
    void (*step)(struct racer *racer);
    uint64_t random;
    rlq_queue *queue;
    rlq_queue *moved;
};

static uint64_t roll(struct racer *racer, uint64_t bound)
{
    return random_below(&racer->random, bound);
}

static void record_fate(uint64_t tag)
{
    require_eq(atomic_fetch_add_explicit(&race->fates[tag], 1, memory_order_relaxed), 0);
}

static int64_t sometimes_a_moment(struct racer *racer)
{
    return roll(racer, 4) == 0 ? 1 + (int64_t)roll(racer, 200 * MICROSECOND) : 0;
}

static void produce(struct racer *racer)
{
    uint64_t tag = load_relaxed(&race->put_count);
    uint64_t id;
    require_ok(try_put(
        racer->queue, tag, random_size(&racer->random, MAX_BYTES),
        PUT_OPTIONS(.timeout_ns = PATIENCE_NS, .ids = &id, .priority = (uint32_t)roll(racer, 2),
                    .delay_ns = sometimes_a_moment(racer), .ttl_ns = sometimes_a_moment(racer))));
    store_relaxed(&race->ids[tag], id);
    store_relaxed(&race->put_count, tag + 1);
}

static void settle_at_random(struct racer *racer, const rlq_message *message)
{
    uint64_t tag = tag_of(message);
    static const enum settlement setbacks[] = {BY_RELEASE, BY_FAIL, BY_BURY};
    uint64_t way = roll(racer, 2 * COUNT_OF(setbacks));
    bool is_ack = way >= COUNT_OF(setbacks);
    int rc = is_ack ? rlq_ack(racer->queue, message) : settle(racer->queue, message, setbacks[way]);
    if (rc == -ETIMEDOUT && race->ttr_ns != 0)
        return;
    require_ok(rc);
    if (is_ack)
        record_fate(tag);
}

static void take_up_to(struct racer *racer, size_t capacity)
{
    rlq_message held[BATCH];
    size_t count = 1;
    int rc = capacity == 1 ? rlq_take(racer->queue, MILLISECOND, held)
                           : rlq_take_batch(racer->queue, MILLISECOND, held, capacity, &count);
    if (rc == -EAGAIN)
        return;
    require_ok(rc);
    if (race->ttr_ns != 0 && roll(racer, 50) == 0)
        sleep_ns(race->ttr_ns + (int64_t)roll(racer, 20 * MILLISECOND));
    for (size_t i = 0; i < count; i++)
        settle_at_random(racer, &held[i]);
}

static void take_one(struct racer *racer)
{
    take_up_to(racer, 1);
}

static void take_several(struct racer *racer)
{
    take_up_to(racer, BATCH);
}

static int check_copy(const rlq_details *message, void *unused)
{
    (void)unused;
    uint64_t id = load_relaxed(&race->ids[tag_in(message)]);
    require(id == 0 || id == message->id);
    return 0;
}

static void meddle_by_id(struct racer *racer, uint64_t tag, uint64_t id)
{
    rlq_details details = {.struct_size = sizeof details};
    uint64_t way = roll(racer, 8);
    int rc = way == 0   ? rlq_delete(racer->queue, id)
             : way == 1 ? rlq_move(racer->queue, id, racer->moved)
             : way < 5  ? rlq_kick(racer->queue, id)
                        : rlq_peek(racer->queue, id, &details);
    if (rc == -ENOENT || (way < 5 && (rc == -EBUSY || rc == -EALREADY)))
        return;
    require_ok(rc);
    if (way == 0)
        record_fate(tag);
    if (way >= 5)
        require_eq(tag_in(&details), tag);
}

static void meddle(struct racer *racer)
{
    uint64_t put_count = load_relaxed(&race->put_count);
    uint64_t tag = put_count - MIN(put_count, 1 + roll(racer, BACKLOG));
    meddle_by_id(racer, tag, load_relaxed(&race->ids[tag]));
    if (roll(racer, 16) != 0)
        return;
    require_ok(rlq_browse(racer->queue, ANY_STATE, check_copy, NULL));
    require_ok(rlq_kick_all(racer->queue, RLQ_BURIED, BATCH, NULL));
    require_ok(rlq_move_all(racer->queue, NOT_TAKEN, roll(racer, 8) == 0, racer->moved, NULL));
    sleep_ns(MICROSECOND); /* The others may have no core. */
}

static void *run_racer(void *context)
{
    struct racer *racer = context;
    rlq_store *store = race->store != NULL ? race->store : store_open(0);
    racer->queue = queue_open(store, "jobs");
    racer->moved = queue_open(store, "moved");
    while (load_relaxed(&race->put_count) < MESSAGES)
        racer->step(racer);
    rlq_queue_close(racer->queue);
    rlq_queue_close(racer->moved);
    return NULL;
}

static void run_racers(enum racers kind)
{
    struct racer racers[] = {{.step = produce},      {.step = take_one}, {.step = take_several},
                             {.step = take_several}, {.step = meddle},   {.step = meddle}};
    pthread_t threads[COUNT_OF(racers)];
    pid_t children[COUNT_OF(racers)];
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        racers[i].random = random_below(&race->seed, UINT64_MAX);
        if (kind == RACERS_ARE_THREADS)
            threads[i] = thread_start(run_racer, &racers[i]);
        else if ((children[i] = child_fork()) == 0)
            _exit(run_racer(&racers[i]) != NULL);
    }
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        if (kind == RACERS_ARE_THREADS)
            thread_join(threads[i]);
        else
            child_join(children[i]);
    }
}

static int record_resting_place(const rlq_details *message, void *unused)
{
    (void)unused;
    record_fate(tag_in(message));
    return 0;
}

void race_run(enum racers racers, int64_t ttr_ns)
{
    rlq_store *store = store_open(48 * MIB);
    rlq_queue *queue =
        queue_open_with(store, "jobs",
                        QUEUE_OPTIONS(.max_messages = BACKLOG, .max_attempts = 3, .ttr_ns = ttr_ns,
                                      .backoff_ns = 50 * MICROSECOND, .dead_letter = "failed"));
    race = shared_memory(sizeof *race);
    race->store = racers == RACERS_ARE_THREADS ? store : NULL;
    race->ttr_ns = ttr_ns;
    race->seed = random_seed();
    run_racers(racers);

    /* What is left may still fall due or expire, so it is moved to where it cannot. */
    rlq_queue *moved = queue_open(store, "moved");
    await(rlq_move_all(queue, NOT_TAKEN, RLQ_UNLIMITED, moved, NULL) == 0 &&
          stats_of(store, "jobs").total_done == MESSAGES);
    require_ok(rlq_browse(moved, ANY_STATE, record_resting_place, NULL));
    require_ok(rlq_browse(queue_open(store, "failed"), ANY_STATE, record_resting_place, NULL));
    for (size_t tag = 0; tag < MESSAGES; tag++)
        require_eq(race->fates[tag], 1);

    rlq_queue_stats stats = stats_of(store, "jobs");
    note("%lu acked, %lu deleted, %lu moved, %lu given up, %lu expired; %lu leases timed out",
         stats.total_acked, stats.total_deleted, stats.total_moved, stats.total_given_up,
         stats.total_expired, stats.total_timed_out);
    require_eq(stats.total_acked + stats.total_deleted + stats.total_moved +
                   stats.total_dead_lettered,
               MESSAGES);
    require_states(store, "moved", .ready = stats.total_moved);
    require_states(store, "failed", .ready = stats.total_dead_lettered);
}

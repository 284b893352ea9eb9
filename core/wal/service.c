#include "core/wal/service.h"

#include "core/backlog/advice.h"
#include "core/wal/flush.h"
#include "core/wal/upkeep.h"
#include "core/wal/writer.h"

#include <signal.h>

#define LATER_NS (5 * MILLISECOND)

/* Time for a producer to fill its window, and to flush that itself if it is going to wait. */
#define SOON_NS (200 * MICROSECOND)

/* Flushes that are further apart would lose more by waking the thread than they gain. */
#define CLOSE_FLUSHES_NS (500 * MICROSECOND)

#define UPKEEP_NS (20 * MILLISECOND)
#define AILING_UPKEEP_NS (100 * MILLISECOND)

/* Telling whether a checkpoint is due costs more with each queue and each shared body. */
#define REST_PER_WEIGHING 50
#define MAX_UPKEEP_NS SECOND

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    TAILQ_HEAD(, rlq_store) stores;
    pthread_t thread;
    bool is_joinable;
    rlq_store *serving; /* With the mutex let go. */
    bool is_running;
} service = {.mutex = PTHREAD_MUTEX_INITIALIZER,
             .changed = PTHREAD_COND_INITIALIZER,
             .stores = TAILQ_HEAD_INITIALIZER(service.stores)};

static _Thread_local bool is_service_thread;

bool service_is_this_thread(void)
{
    return is_service_thread;
}

static void lock(void)
{
    pthread_mutex_lock(&service.mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&service.mutex);
}

static void forget_in_child(void)
{
    rlq_store *store;
    TAILQ_FOREACH (store, &service.stores, log.link)
        writer_close_segment(store);
    TAILQ_INIT(&service.stores);
    service.serving = NULL;
    service.is_joinable = service.is_running = false;
    pthread_cond_init(&service.changed, NULL);
    unlock();
}

static void watch_forks(void)
{
    pthread_atfork(lock, unlock, forget_in_child);
}

/* The thread -------------------------------------------------------------- */

/*
 * Starts a timer for each new want, and returns when the next is due. A want stays set while
 * its timer runs, so that those who repeat it need not wake us.
 */
static int64_t set_timers(struct log_client *client, int64_t now)
{
    static const int64_t delays_ns[LOG_TIMERS] = {LATER_NS, SOON_NS, 0, 0};
    uint32_t wants = atomic_load(&client->wants);
    int64_t next_ns = client->upkeep_at_ns != 0 ? client->upkeep_at_ns : INT64_MAX;
    for (int i = 0; i < LOG_TIMERS; i++) {
        struct log_timer *timer = &client->timers[i];
        if (wants >> i & 1 && timer->at_ns == 0)
            *timer = (struct log_timer){now + delays_ns[i], atomic_load(&client->last_entry)};
        if (timer->at_ns != 0)
            next_ns = MIN(timer->at_ns, next_ns);
    }
    return wants & WANT_PAGING ? now : next_ns;
}

static int64_t next_upkeep_ns(const struct log_client *client)
{
    int64_t rest_ns = REST_PER_WEIGHING * MIN(load_relaxed(&client->weighing_ns), MAX_UPKEEP_NS);
    return now_ns() + MAX(MIN(rest_ns, MAX_UPKEEP_NS), UPKEEP_NS);
}

/*
 * If others have flushed what was there when the timer was set, what came since gets a new one. But
 * WANT_FLUSH_NOW is only for what asked for it, or the next put would wait behind mere acks.
 */
static void run_timer(rlq_store *store, rlq_queue *journal, int index)
{
    struct log_client *client = &store->log;
    struct log_state *log = &store->header->log;
    uint32_t want = 1U << index;
    atomic_fetch_and(&client->wants, ~want);
    if (want == WANT_FLUSH_LATER)
        writer_close_segment(store);
    uint64_t position =
        want == WANT_FLUSH_NOW ? atomic_load(&client->last_urgent) : client->timers[index].position;
    if (journal != NULL && atomic_load(&log->error) == 0 &&
        flush_wait(journal, position, RLQ_FOREVER, NULL) == 0 && want < WANT_FLUSH_NOW &&
        service_is_wanted(store))
        atomic_fetch_or(&client->wants, want);
    client->timers[index].at_ns = 0;

    if (atomic_load(&log->has_rolled))
        client->upkeep_at_ns = 1;
    else if (client->upkeep_at_ns == 0)
        client->upkeep_at_ns = next_upkeep_ns(client);
}

static void serve(rlq_store *store, int64_t now)
{
    struct log_client *client = &store->log;
    if (client->journal == NULL)
        (void)journal_attach(store, &client->journal);
    for (int i = 0; i < LOG_TIMERS; i++) {
        advice_serve(store);
        if (client->timers[i].at_ns != 0 && client->timers[i].at_ns <= now)
            run_timer(store, client->journal, i);
    }
    if (client->upkeep_at_ns == 0 || client->upkeep_at_ns > now)
        return;

    if (client->journal != NULL)
        upkeep_run(client->journal, true);
    bool is_done = client->journal != NULL && !log_is_ailing(&store->header->log);
    client->upkeep_at_ns = is_done ? 0 : now_ns() + AILING_UPKEEP_NS;
}

/* The store that is served goes to the back of the list, so that a busy one starves no other. */
static void *run(void *unused)
{
    is_service_thread = true;
    lock();
    while (!TAILQ_EMPTY(&service.stores)) {
        int64_t now = now_ns();
        int64_t next_ns = INT64_MAX;
        rlq_store *store = TAILQ_FIRST(&service.stores);
        while (store != NULL && (next_ns = MIN(set_timers(&store->log, now), next_ns)) > now)
            store = TAILQ_NEXT(store, log.link);
        if (store == NULL) {
            struct timespec next = timespec_of(MIN(next_ns, now + 3600 * SECOND));
            pthread_cond_clockwait(&service.changed, &service.mutex, CLOCK_MONOTONIC, &next);
            continue;
        }

        TAILQ_REMOVE(&service.stores, store, log.link);
        TAILQ_INSERT_TAIL(&service.stores, store, log.link);
        service.serving = store;
        unlock();
        serve(store, now);
        lock();
        service.serving = NULL;
        pthread_cond_broadcast(&service.changed);
    }
    service.is_running = false;
    pthread_cond_broadcast(&service.changed);
    unlock();
    return unused;
}

/* Its callers ------------------------------------------------------------- */

/* The program's signals are not ours to take. */
static bool start(void)
{
    if (service.is_joinable)
        pthread_join(service.thread, NULL);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    service.is_joinable = service.is_running =
        pthread_create(&service.thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (service.is_running)
        pthread_setname_np(service.thread, "ringlane-log");
    return service.is_running;
}

static void serve_at_once(rlq_store *store)
{
    rlq_queue *journal;
    if (atomic_exchange(&store->log.is_serving_itself, true))
        return;
    if (journal_attach(store, &journal) == 0) {
        if (atomic_load(&store->header->log.error) == 0)
            (void)flush_all(journal);
        upkeep_run(journal, true);
        handle_detach(journal);
    }
    atomic_store(&store->log.is_serving_itself, false);
}

void service_ask(rlq_store *store, uint32_t want)
{
    struct log_client *client = &store->log;
    if (!atomic_load(&client->uses_durable_queues))
        return;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock();
    if (!atomic_load(&client->is_listed) && (service.is_running || start())) {
        TAILQ_INSERT_TAIL(&service.stores, store, log.link);
        atomic_store(&client->is_listed, true);
    }
    bool is_served = atomic_load(&client->is_listed);
    if (is_served)
        atomic_fetch_or(&client->wants, want);
    unlock();
    if (is_served)
        pthread_cond_broadcast(&service.changed);
    else
        serve_at_once(store);
}

bool service_follows_flush(rlq_store *store)
{
    struct log_client *client = &store->log;
    int64_t now = now_ns();
    if (now - atomic_exchange(&client->flushed_ns, now) < CLOSE_FLUSHES_NS &&
        atomic_load(&client->is_listed))
        service_request(store, WANT_FLUSH_LATER, 0);
    return atomic_load(&client->wants) & WANT_FLUSH_LATER;
}

void service_leave(rlq_store *store)
{
    struct log_client *client = &store->log;
    atomic_store(&client->uses_durable_queues, false);
    if (!store_is_inherited(store) && atomic_load(&client->is_listed)) {
        lock();
        TAILQ_REMOVE(&service.stores, store, log.link);
        pthread_cond_broadcast(&service.changed);
        while (service.serving == store || (TAILQ_EMPTY(&service.stores) && service.is_running))
            pthread_cond_wait(&service.changed, &service.mutex);
        if (service.is_joinable && !service.is_running) {
            pthread_join(service.thread, NULL);
            service.is_joinable = false;
        }
        unlock();
    }
    handle_detach(client->journal);
}

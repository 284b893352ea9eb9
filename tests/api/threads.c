/*
 * Many threads on one store handle. This is a plain program, so that it runs under
 * ThreadSanitizer; each test has a process of its own. An argument picks one test.
 */
#include "support/durable.h"
#include "support/race.h"
#include "support/stream_flow.h"

#include <stdlib.h>
#include <sys/wait.h>

enum {
    PRODUCERS = 4,
    CONSUMERS = 4,
    PER_PRODUCER = SANITIZED ? 40000 : 250000,
    MESSAGES = PRODUCERS * PER_PRODUCER,
    BATCH = 16,
    MAX_BYTES = 5000
};

/* One run of producers and consumers, with a ledger of what was acked. */
static struct flow {
    rlq_store *store;
    const rlq_queue_options *options;
    uint64_t seed;
    _Atomic uint64_t threads_seeded;
    _Atomic uint64_t producers_started;
    _Atomic uint64_t acked;
    _Atomic bool was_acked[MESSAGES];
    _Atomic uint32_t deliveries[MESSAGES];
} flow;

static uint64_t own_seed(void)
{
    return flow.seed + flow.threads_seeded++ * 1000003;
}

static rlq_queue *open_jobs(void)
{
    return queue_open_with(flow.store, "jobs", flow.options);
}

/* Puts some tags from `tag` on, in one of the three ways. Returns how many. */
static uint64_t produce_some(rlq_queue *queue, uint64_t tag, uint64_t left, uint64_t *random)
{
    size_t size = random_size(random, MAX_BYTES);
    uint64_t way = random_below(random, 3);
    if (way == 0) {
        require_ok(try_put(queue, tag, size, PATIENTLY));
        return 1;
    }
    if (way == 1) {
        rlq_draft draft;
        require_ok(rlq_reserve(queue, size, PATIENTLY, &draft));
        body_write(draft.data, tag, size);
        bool commit = random_below(random, 10) != 0;
        require_ok((commit ? rlq_commit : rlq_abort)(queue, &draft));
        return commit;
    }

    char data[BATCH][MAX_BYTES];
    struct iovec bodies[BATCH];
    size_t count = 1 + random_below(random, MIN(BATCH, left));
    for (size_t i = 0; i < count; i++) {
        bodies[i] = (struct iovec){data[i], random_size(random, size)};
        body_write(data[i], tag + i, bodies[i].iov_len);
    }
    require_ok(rlq_put_batch(queue, bodies, count, PATIENTLY, NULL));
    return count;
}

static void *produce(void *unused)
{
    uint64_t random = own_seed();
    uint64_t tag = flow.producers_started++ * PER_PRODUCER;
    rlq_queue *queue = open_jobs();
    for (uint64_t end = tag + PER_PRODUCER; tag < end;)
        tag += produce_some(queue, tag, end - tag, &random);
    rlq_queue_close(queue);
    return unused;
}

/* Relaxed, so that the ledger lends the library no ordering that it lacks. */
static void record_delivery(const rlq_message *message, uint64_t next_fresh[PRODUCERS])
{
    uint64_t tag = tag_of(message);
    require(tag < MESSAGES && !load_relaxed(&flow.was_acked[tag]));
    require_eq(message->attempt, load_relaxed(&flow.deliveries[tag]) + 1);
    store_relaxed(&flow.deliveries[tag], message->attempt);
    if (message->attempt == 1) {
        require_ge(tag, next_fresh[tag / PER_PRODUCER]);
        next_fresh[tag / PER_PRODUCER] = tag + 1;
    }
}

static void record_ack(const rlq_message *message)
{
    store_relaxed(&flow.was_acked[tag_of(message)], true);
    atomic_fetch_add_explicit(&flow.acked, 1, memory_order_relaxed);
}

static bool is_flowing(void)
{
    return load_relaxed(&flow.acked) + stats_of(flow.store, "jobs").total_dropped < MESSAGES;
}

/* Acks most of what it takes, releases some, and now and then closes its handle on the rest. */
static void *consume_until_done(void *unused)
{
    uint64_t random = own_seed();
    uint64_t next_fresh[PRODUCERS] = {0};
    rlq_queue *queue = open_jobs();
    for (;;) {
        rlq_message messages[BATCH];
        size_t count;
        size_t capacity = 1 + random_below(&random, BATCH);
        int rc = rlq_take_batch(queue, 10 * MILLISECOND, messages, capacity, &count);
        if (rc == -EAGAIN && !is_flowing())
            break;
        if (rc != -EAGAIN)
            require_ok(rc);
        for (size_t i = 0; i < count; i++)
            record_delivery(&messages[i], next_fresh);

        if (random_below(&random, 100) == 0) {
            rlq_queue_close(queue);
            queue = open_jobs();
            continue;
        }
        if (count > 0 && random_below(&random, 10) == 0)
            require_ok(rlq_release(queue, &messages[--count]));
        for (size_t i = 0; i < count; i++)
            record_ack(&messages[i]);
        require_ok(rlq_ack_batch(queue, messages, count));
    }
    rlq_queue_close(queue);
    return unused;
}

/* Runs the flow with `meddler`, if not NULL, on three more threads. */
static void run_flow(uint64_t budget_bytes, const rlq_queue_options *options,
                     void *(*meddler)(void *))
{
    flow.seed = random_seed();
    flow.store = store_open(budget_bytes);
    flow.options = options;
    rlq_queue_close(open_jobs());

    pthread_t threads[PRODUCERS + CONSUMERS + 3];
    size_t count = meddler != NULL ? COUNT_OF(threads) : PRODUCERS + CONSUMERS;
    for (size_t i = 0; i < count; i++) {
        threads[i] = thread_start(i < PRODUCERS               ? produce
                                  : i < PRODUCERS + CONSUMERS ? consume_until_done
                                                              : meddler,
                                  NULL);
    }
    for (size_t i = 0; i < count; i++)
        thread_join(threads[i]);

    rlq_queue_stats stats = stats_of(flow.store, "jobs");
    require_eq(stats.total_put, MESSAGES);
    require_eq(stats.total_acked, flow.acked);
    require_eq(stats.total_acked + stats.total_dropped, MESSAGES);
    require_eq(stats.ready + stats.taken + stats.memory_bytes + stats.handles, 0);
}

static void each_message_is_acked_once(void)
{
    run_flow(8 * MIB, QUEUE_OPTIONS(), NULL);
}

static void each_message_is_acked_once_at_a_limit(void)
{
    run_flow(8 * MIB, QUEUE_OPTIONS(.max_messages = 50, .max_bytes = 50000), NULL);
}

static void each_message_is_acked_once_at_the_budget(void)
{
    run_flow(2 * MIB, QUEUE_OPTIONS(.max_memory_bytes = GIB), NULL);
}

static void each_message_is_acked_once_or_counted_as_dropped(void)
{
    run_flow(8 * MIB, QUEUE_OPTIONS(.flags = RLQ_QUEUE_DROP_OLDEST, .max_messages = 500), NULL);
}

static int check_listed(const rlq_queue_stats *stats, void *unused)
{
    (void)unused;
    require(strcmp(stats->name, "jobs") == 0 || strncmp(stats->name, "brief-", 6) == 0);
    require_le(stats->ready, MESSAGES);
    return 0;
}

/* Another thread may drop the queue at any step. */
static void use_a_brief_queue(const char *name, uint64_t *random)
{
    rlq_queue *queue = queue_open(flow.store, name);
    rlq_poller *poller = poller_watching(flow.store, queue, RLQ_POLL_MESSAGE);
    int rc = try_put(queue, 0, random_size(random, MAX_BYTES), NO_WAIT);
    rlq_message message;
    if (rc == 0 && (rc = rlq_take(queue, 0, &message)) == 0)
        tag_of(&message);
    if (rc != -EIDRM && rc != -EAGAIN)
        require_ok(rc);
    rlq_poller_close(poller);
    rlq_queue_close(queue);
}

static void *administer(void *unused)
{
    for (uint64_t random = own_seed(); is_flowing();) {
        struct path name = path_format("brief-%lu", random_below(&random, 3));
        switch (random_below(&random, 8)) {
        case 0:
            require_sound(flow.store);
            break;
        case 1:
            require_ok(rlq_list(flow.store, check_listed, NULL));
            require_le(info_of(flow.store).queues, 4 + 3);
            break;
        case 2:
        case 3: {
            int rc = rlq_drop(flow.store, name.text);
            if (rc != -ENOENT)
                require_ok(rc);
            break;
        }
        default:
            use_a_brief_queue(name.text, &random);
        }
    }
    return unused;
}

static void queues_come_and_go_and_are_checked_while_messages_flow(void)
{
    run_flow(16 * MIB, QUEUE_OPTIONS(), administer);
}

/*
 * The clients are another store's: ThreadSanitizer follows addresses, so it would miss
 * the ordering that housekeeping gets through a second mapping of the same memory.
 */
static void *attach_and_raise_the_budget(void *unused)
{
    while (is_flowing()) {
        uint64_t budget_bytes = info_of(flow.store).budget_bytes + 4 * KIB;
        int rc = rlq_set_budget(flow.store, budget_bytes);
        if (rc != 0)
            require_error(rc, EINVAL, "lowered");
        require_ge(info_of(flow.store).budget_bytes, budget_bytes);
        require_ok(store_try(IN_FIXTURE("other"), STORE_OPTIONS()));
    }
    return unused;
}

static void clients_come_and_go_and_the_budget_rises_while_messages_flow(void)
{
    run_flow(2 * MIB, QUEUE_OPTIONS(), attach_and_raise_the_budget);
}

enum {
    DURABLE_PER_PRODUCER = 4000,
    DURABLE_MESSAGES = PRODUCERS * DURABLE_PER_PRODUCER
};

/* Mostly asynchronous, with each way of waiting for the disk now and then. */
static void *produce_durably(void *unused)
{
    uint64_t random = own_seed();
    uint64_t first = flow.producers_started++ * DURABLE_PER_PRODUCER;
    rlq_queue *queue = durable_open(flow.store, "jobs");
    rlq_poller *poller = poller_watching(flow.store, queue, RLQ_POLL_CONFIRMED);
    for (uint64_t tag = first; tag < first + DURABLE_PER_PRODUCER; tag++) {
        uint64_t way = random_below(&random, 64);
        uint64_t ticket;
        require_ok(try_put(queue, tag, random_size(&random, MAX_BYTES),
                           PUT_OPTIONS(.flags = way == 0 ? 0 : RLQ_PUT_ASYNC, .ticket = &ticket)));
        if (way == 1)
            require_ok(rlq_sync(queue, ticket, PATIENCE_NS));
        while (way == 2 && rlq_confirmed(queue) < ticket)
            require_ok(rlq_poller_wait(poller, PATIENCE_NS, &(rlq_poll_event){0}, 1, &(size_t){0}));
        require(way > 2 || rlq_confirmed(queue) >= ticket);
    }
    rlq_poller_close(poller);
    rlq_queue_close(queue);
    return unused;
}

/* Between them they ack half of the messages, and leave the rest for the reboot. */
static void *consume_a_share(void *unused)
{
    rlq_queue *queue = durable_open(flow.store, "jobs");
    for (int i = 0; i < DURABLE_MESSAGES / 2 / CONSUMERS; i++) {
        rlq_message message = take_within(queue, PATIENCE_NS);
        record_ack(&message);
        require_ok(rlq_ack(queue, &message));
    }
    rlq_queue_close(queue);
    return unused;
}

static void durable_messages_are_acked_or_survive_a_reboot_through_compactions(void)
{
    flow.seed = random_seed();
    flow.store = store_open(48 * MIB);
    pthread_t threads[PRODUCERS + CONSUMERS];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = thread_start(i < PRODUCERS ? produce_durably : consume_a_share, NULL);
    for (uint64_t goal = 0; goal < DURABLE_MESSAGES / 2; goal += DURABLE_MESSAGES / 16) {
        await(load_relaxed(&flow.acked) >= goal);
        require_ok(rlq_compact(flow.store));
        require_sound(flow.store);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        thread_join(threads[i]);

    rlq_queue *queue = durable_open(power_cycle(), "jobs");
    for (rlq_message message; rlq_take(queue, 0, &message) == 0;) {
        require(!flow.was_acked[tag_of(&message)]);
        record_ack(&message);
        require_ok(rlq_ack(queue, &message));
    }
    require_eq(flow.acked, DURABLE_MESSAGES);
}

enum {
    CANCELS = 200
};

static struct {
    rlq_queue *empty;
    rlq_queue *full;
    rlq_poller *poller;
    _Atomic pid_t thread;
    _Atomic int ended;
} waits;

static void *wait_in_each_way(void *unused)
{
    waits.thread = gettid();
    for (int i = 0; i < CANCELS; i++) {
        require_error(rlq_take(waits.empty, RLQ_FOREVER, &(rlq_message){0}), ECANCELED, "cancel");
        waits.ended++;
        require_error(try_put(waits.full, 0, SMALL, NULL), ECANCELED, "cancel");
        waits.ended++;
        require_error(
            rlq_poller_wait(waits.poller, RLQ_FOREVER, &(rlq_poll_event){0}, 1, &(size_t){0}),
            ECANCELED, "cancel");
        waits.ended++;
    }
    return unused;
}

/* Half of the cancels find the thread asleep, and half race with the start of its wait. */
static void a_cancel_from_another_thread_ends_each_kind_of_wait_promptly(void)
{
    rlq_store *store = store_open(0);
    waits.empty = queue_open(store, "empty");
    waits.full = queue_open_with(store, "full", QUEUE_OPTIONS(.max_messages = 1));
    waits.poller = poller_watching(store, queue_open(store, "empty"), RLQ_POLL_MESSAGE);
    put(waits.full, 0, SMALL);
    pthread_t thread = thread_start(wait_in_each_way, NULL);
    await(waits.thread != 0);

    int late = 0;
    for (int i = 0; i < 3 * CANCELS; i++) {
        if (i % 2)
            await_sleep(waits.thread);
        int64_t start_ns = now_ns();
        if (i % 3 == 2)
            rlq_poller_cancel(waits.poller);
        else
            rlq_cancel(i % 3 == 0 ? waits.empty : waits.full);
        await(waits.ended > i);
        late += now_ns() - start_ns > 50 * MILLISECOND;
    }
    thread_join(thread);
    require_le(late, CANCELS / 10);
}

static void *fail_about(void *name)
{
    for (int i = 0; i < 5000; i++)
        require_error(rlq_drop(flow.store, name), ENOENT, name);
    return NULL;
}

static void each_thread_has_its_own_last_error(void)
{
    flow.store = store_open(0);
    pthread_t thread = thread_start(fail_about, "the first");
    fail_about("the second");
    thread_join(thread);
}

static void each_message_has_one_fate(void)
{
    race_run(RACERS_ARE_THREADS, 0);
}

static void each_message_has_one_fate_while_leases_run_out(void)
{
    race_run(RACERS_ARE_THREADS, MILLISECOND);
}

static void readers_that_are_overtaken_see_no_torn_entry(void)
{
    rlq_store *store = store_open(0);
    stream_open_with(store, "events",
                     STREAM_OPTIONS(.flags = RLQ_STREAM_MEMORY, .max_entries = 99));
    flow_in_threads(store, read_along);
    require_eq(events_stats(store).entries, 99);
}

static void a_durable_group_acks_each_entry_once(void)
{
    rlq_store *store = store_open(32 * MIB);
    stream_open_with(store, "events", NULL);
    flow_in_threads(store, work_along);
    require_all_worked(store);
}

static const struct test {
    const char *name;
    void (*run)(void);
} tests[] = {
#define NAMED(function) {#function, function},
    // clang-format off
    NAMED(each_message_is_acked_once)
    NAMED(each_message_is_acked_once_at_a_limit)
    NAMED(each_message_is_acked_once_at_the_budget)
    NAMED(each_message_is_acked_once_or_counted_as_dropped)
    NAMED(queues_come_and_go_and_are_checked_while_messages_flow)
    NAMED(clients_come_and_go_and_the_budget_rises_while_messages_flow)
    NAMED(durable_messages_are_acked_or_survive_a_reboot_through_compactions)
    NAMED(a_cancel_from_another_thread_ends_each_kind_of_wait_promptly)
    NAMED(each_thread_has_its_own_last_error)
    NAMED(each_message_has_one_fate)
    NAMED(each_message_has_one_fate_while_leases_run_out)
    NAMED(readers_that_are_overtaken_see_no_torn_entry)
    NAMED(a_durable_group_acks_each_entry_once)
    // clang-format on
};

static bool passes(const struct test *test)
{
    int64_t start_ns = now_ns();
    pid_t child = child_fork();
    if (child == 0) {
        alarm(TEST_TIMEOUT_SECONDS);
        fixture_begin();
        test->run();
        fixture_end();
        exit(0); /* Not _exit(): this is where a sanitizer gives its verdict. */
    }

    int status;
    require_system(waitpid(child, &status, 0));
    note("[%s] %s (%.2fs)", status == 0 ? "PASS" : "FAIL", test->name,
         (double)(now_ns() - start_ns) / SECOND);
    return status == 0;
}

#ifdef __SANITIZE_THREAD__
/*
 * liburing maps and unmaps its rings with raw system calls, so the sanitizer takes two rings that
 * had one address in turn for one that is shared. The rest of a disk_writer is still checked.
 */
const char *__tsan_default_suppressions(void);
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void)
{
    return "race_top:liburing.h";
}
#endif

int main(int argc, char **argv)
{
    size_t ran = 0;
    size_t passed = 0;
    run_begin();
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        if (argc > 1 && strcmp(argv[1], tests[i].name) != 0)
            continue;
        ran++;
        passed += passes(&tests[i]);
    }
    run_end();
    return ran > 0 && passed == ran ? 0 : 1;
}

/* Subscribers, which go with their owners, and bindings that change while others publish. */
#include "support/exchanges.h"
#include "support/job_suite.h"

#include <malloc.h>

TEST(subscribers, one_call_makes_the_exchange_an_owned_queue_and_its_binding)
{
    rlq_store *store = store_open(0);
    rlq_queue *orders = subscribe(store, "order.*");
    rlq_queue *same = subscribe(store_open(0), "order.*");
    require_eq(exchange_stats_of(store, "events").type, RLQ_EXCHANGE_TOPIC);
    require_eq(stats_of(store, rlq_queue_name(orders)).flags, RLQ_QUEUE_MEMORY | RLQ_QUEUE_OWNED);

    rlq_exchange *events = events_open();
    require_eq(publish(events, "user.new", 0, SMALL), 0);
    require_eq(publish(events, "order.new", 1, SMALL), 2);
    consume_published(orders, 1, "events", "order.new");
    consume_published(same, 1, "events", "order.new");
}

TEST(subscribers, an_exchange_that_exists_keeps_its_type)
{
    rlq_store *store = store_open(0);
    rlq_exchange *direct = exchange_open(store, "events", RLQ_EXCHANGE_DIRECT);
    subscribe(store, "#");
    require_eq(publish(direct, "a", 0, SMALL), 0);
    require_eq(publish(direct, "#", 1, SMALL), 1);
}

TEST(subscribers, closing_one_takes_all_its_bindings_and_leaves_the_exchange)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = events_open();
    rlq_exchange *other = exchange_open(store, "other", RLQ_EXCHANGE_FANOUT);
    rlq_queue *queue = bind_queue(other, bind_queue(events, subscribe(store, "a"), "b"), "");
    require_eq(publish(events, "b", 0, SHARED) + publish(other, "", 0, SHARED), 2);

    rlq_queue_close(queue);
    require_eq(info_of(store).queues, 0);
    require_eq(exchange_stats_of(store, "events").bindings + binding_count(other), 0);
    require_eq(publish(events, "a", 0, SMALL) + publish(other, "", 0, SMALL), 0);
}

TEST(subscribers, a_slow_one_holds_publishers_back_unless_it_drops_its_oldest)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = events_open();
    rlq_queue *lossy = subscribe_with(
        store, "#", QUEUE_OPTIONS(.flags = RLQ_QUEUE_DROP_OLDEST, .max_messages = 1));
    for (uint64_t tag = 0; tag < 100; tag++)
        publish(events, "a", tag, SMALL);

    subscribe_with(store, "#", QUEUE_OPTIONS(.max_messages = 1));
    require_eq(publish(events, "a", 100, SMALL), 2);
    require_error(try_publish(events, "a", 101, SMALL, NO_WAIT, NULL), EAGAIN, "full");
    consume_published(lossy, 100, "events", "a");
    require_eq(stats_of(store, rlq_queue_name(lossy)).total_dropped, 100);
}

static pid_t stopped_subscriber(const rlq_queue_options *options)
{
    pid_t child = child_fork();
    if (child == 0) {
        subscribe_with(store_open(0), "#", options);
        child_stop();
        _exit(0);
    }
    child_await_stop(child);
    return child;
}

TEST(subscribers, a_publisher_alone_notices_that_one_has_died)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = events_open();
    pid_t subscriber = stopped_subscriber(NULL);
    require_eq(publish(events, "a", 0, SHARED), 1);
    child_kill(subscriber);
    await(publish(events, "a", 0, SMALL) == 0);
    require_eq(info_of(store).queues, 0);
    require_eq(binding_count(events), 0);
}

TEST(subscribers, a_dead_one_that_was_full_holds_nobody_back)
{
    rlq_exchange *events = events_open();
    rlq_queue *live = subscribe(store_open(0), "#");
    pid_t subscriber = stopped_subscriber(QUEUE_OPTIONS(.max_messages = 1));
    require_eq(publish(events, "a", 0, SMALL), 2);
    child_kill(subscriber);

    uint32_t queue_count = 0;
    require_ok(try_publish(events, "a", 1, SMALL, PATIENTLY, &queue_count));
    require_eq(queue_count, 1);
    consume_all(live, 2, SMALL);
}

struct footprint {
    uint64_t store_bytes;
    uint64_t heap_bytes; /* Of this process. Under a sanitizer it stays 0. */
};

/* Sweeps, which any look at the store may start, remove dead bindings and shrink idle rings. */
static struct footprint footprint_of(rlq_store *store)
{
    for (int i = 0; i < 5; i++) {
        time_pass(SECOND);
        info_of(store);
    }
    struct mallinfo2 heap = mallinfo2();
    return (struct footprint){info_of(store).used_bytes, heap.uordblks + heap.hblkhd};
}

/* A leak of 8 bytes in each cycle would show. */
static void require_no_growth(rlq_store *store, void (*cycle)(rlq_store *, rlq_exchange *, int))
{
    rlq_exchange *events = events_open();
    struct footprint warm = {0};
    for (int i = 0; i < 5000; i++) {
        cycle(store, events, i);
        if (i == 1000)
            warm = footprint_of(store);
    }
    struct footprint end = footprint_of(store);
    require_le(end.store_bytes, warm.store_bytes + 30 * KIB);
    require_le(end.heap_bytes, warm.heap_bytes + 30 * KIB);
    require_sound(store);
}

static void subscribe_and_close(rlq_store *store, rlq_exchange *events, int number)
{
    rlq_queue *queue = subscribe(store, FORMAT("reply.%d.#", number));
    require_eq(publish(events, FORMAT("reply.%d", number), 0, SMALL), 1);
    rlq_queue_close(queue);
}

JOB_TEST(subscribers, thousands_come_and_go_and_leave_nothing_in_the_store_or_the_publisher)
{
    require_no_growth(store, subscribe_and_close);
}

static void bind_and_unbind(rlq_store *store, rlq_exchange *events, int number)
{
    static rlq_queue *queue;
    queue = queue != NULL ? queue : owned_open(store, "owned");
    struct path key = path_format("%d.%d", number, number);
    bind_queue(events, queue, key.text);
    publish(events, key.text, 0, SMALL);
    consume(queue, 0, SMALL);
    require_ok(rlq_unbind(events, BINDING(.destination = "owned", .key = key.text)));
}

JOB_TEST(subscribers, thousands_of_bindings_of_one_queue_come_and_go_and_leave_nothing)
{
    require_no_growth(store, bind_and_unbind);
}

TEST(subscribers, a_publisher_that_has_gone_quiet_does_not_keep_what_closed_ones_held)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = events_open();
    rlq_queue *queue = subscribe(store, "#");
    for (uint64_t tag = 0; tag < 400; tag++)
        publish(events, "a", tag, LARGE);
    rlq_queue_close(queue);
    await(info_of(store).used_bytes < MIB);
}

TEST(subscribers, nor_does_it_keep_what_a_closed_or_dead_one_had_taken)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = events_open();
    for (int dies = 0; dies <= 1; dies++) {
        pid_t child = child_fork();
        if (child == 0) {
            rlq_queue *queue = subscribe(store_open(0), "#");
            child_stop();
            take(queue);
            if (dies)
                crash();
            rlq_queue_close(queue);
            _exit(0);
        }
        child_await_stop(child);
        require_eq(publish(events, "a", 0, 2 * MIB), 1);
        child_resume(child);
        (dies ? child_await_crash : child_join)(child);
        await(info_of(store).used_bytes < MIB);
    }
}

/* Changes under way ------------------------------------------------------- */

TEST(subscribers, a_publisher_follows_a_change_however_many_others_came_after_it)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = events_open();
    rlq_exchange *binder = events_open();
    rlq_queue *queue = owned_open(store, "jobs");
    const rlq_binding *wanted = BINDING(.destination = "jobs", .key = "a");
    const rlq_binding *noise = BINDING(.destination = "jobs", .key = "b");
    bool has_noise = false;
    for (uint32_t later = 1; later < 300; later++) {
        require_ok(later % 2 ? rlq_bind(binder, wanted) : rlq_unbind(binder, wanted));
        for (uint32_t i = 0; i < later; i++, has_noise = !has_noise)
            require_ok(has_noise ? rlq_unbind(binder, noise) : rlq_bind(binder, noise));
        require_eq(publish(events, "a", later, SMALL), later % 2);
        require_eq(publish(events, "b", later, SMALL), has_noise);
        drain(queue);
    }
}

/* Tags below `begun` have been given to rlq_publish(), and for those below `ended` it returned. */
struct progress {
    _Atomic uint64_t begun;
    _Atomic uint64_t ended;
    _Atomic bool should_stop;
};

/* Its own queue is bound all along, through a second exchange, and must get each message once. */
static _Noreturn void publish_steadily(const char *key, struct progress *progress)
{
    rlq_store *store = store_open(0);
    rlq_exchange *events = events_open();
    rlq_queue *steady =
        bind_queue(exchange_open(store, key, RLQ_EXCHANGE_FANOUT), owned_open(store, key), "");
    bind_exchange(events, key, key);
    for (uint64_t tag = 0; !progress->should_stop; tag++) {
        progress->begun = tag + 1;
        require_ok(try_publish(events, key, tag, tag % 64 ? SMALL : 16 * KIB, PATIENTLY, NULL));
        progress->ended = tag + 1;
        consume_published(steady, tag, "events", key);
    }
    _exit(0);
}

/* The tags that a passing subscriber has had, which must have no gap. */
struct span {
    uint64_t first;
    uint64_t count;
};

static uint64_t collect(rlq_queue *queue, struct span *span)
{
    rlq_message message;
    for (int i = 0; i < 10000 && rlq_take(queue, 0, &message) == 0; i++) {
        span->first = span->count == 0 ? tag_of(&message) : span->first;
        require_eq(tag_of(&message), span->first + span->count++);
        require_ok(rlq_ack(queue, &message));
    }
    return span->first + span->count;
}

static void listen_for_a_while(rlq_store *store, rlq_exchange *events, const char *key,
                               const struct progress *progress)
{
    struct span span = {0};
    uint64_t ended_before = progress->ended;
    rlq_queue *queue = subscribe(store, key);
    uint64_t begun_before = progress->begun;
    await(collect(queue, &span) > begun_before);
    require_between(span.first, (int64_t)ended_before, (int64_t)begun_before);

    ended_before = progress->ended;
    require_ok(rlq_unbind(events, BINDING(.destination = rlq_queue_name(queue), .key = key)));
    begun_before = progress->begun;
    await(progress->ended > begun_before);
    while (stats_of(store, rlq_queue_name(queue)).ready > 0)
        collect(queue, &span);
    require_between(span.first + span.count, (int64_t)ended_before, (int64_t)begun_before);
    rlq_queue_close(queue);
}

TEST(subscribers, bindings_change_under_publishers_who_follow_at_once_and_miss_nothing)
{
    static const char *const keys[] = {"a.left", "a.right"};
    rlq_store *store = store_open(0);
    rlq_exchange *events = events_open();
    struct progress *progress = shared_memory(COUNT_OF(keys) * sizeof *progress);
    pid_t publishers[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if ((publishers[i] = child_fork()) == 0)
            publish_steadily(keys[i], &progress[i]);
    }

    int rounds = 0;
    for (int64_t end_ns = now_ns() + 300 * MILLISECOND; rounds < 10 || now_ns() < end_ns;
         rounds++) {
        listen_for_a_while(store, events, keys[rounds % 2], &progress[rounds % 2]);

        /* These go while publishers are writing to them, and their bindings with them. */
        rlq_queue *fleeting = subscribe(store, "a.*");
        for (int i = 0; i < 50; i++)
            bind_queue(events, fleeting, FORMAT("a.#.%d", i));
        rlq_queue_close(fleeting);
    }
    note("%d rounds beside %lu publishes", rounds, progress[0].ended + progress[1].ended);
    progress[0].should_stop = progress[1].should_stop = true;
    children_join(publishers, COUNT_OF(publishers));
}

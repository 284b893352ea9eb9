/* Publishing when one of the queues is full: all of them get the message, or none does. */
#include "support/exchanges.h"
#include "support/suite.h"

#include <poll.h>

static const size_t sizes[] = {PUBLISHED_SIZES};

/* The tight one is made and bound between the others, so it is neither first nor last. */
static const char *const names[] = {"before", "tight", "after"};
enum {
    TIGHT = 1
};

struct trio {
    rlq_store *store;
    rlq_exchange *events;
    rlq_queue *queues[COUNT_OF(names)];
};

static struct trio trio_open(const rlq_queue_options *roomy, const rlq_queue_options *tight)
{
    struct trio trio = {.store = store_open(0)};
    trio.events = exchange_open(trio.store, "events", RLQ_EXCHANGE_TOPIC);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        rlq_queue_options options = i == TIGHT ? *tight : *roomy;
        options.flags |= RLQ_QUEUE_OWNED;
        trio.queues[i] =
            bind_queue(trio.events, queue_open_with(trio.store, names[i], &options), "#");
    }
    return trio;
}

/* The tight queue holds one message, which is its limit. */
static struct trio trio_blocked(const rlq_queue_options *roomy)
{
    struct trio trio = trio_open(roomy, QUEUE_OPTIONS(.max_messages = 1));
    put(trio.queues[TIGHT], 99, SMALL);
    return trio;
}

static void require_others_got(const struct trio *trio, uint64_t count)
{
    require_eq(stats_of(trio->store, "before").total_put, count);
    require_eq(stats_of(trio->store, "after").total_put, count);
}

/* Publishes the tags from 0 until there is no room, and returns how many. */
static uint64_t publish_until_full(rlq_exchange *exchange, size_t size, int64_t delay_ns)
{
    const rlq_put_options *options = PUT_OPTIONS(.flags = RLQ_PUT_NO_WAIT, .delay_ns = delay_ns);
    uint64_t count = 0;
    uint32_t queue_count;
    int rc;
    while ((rc = try_publish(exchange, "a", count, size, options, &queue_count)) == 0)
        count++;
    require_error(rc, EAGAIN, "");
    require_eq(queue_count, 0);
    return count;
}

/* With each size, delayed and not. Between `least` and `most` messages must fit. */
static void fill_trio(const rlq_queue_options *tight, size_t size, int64_t least, int64_t most)
{
    for (int64_t delay_ns = 0; delay_ns <= HOUR; delay_ns += HOUR) {
        struct trio trio = trio_open(QUEUE_OPTIONS(), tight);
        uint64_t count = publish_until_full(trio.events, size, delay_ns);
        require_error(try_publish(trio.events, "a", 0, size,
                                  PUT_OPTIONS(.timeout_ns = MILLISECOND, .delay_ns = delay_ns),
                                  NULL),
                      EAGAIN, "tight");
        require_between(count, least, most);
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            require_ok(rlq_kick_all(trio.queues[i], RLQ_DELAYED, RLQ_UNLIMITED, NULL));
            consume_all(trio.queues[i], count, size);
        }
        require_eq(publish(trio.events, "a", 0, size), 3);
        store_close(trio.store);
    }
}

TEST(full_targets, a_limit_in_messages_is_exact_and_stops_every_copy)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        fill_trio(QUEUE_OPTIONS(.max_messages = 13), sizes[i], 13, 13);
}

TEST(full_targets, a_limit_in_bytes_counts_whole_bodies_and_nothing_else)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        fill_trio(QUEUE_OPTIONS(.max_bytes = 13 * sizes[i]), sizes[i], 13, 13);
        fill_trio(QUEUE_OPTIONS(.max_bytes = 13 * sizes[i] - 1), sizes[i], 12, 12);
    }
}

TEST(full_targets, a_share_of_memory_stops_every_copy)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        fill_trio(QUEUE_OPTIONS(.max_memory_bytes = 512 * KIB), sizes[i],
                  (int64_t)(128 * KIB / (sizes[i] + 256)), (int64_t)(MIB / sizes[i]));
    }
}

TEST(full_targets, a_refusal_leaves_no_claim_on_the_others_room_and_no_key)
{
    struct trio trio = trio_blocked(QUEUE_OPTIONS(.max_messages = 5));
    const rlq_put_options *once = PUT_OPTIONS(.flags = RLQ_PUT_NO_WAIT, .dedup_key = "key");
    for (size_t i = 0; i < 30; i++)
        require_error(try_publish(trio.events, "a", 0, sizes[i % 3], once, NULL), EAGAIN, "tight");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        require_eq(fill(trio.queues[i], SMALL), i == TIGHT ? 0 : 5);
        drain(trio.queues[i]);
    }
    publish_with(trio.events, "a", 0, SMALL, once);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        consume_all(trio.queues[i], 1, SMALL);

    rlq_exchange_stats stats = exchange_stats_of(trio.store, "events");
    require(stats.total_published == 1 && stats.total_unroutable == 0);
}

TEST(full_targets, a_body_that_one_queue_could_never_hold_goes_to_none)
{
    struct trio trio = trio_open(QUEUE_OPTIONS(), QUEUE_OPTIONS(.max_bytes = SMALL - 1));
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        require_error(try_publish(trio.events, "a", 0, sizes[i], PATIENTLY, NULL), EMSGSIZE,
                      "tight");
    require_others_got(&trio, 0);
}

TEST(full_targets, a_limit_that_has_been_raised_no_longer_refuses_a_body)
{
    struct trio trio = trio_open(QUEUE_OPTIONS(.max_bytes = KIB), QUEUE_OPTIONS(.max_bytes = KIB));
    require_eq(publish(trio.events, "a", 0, SMALL), 3);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        require_ok(rlq_configure(trio.store, names[i], QUEUE_OPTIONS(.max_bytes = MIB)));
    require_eq(publish(trio.events, "a", 1, LARGE), 3);
}

TEST(full_targets, a_full_queue_that_does_not_match_is_no_obstacle)
{
    struct trio trio = trio_blocked(QUEUE_OPTIONS());
    require_ok(rlq_unbind(trio.events, BINDING(.destination = "tight", .key = "#")));
    bind_queue(trio.events, trio.queues[TIGHT], "b");
    require_eq(publish(trio.events, "a", 0, SMALL), 2);
}

TEST(full_targets, a_queue_that_drops_its_oldest_does_so_only_for_a_message_that_it_gets)
{
    struct trio trio =
        trio_blocked(QUEUE_OPTIONS(.flags = RLQ_QUEUE_DROP_OLDEST, .max_messages = 1));
    put(trio.queues[0], 1, SMALL);
    put(trio.queues[2], 1, SMALL);
    require_eq(publish_until_full(trio.events, SMALL, 0), 0);
    require_states(trio.store, "before", .ready = 1);
    require_states(trio.store, "after", .ready = 1);

    drain(trio.queues[TIGHT]);
    require_eq(publish(trio.events, "a", 2, SHARED), 3);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        consume_published(trio.queues[i], 2, "events", "a");
        require_eq(stats_of(trio.store, names[i]).total_dropped, i != TIGHT);
    }
}

/* Waiting ----------------------------------------------------------------- */

/* Returns once the child waits for room to publish the tag 7, which must then reach `count`. */
static pid_t waiting_publisher(const struct trio *trio, size_t size, uint32_t count)
{
    pid_t child = child_fork();
    if (child == 0) {
        uint32_t queue_count = 0;
        require_ok(try_publish(events_open(), "a", 7, size, PATIENTLY, &queue_count));
        require_eq(queue_count, count);
        _exit(0);
    }
    await(stats_of(trio->store, "tight").waiting_producers == 1);
    require_others_got(trio, 0);
    return child;
}

TEST(full_targets, the_publisher_waits_for_room_and_then_each_gets_one_copy)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct trio trio = trio_blocked(QUEUE_OPTIONS());
        pid_t publisher = waiting_publisher(&trio, sizes[i], 3);
        consume(trio.queues[TIGHT], 99, SMALL);
        child_join(publisher);
        for (size_t j = 0; j < COUNT_OF(names); j++)
            consume_published(trio.queues[j], 7, "events", "a");
        store_close(trio.store);
    }
}

TEST(full_targets, a_wait_ends_when_the_full_queue_goes)
{
    struct trio trio = trio_blocked(QUEUE_OPTIONS());
    pid_t publisher = waiting_publisher(&trio, SHARED, 2);
    rlq_queue_close(trio.queues[TIGHT]);
    child_join(publisher);
    require_others_got(&trio, 1);
}

TEST(full_targets, a_wait_ends_when_the_full_queue_is_unbound)
{
    struct trio trio = trio_blocked(QUEUE_OPTIONS());
    pid_t publisher = waiting_publisher(&trio, SHARED, 2);
    require_ok(rlq_unbind(trio.events, BINDING(.destination = "tight", .key = "#")));
    child_join(publisher);
    require_others_got(&trio, 1);
}

TEST(full_targets, a_wait_ends_when_the_exchange_is_dropped)
{
    struct trio trio = trio_blocked(QUEUE_OPTIONS());
    pid_t publisher = child_fork();
    if (publisher == 0) {
        require_error(try_publish(events_open(), "a", 0, SMALL, PATIENTLY, NULL), EIDRM, "events");
        _exit(0);
    }
    await(stats_of(trio.store, "tight").waiting_producers == 1);
    require_ok(rlq_exchange_drop(trio.store, "events"));
    child_join(publisher);
    require_others_got(&trio, 0);
}

TEST(full_targets, a_publisher_that_waits_or_dies_waiting_takes_no_room_from_the_others)
{
    struct trio trio = trio_blocked(QUEUE_OPTIONS(.max_messages = 5));
    pid_t publisher = waiting_publisher(&trio, SHARED, 3);
    require_eq(fill(trio.queues[0], SMALL), 5);
    child_kill(publisher);
    await(info_of(trio.store).clients == 1);
    require_eq(fill(trio.queues[2], SMALL), 5);
}

TEST(full_targets, a_timeout_is_waited_out)
{
    struct trio trio = trio_blocked(QUEUE_OPTIONS());
    int64_t start_ns = now_ns();
    require_error(
        try_publish(trio.events, "a", 0, SMALL, PUT_OPTIONS(.timeout_ns = 20 * MILLISECOND), NULL),
        EAGAIN, "tight");
    require_ge(now_ns() - start_ns, 20 * MILLISECOND);
    require_others_got(&trio, 0);
}

static void *cancel_the_wait(void *context)
{
    const struct trio *trio = context;
    await(stats_of(trio->store, "tight").waiting_producers == 1);
    rlq_cancel(rlq_exchange_handle(trio->events));
    return NULL;
}

TEST(full_targets, a_cancel_ends_this_wait_or_the_next_and_no_other)
{
    struct trio trio = trio_blocked(QUEUE_OPTIONS());
    pthread_t canceller = thread_start(cancel_the_wait, &trio);
    require_error(try_publish(trio.events, "a", 0, SHARED, PATIENTLY, NULL), ECANCELED, "");
    thread_join(canceller);

    rlq_cancel(rlq_exchange_handle(trio.events));
    require_error(try_publish(trio.events, "a", 0, SMALL, PATIENTLY, NULL), ECANCELED, "");
    require_error(
        try_publish(trio.events, "a", 0, SMALL, PUT_OPTIONS(.timeout_ns = MILLISECOND), NULL),
        EAGAIN, "");
    require_others_got(&trio, 0);
}

static uint32_t events_now(rlq_poller *poller)
{
    rlq_poll_event event = {0};
    int rc = rlq_poller_wait(poller, 0, &event, 1, &(size_t){0});
    require(rc == 0 || rc == -EAGAIN);
    return event.events;
}

/* A poller says that it is worth trying again several times a second, room or not, but no more. */
static void be_refused(rlq_exchange *events, size_t size, rlq_poller *poller)
{
    int tries = 0;
    do {
        require_le(++tries, 10);
        require_eq(publish_until_full(events, size, 0), 0);
    } while (events_now(poller) != 0);
}

TEST(full_targets, a_poller_reports_room_once_for_each_refusal_whichever_queue_was_full)
{
    struct trio trio =
        trio_open(QUEUE_OPTIONS(.max_messages = 1), QUEUE_OPTIONS(.max_messages = 1));
    rlq_poller *poller =
        poller_watching(trio.store, rlq_exchange_handle(trio.events), RLQ_POLL_ROOM);
    struct pollfd readable = {.fd = rlq_poller_fd(poller), .events = POLLIN};
    for (size_t round = 0; round < 9; round++) {
        rlq_queue *full = trio.queues[round / 3];
        put(full, 0, SMALL);
        be_refused(trio.events, sizes[round % 3], poller);
        drain(full);
        require_eq(poll(&readable, 1, 0), 1);
        require_eq(events_now(poller), RLQ_POLL_ROOM);
        require_eq(events_now(poller), 0);
    }

    put(trio.queues[TIGHT], 0, SMALL);
    be_refused(trio.events, SMALL, poller);
    rlq_queue_close(trio.queues[TIGHT]);
    require_eq(events_now(poller), RLQ_POLL_ROOM);
    require_eq(publish(trio.events, "a", 0, SMALL), 2);
}

TEST(full_targets, a_lone_full_queue_is_polled_for_cancelled_and_waited_for_alike)
{
    struct trio trio = trio_blocked(QUEUE_OPTIONS());
    require_ok(rlq_unbind(trio.events, BINDING(.destination = "before", .key = "#")));
    require_ok(rlq_unbind(trio.events, BINDING(.destination = "after", .key = "#")));
    pthread_t canceller = thread_start(cancel_the_wait, &trio);
    require_error(try_publish(trio.events, "a", 0, SMALL, PATIENTLY, NULL), ECANCELED, "");
    thread_join(canceller);

    pid_t publisher = waiting_publisher(&trio, SHARED, 1);
    consume(trio.queues[TIGHT], 99, SMALL);
    child_join(publisher);

    rlq_poller *poller =
        poller_watching(trio.store, rlq_exchange_handle(trio.events), RLQ_POLL_ROOM);
    be_refused(trio.events, SMALL, poller);
    consume_published(trio.queues[TIGHT], 7, "events", "a");
    require_eq(events_now(poller), RLQ_POLL_ROOM);
}

/* Rivals ------------------------------------------------------------------ */

enum {
    RIVALS = 4
};

/* Half of the rivals reach the queues through bindings that were made in the opposite order. */
static rlq_exchange *rival_s_exchange(size_t rival)
{
    if (rival % 2 == 0)
        return events_open();
    rlq_exchange *mirror = exchange_open(store_open(0), "mirror", RLQ_EXCHANGE_FANOUT);
    for (size_t i = COUNT_OF(names); i-- > 0;)
        require_ok(rlq_bind(mirror, BINDING(.destination = names[i])));
    return mirror;
}

TEST(full_targets, rivals_fill_the_queues_alike_and_never_past_a_limit)
{
    enum {
        LIMIT = 211
    };
    struct trio trio = trio_open(QUEUE_OPTIONS(.max_bytes = (LIMIT + 1) * SMALL),
                                 QUEUE_OPTIONS(.max_messages = LIMIT));
    _Atomic uint64_t *published = shared_memory(sizeof *published);
    pid_t rivals[RIVALS];
    for (size_t i = 0; i < RIVALS; i++) {
        if ((rivals[i] = child_fork()) == 0) {
            for (rlq_exchange *own = rival_s_exchange(i);;
                 *published += publish_until_full(own, SMALL, 0))
                child_stop();
        }
    }
    children_start(rivals, RIVALS);
    for (int round = 0; round < 40; round++) {
        for (size_t i = 0; i < RIVALS; i++)
            child_await_stop(rivals[i]);
        /* The last rivals may have refused each other the last place. */
        require_eq(atomic_exchange(published, 0) + publish_until_full(trio.events, SMALL, 0),
                   LIMIT);
        for (size_t i = 0; i < COUNT_OF(names); i++)
            require_eq(drain(trio.queues[i]), LIMIT);
        for (size_t i = 0; i < RIVALS; i++)
            child_resume(rivals[i]);
    }
    for (size_t i = 0; i < RIVALS; i++)
        child_kill(rivals[i]);
}

TEST(full_targets, rivals_that_wait_for_the_same_few_places_all_get_through)
{
    enum {
        EACH = 300
    };
    struct trio trio =
        trio_open(QUEUE_OPTIONS(.max_messages = 2), QUEUE_OPTIONS(.max_messages = 1));
    pid_t rivals[RIVALS];
    for (size_t i = 0; i < RIVALS; i++) {
        if ((rivals[i] = child_fork()) == 0) {
            rlq_exchange *own = rival_s_exchange(i);
            for (uint64_t n = 0; n < EACH; n++)
                require_ok(try_publish(own, "a", n * RIVALS + i, sizes[n % 3], PATIENTLY, NULL));
            _exit(0);
        }
    }

    uint64_t next[COUNT_OF(names)][RIVALS] = {0};
    for (size_t turn = 0; turn < RIVALS * EACH * COUNT_OF(names); turn++) {
        size_t i = turn % COUNT_OF(names);
        rlq_message message = take_within(trio.queues[i], PATIENCE_NS);
        uint64_t tag = tag_of(&message);
        require_eq(tag / RIVALS, next[i][tag % RIVALS]++);
        require_ok(rlq_ack(trio.queues[i], &message));
    }
    children_join(rivals, RIVALS);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        require_empty(trio.queues[i]);
}

/* A full store ------------------------------------------------------------ */

TEST(full_targets, a_full_store_says_truly_how_many_queues_have_the_message)
{
    store_open(4 * MIB);
    const rlq_queue_options *greedy = QUEUE_OPTIONS(.max_memory_bytes = GIB);
    struct trio trio = trio_open(greedy, greedy);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t copies = 0;
        int rc = 0;
        for (uint64_t tag = 0; rc == 0; tag++) {
            uint32_t queue_count = 0;
            rc = try_publish(trio.events, "a", tag, sizes[i], NO_WAIT, &queue_count);
            require_eq(rc, queue_count == 3 ? 0 : queue_count == 0 ? -EAGAIN : -EINPROGRESS);
            copies += queue_count;
        }
        require_ge(copies, MIB / (sizes[i] + 256));
        require_eq(drain(trio.queues[0]) + drain(trio.queues[1]) + drain(trio.queues[2]), copies);
    }
}

/* Waiting on several queues, directly and through epoll. */
#include "support/suite.h"

#include <poll.h>
#include <sys/epoll.h>

static rlq_poll_event next_event(rlq_poller *poller, int64_t timeout_ns)
{
    rlq_poll_event event;
    size_t count;
    require_ok(rlq_poller_wait(poller, timeout_ns, &event, 1, &count));
    require_eq(count, 1);
    return event;
}

static void require_no_event(rlq_poller *poller)
{
    size_t count = 1;
    require_error(rlq_poller_wait(poller, 0, &(rlq_poll_event){0}, 1, &count), EAGAIN, "event");
    require_eq(count, 0);
}

static bool is_readable(const rlq_poller *poller)
{
    return require_system(poll(&(struct pollfd){rlq_poller_fd(poller), POLLIN, 0}, 1, 0)) == 1;
}

/* Watches the queues "0", "1", ..., each with its place in `queues` as its context. */
static rlq_poller *watch_many(rlq_store *store, rlq_queue **queues, size_t count)
{
    rlq_poller *poller;
    require_ok(rlq_poller_open(store, &poller));
    for (size_t i = 0; i < count; i++) {
        queues[i] = queue_open(store, FORMAT("%zu", i));
        require_ok(rlq_poller_add(poller, queues[i], RLQ_POLL_MESSAGE, &queues[i]));
    }
    return poller;
}

TEST(poller, it_reports_exactly_the_queues_with_messages_for_as_long_as_they_have_them)
{
    rlq_queue *queues[300];
    rlq_poller *poller = watch_many(store_open(0), queues, COUNT_OF(queues));
    require_no_event(poller);
    for (size_t i = 0; i < COUNT_OF(queues); i += 3)
        put(queues[i], i, SMALL);

    for (int look = 0; look < 2; look++) {
        rlq_poll_event events[COUNT_OF(queues)];
        size_t count;
        require_ok(rlq_poller_wait(poller, 0, events, COUNT_OF(events), &count));
        require_eq(count, 100);
        require(is_readable(poller));
        for (size_t i = 0; look == 1 && i < count; i++) {
            require_eq(events[i].events, RLQ_POLL_MESSAGE);
            consume(events[i].queue, (uint64_t)((rlq_queue **)events[i].context - queues), SMALL);
        }
    }
    require_no_event(poller);
}

TEST(poller, busy_queues_take_turns)
{
    rlq_queue *queues[5];
    rlq_poller *poller = watch_many(store_open(0), queues, COUNT_OF(queues));
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        put_many(queues[i], 10, SMALL);
    for (uint64_t turn = 0; turn < 10 * COUNT_OF(queues); turn++)
        consume(next_event(poller, 0).queue, turn / COUNT_OF(queues), SMALL);
}

TEST(poller, a_queue_that_stays_busy_hides_none_that_was_idle)
{
    rlq_queue *queues[600];
    rlq_poller *poller = watch_many(store_open(0), queues, COUNT_OF(queues));
    require_no_event(poller);
    put(queues[0], 0, SMALL);
    for (size_t i = 1; i < COUNT_OF(queues); i++) {
        put(queues[i], i, SMALL);
        rlq_poll_event events[2];
        size_t count;
        require_ok(rlq_poller_wait(poller, 0, events, COUNT_OF(events), &count));
        require_eq(count, 2);
        consume(events[events[0].queue == queues[0]].queue, i, SMALL);
    }
}

TEST(poller, the_descriptor_turns_readable_as_soon_as_there_is_a_message)
{
    rlq_store *store = store_open(0);
    rlq_queue *producer = jobs_open();
    rlq_queue *queue = queue_open(store, "jobs");
    put(producer, 0, SMALL);
    rlq_poller *poller = poller_watching(store, queue, RLQ_POLL_MESSAGE);

    int quiet = 0;
    for (int i = 0; i < 100; i++) {
        require(is_readable(poller));
        consume(next_event(poller, 0).queue, 0, SMALL);
        require_no_event(poller);
        quiet += !is_readable(poller);
        put(producer, 0, SMALL);
    }
    require_ge(quiet, 50);
}

TEST(poller, a_take_that_waited_on_a_watched_handle_does_not_deafen_the_poller)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open(store, "jobs");
    rlq_poller *poller = poller_watching(store, queue, RLQ_POLL_MESSAGE);
    require_no_event(poller);
    require_error(rlq_take(queue, MILLISECOND, &(rlq_message){0}), EAGAIN, "");
    put(jobs_open(), 0, SMALL);
    require(is_readable(poller));
}

TEST(poller, every_poller_of_a_queue_hears_of_a_message)
{
    rlq_poller *pollers[3];
    for (size_t i = 0; i < COUNT_OF(pollers); i++) {
        rlq_store *store = store_open(0);
        pollers[i] = poller_watching(store, queue_open(store, "jobs"), RLQ_POLL_MESSAGE);
        require_no_event(pollers[i]);
    }
    put(jobs_open(), 0, SMALL);
    for (size_t i = 0; i < COUNT_OF(pollers); i++)
        next_event(pollers[i], 0);
}

static int epoll_of(const rlq_poller *poller)
{
    int epoll_fd = require_system(epoll_create1(EPOLL_CLOEXEC));
    require_system(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, rlq_poller_fd(poller),
                             &(struct epoll_event){.events = EPOLLIN}));
    return epoll_fd;
}

/* Runs an event loop until it has a message. */
static rlq_poll_event loop_until_event(int epoll_fd, rlq_poller *poller)
{
    for (;;) {
        require_eq(TEMP_FAILURE_RETRY(epoll_wait(epoll_fd, &(struct epoll_event){0}, 1,
                                                 PATIENCE_NS / MILLISECOND)),
                   1);
        rlq_poll_event event;
        int rc = rlq_poller_wait(poller, 0, &event, 1, &(size_t){0});
        if (rc == 0)
            return event;
        require_error(rc, EAGAIN, "");
    }
}

TEST(poller, an_event_loop_receives_everything_from_other_processes)
{
    enum {
        QUEUES = 3,
        EACH = 5000
    };
    rlq_queue *queues[QUEUES];
    rlq_poller *poller = watch_many(store_open(MIB), queues, QUEUES);
    pid_t producers[QUEUES];
    for (size_t i = 0; i < QUEUES; i++) {
        if ((producers[i] = child_fork()) == 0) {
            rlq_queue *queue = queue_open(store_open(0), FORMAT("%zu", i));
            for (uint64_t tag = 0; tag < EACH; tag++)
                require_ok(try_put(queue, tag, SMALL, PATIENTLY));
            _exit(0);
        }
    }

    int epoll_fd = epoll_of(poller);
    uint64_t next[QUEUES] = {0};
    for (int i = 0; i < QUEUES * EACH; i++) {
        rlq_poll_event event = loop_until_event(epoll_fd, poller);
        consume(event.queue, next[(rlq_queue **)event.context - queues]++, SMALL);
    }
    children_join(producers, QUEUES);
}

TEST(poller, an_event_loop_alone_notices_a_death)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open(store, "jobs");
    put(queue, 0, SMALL);
    pid_t child = child_holding(1);
    rlq_poller *poller = poller_watching(store, queue, RLQ_POLL_MESSAGE);
    require_no_event(poller);

    child_kill(child);
    int64_t exit_ns = now_ns();
    require_eq(take(loop_until_event(epoll_of(poller), poller).queue).attempt, 2);
    require_le(now_ns() - exit_ns, RECOVERY_NS);
}

TEST(poller, room_is_reported_once_for_each_failed_put)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open_with(store, "jobs", QUEUE_OPTIONS(.max_messages = 1));
    rlq_queue *consumer = jobs_open();
    rlq_poller *poller = poller_watching(store, queue, RLQ_POLL_ROOM);
    for (int i = 0; i < 20; i++) {
        require_no_event(poller);
        require_eq(fill(queue, SMALL), 1);
        consume(consumer, 0, SMALL);
        require(is_readable(poller));
        require_eq(next_event(poller, 0).events, RLQ_POLL_ROOM);
    }
}

TEST(poller, a_drop_is_an_event)
{
    rlq_store *store = store_open(0);
    rlq_poller *poller = poller_watching(store, queue_open(store, "jobs"), RLQ_POLL_MESSAGE);
    require_no_event(poller);
    require_ok(rlq_drop(store_open(0), "jobs"));
    require(is_readable(poller));
    require_error(rlq_take(next_event(poller, 0).queue, 0, &(rlq_message){0}), EIDRM, "dropped");
}

TEST(poller, handles_can_be_changed_removed_and_closed)
{
    rlq_store *store = store_open(0);
    rlq_queue *queues[4];
    rlq_poller *poller = watch_many(store, queues, COUNT_OF(queues));
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        put(queues[i], i, SMALL);

    require_ok(rlq_poller_remove(poller, queues[0]));
    rlq_queue_close(queues[1]);
    require_ok(rlq_poller_add(poller, queues[2], RLQ_POLL_ROOM, NULL));
    consume(next_event(poller, 0).queue, 3, SMALL);
    require_no_event(poller);

    require_ok(rlq_poller_add(poller, queues[2], RLQ_POLL_MESSAGE, store));
    require(next_event(poller, 0).context == store);
    rlq_poller_close(poller);
    consume(next_event(poller_watching(store, queues[2], RLQ_POLL_MESSAGE), 0).queue, 2, SMALL);
}

TEST(poller, misuse_is_refused)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open(store, "jobs");
    rlq_poller *poller = poller_watching(store, queue, RLQ_POLL_MESSAGE);
    rlq_poller *other;
    require_ok(rlq_poller_open(store, &other));

    rlq_poll_event event;
    size_t count;
    require_error(rlq_poller_add(other, queue, RLQ_POLL_MESSAGE, NULL), EINVAL, "another poller");
    require_error(rlq_poller_add(other, jobs_open(), RLQ_POLL_MESSAGE, NULL), EINVAL, "own store");
    require_error(rlq_poller_add(poller, queue, 1U << 30, NULL), EINVAL, "events");
    require_error(rlq_poller_remove(other, queue), EINVAL, "not in this poller");
    require_error(rlq_poller_wait(poller, 0, &event, 0, &count), EINVAL, "room for an event");
    require_error(rlq_poller_wait(poller, -2, &event, 1, &count), EINVAL, "RLQ_FOREVER");
}

TEST(poller, a_dead_clients_poller_leaves_no_file)
{
    rlq_store *store = store_open(0);
    size_t files = directory_count(fixture.store.text);
    pid_t child = child_fork();
    if (child == 0) {
        store = store_open(0);
        poller_watching(store, queue_open(store, "jobs"), RLQ_POLL_MESSAGE);
        _exit(0);
    }
    child_join(child);
    require_sound(store);
    require_eq(directory_count(fixture.store.text), files);
    require_eq(stats_of(store, "jobs").waiting_consumers, 0);
}

/* Creating, finding and dropping queues. */
#include "support/suite.h"

#define EXISTING(...) QUEUE_OPTIONS(.flags = RLQ_QUEUE_EXISTING | RLQ_QUEUE_MEMORY, __VA_ARGS__)

TEST(queues, existing_never_creates_and_waits_as_long_as_asked)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue;
    require_error(rlq_queue_open(store, "jobs", EXISTING(), &queue), ENOENT, "'jobs'");

    int64_t start_ns = now_ns();
    require_error(rlq_queue_open(store, "jobs", EXISTING(.wait_ns = 100 * MILLISECOND), &queue),
                  ENOENT, "'jobs'");
    require_ge(now_ns() - start_ns, 100 * MILLISECOND);
    require_eq(info_of(store).queues, 0);
}

TEST(queues, an_opener_can_wait_until_the_queue_exists)
{
    rlq_store *store = store_open(0);
    pid_t child = child_fork();
    if (child == 0) {
        rlq_store *own = store_open(0);
        child_stop();
        put(queue_open_with(own, "jobs", EXISTING(.wait_ns = RLQ_FOREVER)), 0, SMALL);
        _exit(0);
    }
    child_await_stop(child);
    child_resume(child);
    await_sleep(child);

    queue_open(store, "other");
    rlq_queue *queue = queue_open(store, "jobs");
    child_join(child);
    consume_all(queue, 1, SMALL);
}

TEST(queues, processes_that_create_the_same_queues_at_once_share_them)
{
    enum {
        QUEUES = 300
    };
    rlq_store *store = store_open(0);
    pid_t children[6];
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        if ((children[i] = child_fork()) == 0) {
            store = store_open(0);
            child_stop();
            for (int name = 0; name < QUEUES; name++)
                put(queue_open(store, FORMAT("%d", name)), i, SMALL);
            _exit(0);
        }
    }
    children_start(children, COUNT_OF(children));
    children_join(children, COUNT_OF(children));

    require_eq(info_of(store).queues, QUEUES);
    for (int name = 0; name < QUEUES; name++)
        require_eq(stats_of(store, FORMAT("%d", name)).ready, COUNT_OF(children));
}

TEST(queues, names_with_the_same_hash_are_different_queues)
{
    rlq_store *store = store_open(0);
    put(queue_open(store, "costarring"), 0, SMALL);
    require_empty(queue_open(store, "liquid"));
}

TEST(queues, a_dropped_queues_handles_fail_and_its_name_is_free)
{
    rlq_store *store = store_open(0);
    rlq_queue *old = jobs_open();
    put(old, 0, SMALL);
    rlq_draft drafts[] = {draft_of(old, 0, SMALL), draft_of(old, 0, LARGE)};
    require_ok(rlq_drop(store, "jobs"));
    require_error(rlq_drop(store, "jobs"), ENOENT, "jobs");

    rlq_queue *new = queue_open_with(store, "jobs", QUEUE_OPTIONS(.max_messages = 1000));
    require_error(try_put(old, 0, SMALL, NULL), EIDRM, "'jobs' was dropped");
    require_error(rlq_reserve(old, LARGE, NULL, &(rlq_draft){0}), EIDRM, "dropped");
    require_error(rlq_take(old, RLQ_FOREVER, &(rlq_message){0}), EIDRM, "dropped");
    for (size_t i = 0; i < COUNT_OF(drafts); i++) {
        require_error(rlq_commit(old, &drafts[i]), EIDRM, "dropped");
        require_ok(rlq_abort(old, &drafts[i]));
    }
    require_eq(stats_of(store, "jobs").total_put, 0);
    require_working(new);
}

TEST(queues, held_messages_outlast_a_drop_and_the_backlog_does_not)
{
    rlq_store *store = store_open(4 * MIB);
    rlq_queue *queue = queue_open_greedy(store, "jobs");
    for (uint64_t tag = 0; tag < 4; tag++)
        put(queue, tag, tag % 2 ? SMALL : LARGE);
    rlq_message held[] = {take(queue), take(queue), take(queue), take(queue)};
    uint64_t backlog = fill(queue, LARGE);
    require_ok(rlq_drop(store, "jobs"));

    require_ge(fill(queue_open_greedy(store, "jobs"), LARGE), backlog / 10 * 9);
    for (uint64_t tag = 0; tag < 4; tag++) {
        require_eq(tag_of(&held[tag]), tag);
        require_ok((tag < 2 ? rlq_ack : rlq_release)(queue, &held[tag]));
    }
}

/* What a store with no queue keeps for the entries that go to its log. */
#define JOURNAL_BYTES (8 * KIB)

TEST(queues, a_dropped_queue_is_freed_when_its_last_holder_dies)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open(store, "jobs");
    put_many(queue, 100, LARGE);
    rlq_queue_close(queue);
    pid_t child = child_holding(50);
    require_ok(rlq_drop(store, "jobs"));
    child_kill(child);
    await(info_of(store).used_bytes <= JOURNAL_BYTES);
}

TEST(queues, creating_and_dropping_leaks_nothing)
{
    rlq_store *store = store_open(MIB);
    for (int i = 0; i < 2000; i++) {
        struct path name = path_format("%d", i);
        rlq_queue *queue = queue_open(store, name.text);
        put(queue, 0, SMALL);
        put(queue, 1, LARGE);
        take(queue);
        if (i % 2)
            require_ok(rlq_drop(store, name.text));
        rlq_queue_close(queue);
        if (i % 2 == 0)
            require_ok(rlq_drop(store, name.text));
    }
    require_le(info_of(store).used_bytes, JOURNAL_BYTES);
}

TEST(queues, opening_and_closing_leaks_nothing)
{
    rlq_queue *queue = queue_open(store_open(MIB), "jobs");
    size_t descriptors = directory_count("/proc/self/fd");
    for (int i = 0; i < 3000; i++) {
        rlq_store *store = store_open(0);
        rlq_queue *passing = queue_open(store, "jobs");
        poller_watching(store, passing, RLQ_POLL_MESSAGE);
        put(passing, 0, SMALL);
        take(passing);
        store_close(store);
        consume(queue, 0, SMALL);
    }
    require_eq(directory_count("/proc/self/fd"), descriptors);
}

/* The one thread that durable queues may start, and the program's own threads and forks. */
#include "support/durable.h"
#include "support/suite.h"

#include <stdlib.h>

/* What /proc says of a thread, from `field` on; NULL if it has ended. Valid until the next call. */
static const char *thread_status(const char *task, const char *field)
{
    static char text[8192];
    FILE *file = fopen(FORMAT("%s/status", task), "re");
    if (file == NULL)
        return NULL;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *found = strstr(text, field);
    return found != NULL ? found + strlen(field) : NULL;
}

/* The threads but this one. Those that the kernel runs for io_uring are not the process's doing. */
static struct listing other_threads(void)
{
    struct listing tasks = directory_list("/proc/self/task");
    struct listing others = {.count = 0};
    for (size_t i = 0; i < tasks.count; i++) {
        const char *name = thread_status(tasks.paths[i].text, "Name:\t");
        if (name != NULL && strncmp(name, "iou-", 4) != 0 &&
            strcmp(tasks.paths[i].text, FORMAT("/proc/self/task/%d", gettid())) != 0)
            others.paths[others.count++] = tasks.paths[i];
    }
    return others;
}

static void in_a_child(void (*step)(void))
{
    pid_t child = child_fork();
    if (child == 0) {
        step();
        _exit(0);
    }
    child_join(child);
}

static void use_several_stores(void)
{
    for (int round = 0; round < 3; round++) {
        rlq_store *stores[] = {store_open(0), store_open(0),
                               store_open_at(IN_FIXTURE("other"), STORE_OPTIONS())};
        for (size_t i = 0; i < COUNT_OF(stores); i++) {
            rlq_queue *queue = durable_open(stores[i], "jobs");
            put_async(queue, 0, 100, SMALL);
            consume_all(queue, 100, SMALL);
            require_le(other_threads().count, 1);
        }

        /* The thread must outlive the client that started it. */
        store_close(stores[0]);
        rlq_queue *queue = durable_open(stores[2], "jobs");
        uint64_t ticket = put_async(queue, 0, 1, SMALL);
        await(rlq_confirmed(queue) >= ticket);
        consume_all(queue, 1, SMALL);

        stores_close_all();
        await(other_threads().count == 0); /* /proc shows a joined thread for a moment. */
    }
}

TEST(log_thread, a_process_has_at_most_one_and_none_after_it_closes)
{
    in_a_child(use_several_stores);
}

static void use_a_memory_queue(void)
{
    rlq_queue *queue = queue_open(store_open(0), "memory");
    put_async(queue, 0, 100, SMALL);
    consume_all(queue, 100, SMALL);
    require_working(queue);
    require_eq(other_threads().count, 0);
}

TEST(log_thread, the_user_of_a_memory_queue_has_none_though_others_are_durable)
{
    put_async(durable_jobs_open(), 0, 100, SMALL);
    in_a_child(use_a_memory_queue);
}

static void look_at_its_signal_mask(void)
{
    rlq_queue *queue = durable_jobs_open();
    uint64_t ticket = put_async(queue, 0, 1, SMALL);
    await(rlq_confirmed(queue) >= ticket);
    struct listing threads = other_threads();
    require_eq(threads.count, 1);
    const char *mask = thread_status(threads.paths[0].text, "SigBlk:");
    require(mask != NULL);
    uint64_t blocked = strtoull(mask, NULL, 16);
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM, SIGALRM, SIGCHLD, SIGUSR1};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        require(blocked >> (signals[i] - 1) & 1);
}

TEST(log_thread, it_takes_none_of_the_programs_signals)
{
    in_a_child(look_at_its_signal_mask);
}

enum {
    ROUNDS = 20,
    PER_ROUND = 50
};

static struct {
    rlq_queue *queue;
    uint64_t next_tag;
    uint64_t ticket;
} handed_on;

/* The plain put makes this thread a writer of the log, just before it ends. */
static void *put_and_exit(void *unused)
{
    put(handed_on.queue, handed_on.next_tag, LARGE);
    handed_on.ticket = put_async(handed_on.queue, handed_on.next_tag + 1, PER_ROUND - 1, LARGE);
    handed_on.next_tag += PER_ROUND;
    return unused;
}

static void put_from_brief_threads(void)
{
    handed_on.queue = durable_jobs_open();
    for (int round = 0; round < ROUNDS; round++)
        thread_join(thread_start(put_and_exit, NULL));
    await(rlq_confirmed(handed_on.queue) >= handed_on.ticket);
}

TEST(log_thread, threads_that_exit_after_asynchronous_puts_lose_nothing)
{
    rlq_store *store = power_cycle_after(put_from_brief_threads);
    consume_all(durable_open(store, "jobs"), ROUNDS * PER_ROUND, LARGE);
}

static void fork_with_puts_in_flight(void)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = durable_open(store, "jobs");
    uint64_t ticket = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        ticket = put_async(queue, round * PER_ROUND, PER_ROUND, LARGE);
        pid_t child = child_fork();
        if (child == 0) {
            require_error(rlq_sync(queue, ticket, 0), ECHILD, "fork");
            require_error(rlq_compact(store), ECHILD, "fork");
            require_eq(rlq_confirmed(queue), 0);
            if (round % 2)
                store_close(store);
            queue = durable_open(store_open(0), "children");
            ticket = put_async(queue, round, 1, SMALL);
            await(rlq_confirmed(queue) >= ticket);
            stores_close_all();
            _exit(0);
        }
        child_join(child);
    }
    await(rlq_confirmed(queue) >= ticket);
}

TEST(log_thread, a_fork_while_it_runs_harms_neither_parent_nor_child)
{
    rlq_store *store = power_cycle_after(fork_with_puts_in_flight);
    consume_all(durable_open(store, "jobs"), ROUNDS * PER_ROUND, LARGE);
    consume_all(durable_open(store, "children"), ROUNDS, SMALL);
}

/* Many queues, many clients and many messages. */
#include "support/suite.h"

enum {
    QUEUES = 10000
};

static rlq_queue *open_numbered(rlq_store *store, int number)
{
    return queue_open(store, FORMAT("queue-%d", number));
}

static void require_within_64_mib(rlq_store *store, const char *when)
{
    note("10,000 idle queues, %s: %.1f MiB", when, (double)allocated_bytes(store) / MIB);
    require_le(allocated_bytes(store), 64 * MIB);
}

/* The budget is far larger, so that it is not what keeps them small. */
TEST(scale, ten_thousand_idle_queues_cost_at_most_64_mib)
{
    static rlq_queue *queues[QUEUES];
    rlq_store *store = store_open(GIB);
    for (int i = 0; i < QUEUES; i++)
        queues[i] = open_numbered(store, i);
    require_within_64_mib(store, "each with a handle");

    for (int i = 0; i < QUEUES; i++) {
        put(queues[i], 0, SMALL);
        rlq_message message = take(queues[i]);
        require_ok(rlq_release(queues[i], &message));
        consume(queues[i], 0, SMALL);
    }
    require_within_64_mib(store, "after a message and a redelivery each");
}

TEST(scale, ten_thousand_queues_carry_bursts_in_turn_within_64_mib)
{
    skip_unless_room_for(80 * MIB);
    rlq_store *store = store_open(64 * MIB);
    for (int i = 0; i < QUEUES; i++) {
        rlq_queue *queue = open_numbered(store, i);
        for (uint64_t tag = 0; tag < 300; tag++)
            require_ok(try_put(queue, tag, tag % 100 ? SMALL : LARGE, PATIENTLY));
        require_eq(drain(queue), 300);
    }
    require_within_64_mib(store, "after a burst each");

    /* What the bursts took must be there for others again. */
    uint64_t largest_bytes = info_of(store).max_body_bytes;
    require_ge(largest_bytes, 2 * MIB);
    require_ok(try_put(open_numbered(store, 0), 0, largest_bytes - MIB, PATIENTLY));
}

TEST(scale, a_thousand_and_twenty_four_processes_attach_and_are_all_served)
{
    enum {
        CLIENTS = SANITIZED ? 128 : 1024
    };
    static pid_t children[CLIENTS];
    rlq_store *store = store_open(16 * MIB);
    rlq_queue *queue = queue_open(store, "jobs");
    for (size_t i = 0; i < CLIENTS; i++) {
        if ((children[i] = child_fork()) == 0) {
            queue = jobs_open();
            put(queue, i, SMALL);
            take(queue);
            child_stop();
            _exit(0);
        }
        child_await_stop(children[i]);
    }
    require_eq(info_of(store).clients, CLIENTS + 1);
    require_eq(stats_of(store, "jobs").taken, CLIENTS);
    require_working(queue);

    for (size_t i = 0; i < CLIENTS; i++)
        child_kill(children[i]);
    for (size_t i = 0; i < CLIENTS; i++)
        require_eq(take_within(queue, RECOVERY_NS).attempt, 2);
    require_eq(info_of(store).clients, 1);
}

/* Spread over processes, since each client takes descriptors and address space. */
TEST(scale, the_client_after_the_last_is_refused_until_one_dies)
{
    enum {
        PROCESSES = 16,
        EACH = 2048 / PROCESSES
    };
    pid_t children[PROCESSES];
    for (size_t i = 0; i < PROCESSES; i++) {
        if ((children[i] = child_fork()) == 0) {
            for (int client = 0; client < EACH; client++)
                require_ok(rlq_open(fixture.store.text, STORE_OPTIONS(), &(rlq_store *){NULL}));
            child_stop();
            _exit(0);
        }
        child_await_stop(children[i]);
    }
    require_error(store_try(fixture.store.text, NULL), EUSERS, "2048 clients");
    child_kill(children[0]);
    require_working(jobs_open());
    for (size_t i = 1; i < PROCESSES; i++)
        child_kill(children[i]);
}

TEST(scale, a_hundred_million_messages_flow_past_a_held_one_in_16_mib)
{
    const uint64_t total = SANITIZED ? 3000000 : 100000000;
    rlq_store *store = store_open(16 * MIB);
    rlq_queue *queue = queue_open(store, "jobs");
    put(queue, 7, SMALL);
    rlq_message held = take(queue);

    int64_t start_ns = now_ns();
    pid_t producer = child_fork();
    if (producer == 0) {
        queue = jobs_open();
        for (uint64_t body[8] = {0}; body[0] < total; body[7] = ++body[0])
            require_ok(rlq_put(queue, body, sizeof body, NULL));
        _exit(0);
    }
    for (uint64_t number = 0; number < total; number++) {
        rlq_message message = take_within(queue, PATIENCE_NS);
        const uint64_t *body = message.data;
        require(body[0] == number && body[7] == number);
        require_ok(rlq_ack(queue, &message));
    }
    child_join(producer);
    note("%lu messages in %.1f s, with %.1f MiB taken", total,
         (double)(now_ns() - start_ns) / SECOND, (double)allocated_bytes(store) / MIB);

    require_le(allocated_bytes(store), 16 * MIB);
    require_eq(tag_of(&held), 7);
    require_ok(rlq_ack(queue, &held));
    require_eq(stats_of(store, "jobs").total_acked, total + 1);
}

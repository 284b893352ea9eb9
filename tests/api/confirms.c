/* When things reach the disk: tickets, the poller's event, acks and duplicates. */
#include "support/durable.h"
#include "support/log_files.h"
#include "support/suite.h"

#include <poll.h>

enum {
    IN_FLIGHT = 5000
};

static void require_in_flight_survive(void (*step)(void))
{
    consume_all(durable_open(power_cycle_after(step), "jobs"), IN_FLIGHT, SMALL);
}

TEST(confirms, tickets_never_go_down_and_a_plain_put_returns_confirmed)
{
    rlq_queue *queues[] = {durable_jobs_open(), durable_open(store_open(0), "other")};
    uint64_t highest = 1;
    for (uint64_t tag = 0; tag < 300; tag++) {
        uint64_t ticket = 0;
        bool is_plain = tag % 7 == 0;
        PUT(queues[tag % 2], tag, SMALL, .flags = is_plain ? 0 : RLQ_PUT_ASYNC, .ticket = &ticket);
        require_ge(ticket, highest);
        highest = ticket;
        if (is_plain) {
            require_ge(rlq_confirmed(queues[1 - tag % 2]), ticket);
            require_ok(rlq_sync(queues[1 - tag % 2], ticket, 0));
        }
    }
}

TEST(confirms, a_memory_queues_tickets_are_zero_and_confirmed)
{
    rlq_queue *queue = jobs_open();
    uint64_t ticket = 77;
    PUT(queue, 0, SMALL, .ticket = &ticket);
    require_eq(ticket, 0);
    ticket = 77;
    PUT(queue, 1, SMALL, .flags = RLQ_PUT_ASYNC, .ticket = &ticket);
    require_eq(ticket, 0);
    require_ok(rlq_sync(queue, 0, 0));
    sync_everything(queue);
}

TEST(confirms, a_bad_handle_confirms_nothing)
{
    require_eq(rlq_confirmed(NULL), 0);
    require_error(rlq_sync(NULL, 0, 0), EINVAL, "");
    require_error(rlq_sync(durable_jobs_open(), RLQ_EVERYTHING, -2), EINVAL, "");
}

static void put_and_sync(void)
{
    rlq_queue *queue = durable_jobs_open();
    uint64_t ticket = put_async(queue, 0, IN_FLIGHT, SMALL);
    int rc = rlq_sync(queue, ticket, 0);
    if (rc != 0)
        require_error(rc, EAGAIN, "");
    require_ok(rlq_sync(queue, ticket, RLQ_FOREVER));
    require_ge(rlq_confirmed(queue), ticket);
}

TEST(confirms, a_synced_ticket_covers_all_earlier_puts)
{
    require_in_flight_survive(put_and_sync);
}

static void put_a_batch_and_watch(void)
{
    rlq_queue *queue = durable_jobs_open();
    uint64_t ticket = 0;
    put_batch_with(queue, IN_FLIGHT, SMALL, PUT_OPTIONS(.flags = RLQ_PUT_ASYNC, .ticket = &ticket));
    await(rlq_confirmed(queue) >= ticket);
}

TEST(confirms, a_batch_is_confirmed_with_no_further_call)
{
    require_in_flight_survive(put_a_batch_and_watch);
}

static void put_a_batch_that_is_cut_short(void)
{
    rlq_queue *queue = durable_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.max_messages = 2));
    char body[SMALL];
    const struct iovec bodies[] = {{body, SMALL}, {body, SMALL}, {body, SMALL}};
    body_write(body, 0, SMALL);
    size_t count = 0;
    require_error(rlq_put_batch(queue, bodies, COUNT_OF(bodies), NO_WAIT, &count), EAGAIN, "");
    require_eq(count, 2);
}

TEST(confirms, the_part_of_a_plain_batch_that_was_put_is_on_disk)
{
    require_states(power_cycle_after(put_a_batch_that_is_cut_short), "jobs", .ready = 2);
}

static void commit_a_draft_and_leave_one_open(void)
{
    rlq_queue *queue = durable_jobs_open();
    draft_of(queue, 1, LARGE);
    rlq_draft draft = draft_of(queue, 0, LARGE);
    require_ok(rlq_commit(queue, &draft));
}

TEST(confirms, a_commit_waits_for_the_disk_and_an_open_draft_never_reaches_it)
{
    rlq_store *store = power_cycle_after(commit_a_draft_and_leave_one_open);
    consume_all(durable_open(store, "jobs"), 1, LARGE);
}

/* Learns of confirmations from events alone, as an event loop would. */
static void put_and_poll(void)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = durable_open(store, "jobs");
    rlq_poller *poller = poller_watching(store, queue, RLQ_POLL_CONFIRMED);
    struct pollfd descriptor = {.fd = rlq_poller_fd(poller), .events = POLLIN};
    rlq_poll_event event;
    size_t count;
    require_error(rlq_poller_wait(poller, 0, &event, 1, &count), EAGAIN, "");

    uint64_t confirmed = 0;
    for (uint64_t tag = 0; tag < IN_FLIGHT; tag += 100) {
        uint64_t ticket = put_async(queue, tag, 100, SMALL);
        for (int64_t give_up_ns = now_ns() + PATIENCE_NS; confirmed < ticket;) {
            require_le(now_ns(), give_up_ns);
            require_eq(poll(&descriptor, 1, PATIENCE_NS / MILLISECOND), 1);
            while (rlq_poller_wait(poller, 0, &event, 1, &count) == 0) {
                require(event.queue == queue && event.events == RLQ_POLL_CONFIRMED);
                confirmed = rlq_confirmed(queue);
            }
        }
    }
    await(rlq_poller_wait(poller, 0, &event, 1, &count) == -EAGAIN);
}

TEST(confirms, the_descriptor_tells_of_each_confirmation_and_then_falls_quiet)
{
    require_in_flight_survive(put_and_poll);
}

static void sync_for_a_dead_producer(void)
{
    rlq_queue *queue = durable_open(store_open(0), "other");
    pid_t producer = child_fork();
    if (producer == 0) {
        put_async(durable_jobs_open(), 0, IN_FLIGHT, SMALL);
        crash();
    }
    child_await_crash(producer);
    sync_everything(queue);
}

TEST(confirms, a_sync_of_everything_covers_what_a_dead_client_did)
{
    require_in_flight_survive(sync_for_a_dead_producer);
}

TEST(confirms, acks_reach_the_disk_with_no_further_call)
{
    put(durable_jobs_open(), 0, SMALL);
    stores_close_all();
    pid_t child = child_fork();
    if (child == 0) {
        consume(durable_jobs_open(), 0, SMALL);
        sleep_ns(2 * PATIENCE_NS);
        _exit(0);
    }
    await(log_has_entry(ENTRY_REMOVE));
    child_kill(child);
    require_states(power_cycle(), "jobs", .ready = 0);
}

static void ack_and_close_the_handle(void)
{
    rlq_queue *queue = durable_jobs_open();
    consume(queue, 0, SMALL);
    rlq_queue_close(queue);
}

static void ack_and_close_the_store(void)
{
    consume(durable_jobs_open(), 1, SMALL);
    stores_close_all();
}

static void ack_and_sync(void)
{
    rlq_queue *queue = durable_jobs_open();
    consume(queue, 2, SMALL);
    sync_everything(queue);
}

TEST(confirms, acks_are_on_disk_after_a_close_or_a_sync)
{
    put_many(durable_jobs_open(), 3, SMALL);
    require_states(power_cycle_after(ack_and_close_the_handle), "jobs", .ready = 2);
    require_states(power_cycle_after(ack_and_close_the_store), "jobs", .ready = 1);
    require_states(power_cycle_after(ack_and_sync), "jobs", .ready = 0);
}

static void repeat_a_put_whose_producer_died(void)
{
    rlq_queue *queue = durable_jobs_open();
    uint64_t *original = shared_memory(sizeof *original);
    pid_t producer = child_fork();
    if (producer == 0) {
        PUT(durable_jobs_open(), 0, MIB, .flags = RLQ_PUT_ASYNC, .dedup_key = "key",
            .ticket = original);
        crash();
    }
    child_await_crash(producer);

    int was_duplicate = 0;
    PUT(queue, 1, SMALL, .dedup_key = "key", .was_duplicate = &was_duplicate);
    require(was_duplicate);
    require_ge(rlq_confirmed(queue), *original);
}

TEST(confirms, a_duplicate_waits_for_its_original)
{
    rlq_queue *queue = durable_open(power_cycle_after(repeat_a_put_whose_producer_died), "jobs");
    uint64_t id = PUT(queue, 2, SMALL, .dedup_key = "key");
    require_eq(peek(queue, id).size, MIB);
    consume_all(queue, 1, MIB);
}

TEST(confirms, an_asynchronous_duplicates_ticket_covers_its_original)
{
    rlq_queue *queues[] = {durable_jobs_open(), durable_jobs_open()};
    uint64_t tickets[COUNT_OF(queues)];
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        PUT(queues[i], i, MIB, .flags = RLQ_PUT_ASYNC, .dedup_key = "key", .ticket = &tickets[i]);
    require_ge(tickets[1], tickets[0]);
}

static void change_a_queue(void)
{
    require_ok(rlq_configure(store_open(0), "jobs", QUEUE_OPTIONS(.max_attempts = 3)));
}

static void add_a_schedule(void)
{
    require_ok(rlq_schedule(durable_jobs_open(), "a", "", 0, SCHEDULE_OPTIONS(.period_ns = DAY)));
}

static void remove_the_schedule(void)
{
    require_ok(rlq_unschedule(durable_jobs_open(), "a"));
}

TEST(confirms, changes_to_queues_and_schedules_wait_for_the_disk)
{
    require_eq(stats_of(power_cycle_after(add_a_schedule), "jobs").schedules, 1);
    require_eq(stats_of(power_cycle_after(change_a_queue), "jobs").max_attempts, 3);
    require_eq(stats_of(power_cycle_after(remove_the_schedule), "jobs").schedules, 0);
}

/* Attachments for event loops, whose calls leave the disk to the library's thread. */
#include "support/durable.h"
#include "support/suite.h"

#include <ringlane/exchange.h>
#include <ringlane/group.h>
#include <sys/syscall.h>

enum {
    MESSAGES = 600 /* Several times what an asynchronous put may get ahead of the disk. */
};

static void await_disk(rlq_poller *poller)
{
    uint64_t ticket;
    require_ok(rlq_poller_ticket(poller, &ticket));
    for (uint64_t confirmed;
         require_ok(rlq_poller_confirmed(poller, &confirmed)), confirmed < ticket;) {
        rlq_poll_event event;
        require_ok(rlq_poller_wait(poller, PATIENCE_NS, &event, 1, &(size_t){0}));
        require(event.queue == NULL && event.events == RLQ_POLL_CONFIRMED);
    }
}

/* To this thread, and to those that it starts. */
static void deny_writes(void)
{
    deny_system_call(SYS_io_uring_enter);
    deny_system_call(SYS_pwrite64);
}

static void work_in_a_thread_that_cannot_write(void)
{
    rlq_store *store = store_open_at(fixture.store.text, STORE_OPTIONS(.flags = RLQ_STORE_ASYNC));
    rlq_poller *poller;
    require_ok(rlq_poller_open(store, &poller));
    durable_open(store, "dropped");
    await_disk(poller);

    deny_writes(); /* The library's has started by now. */
    rlq_queue *jobs = durable_open(store, "jobs");
    put_many(jobs, MESSAGES, 8 * KIB);
    rlq_queue_close(jobs);
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.max_attempts = 7)));
    require_ok(rlq_drop(store, "dropped"));

    rlq_exchange *exchange;
    require_ok(rlq_exchange_open(store, "news", NULL, &exchange));
    require_ok(rlq_bind(exchange, OPTIONS(rlq_binding, .destination = "jobs")));
    rlq_stream *stream;
    require_ok(rlq_stream_open(store, "events", NULL, &stream));
    require_ok(rlq_stream_advance(stream, &(rlq_stream_history){.last_id = {5, 5}}));
    await_disk(poller);
    crash();
}

TEST(async_stores, no_call_writes_the_log_and_a_pollers_ticket_covers_them_all)
{
    rlq_store *store = power_cycle_after(work_in_a_thread_that_cannot_write);
    require_eq(info_of(store).queues, 1);
    require_eq(stats_of(store, "jobs").max_attempts, 7);
    consume_all(durable_open(store, "jobs"), MESSAGES, 8 * KIB);

    rlq_exchange_stats news = {.struct_size = sizeof news};
    require_ok(rlq_exchange_stat(store, "news", &news));
    require_eq(news.bindings, 1);
    rlq_stream_stats events = {.struct_size = sizeof events};
    require_ok(rlq_stream_stat(store, "events", &events));
    require_eq(events.history.last_id.ms, 5);
}

static void put_on_a_failing_disk(void)
{
    rlq_store *store = store_open_at(fixture.store.text, STORE_OPTIONS(.flags = RLQ_STORE_ASYNC));
    rlq_poller *poller;
    require_ok(rlq_poller_open(store, &poller));
    deny_writes();
    rlq_queue *jobs = durable_open(store, "jobs");
    put_many(jobs, 1, SMALL);

    uint64_t ticket;
    uint64_t confirmed;
    require_ok(rlq_poller_ticket(poller, &ticket));
    while (rlq_poller_confirmed(poller, &confirmed) == 0)
        require_ok(rlq_poller_wait(poller, PATIENCE_NS, &(rlq_poll_event){0}, 1, &(size_t){0}));
    require_error(rlq_poller_confirmed(poller, &confirmed), EIO, "could not be written");
    require(confirmed < ticket);

    consume_all(jobs, 1, SMALL); /* That ack is skipped, so no ticket may stand for it. */
    require_error(rlq_poller_ticket(poller, &ticket), EIO, "may not survive");
    require_ok(rlq_poller_ticket(poller, &ticket));
    crash();
}

TEST(async_stores, a_poller_tells_of_a_failed_write_and_of_a_skipped_ack)
{
    durable_jobs_open();
    power_off();
    power_cycle_after(put_on_a_failing_disk);
}

static void put_and_sync_the_store(void)
{
    rlq_store *store = store_open_at(fixture.store.text, STORE_OPTIONS(.flags = RLQ_STORE_ASYNC));
    put_many(durable_open(store, "jobs"), 10, SMALL);
    require_ok(rlq_store_sync(store));
    crash();
}

TEST(async_stores, a_sync_of_the_store_covers_them_too)
{
    consume_all(durable_open(power_cycle_after(put_and_sync_the_store), "jobs"), 10, SMALL);
    require_error(rlq_store_sync(NULL), EINVAL, "");
}

TEST(async_stores, a_ticket_needs_a_poller_and_a_place)
{
    rlq_poller *poller;
    require_ok(rlq_poller_open(store_open(0), &poller));
    require_error(rlq_poller_ticket(NULL, &(uint64_t){0}), EINVAL, "poller");
    require_error(rlq_poller_confirmed(poller, NULL), EINVAL, "ticket");
}

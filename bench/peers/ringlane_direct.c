/*
 * Ringlane's plain queue, filled through a direct exchange. Every key is bound to that one queue,
 * so all but the producer is peer_ringlane's own.
 */
#include "client.h"
#include "direct_keys.h"

/* The checksum so far is as good as a random number, and costs nothing more. */
HOT const char *next_key(struct score score)
{
    return direct_keys[score.checksum % COUNT_OF(direct_keys)];
}

HOT void publish_until_stopped(const struct worker *worker, rlq_exchange *exchange,
                               size_t size_bytes)
{
    const struct board *board = worker->run->board;
    void *body = worker_alloc(size_bytes);
    struct score score = {0, 0};

    worker_await_start(worker);
    for (uint64_t stamp = stamp_first(worker->index); board_phase(board) != PHASE_STOP; stamp++) {
        body_fill(body, size_bytes, stamp);
        must(rlq_publish(exchange, next_key(score), body, size_bytes, NULL, NULL), "rlq_publish");
        score_add(&score, stamp);
    }
    tally_publish(worker->tally, score);
}

static void produce(struct worker *worker)
{
    rlq_store *store;
    must(rlq_open(worker->run->dir, NULL, &store), "rlq_open");
    rlq_exchange *exchange = client_exchange(store, "direct", RLQ_EXCHANGE_DIRECT);
    for (size_t i = 0; i < COUNT_OF(direct_keys); i++)
        client_bind(exchange, FORWARD_QUEUE, direct_keys[i]);

    /* As in loop_work(). */
    if (worker->run->workload.size_bytes == 64)
        publish_until_stopped(worker, exchange, 64);
    else
        publish_until_stopped(worker, exchange, worker->run->workload.size_bytes);
}

static void work(struct worker *worker)
{
    (worker->producer ? produce : peer_ringlane.work)(worker);
}

static int create(struct run *run)
{
    return peer_ringlane.create(run);
}

/* Only the consumer can spin: an exchange's handle has no such setting. */
static const struct setting settings[] = {
    {FOR_PAIRS, WAIT_SPIN, 0, NULL},
    {FOR_PAIRS | FOR_MANY, WAIT_BLOCK, 0, NULL},
};

const struct peer peer_direct = {
    .name = "direct",
    .ringlane = true,
    .settings = settings,
    .setting_count = COUNT_OF(settings),
    .create = create,
    .destroy = client_destroy_store,
    .work = work,
};

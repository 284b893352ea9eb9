/*
 * Calls by id against an oracle. Several processes share a queue of many small segments, and each
 * knows the state of its own messages.
 */
#include "support/backlog.h"
#include "support/job_suite.h"

#define PLAYERS 3
#define EACH 3000 /* Messages of each player. */
#define BODY_BYTES 200
#define GONE 0

struct entry {
    uint64_t id;
    uint32_t state;
};

static void verify(rlq_queue *queue, const struct entry *entries, uint64_t tag)
{
    if (entries[tag].state == GONE) {
        require_gone(queue, entries[tag].id);
        return;
    }
    rlq_details details = peek(queue, entries[tag].id);
    require_eq(tag_in(&details), tag);
    require_eq(details.state == RLQ_DELAYED, entries[tag].state == RLQ_DELAYED);
}

static void change(rlq_queue *queue, struct entry *entry, bool deletes)
{
    if (entry->state == RLQ_DELAYED) {
        require_ok(rlq_kick(queue, entry->id));
        entry->state = RLQ_READY;
    } else if (deletes) {
        int rc = rlq_delete(queue, entry->id);
        require(entry->state == GONE ? rc == -ENOENT : rc == 0 || rc == -EBUSY);
        entry->state = rc == 0 ? GONE : entry->state;
    }
}

/* Moves anyone's messages from the head to the end of their lane, or to the returned ring. */
static void stir(rlq_queue *queue, uint64_t *random)
{
    rlq_message messages[8];
    size_t count = 0;
    int rc =
        rlq_take_batch(queue, 0, messages, 1 + random_below(random, COUNT_OF(messages)), &count);
    require(rc == 0 || rc == -EAGAIN);
    for (size_t i = 0; i < count; i++) {
        if (random_below(random, 4) == 0) {
            require_ok(rlq_release(queue, &messages[i]));
        } else {
            require_ok(rlq_bury(queue, &messages[i], NULL));
            rc = rlq_kick(queue, messages[i].id);
            require(rc == 0 || rc == -ENOENT); /* Its player may have deleted it. */
        }
    }
}

/* One in `rarity` is delayed, and one step in as many stirs the queue. */
static void play(struct entry *entries, uint64_t first, uint64_t random, uint64_t rarity)
{
    rlq_queue *queue;
    require_ok(rlq_queue_open(store_open(0), "jobs", NULL, &queue));
    for (uint64_t tag = first; tag < first + EACH; tag++) {
        bool is_delayed = random_below(&random, rarity) == 0;
        entries[tag].state = is_delayed ? RLQ_DELAYED : RLQ_READY;
        entries[tag].id = PUT_ASYNC(queue, tag, BODY_BYTES, .delay_ns = is_delayed ? HOUR : 0,
                                    .priority = random_below(&random, 50) == 0);
        uint64_t count = tag - first + 1;
        change(queue, &entries[first + random_below(&random, count)], tag % 4 == 0);
        if (random_below(&random, rarity) == 0)
            stir(queue, &random);
        verify(queue, entries, first + random_below(&random, count));
        verify(queue, entries, tag - random_below(&random, MIN(count, UINT64_C(20))));
    }
}

static void verify_all(rlq_queue *queue, const struct entry *entries)
{
    for (uint64_t tag = 0; tag < PLAYERS * EACH; tag++)
        verify(queue, entries, tag);
}

static const struct entry *play_together(rlq_queue *queue, uint64_t rarity)
{
    struct entry *entries = shared_memory(PLAYERS * EACH * sizeof *entries);
    uint64_t seed = random_seed();
    pid_t players[PLAYERS];
    for (uint64_t i = 0; i < PLAYERS; i++) {
        if ((players[i] = child_fork()) == 0) {
            play(entries, i * EACH, seed + i, rarity);
            _exit(0);
        }
    }
    children_join(players, PLAYERS);
    verify_all(queue, entries);
    return entries;
}

TEST(by_id_random, a_memory_queue_with_a_few_out_of_order)
{
    play_together(queue_open(store_open(8 * MIB), "jobs"), 200);
}

TEST(by_id_random, a_memory_queue_with_many_out_of_order)
{
    play_together(queue_open(store_open(8 * MIB), "jobs"), 5);
}

TEST(by_id_random, a_backlog_on_disk_before_and_after_a_reboot)
{
    rlq_store *store = store_open(SMALL_STORE_BYTES);
    const struct entry *entries = play_together(durable_open(store, "jobs"), 20);
    require_ok(rlq_store_sync(store));
    verify_all(durable_open(power_cycle(), "jobs"), entries);
}

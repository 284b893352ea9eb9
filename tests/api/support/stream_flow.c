/* Writers, readers and consumers that verify a stream as it flows. */
#include "stream_flow.h"

#include <sched.h>

#define BATCH 16

struct ledger *ledger;

void ledger_begin(size_t max_bytes)
{
    ledger = shared_memory(sizeof *ledger);
    ledger->seed = random_seed();
    ledger->max_bytes = max_bytes;
}

void write_share(rlq_store *store, size_t index)
{
    uint64_t random = ledger->seed + index;
    rlq_stream *stream = events_handle(store);
    for (uint64_t tag = index * PER_WRITER, end = tag + PER_WRITER; tag < end;) {
        size_t count = random_below(&random, 2) ? 1 : 1 + random_below(&random, BATCH);
        count = MIN(count, end - tag);
        size_t size = random_size(&random, random_below(&random, 8) ? 256 : ledger->max_bytes);
        const rlq_append_options *options =
            APPEND_OPTIONS(.flags = RLQ_PUT_ASYNC, .timeout_ns = PATIENCE_NS,
                           .ids = &ledger->ids[tag]);
        require_ok(count == 1 ? try_append(stream, tag, size, options)
                              : try_append_batch(stream, tag, count, size, options, NULL));
        tag += count;
        if (random_below(&random, 64) == 0)
            sched_yield();
    }
}

/* Verifies each batch only after others have had a turn. Returns how many entries it missed. */
static uint64_t follow(rlq_stream *stream)
{
    uint64_t missed = 0;
    uint64_t next_tags[WRITERS] = {0};
    rlq_entry_id last_id = NO_ID;
    for (uint64_t number = 0; number < ENTRIES;) {
        rlq_entry entries[BATCH];
        size_t count;
        int rc = rlq_stream_read(stream, PATIENCE_NS, entries, BATCH, &count);
        if (rc == -EOVERFLOW) {
            number += count;
            missed += count;
            require_le(number, ENTRIES);
            continue;
        }
        require_ok(rc);
        if (number % 16 == 0)
            sched_yield();
        for (size_t i = 0; i < count; i++) {
            uint64_t tag = entry_tag(&entries[i]);
            require_eq(entries[i].number, ++number);
            require(id_precedes(last_id, entries[i].id));
            require_ge(tag, next_tags[tag / PER_WRITER]);
            next_tags[tag / PER_WRITER] = tag + 1;
            last_id = entries[i].id;
        }
    }
    return missed;
}

void read_along(rlq_store *store, size_t index)
{
    (void)index;
    rlq_stream *stream = events_handle(store);
    require_no_entry(stream);
    ledger->readers_ready++;
    ledger->missed += follow(stream);
}

/* Relaxed, so that the ledger lends the library no ordering that it lacks. */
void work_along(rlq_store *store, size_t index)
{
    uint64_t random = ledger->seed + WRITERS + index;
    struct path name = path_format("worker %zu", index);
    rlq_group *group = WORKERS(store, .backoff = RLQ_BACKOFF_NONE);
    ledger->readers_ready++;
    while (load_relaxed(&ledger->total) < ENTRIES) {
        rlq_entry entries[BATCH];
        size_t count;
        int rc = rlq_group_take(group, name.text, 5 * MILLISECOND, entries,
                                1 + random_below(&random, BATCH), &count);
        if (rc != -EAGAIN)
            require_ok(rc);
        for (size_t i = 0; i < count; i++) {
            uint64_t tag = entry_tag(&entries[i]);
            require_eq(entries[i].attempt, load_relaxed(&ledger->wins[tag]) + 1);
            store_relaxed(&ledger->wins[tag], (uint32_t)entries[i].attempt);
            if (tag % 10 == 0 && entries[i].attempt == 1) {
                require_ok(rlq_group_fail(group, name.text, entries[i].id, NULL));
            } else {
                require_ok(try_ack(group, name.text, entries[i].id));
                atomic_fetch_add_explicit(&ledger->total, 1, memory_order_relaxed);
            }
        }
    }
}

void require_all_worked(rlq_store *store)
{
    for (uint64_t tag = 0; tag < ENTRIES; tag++)
        require_eq(ledger->wins[tag], tag % 10 == 0 ? 2 : 1);
    rlq_group *group = WORKERS(store);
    require_group_states(group, 0);
    rlq_group_stats stats = group_stats_of(group);
    require(stats.total_acked == ENTRIES && stats.entries_read == ENTRIES && stats.lag == 0);
}

struct player {
    void (*role)(rlq_store *store, size_t index);
    rlq_store *store;
    size_t index;
    pthread_t thread;
};

static void *play(void *context)
{
    struct player *player = context;
    player->role(player->store, player->index);
    return NULL;
}

void flow_in_threads(rlq_store *store, void (*follower)(rlq_store *store, size_t index))
{
    struct player players[2 * WRITERS];
    ledger_begin(8 * KIB);
    for (size_t i = 0; i < COUNT_OF(players); i++) {
        if (i == WRITERS)
            await(ledger->readers_ready == WRITERS);
        players[i] =
            (struct player){i < WRITERS ? follower : write_share, store, .index = i % WRITERS};
        players[i].thread = thread_start(play, &players[i]);
    }
    for (size_t i = 0; i < COUNT_OF(players); i++)
        thread_join(players[i].thread);
}

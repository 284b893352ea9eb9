/* Putting and taking: sizes, batches, ids and order. */
#include "support/suite.h"

#include <stdlib.h>

TEST(messages, a_message_outlives_its_producer)
{
    pid_t child = child_fork();
    if (child == 0) {
        require_ok(rlq_put(jobs_open(), "hello", 5, NULL));
        _exit(0);
    }
    child_join(child);

    rlq_queue *queue = jobs_open();
    rlq_message message = take(queue);
    require(message.size == 5 && memcmp(message.data, "hello", 5) == 0);
    require(message.id != 0 && message.attempt == 1);
    require_ok(rlq_ack(queue, &message));
    require_empty(queue);
}

TEST(messages, an_empty_body_needs_no_address)
{
    rlq_queue *queue = jobs_open();
    require_ok(rlq_put(queue, NULL, 0, NULL));
    require_ok(rlq_put_batch(queue, (struct iovec[2]){{NULL, 0}, {NULL, 0}}, 2, NULL, NULL));
    consume_all(queue, 3, 0);
}

/* By put and by draft, side by side, and then again as redeliveries. */
static void require_size_works(rlq_queue *queue, size_t size)
{
    put(queue, size, size);
    rlq_draft draft = draft_of(queue, size + 1, size);
    require_ok(rlq_commit(queue, &draft));

    for (uint32_t attempt = 1; attempt <= 2; attempt++) {
        rlq_message messages[2];
        for (size_t i = 0; i < 2; i++) {
            messages[i] = take(queue);
            require_body(&messages[i], size + i, size);
            require_eq((uintptr_t)messages[i].data % (size > 2 * KIB ? 1024 : 16), 0);
        }
        for (size_t i = 0; i < 2; i++)
            require_ok((attempt == 1 ? rlq_release : rlq_ack)(queue, &messages[i]));
    }
}

TEST(messages, every_small_size_arrives_whole_and_aligned)
{
    rlq_queue *queue = jobs_open();
    for (size_t size = 0; size <= 4 * KIB + 1; size++)
        require_size_works(queue, size);
}

TEST(messages, sizes_around_each_boundary_arrive_whole_and_aligned)
{
    rlq_queue *queue = jobs_open();
    for (size_t power = 4 * KIB; power <= 4 * MIB; power *= 2) {
        for (size_t boundary = power; boundary < 2 * power; boundary += power / 8) {
            for (size_t size = boundary - 1; size <= boundary + 1; size++)
                require_size_works(queue, size);
        }
    }
}

TEST(messages, a_body_may_be_one_gibibyte_and_no_more)
{
    skip_unless_room_for(GIB + 64 * MIB);
    rlq_store *store = store_open(2 * GIB);
    rlq_queue *queue = queue_open(store, "jobs");
    require_eq(info_of(store).max_body_bytes, GIB);

    rlq_draft draft;
    require_error(rlq_reserve(queue, GIB + 1, NULL, &draft), EMSGSIZE, "1 GiB");
    require_error(rlq_reserve(queue, SIZE_MAX, NULL, &draft), EMSGSIZE, "1 GiB");

    draft = draft_of(queue, 7, GIB);
    require_ok(rlq_commit(queue, &draft));
    consume(jobs_open(), 7, GIB);
}

TEST(messages, batches_of_mixed_sizes_keep_their_order_and_ids)
{
    enum {
        BATCH = 200,
        MAX_BYTES = 6000
    };
    static char data[BATCH][MAX_BYTES];
    uint64_t random = random_seed();
    rlq_queue *queue = jobs_open();

    for (int round = 0; round < 200; round++) {
        struct iovec bodies[BATCH];
        uint64_t ids[BATCH];
        size_t total = 1 + random_below(&random, BATCH);
        for (size_t i = 0; i < total; i++) {
            bodies[i] = (struct iovec){data[i], random_size(&random, MAX_BYTES) - 8};
            body_write(data[i], i, bodies[i].iov_len);
        }
        size_t count;
        require_ok(rlq_put_batch(queue, bodies, total, PUT_OPTIONS(.ids = ids), &count));
        require_eq(count, total);

        rlq_message messages[2 * BATCH];
        for (size_t taken = 0; taken < total; taken += count) {
            size_t capacity = 1 + random_below(&random, BATCH);
            require_ok(rlq_take_batch(queue, 0, messages + taken, capacity, &count));
            require_eq(count, MIN(capacity, total - taken));
        }
        for (size_t i = 0; i < total; i++) {
            require_body(&messages[i], i, bodies[i].iov_len);
            require_eq(messages[i].id, ids[i]);
        }
        require_ok(rlq_ack_batch(queue, messages, total));
        require_empty(queue);
    }
}

TEST(messages, empty_batches_do_nothing)
{
    rlq_queue *queue = jobs_open();
    size_t count = 1;
    require_ok(rlq_put_batch(queue, NULL, 0, NULL, &count));
    require_eq(count, 0);
    require_ok(rlq_ack_batch(queue, NULL, 0));

    count = 1;
    require_error(rlq_take_batch(queue, 0, (rlq_message[4]){0}, 4, &count), EAGAIN, "no message");
    require_eq(count, 0);
}

TEST(messages, a_bad_body_leaves_the_prefix_of_its_batch)
{
    rlq_queue *queue = jobs_open();
    uint64_t tags[] = {0, 1};
    struct iovec bodies[] = {{&tags[0], 8}, {&tags[1], 8}, {NULL, 8}, {&tags[0], 8}};
    size_t count;
    require_error(rlq_put_batch(queue, bodies, 4, NULL, &count), EINVAL, "NULL");
    require_eq(count, 2);
    consume_all(queue, 2, 8);

    bodies[2] = (struct iovec){tags, GIB + 1};
    require_error(rlq_put_batch(queue, bodies, 4, NULL, &count), EMSGSIZE, "1 GiB");
    require_eq(count, 2);
    consume_all(queue, 2, 8);
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

TEST(messages, ids_are_not_reused_after_emptying_dropping_or_losing_the_memory)
{
    enum {
        EACH = 2000,
        ROUNDS = 12
    };
    static uint64_t ids[EACH * ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        rlq_store *store = store_open(MIB);
        rlq_queue *queue = queue_open(store, "jobs");
        for (size_t i = 0; i < EACH; i++)
            ids[round * EACH + i] = put(queue, i, SMALL);
        consume_all(queue, EACH, SMALL);

        if (round % 3 == 1)
            require_ok(rlq_drop(store, "jobs"));
        if (round % 3 == 2)
            require_system(unlink(memory_file_of(store).text));
        store_close(store);
    }

    qsort(ids, COUNT_OF(ids), sizeof ids[0], compare_ids);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        require(ids[i] > (i > 0 ? ids[i - 1] : 0));
}

enum {
    PRODUCERS = 4,
    PER_PRODUCER = 25000
};

/* A put's start and end, on a clock that all producers tick. */
struct timeline {
    _Atomic uint64_t clock;
    struct {
        uint64_t began, returned;
    } puts[PRODUCERS * PER_PRODUCER];
};

static void produce_on(struct timeline *timeline, uint64_t first_tag, uint64_t random)
{
    rlq_queue *queue = jobs_open();
    child_stop();
    for (uint64_t tag = first_tag; tag < first_tag + PER_PRODUCER; tag++) {
        timeline->puts[tag].began = ++timeline->clock;
        require_ok(try_put(queue, tag, random_size(&random, 4 * KIB), PATIENTLY));
        timeline->puts[tag].returned = ++timeline->clock;
    }
}

TEST(messages, a_put_that_returned_is_delivered_before_one_that_began_later)
{
    uint64_t seed = random_seed();
    struct timeline *timeline = shared_memory(sizeof *timeline);
    rlq_queue *queue = queue_open(store_open(4 * MIB), "jobs");

    pid_t producers[PRODUCERS];
    for (uint64_t i = 0; i < PRODUCERS; i++) {
        if ((producers[i] = child_fork()) == 0) {
            produce_on(timeline, i * PER_PRODUCER, seed + i);
            _exit(0);
        }
    }
    children_start(producers, PRODUCERS);

    static uint64_t delivered[PRODUCERS * PER_PRODUCER];
    for (size_t i = 0; i < COUNT_OF(delivered); i++) {
        rlq_message message = take_within(queue, PATIENCE_NS);
        delivered[i] = tag_of(&message);
        require_ok(rlq_ack(queue, &message));
    }
    children_join(producers, PRODUCERS);
    require_empty(queue);

    uint64_t latest_began = 0;
    for (size_t i = 0; i < COUNT_OF(delivered); i++) {
        require_ge(timeline->puts[delivered[i]].returned, latest_began + 1);
        latest_began = MAX(latest_began, timeline->puts[delivered[i]].began);
        timeline->puts[delivered[i]].returned = 0; /* So that a duplicate fails. */
    }
}

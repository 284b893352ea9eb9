/* Peeking at, deleting, kicking and moving one message. */
#include "support/job_suite.h"

static const uint32_t free_states[] = {RLQ_BURIED, RLQ_DELAYED, RLQ_READY};

SIZED_TEST(by_id, a_peek_copies_a_message_in_any_state_and_leaves_it_there)
{
    for (size_t i = 0; i < COUNT_OF(free_states); i++) {
        uint64_t id = put_in_state(queue, free_states[i], i, size);
        rlq_details details = peek(queue, id);
        require(tag_in(&details) == i && details.size == size && details.priority == 7);
        require_eq(details.state, free_states[i]);
        require_eq(details.attempts, free_states[i] == RLQ_BURIED);
        require_eq(details.due_at_ns != 0, free_states[i] == RLQ_DELAYED);
        require_text(details.reason, free_states[i] == RLQ_BURIED ? "set aside" : "");
        require_label(details.headers);
    }
    require_states(store, "jobs", .ready = 1, .delayed = 1, .buried = 1);

    rlq_queue *other = jobs_open();
    rlq_message message = take_exactly(other, 2, 1);
    rlq_details details = peek(queue, message.id);
    require(details.state == RLQ_TAKEN && details.attempts == 1);
    require_eq(details.holder, inspect(other, &message).holder);
    require_ok(rlq_ack(other, &message));
    churn(queue, size);
    require_eq(tag_in(&details), 2);
    require_label(details.headers);
}

JOB_TEST(by_id, each_of_many_is_found_whichever_producer_and_lane_it_has)
{
    enum {
        COUNT = 6000
    };
    static uint64_t ids[COUNT];
    static size_t order[COUNT];
    uint64_t random = random_seed();
    rlq_queue *producers[] = {queue, jobs_open(), jobs_open()};
    for (uint64_t tag = 0; tag < COUNT; tag++) {
        ids[tag] =
            PUT(producers[random_below(&random, 100) / 49], tag, random_size(&random, 4 * KIB),
                .priority = (uint32_t)random_below(&random, 3),
                .delay_ns = random_below(&random, 4) == 0 ? HOUR : 0);
    }
    for (int i = 0; i < 500; i++)
        take(queue);
    require_ok(rlq_release_all(queue));

    random_order(&random, order, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        rlq_details details = peek(queue, ids[order[i]]);
        require_eq(tag_in(&details), order[i]);
        require_ok(rlq_delete(queue, details.id));
        require_gone(queue, details.id);
    }
    require_empty(queue);
    require_states(store, "jobs", 0);
}

/* Segments link back to ones that have been freed and used again. */
JOB_TEST(by_id, a_long_queue_is_searched_rightly_as_it_moves_on)
{
    enum {
        DEPTH = 4000,
        COUNT = 3 * DEPTH
    };
    static uint64_t ids[COUNT];
    uint64_t random = random_seed();
    rlq_queue *seeker = jobs_open();
    for (uint64_t tag = 0; tag < COUNT; tag++) {
        ids[tag] = put(queue, tag, 2 * KIB);
        if (tag < DEPTH)
            continue;
        consume(queue, tag - DEPTH, 2 * KIB);
        uint64_t sought = tag - random_below(&random, DEPTH + MIN(tag - DEPTH, 1000U) + 1);
        if (sought > tag - DEPTH) {
            rlq_details details = peek(seeker, ids[sought]);
            require_eq(tag_in(&details), sought);
        } else {
            require_gone(seeker, ids[sought]);
        }
    }
}

/* Beyond about 100,000 the index has shards, and the earlier ids stay outside them. */
JOB_TEST(by_id, each_of_a_great_many_delayed_messages_is_found)
{
    enum {
        COUNT = 150000
    };
    skip_unless_room_for(128 * MIB);
    static uint64_t ids[COUNT];
    for (uint64_t tag = 0; tag < COUNT; tag++)
        ids[tag] = PUT(queue, tag, size, .delay_ns = HOUR);
    for (uint64_t tag = 0; tag < COUNT; tag++) {
        rlq_details details = peek(queue, ids[tag]);
        require_eq(tag_in(&details), tag);
        if (tag % 100 != 0)
            require_ok(rlq_delete(queue, ids[tag]));
    }
    time_pass(SECOND);
    require_states(store, "jobs", .delayed = COUNT / 100);
    for (uint64_t tag = 0; tag < COUNT; tag += 100)
        require_eq(peek(queue, ids[tag]).state, RLQ_DELAYED);
}

static void require_changes_refused(rlq_store *store, rlq_queue *queue, uint64_t id, int error,
                                    const char *words)
{
    rlq_queue *other = queue_open(store, "other");
    require_error(rlq_delete(queue, id), error, words);
    require_error(rlq_kick(queue, id), error, words);
    require_error(rlq_move(queue, id, other), error, words);
    require_empty(other);
    rlq_queue_close(other);
}

SIZED_TEST(by_id, only_its_holder_can_change_a_taken_message)
{
    rlq_queue *holder = jobs_open();
    rlq_message message = put_taken(holder, 0, size);
    require_changes_refused(store, queue, message.id, EBUSY, "taken");
    require_ok(rlq_ack(holder, &message));
    require_changes_refused(store, queue, message.id, ENOENT, "message");
}

JOB_TEST(by_id, an_id_that_was_never_given_names_nothing)
{
    uint64_t id = put(queue, 0, size);
    const uint64_t strangers[] = {0, id - 1, id + 1, id + (UINT64_C(1) << 32), UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        require_gone(queue, strangers[i]);
        require_changes_refused(store, queue, strangers[i], ENOENT, "message");
    }
    consume_all(queue, 1, size);
}

SIZED_TEST(by_id, a_late_delete_never_hits_a_message_that_took_the_same_place)
{
    uint64_t old[300];
    for (size_t round = 0; round < COUNT_OF(old); round++) {
        rlq_queue *brief = queue_open(store, "jobs");
        old[round] = put_in_state(brief, free_states[round % 3], round, size);
        for (size_t i = 0; i < round; i++)
            require_eq(rlq_delete(queue, old[i]), -ENOENT);
        require_ok(rlq_delete(queue, old[round]));
        require_empty(queue);
        rlq_queue_close(brief);
    }
    time_pass(DAY);
    require_empty(queue);
}

SIZED_TEST(by_id, a_delete_takes_one_message_out_of_a_batch_and_frees_its_place_at_once,
           .max_messages = 20)
{
    uint64_t ids[20];
    put_batch_with(queue, COUNT_OF(ids), size, PUT_OPTIONS(.ids = ids));
    for (size_t i = 0; i < COUNT_OF(ids); i += 2)
        require_ok(rlq_delete(queue, ids[i]));
    require_eq(stats_of(store, "jobs").body_bytes, 10 * size);
    require_eq(fill(queue, size), 10);

    rlq_message batch[10];
    for (size_t count = 0, taken; count < COUNT_OF(batch); count += taken)
        require_ok(rlq_take_batch(queue, 0, batch + count, COUNT_OF(batch) - count, &taken));
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        require_eq(batch[i].id, ids[2 * i + 1]);
    consume_all(queue, 10, size);
}

JOB_TEST(by_id, a_delete_lets_a_waiting_producer_in, .max_messages = 1)
{
    uint64_t id = PUT(queue, 1, size, .delay_ns = HOUR);
    pid_t producer = child_fork();
    if (producer == 0) {
        require_ok(try_put(jobs_open(), 0, size, PATIENTLY));
        _exit(0);
    }
    await(stats_of(store, "jobs").waiting_producers == 1);
    require_ok(rlq_delete(queue, id));
    child_join(producer);
    consume_all(queue, 1, size);
}

SIZED_TEST(by_id, a_kick_goes_to_the_end_of_the_lane_unless_it_is_a_retry)
{
    rlq_message buried = put_taken(queue, 2, size);
    require_ok(rlq_release(queue, &buried));
    buried = take(queue);
    require_ok(rlq_bury(queue, &buried, NULL));
    rlq_message retry = put_taken(queue, 0, size);
    require_ok(rlq_release_after(queue, &retry, HOUR));
    uint64_t delayed = PUT(queue, 3, size, .delay_ns = HOUR);
    uint64_t ready = put(queue, 1, size);

    require_ok(rlq_kick(queue, buried.id));
    require_ok(rlq_kick(queue, delayed));
    require_ok(rlq_kick(queue, retry.id));
    require_error(rlq_kick(queue, ready), EALREADY, "ready");
    require_error(rlq_kick(queue, delayed), EALREADY, "ready");
    require_eq(take_exactly(queue, 0, 2).id, retry.id);
    require_eq(take_exactly(queue, 1, 1).id, ready);
    require_eq(take_exactly(queue, 2, 1).id, buried.id);
    require_eq(take_exactly(queue, 3, 1).id, delayed);
    time_pass(DAY);
    require_empty(queue);
}

SIZED_TEST(by_id, a_moved_message_starts_afresh_at_the_end_of_its_lane, .ttl_ns = 2 * HOUR)
{
    rlq_queue *target = queue_open_with(store, "other", QUEUE_OPTIONS(.ttl_ns = DAY));
    for (size_t i = 0; i < COUNT_OF(free_states); i++) {
        uint64_t id = put_in_state(queue, free_states[i], i, size);
        int64_t put_at_ns = wall_now_ns();
        time_pass(30 * MINUTE);
        PUT(target, 9, size, .priority = 7);
        require_ok(rlq_move(queue, id, target));
        require_gone(queue, id);
        churn(queue, size);

        finish(target, 9, 1);
        rlq_message message = take_exactly(target, i, 1);
        rlq_details details = inspect(target, &message);
        require(details.priority == 7 && details.cause == RLQ_CAUSE_NONE);
        require_text(details.reason, "");
        require_label(details.headers);
        require_near(details.put_at_ns, put_at_ns);
        require_near(details.expires_at_ns, wall_now_ns() + DAY);
    }
}

SIZED_TEST(by_id, a_move_that_does_not_fit_leaves_the_message_as_it_was)
{
    rlq_queue *full = queue_open_with(store, "full", QUEUE_OPTIONS(.max_messages = 1));
    rlq_queue *narrow = queue_open_with(store, "narrow", QUEUE_OPTIONS(.max_bytes = size - 1));
    put(full, 0, size);
    for (size_t i = 0; i < COUNT_OF(free_states); i++) {
        uint64_t id = put_in_state(queue, free_states[i], i, size);
        require_error(rlq_move(queue, id, full), EAGAIN, "full");
        require_error(rlq_move(queue, id, narrow), EMSGSIZE, "limit");
        require_eq(peek(queue, id).state, free_states[i]);
    }
    finish(queue, 2, 1);
    consume_all(full, 1, size);
}

SIZED_TEST(by_id, a_moved_message_outlives_its_old_queue_and_has_the_new_one_s_alignment)
{
    rlq_queue *target = queue_open_with(store, "other", QUEUE_OPTIONS(.alignment = 2048));
    for (uint64_t tag = 0; tag < 8; tag++)
        require_ok(rlq_move(queue, PUT(queue, tag, size, LABELLED), target));
    rlq_queue_close(queue);
    require_ok(rlq_drop(store, "jobs"));
    churn(queue_open(store, "jobs"), size);
    for (uint64_t tag = 0; tag < 8; tag++)
        require_eq((uintptr_t)take_exactly(target, tag, 1).data % (size < 2048 ? 16 : 2048), 0);
}

/* The budget: memory is taken on demand, never beyond it, and shared by all queues and sizes. */
#include "support/suite.h"

static const size_t sizes[] = {8, SMALL, 1000, 2 * KIB, 3000, LARGE, 64 * KIB, 300 * KIB};

static void require_within_budget(rlq_store *store)
{
    require_le(allocated_bytes(store), info_of(store).budget_bytes);
}

TEST(budget, memory_is_taken_on_demand)
{
    rlq_store *store = store_open(GIB);
    rlq_queue *queue = queue_open(store, "jobs");
    require_le(allocated_bytes(store), 4 * MIB);
    put_many(queue, 16, MIB);
    require_ge(allocated_bytes(store), 16 * MIB);
    require_le(allocated_bytes(store), 24 * MIB);
}

TEST(budget, the_default_is_half_of_the_file_system_and_at_most_4_gib)
{
    skip_unless_privileged();
    mount_private_tmpfs(fixture.memory_dir.text, 64 * MIB);
    require_eq(info_of(store_open_at(IN_FIXTURE("small"), STORE_OPTIONS())).budget_bytes, 32 * MIB);
    mount_private_tmpfs(fixture.memory_dir.text, 100 * GIB);
    require_eq(info_of(store_open(0)).budget_bytes, 4 * GIB);
}

TEST(budget, no_size_takes_the_file_past_it)
{
    static const uint64_t budgets[] = {MIB, MIB + 12345, 3 * MIB, 8 * MIB};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        rlq_store *store = store_open(budgets[i]);
        rlq_queue *queue = queue_open_greedy(store, "jobs");
        for (size_t j = 0; j < COUNT_OF(sizes); j++) {
            if (sizes[j] > info_of(store).max_body_bytes)
                continue;
            uint64_t count = fill(queue, sizes[j]);
            require_ge(count, 1);
            require_within_budget(store);
            require_le(info_of(store).backed_bytes, budgets[i]);
            consume_all(queue, count, sizes[j]);
        }
    }
}

static void churn(uint64_t random)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open_greedy(store, FORMAT("jobs-%d", getpid()));
    child_stop();
    for (int round = 0; round < 100; round++) {
        size_t size = MAX(random_size(&random, MIB), 500);
        uint64_t count = fill(queue, size);
        require_within_budget(store);
        consume_all(queue, count, size);
    }
}

TEST(budget, competing_processes_do_not_take_the_file_past_it)
{
    uint64_t seed = random_seed();
    store_open(4 * MIB);
    pid_t children[4];
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        if ((children[i] = child_fork()) == 0) {
            churn(seed + i);
            _exit(0);
        }
    }
    children_start(children, COUNT_OF(children));
    children_join(children, COUNT_OF(children));
}

TEST(budget, the_largest_body_fits_in_a_new_store_and_in_a_used_one)
{
    static const uint64_t budgets[] = {MIB, 2 * MIB, 5 * MIB + 1, 16 * MIB, 50 * MIB};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        rlq_store *store = store_open(budgets[i]);
        rlq_queue *queue = queue_open(store, "jobs");
        for (size_t j = 0; j < 4; j++) {
            uint64_t largest = info_of(store).max_body_bytes;
            require_ge(largest, budgets[i] >= 16 * MIB ? budgets[i] / 4 * 3 : budgets[i] / 8);
            require_error(try_put(queue, 0, largest + 1, NULL), EMSGSIZE, "budget");
            require_ok(try_put(queue, j, largest, PATIENTLY));
            require_within_budget(store);
            consume(queue, j, largest);
            consume_all(queue, fill(queue, sizes[2 * j + 1] / 2), sizes[2 * j + 1] / 2);
        }
        store_close(store);
        require_ok(rlq_destroy(fixture.store.text));
    }
}

TEST(budget, raising_it_serves_every_client_for_good)
{
    rlq_store *store = store_open(2 * MIB);
    rlq_store *other = store_open(0);
    rlq_queue *queue = queue_open(other, "jobs");
    uint64_t before = fill(queue, LARGE);

    require_ok(rlq_set_budget(store, 8 * MIB));
    require_eq(stats_of(other, "jobs").max_memory_bytes, 4 * MIB);
    require_ge(fill(queue, LARGE), 2 * before);

    require_system(unlink(memory_file_of(store).text));
    store_close(store);
    store_close(other);
    require_eq(info_of(store_open(0)).budget_bytes, 8 * MIB);
}

TEST(budget, opening_raises_it_and_never_lowers_it)
{
    rlq_store *store = store_open(2 * MIB);
    store_open(4 * MIB);
    store_open(MIB);
    require_eq(info_of(store).budget_bytes, 4 * MIB);
}

TEST(budget, it_can_be_raised_to_32_gib_and_not_lowered)
{
    rlq_store *store = store_open(2 * MIB);
    require_error(rlq_set_budget(store, MIB), EINVAL, "lowered");
    require_ok(rlq_set_budget(store, 2 * MIB));
    require_error(rlq_set_budget(store, 32 * GIB + 1), EINVAL, "32 GiB");
    require_ok(rlq_set_budget(store, 32 * GIB));
    require_working(queue_open(store, "jobs"));
}

TEST(budget, the_largest_budget_works)
{
    require_working(queue_open(store_open(256 * GIB), "jobs"));
}

TEST(budget, raising_it_frees_a_waiting_producer)
{
    rlq_store *store = store_open(2 * MIB);
    for (int greedy = 0; greedy < 2; greedy++) {
        const char *name = greedy ? "at the budget" : "at its share";
        fill((greedy ? queue_open_greedy : queue_open)(store, name), LARGE);
        pid_t child = child_fork();
        if (child == 0) {
            require_ok(try_put(queue_open(store_open(0), name), 0, LARGE, PATIENTLY));
            _exit(0);
        }
        await(stats_of(store, name).waiting_producers == 1);
        require_ok(rlq_set_budget(store, 2 * info_of(store).budget_bytes));
        child_join(child);
    }
}

TEST(budget, what_one_queue_and_size_gave_up_serves_any_other)
{
    rlq_store *store = store_open(16 * MIB);
    for (size_t i = 1; i < COUNT_OF(sizes); i++) {
        struct path name = path_format("jobs-%zu", i);
        rlq_queue *queue = queue_open_greedy(store, name.text);
        uint64_t count = fill(queue, sizes[i]);
        require_ge(stats_of(store, name.text).memory_bytes, 12 * MIB);
        consume_all(queue, count, sizes[i]);
    }
}

TEST(budget, scattered_free_pages_serve_one_large_body)
{
    rlq_store *store = store_open(16 * MIB);
    rlq_queue *queue = queue_open_greedy(store, "jobs");
    uint64_t count = fill(queue, 64 * KIB);

    static rlq_message held[256];
    for (uint64_t tag = 0; tag < count; tag++) {
        held[tag] = take(queue);
        if (tag % 2 != 0)
            require_ok(rlq_ack(queue, &held[tag]));
    }
    put(queue, 0, 6 * MIB);
    require_within_budget(store);
    consume(queue, 0, 6 * MIB);
    for (uint64_t tag = 0; tag < count; tag += 2)
        require_body(&held[tag], tag, 64 * KIB);
}

TEST(budget, a_few_held_messages_of_each_size_leave_most_of_it_usable)
{
    rlq_store *store = store_open(16 * MIB);
    rlq_queue *queue = queue_open_greedy(store, "jobs");
    for (size_t i = 1; i < COUNT_OF(sizes); i++) {
        uint64_t count = fill(queue, sizes[i]);
        for (uint64_t tag = 0; tag < count; tag++) {
            if (tag % (count / 3 + 1) == 0)
                take(queue);
            else
                consume(queue, tag, sizes[i]);
        }
    }
    put(queue, 0, 10 * MIB);
    require_within_budget(store);
}

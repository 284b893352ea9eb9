/* Options for latency-critical users, and doing without what a container denies. */
#include "support/suite.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

TEST(tuning, bodies_are_aligned_as_asked_in_drafts_deliveries_and_redeliveries)
{
    rlq_store *store = store_open(0);
    for (uint32_t alignment = 1; alignment <= 4096; alignment *= 2) {
        rlq_queue *queue =
            queue_open_with(store, FORMAT("%u", alignment), QUEUE_OPTIONS(.alignment = alignment));

        /* Nothing is acked, so that bodies land in every place of a span. */
        for (size_t size = alignment; size < 200 * KIB; size += size / 9 + 1) {
            rlq_draft draft = draft_of(queue, 0, size + KIB);
            require_eq((uintptr_t)draft.data % alignment, 0);
            draft.size = size;
            require_ok(rlq_commit(queue, &draft));
            put(queue, 0, size);
            put(queue, 0, size);

            for (int i = 0; i < 4; i++) {
                rlq_message message = take(queue);
                require_body(&message, 0, size);
                require_eq((uintptr_t)message.data % alignment, 0);
                if (i == 0)
                    require_ok(rlq_release(queue, &message));
            }
        }
        require_ok(rlq_drop(store, FORMAT("%u", alignment)));
        rlq_queue_close(queue);
    }
}

/* Whether a line of numa_maps gives the store's mapping this policy. */
static bool is_mapped_with_policy(const char *policy)
{
    FILE *maps = fopen("/proc/self/numa_maps", "r");
    require(maps != NULL);
    bool found = false;
    for (char line[1024]; fgets(line, sizeof line, maps) != NULL;)
        found |= strstr(line, fixture.memory_dir.text) != NULL && strstr(line, policy) != NULL;
    fclose(maps);
    return found;
}

static void require_placement(uint32_t policy, const char *kernels_name)
{
    rlq_store *store =
        store_open_at(fixture.store.text, STORE_OPTIONS(.numa_policy = policy, .numa_nodes = "0"));
    put_many(queue_open(store, "jobs"), 8, MIB);
    store_close(store);

    /* The policy is the store's, so a client that did not ask has it too. */
    store = store_open(0);
    rlq_store_info info = info_of(store);
    require(info.numa_policy == policy && info.numa_node_mask == 1);
    if (syscall(SYS_get_mempolicy, NULL, NULL, 0, NULL, 0) < 0)
        cr_skip_test("needs a kernel that reports NUMA placement");
    require(info.numa_node_bytes[0] >= 8 * MIB && info.numa_node_bytes[0] <= info.backed_bytes);
    require(is_mapped_with_policy(kernels_name));
}

TEST(tuning, a_store_can_be_bound_to_numa_nodes)
{
    require_placement(RLQ_NUMA_BIND, "bind:0");
}

TEST(tuning, a_store_can_be_interleaved_over_numa_nodes)
{
    require_placement(RLQ_NUMA_INTERLEAVE, "interleave:0");
}

static rlq_store *open_with_flags(uint32_t flags, uint64_t budget_bytes)
{
    return store_open_at(fixture.store.text,
                         STORE_OPTIONS(.flags = flags, .budget_bytes = budget_bytes));
}

static long page_faults(void)
{
    struct rusage usage;
    require_system(getrusage(RUSAGE_THREAD, &usage));
    return usage.ru_minflt;
}

TEST(tuning, a_prefaulted_store_takes_its_budget_and_puts_meet_no_page_fault)
{
    store_close(open_with_flags(RLQ_STORE_PREFAULT, 32 * MIB));
    rlq_store *store = open_with_flags(RLQ_STORE_PREFAULT, 0);
    require(allocated_bytes(store) >= 31 * MIB && allocated_bytes(store) <= 32 * MIB);

    static char body[LARGE];
    rlq_queue *queue = queue_open(store, "jobs");
    require_working(queue);
    long faults = page_faults();
    for (int i = 0; i < 1000; i++) {
        require_ok(rlq_put(queue, body, sizeof body, NO_WAIT));
        require_ok(rlq_put(queue, body, KIB, NO_WAIT));
    }

    /* The bodies cover 2,700 pages. Our own stack, and a sanitizer's shadow, cover a few. */
    require_le(page_faults() - faults, SANITIZED ? 800 : 20);
}

/* A sanitizer turns mlock() into nothing. */
#if !SANITIZED
TEST(tuning, a_locked_store_is_locked_or_says_why_not)
{
    pid_t child = child_fork();
    if (child == 0) {
        if (geteuid() == 0)
            become_user(54001, 54001);
        rlq_store *store = open_with_flags(RLQ_STORE_LOCK, 2 * MIB);
        require_ge(process_status("VmLck") * 1024, 2 * MIB - 192 * KIB);
        require_working(queue_open(store, "jobs"));
        store_close(store);

        require_system(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){MIB, MIB}));
        require_error(store_try(fixture.store.text, STORE_OPTIONS(.flags = RLQ_STORE_LOCK)), ENOMEM,
                      "ulimit -l");
        _exit(0);
    }
    child_join(child);
}
#endif

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/*
 * Does at once what the kernel may do at any time, wherever the store's mapping asks
 * for huge pages. Returns whether it asks anywhere.
 */
static bool grant_huge_pages(void)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    require(maps != NULL);
    bool asked = false;
    char *start = NULL;
    char *end = NULL;
    for (char line[1024]; fgets(line, sizeof line, maps) != NULL;) {
        if (strstr(line, fixture.memory_dir.text) != NULL)
            require_eq(sscanf(line, "%p-%p", (void **)&start, (void **)&end), 2);
        if (start == NULL || strstr(line, "VmFlags:") == NULL)
            continue;
        if (strstr(line, " hg") != NULL) {
            asked = true;
            size_t bytes = MIN((size_t)(end - start), GIB);
            for (size_t at = -(uintptr_t)start % (2 * MIB); at + 2 * MIB <= bytes; at += 2 * MIB)
                madvise(start + at, 2 * MIB, MADV_COLLAPSE);
        }
        start = NULL;
    }
    fclose(maps);
    return asked;
}

TEST(tuning, huge_pages_are_asked_for_and_keep_the_budget_when_granted)
{
    rlq_store *store = open_with_flags(RLQ_STORE_HUGE_PAGES | RLQ_STORE_PREFAULT, 16 * MIB);
    rlq_queue *queue = queue_open_greedy(store, "jobs");
    static const size_t sizes[] = {LARGE, 3 * MIB, KIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t count = fill(queue, sizes[i]);
        require(grant_huge_pages() || !file_exists("/sys/kernel/mm/transparent_hugepage"));
        require_le(allocated_bytes(store), 16 * MIB);
        consume_all(queue, count, sizes[i]);
    }
}

static void deny_as_docker_does(void)
{
    static const uint32_t denied[] = {SYS_mbind,      SYS_get_mempolicy, SYS_set_mempolicy,
                                      SYS_move_pages, SYS_membarrier,    SYS_io_uring_setup};
    for (size_t i = 0; i < COUNT_OF(denied); i++)
        deny_system_call(denied[i]);
}

TEST(tuning, denied_system_calls_change_nothing)
{
    pid_t child = child_fork();
    if (child == 0) {
        deny_as_docker_does();
        rlq_store *store = store_open_at(
            fixture.store.text,
            STORE_OPTIONS(.flags = RLQ_STORE_PREFAULT | RLQ_STORE_HUGE_PAGES,
                          .budget_bytes = 4 * MIB, .numa_policy = RLQ_NUMA_INTERLEAVE));
        require_eq(info_of(store).numa_node_bytes[0], 0);

        rlq_queue *queue = queue_open(store, "jobs");
        for (int i = 0; i < 1000; i++)
            require_working(queue);
        put(queue, 0, SMALL);
        child_kill(child_holding(1));
        require_eq(take_within(queue, RECOVERY_NS).attempt, 2);
        _exit(0);
    }
    child_join(child);
}

/* Each handle is used once and then left, somewhere in a stream that moves on. */
static void flow_past_idle_handles(void)
{
    rlq_store *store = store_open(2 * MIB);
    rlq_queue *queue = queue_open(store, "jobs");
    rlq_queue *handles[400]; /* All first: unlike a put, an open cannot wait for a sweep. */
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        handles[i] = queue_open(store, "jobs");
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        rlq_queue *idle = handles[i];
        require_ok(try_put(idle, 0, SMALL, PUT_OPTIONS(.timeout_ns = SECOND)));
        consume(idle, 0, SMALL);
        for (uint64_t tag = 0; tag < 200; tag++) {
            require_ok(try_put(queue, tag, SMALL, PUT_OPTIONS(.timeout_ns = SECOND)));
            consume(queue, tag, SMALL);
        }
    }
}

TEST(tuning, idle_handles_do_not_use_up_the_store)
{
    flow_past_idle_handles();
}

TEST(tuning, idle_handles_do_not_use_up_the_store_when_system_calls_are_denied)
{
    pid_t child = child_fork();
    if (child == 0) {
        deny_as_docker_does();
        flow_past_idle_handles();
        _exit(0);
    }
    child_join(child);
}

/* A polite library: no thread, handler or output, and no system call or malloc per message. */
#include "support/suite.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static void use_and_misuse(void)
{
    rlq_store *store = store_open_at(fixture.store.text,
                                     STORE_OPTIONS(.flags = RLQ_STORE_PREFAULT, .budget_bytes = MIB,
                                                   .numa_policy = RLQ_NUMA_BIND));
    rlq_queue *queue = queue_open(store, "jobs");
    rlq_poller *poller = poller_watching(store, queue, RLQ_POLL_MESSAGE);
    require_working(queue);
    require(rlq_take(queue, MILLISECOND, &(rlq_message){0}) < 0);
    require(rlq_poller_wait(poller, MILLISECOND, &(rlq_poll_event){0}, 1, &(size_t){0}) < 0);
    require(rlq_ack(queue, &(rlq_message){0}) < 0);
    require(store_try(fixture.store.text,
                      STORE_OPTIONS(.numa_policy = RLQ_NUMA_BIND, .numa_nodes = "99,x")) < 0);
    fill(queue, LARGE);
    info_of(store);
    require_sound(store);
}

TEST(polite, it_starts_no_thread_handles_no_signal_and_prints_nothing)
{
    int output = require_system(memfd_create("output", 0));
    pid_t child = child_fork();
    if (child == 0) {
        struct sigaction before[NSIG] = {0};
        for (int number = 1; number < NSIG; number++)
            sigaction(number, NULL, &before[number]);
        int errors = require_system(dup(STDERR_FILENO));
        require_system(dup2(output, STDOUT_FILENO));
        require_system(dup2(output, STDERR_FILENO));
        use_and_misuse();
        fflush(NULL);
        require_system(dup2(errors, STDERR_FILENO));

        require_eq(process_status("Threads"), 1);
        require(waitpid(-1, NULL, WNOHANG) < 0);
        for (int number = 1; number < NSIG; number++) {
            struct sigaction after = {0};
            sigaction(number, NULL, &after);
            require(after.sa_handler == before[number].sa_handler);
        }
        _exit(0);
    }
    child_join(child);
    require_eq(lseek(output, 0, SEEK_END), 0);
}

TEST(polite, no_descriptor_survives_an_exec)
{
    bool was_open[256];
    for (int fd = 0; fd < (int)COUNT_OF(was_open); fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    use_and_misuse();
    for (int fd = 0; fd < (int)COUNT_OF(was_open); fd++)
        require(was_open[fd] || fcntl(fd, F_GETFD) != 0);
}

enum {
    BURST = 100,
    BURSTS = 2000,
    MESSAGES = 3 * BURST * BURSTS
};

/* One thread plays both sides, so that both are busy however it is scheduled. */
static void exchange(rlq_queue *producer, rlq_queue *consumer, int bursts)
{
    static char body[LARGE];
    for (int burst = 0; burst < bursts; burst++) {
        for (int i = 0; i < BURST; i++) {
            rlq_draft draft = draft_of(producer, 0, SMALL);
            require_ok(rlq_commit(producer, &draft));
            require_ok(rlq_put(producer, body, SMALL, NULL));
            require_ok(rlq_put(producer, body, LARGE, NULL));
        }
        for (int i = 0; i < 3 * BURST; i++) {
            rlq_message message = take_within(consumer, RLQ_FOREVER);
            require_ok(rlq_ack(consumer, &message));
        }
    }
}

/* Not zero, since housekeeping runs by the clock; but less than one for each burst. */
static void require_rare(const char *what, uint64_t count)
{
    note("%lu %s in %d messages", count, what, MESSAGES);
    require_le(count, BURSTS / 2);
}

TEST(polite, busy_sides_make_no_system_call_per_message)
{
    pid_t child = child_fork();
    if (child == 0) {
        rlq_queue *producer = jobs_open();
        rlq_queue *consumer = jobs_open();
        exchange(producer, consumer, 100);
        require_system(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
        child_stop();
        exchange(producer, consumer, BURSTS);
        _exit(0);
    }
    child_await_stop(child);

    uint64_t stops = 0;
    int status;
    do {
        require_system(ptrace(PTRACE_SYSCALL, child, NULL, NULL));
        require_system(waitpid(child, &status, 0));
        stops++;
    } while (WIFSTOPPED(status));
    require_eq(status, 0);
    require_rare("system calls", stops / 2); /* It stops on the way in and on the way out. */
}

static _Thread_local uint64_t allocations;

#if SANITIZED
/* The sanitizer calls this for each allocation. */
void __sanitizer_malloc_hook(const volatile void *block, size_t size)
{
    (void)block, (void)size;
    allocations++;
}
#else
/* These replace the C library's for the whole program, and so for libringlane. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    allocations++;
    return __libc_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    allocations++;
    return __libc_memalign(alignment, size);
}
#endif

TEST(polite, busy_sides_make_no_malloc_per_message)
{
    rlq_store *store = store_open(0);
    allocations = 0;
    rlq_queue *producer = queue_open(store, "jobs");
    require_ge(allocations, 1); /* So the library's calls are being counted. */

    rlq_queue *consumer = jobs_open();
    exchange(producer, consumer, 100);
    allocations = 0;
    exchange(producer, consumer, BURSTS);
    require_rare("allocations", allocations);
}

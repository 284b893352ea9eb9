/* The programs, directories and containers that a store finds itself in. */
#include "support/suite.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/time.h>

static void file_create(const char *path, const char *text)
{
    int fd = require_system(open(path, O_WRONLY | O_CREAT | O_EXCL, 0644));
    require_eq(write(fd, text, strlen(text)), strlen(text));
    close(fd);
}

static void leave_one_message(void)
{
    rlq_store *store = store_open(0);
    put(queue_open(store, "jobs"), 0, SMALL);
    store_close(store);
}

/* For this process and its later children alone. */
static void bind_privately(const char *source, const char *target)
{
    require_system(unshare(CLONE_NEWNS));
    require_system(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL));
    require_system(mount(source, target, "none", MS_BIND, NULL));
}

TEST(surroundings, a_program_with_closed_standard_streams_cannot_print_into_the_store)
{
    leave_one_message();
    pid_t child = child_fork();
    if (child == 0) {
        for (int fd = 0; fd <= 2; fd++)
            close(fd);
        rlq_store *store = store_open(0);
        poller_watching(store, queue_open(store, "jobs"), RLQ_POLL_MESSAGE);
        for (int fd = 0; fd <= 2; fd++)
            require(write(fd, "a line of output\n", 17) < 0 && errno == EBADF);
        _exit(0);
    }
    child_join(child);
    consume_all(jobs_open(), 1, SMALL);
}

static void ignore(int signal_number)
{
    (void)signal_number;
}

TEST(surroundings, a_profilers_signals_do_not_stall_a_large_put)
{
    pid_t child = child_fork();
    if (child == 0) {
        require_system(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL));
        require_system(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL));
        put(queue_open(store_open(32 * MIB), "jobs"), 0, 24 * MIB);
        _exit(0);
    }
    child_join(child);
    consume_all(jobs_open(), 1, 24 * MIB);
}

TEST(surroundings, a_poller_left_open_at_a_reboot_is_not_in_the_way_afterwards)
{
    for (int boot = 0; boot < 2; boot++) {
        pid_t child = child_fork();
        if (child == 0) {
            rlq_store *store = store_open(0);
            poller_watching(store, queue_open(store, "jobs"), RLQ_POLL_MESSAGE);
            struct path memory = memory_file_of(store);
            require_system(unlink(memory.text));
            _exit(0);
        }
        child_join(child);
    }
}

TEST(surroundings, clients_that_start_together_each_prefault_the_whole_budget)
{
    store_close(store_open(32 * MIB));
    pid_t children[2];
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        if ((children[i] = child_fork()) == 0) {
            child_stop();
            store_open_at(fixture.store.text, STORE_OPTIONS(.flags = RLQ_STORE_PREFAULT));
            require_ge(process_status("RssShmem"), 31 * KIB);
            _exit(0);
        }
    }
    children_start(children, COUNT_OF(children));
    children_join(children, COUNT_OF(children));
}

TEST(surroundings, files_that_are_not_ours_are_neither_overwritten_nor_destroyed)
{
    static const char *const names[] = {"memory", "epochs", "clients"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct path dir = path_format("%s", IN_FIXTURE(names[i]));
        struct path file = path_format("%s/%s", dir.text, names[i]);
        require_system(mkdir(dir.text, 0700));
        file_create(file.text, "mine");

        require_error(store_try(dir.text, STORE_OPTIONS()), EEXIST, names[i]);
        require_error(rlq_destroy(dir.text), ENOENT, "no store");
        require_eq(directory_count(dir.text), 1);
        require_eq(file_status(file.text).st_size, 4);
    }
}

TEST(surroundings, a_group_can_reach_a_store_whose_parents_had_to_be_made)
{
    struct path group = path_format("%u", getegid());
    store_open_at(IN_FIXTURE("parent/store"), STORE_OPTIONS(.group = group.text));
    require_eq(file_status(IN_FIXTURE("parent")).st_mode & 0777, 0711);
    require_eq(file_status(IN_FIXTURE("parent/store")).st_mode & 0777, 0770);
}

TEST(surroundings, a_container_with_its_own_boot_id_joins_the_hosts_memory)
{
    skip_unless_privileged();
    leave_one_message();
    file_create(IN_FIXTURE("boot_id"), "00000000-0000-4000-8000-000000000000\n");

    pid_t child = child_fork();
    if (child == 0) {
        bind_privately(IN_FIXTURE("boot_id"), "/proc/sys/kernel/random/boot_id");
        put(jobs_open(), 1, SMALL);
        _exit(0);
    }
    child_join(child);
    consume_all(jobs_open(), 2, SMALL);
}

TEST(surroundings, gc_is_not_misled_by_a_containers_paths)
{
    skip_unless_privileged();
    leave_one_message();
    require_system(mkdir(IN_FIXTURE("volume"), 0700));

    pid_t child = child_fork();
    if (child == 0) {
        bind_privately(fixture.store.text, IN_FIXTURE("volume"));
        store_close(store_open_at(IN_FIXTURE("volume"), NULL));

        /* From in here the store's own path leads nowhere. */
        mount_private_tmpfs(fixture.store.text, MIB);
        require_ok(rlq_gc(fixture.memory_dir.text, 0, NULL, NULL));
        _exit(0);
    }
    child_join(child);
    require_ok(rlq_gc(fixture.memory_dir.text, 0, NULL, NULL));
    consume_all(jobs_open(), 1, SMALL);
}

TEST(surroundings, gc_removes_a_containers_orphan_only_when_asked)
{
    skip_unless_privileged();
    pid_t child = child_fork();
    if (child == 0) {
        require_system(unshare(CLONE_NEWNS));
        leave_one_message();
        _exit(0);
    }
    child_join(child);
    require_system(directory_remove(fixture.store.text));

    require_ok(rlq_gc(fixture.memory_dir.text, 0, NULL, NULL));
    require_eq(directory_count(fixture.memory_dir.text), 1);
    require_ok(rlq_gc(fixture.memory_dir.text, RLQ_GC_ALL_NAMESPACES, NULL, NULL));
    require_eq(directory_count(fixture.memory_dir.text), 0);
}

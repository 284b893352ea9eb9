/* A store's directory and memory file: finding, copying, moving, destroying and collecting. */
#include "support/suite.h"

#include <sched.h>
#include <stdlib.h>

static void require_default_store_at(const char *path)
{
    require(strcmp(info_of(store_open_at(NULL, STORE_OPTIONS())).path, path) == 0);
}

TEST(stores, the_default_store_follows_the_environment)
{
    unsetenv("RINGLANE_STORE");
    unsetenv("XDG_STATE_HOME");
    unsetenv("HOME");
    require_error(store_try(NULL, STORE_OPTIONS()), EINVAL, "RINGLANE_STORE");

    setenv("HOME", IN_FIXTURE("home"), true);
    require_default_store_at(IN_FIXTURE("home/.local/state/ringlane"));
    setenv("XDG_STATE_HOME", IN_FIXTURE("state"), true);
    require_default_store_at(IN_FIXTURE("state/ringlane"));
    setenv("RINGLANE_STORE", fixture.store.text, true);
    require_default_store_at(fixture.store.text);
}

TEST(stores, any_path_to_the_directory_is_the_same_store)
{
    put(jobs_open(), 0, SMALL);
    require_system(symlink("store", IN_FIXTURE("link")));
    require_system(chdir(fixture.dir.text));
    rlq_store *store = store_open_at("./link/", NULL);
    require_system(chdir("/"));
    consume_all(queue_open(store, "jobs"), 1, SMALL);
    require_ok(rlq_set_budget(store, 8 * GIB));
}

TEST(stores, existing_leaves_an_empty_directory_empty)
{
    require_error(store_try(fixture.dir.text, STORE_OPTIONS(.flags = RLQ_STORE_EXISTING)), ENOENT,
                  "ringlane init");
    require_eq(directory_count(fixture.dir.text), 0);
}

/* Leaves one message in "jobs", and no client. Returns the memory file. */
static struct path make_closed_store(void)
{
    rlq_store *store = store_open(0);
    put(queue_open(store, "jobs"), 0, SMALL);
    struct path memory_file = memory_file_of(store);
    store_close(store);
    return memory_file;
}

static void copy_store_to(const char *path)
{
    pid_t child = child_fork();
    if (child == 0) {
        execlp("cp", "cp", "-a", fixture.store.text, path, NULL);
        _exit(1);
    }
    child_join(child);
}

TEST(stores, a_copied_directory_has_its_own_memory)
{
    make_closed_store();
    rlq_queue *original = jobs_open();
    copy_store_to(IN_FIXTURE("copy"));
    copy_store_to(IN_FIXTURE("unopened"));

    rlq_store *copy = store_open_at(IN_FIXTURE("copy"), NULL);
    require_eq(stats_of(copy, "jobs").ready, 0);
    put(queue_open(copy, "jobs"), 1, SMALL);
    store_close(copy);

    require_ok(rlq_destroy(IN_FIXTURE("copy")));
    require_ok(rlq_destroy(IN_FIXTURE("unopened")));
    require_eq(directory_count(fixture.memory_dir.text), 1);
    consume_all(jobs_open(), 1, SMALL);
    require_empty(original);
}

TEST(stores, a_moved_directory_keeps_its_memory)
{
    make_closed_store();
    require_system(rename(fixture.store.text, IN_FIXTURE("moved")));
    rlq_store *moved = store_open_at(IN_FIXTURE("moved"), NULL);
    require_eq(stats_of(moved, "jobs").ready, 1);
    require_empty(jobs_open());

    require_system(rename(IN_FIXTURE("moved"), IN_FIXTURE("moved in use")));
    consume_all(queue_open(store_open_at(IN_FIXTURE("moved in use"), NULL), "jobs"), 1, SMALL);
    require_eq(stats_of(moved, "jobs").total_acked, 1);
}

TEST(stores, a_lost_memory_file_leaves_memory_queues_empty)
{
    require_system(unlink(make_closed_store().text));
    rlq_store *store =
        store_open_at(fixture.store.text, STORE_OPTIONS(.flags = RLQ_STORE_EXISTING));
    require_eq(stats_of(store, "jobs").ready, 0);
    require_working(queue_open(store, "jobs"));
}

/* Makes a store, and has a process with the same directory and another /dev/shm try it. */
static void open_from_a_container(bool in_use)
{
    make_closed_store();
    if (in_use)
        store_open(0);

    pid_t child = child_fork();
    if (child == 0) {
        require_system(unshare(CLONE_NEWIPC));
        mount_private_tmpfs(fixture.memory_dir.text, 64 * MIB);
        require_error(store_try(fixture.store.text, NULL), ESTALE, "container");
        require_eq(directory_count(fixture.memory_dir.text), 0);
        _exit(0);
    }
    child_join(child);
    consume_all(jobs_open(), 1, SMALL);
}

TEST(stores, a_container_that_cannot_see_the_live_memory_starts_no_second_copy)
{
    skip_unless_privileged();
    open_from_a_container(true);
}

TEST(stores, a_container_does_not_replace_the_hosts_idle_memory)
{
    skip_unless_privileged();
    struct stat namespace;
    require_system(stat("/proc/self/ns/ipc", &namespace));
    if (namespace.st_ino != 0xefffffff)
        cr_skip_test("needs to run outside any container");
    open_from_a_container(false);
}

TEST(stores, a_restarted_container_gets_new_memory)
{
    skip_unless_privileged();
    fixture.damaged = true;
    for (int life = 0; life < 3; life++) {
        pid_t child = child_fork();
        if (child == 0) {
            require_system(unshare(CLONE_NEWIPC));
            mount_private_tmpfs("/dev/shm", 64 * MIB);
            rlq_queue *queue = queue_open(store_open_at(fixture.store.text, NULL), "jobs");
            require_working(queue);
            put(queue, 0, SMALL);
            require_eq(directory_count("/dev/shm"), 1);
            _exit(0);
        }
        child_join(child);
    }
}

TEST(stores, destroy_removes_the_directory_and_the_memory)
{
    put(jobs_open(), 0, SMALL);
    require_error(rlq_destroy(fixture.store.text), EBUSY, "in use");
    consume_all(jobs_open(), 1, SMALL);

    /* This one has only a dead client, which leaves a poller's FIFO behind. */
    struct path path = path_format("%s", IN_FIXTURE("other"));
    pid_t child = child_fork();
    if (child == 0) {
        rlq_store *store = store_open_at(path.text, STORE_OPTIONS());
        poller_watching(store, queue_open(store, "jobs"), RLQ_POLL_MESSAGE);
        _exit(0);
    }
    child_join(child);
    require_ok(rlq_destroy(path.text));
    require(!file_exists(path.text));
    require_eq(directory_count(fixture.memory_dir.text), 1);
    require_error(rlq_destroy(path.text), ENOENT, "no store");
}

TEST(stores, destroy_leaves_files_that_are_not_the_stores)
{
    make_closed_store();
    file_write_at(IN_STORE("notes"), 0, "x", 1);
    require_ok(rlq_destroy(fixture.store.text));
    require_eq(directory_count(fixture.store.text), 1);

    file_write_at(IN_FIXTURE("clients"), 0, "Ada", 3);
    require_error(rlq_destroy(fixture.dir.text), ENOENT, "no store");
    require(file_exists(IN_FIXTURE("clients")));
}

TEST(stores, destroy_races_with_open_and_leaves_no_memory_behind)
{
    /* In memory, where no sync slows the race down. */
    fixture.store = path_format("%s/store", fixture.memory_dir.text);
    _Atomic bool *done = shared_memory(sizeof *done);
    pid_t destroyer = child_fork();
    if (destroyer == 0) {
        while (!*done) {
            int rc = rlq_destroy(fixture.store.text);
            if (rc != -ENOENT && rc != -EBUSY)
                require_ok(rc);
        }
        _exit(0);
    }

    for (int64_t end_ns = now_ns() + SECOND; now_ns() < end_ns;) {
        rlq_store *store = store_open(MIB);
        require(file_exists(memory_file_of(store).text));
        store_close(store);
    }
    *done = true;
    child_join(destroyer);

    store_close(store_open(0));
    require_ok(rlq_destroy(fixture.store.text));
    require_eq(directory_count(fixture.memory_dir.text), 0);
}

static void require_gc_removes_nothing(void)
{
    size_t files = directory_count(fixture.memory_dir.text);
    require_ok(rlq_gc(fixture.memory_dir.text, 0, NULL, NULL));
    require_eq(directory_count(fixture.memory_dir.text), files);
}

TEST(stores, gc_spares_stores_that_exist_or_are_in_use_and_other_files)
{
    make_closed_store();
    file_write_at(FORMAT("%s/ringlane-notes", fixture.memory_dir.text), 0, "x", 1);
    require_gc_removes_nothing();

    store_open_at(IN_FIXTURE("deleted"), STORE_OPTIONS());
    require_system(directory_remove(IN_FIXTURE("deleted")));
    require_gc_removes_nothing();

    require_system(rename(fixture.store.text, IN_FIXTURE("moved")));
    require_ok(store_try(IN_FIXTURE("moved"), NULL));
    require_gc_removes_nothing();
}

TEST(stores, gc_removes_the_memory_of_a_store_that_was_replaced)
{
    struct path old_memory = make_closed_store();
    require_system(directory_remove(fixture.store.text));
    make_closed_store();
    require_ok(rlq_gc(fixture.memory_dir.text, 0, NULL, NULL));
    require(!file_exists(old_memory.text));
    consume_all(jobs_open(), 1, SMALL);
}

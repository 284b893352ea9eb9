#include "tests/crash/process.h"

#include "tests/crash/require.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_SECONDS 30

static char directory[64];
static char store[80];
static volatile sig_atomic_t sandboxed_child;

const char *sandbox_directory(void)
{
    return directory;
}

const char *sandbox_store(void)
{
    return store;
}

/* Handlers are inherited, and only the sandbox's parent has anything to wait for. */
static void end_sandbox(int number)
{
    if (sandboxed_child == 0)
        _exit(128 + number);
    kill(sandboxed_child, SIGKILL);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

bool sandbox_run(void (*body)(const void *argument), const void *argument)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < sizeof endings / sizeof endings[0]; i++)
        signal(endings[i], end_sandbox);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    snprintf(directory, sizeof directory, "/dev/shm/crash-test-XXXXXX");
    REQUIRE(mkdtemp(directory) != NULL, "cannot create a directory in /dev/shm");
    snprintf(store, sizeof store, "%s/store", directory);

    sandboxed_child = process_fork();
    if (sandboxed_child == 0) {
        body(argument);
        fflush(stdout);
        _exit(0);
    }

    int status = 1;
    waitpid(sandboxed_child, &status, 0);
    sandboxed_child = 0;
    while (wait(NULL) > 0) /* Its orphans, which are dying. */
        continue;
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    if (WIFSIGNALED(status))
        fprintf(stderr, "FAILED: the test was ended by signal %d\n", WTERMSIG(status));
    return status == 0;
}

pid_t process_fork(void)
{
    fflush(stdout);
    pid_t parent = getpid();
    pid_t child = fork();
    REQUIRE(child >= 0, "cannot fork");
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(1);
    return child;
}

static void fail_blocked(int number)
{
    (void)number;
    require_fail("nothing has happened for %d seconds", PATIENCE_SECONDS);
}

void process_expect_progress(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fail_blocked}, NULL);
    alarm(PATIENCE_SECONDS);
}

void *process_share(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(memory != MAP_FAILED, "cannot map %zu bytes", bytes);
    return memory;
}

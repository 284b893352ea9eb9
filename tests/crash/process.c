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

const char *sandbox_directory(void)
{
    return directory;
}

const char *sandbox_store(void)
{
    return store;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* In a process group of its own, so that it lives to clear up even if its parent is killed. */
static bool keep_sandbox(void (*body)(const void *argument), const void *argument)
{
    sigset_t events;
    sigemptyset(&events);
    sigaddset(&events, SIGTERM);
    sigaddset(&events, SIGCHLD);
    sigprocmask(SIG_BLOCK, &events, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    snprintf(directory, sizeof directory, "/dev/shm/crash-test-XXXXXX");
    REQUIRE(mkdtemp(directory) != NULL, "cannot create a directory in /dev/shm");
    snprintf(store, sizeof store, "%s/store", directory);

    pid_t child = process_fork();
    if (child == 0) {
        sigprocmask(SIG_UNBLOCK, &events, NULL);
        body(argument);
        fflush(stdout);
        _exit(0);
    }

    int status = 1;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (sigwaitinfo(&events, NULL) == SIGTERM)
            kill(child, SIGKILL);
    }
    while (wait(NULL) > 0) /* Its orphans, which are dying. */
        continue;
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    if (WIFSIGNALED(status))
        fprintf(stderr, "FAILED: the test was ended by signal %d\n", WTERMSIG(status));
    return status == 0;
}

bool sandbox_run(void (*body)(const void *argument), const void *argument)
{
    pid_t keeper = process_fork();
    if (keeper == 0)
        _exit(keep_sandbox(body, argument) ? 0 : 1);
    int status;
    return waitpid(keeper, &status, 0) == keeper && status == 0;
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

/*
 * A descendant can leave its handler's process group, but not the tree under a
 * subreaper. So killing our children until there are none reaches all of them.
 */
#include "work_process.h"

#include "report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* Sanitizers cannot follow a process that has our memory but is no thread of ours. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MAY_SHARE_MEMORY false
#else
#define MAY_SHARE_MEMORY true
#endif

/* For a script with no #! line, execvp() also copies the words to its stack. */
#define BASE_STACK_BYTES (64 * 1024)

static size_t count_strings(char **strings)
{
    size_t count = 0;
    while (strings[count])
        count++;
    return count;
}

/*
 * Runs `execute`, which ends in an exec of `command`, in a child. That borrows our memory until
 * then, which spares the copying that fork() does. Unlike vfork(), this lets us go on, so an exec
 * that hangs can be killed. There is one such child at a time, always for the same command, and it
 * shares our errno.
 */
static pid_t start_child(int (*execute)(void *), void *argument, char **command)
{
    static char *stack;
    size_t bytes = BASE_STACK_BYTES + count_strings(command) * sizeof(max_align_t);
    if (!stack)
        stack = must(malloc(bytes));
    pid_t pid = MAY_SHARE_MEMORY ? clone(execute, stack + bytes, CLONE_VM | SIGCHLD, argument) : -1;
    if (pid < 0 && (pid = fork()) == 0) /* An emulator may refuse it too. */
        _exit(execute(argument));
    return pid;
}

/*
 * The tripwire is for when we are killed ourselves. Nothing is written to it, but
 * whichever end closes first has the kernel send SIGKILL to the other end's owner,
 * which is the handler's process group.
 */
static int tripwire_open(int ends[2])
{
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    for (int i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETSIG, SIGKILL);
        fcntl(ends[i], F_SETFL, O_ASYNC);
    }
    return 0;
}

int launcher_init(struct launcher *launcher, char **command)
{
    launcher->command = command;
    launcher->exec_error =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (launcher->exec_error == MAP_FAILED || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return -errno;
    return tripwire_open(launcher->tripwire);
}

/* Undoes what ringlane and its keepers set, and what a shell does to a background job. */
static void restore_signals(void)
{
    static const int ignored[] = {SIGPIPE, SIGXFSZ, SIGINT, SIGQUIT};
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        signal(ignored[i], SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool is_among(const char *variable, char **others, size_t count)
{
    size_t name_bytes = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < count; i++) {
        if (strncmp(variable, others[i], name_bytes) == 0)
            return true;
    }
    return false;
}

/* Of two variables with one name, the later counts, and ours come before the job's. */
static char **merge_environment(char *variables, size_t variables_bytes)
{
    size_t most = count_strings(environ) + variables_bytes / 2 + 1;
    char **merged = must(malloc(most * sizeof *merged));
    size_t added = 0;
    for (char *end = variables + variables_bytes; end > variables;) {
        char *previous = memrchr(variables, '\0', (size_t)(end - 1 - variables));
        end = previous ? previous + 1 : variables;
        if (!is_among(end, merged, added))
            merged[added++] = end;
    }

    size_t count = added;
    for (char **own = environ; *own; own++) {
        if (!is_among(*own, merged, added))
            merged[count++] = *own;
    }
    merged[count] = NULL;
    return merged;
}

static int execute_handler(void *argument)
{
    const struct launcher *launcher = argument;
    setpgid(0, 0);
    for (int i = 0; i < 2; i++)
        fcntl(launcher->tripwire[i], F_SETOWN, -getpid());
    restore_signals();
    if (dup2(launcher->stdin_fd, STDIN_FILENO) >= 0 &&
        dup2(launcher->stderr_fd, STDERR_FILENO) >= 0)
        execvpe(launcher->command[0], launcher->command, launcher->environment);
    *launcher->exec_error = errno;
    return 127;
}

pid_t launcher_start(struct launcher *launcher, int stdin_fd, int stderr_fd, char *variables,
                     size_t variables_bytes)
{
    free(launcher->variables);
    free(launcher->environment);
    launcher->variables = variables;
    launcher->environment = merge_environment(variables, variables_bytes);
    launcher->stdin_fd = stdin_fd;
    launcher->stderr_fd = stderr_fd;
    *launcher->exec_error = 0;
    pid_t pid = start_child(execute_handler, launcher, launcher->command);
    return pid < 0 ? -errno : pid;
}

/* An unreaped child keeps its pid, so this can never hit a stranger. */
static bool kill_if_child(pid_t pid)
{
    siginfo_t info;
    if (pid <= 0 || waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
        return false;
    kill(-pid, SIGKILL); /* Its group at one stroke, if it leads one. */
    if (kill(pid, SIGKILL) < 0)
        return false;
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return true;
}

void kill_descendants(void)
{
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) < 0)
        return; /* There is no child, which saves a look at every process of the machine. */

    /* Not every kernel has /proc/PID/task/TID/children. */
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (bool killed = true; killed; rewinddir(processes)) {
        killed = false;
        for (const struct dirent *entry; (entry = readdir(processes));)
            killed |= kill_if_child((pid_t)strtol(entry->d_name, NULL, 10));
    }
    closedir(processes);
}

struct trial {
    char **command;
    pid_t parent;
};

static int execute_traced(void *argument)
{
    const struct trial *trial = argument;
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    sigprocmask(SIG_UNBLOCK, &trap, NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != trial->parent ||
        ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
        return 0;
    execvp(trial->command[0], trial->command);
    return errno;
}

/*
 * Only an exec finds every fault, such as a missing interpreter. A traced child
 * stops after one, before its first instruction.
 */
int try_exec(char **command)
{
    struct trial trial = {command, getpid()};
    pid_t pid = start_child(execute_traced, &trial, command);
    int status;
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return 0;
    if (WIFSTOPPED(status)) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

void say_cannot_run(char **command, int error)
{
    const char *advice = "";
    if (error == ENOENT && strchr(command[0], '/') && access(command[0], F_OK) == 0)
        advice = "; its interpreter is missing, or its #! line ends in a carriage return";
    else if (error == ENOENT && strchr(command[0], ' '))
        advice = "; run a shell command with sh -c";
    else if (error == ENOENT && access(command[0], F_OK) == 0)
        advice = "; put ./ before a file in this directory";
    say("cannot run '%s': %s%s", command[0], strerror(error), advice);
}

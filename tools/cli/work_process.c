/*
 * A descendant can leave its handler's process group, but not the tree under a
 * subreaper. So killing our children until there are none reaches all of them.
 */
#include "work_process.h"

#include "report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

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

pid_t launcher_start(struct launcher *launcher, int stdin_fd, int stderr_fd, char *variables,
                     size_t variables_bytes)
{
    *launcher->exec_error = 0;
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? -errno : pid;

    setpgid(0, 0);
    for (int i = 0; i < 2; i++)
        fcntl(launcher->tripwire[i], F_SETOWN, -getpid());
    restore_signals();
    for (char *next = variables; next < variables + variables_bytes; next += strlen(next) + 1)
        putenv(next);
    if (dup2(stdin_fd, STDIN_FILENO) >= 0 && dup2(stderr_fd, STDERR_FILENO) >= 0)
        execvp(launcher->command[0], launcher->command);
    *launcher->exec_error = errno;
    _exit(127);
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

/*
 * Only an exec finds every fault, such as a missing interpreter. A traced child
 * stops after one, before its first instruction.
 */
int try_exec(char **command)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        sigset_t trap;
        sigemptyset(&trap);
        sigaddset(&trap, SIGTRAP);
        sigprocmask(SIG_UNBLOCK, &trap, NULL);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
            ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
            _exit(0);
        execvp(command[0], command);
        _exit(errno);
    }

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

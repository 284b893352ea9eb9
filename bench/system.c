/* Thin wrappers around system calls; system.h has their contracts. */
#include "system.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t caught_signal;

static struct timespec to_timespec(int64_t time_ns)
{
    return (struct timespec){.tv_sec = time_ns / SECOND_NS, .tv_nsec = time_ns % SECOND_NS};
}

int64_t process_cpu_ns(pid_t process)
{
    clockid_t clock;
    return clock_getcpuclockid(process, &clock) == 0 ? clock_ns(clock) : 0;
}

int64_t family_cpu_ns(pid_t process) /* NOLINT(misc-no-recursion): as deep as the family. */
{
    int64_t total_ns = process_cpu_ns(process);
    char pattern[64];
    glob_t lists = {0};

    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/children", process);
    glob(pattern, GLOB_NOSORT, NULL, &lists);
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        FILE *list = fopen(lists.gl_pathv[i], "re");
        if (!list)
            continue;
        for (char child[16]; fscanf(list, "%15s", child) == 1;)
            total_ns += family_cpu_ns((pid_t)strtol(child, NULL, 10));
        fclose(list);
    }
    globfree(&lists);
    return total_ns;
}

double process_number(pid_t process, const char *file_name, const char *label)
{
    char line[256];
    double number = NAN;

    snprintf(line, sizeof line, "/proc/%d/%s", process, file_name);
    FILE *file = fopen(line, "re");
    if (!file)
        return NAN;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0)
            number = strtod(line + strlen(label), NULL);
    fclose(file);
    return number;
}

double process_status_mib(pid_t process, const char *label)
{
    return process_number(process, "status", label) * KIB / MIB;
}

void futex_wait(uint32_t *word, uint32_t expected, int64_t deadline_ns)
{
    struct timespec deadline = to_timespec(deadline_ns);
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET, expected,
            deadline_ns == NEVER_NS ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
}

void futex_wake_all(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void *shared_alloc(size_t size_bytes)
{
    void *memory =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void shared_free(void *memory, size_t size_bytes)
{
    if (memory)
        munmap(memory, size_bytes);
}

int scratch_make(const char *parent, char out[SCRATCH_PATH_BYTES])
{
    snprintf(out, SCRATCH_PATH_BYTES, "%s/ringlane-bench-XXXXXX", parent);
    if (mkdtemp(out))
        return 0;
    out[0] = '\0';
    return -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void scratch_remove(char *dir)
{
    if (dir[0] != '\0')
        nftw(dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    dir[0] = '\0';
}

bool dir_is_in_memory(const char *dir)
{
    struct statfs system;
    return statfs(dir, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

static int drop_cached_pages(const char *path, const struct stat *status, int type)
{
    (void)status;
    int fd = type == FTW_F ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        fdatasync(fd); /* Dirty pages would stay. */
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        close(fd);
    }
    return 0;
}

void dir_drop_cached_pages(const char *dir)
{
    ftw(dir, drop_cached_pages, 8);
}

static void note_signal(int number)
{
    caught_signal = number;
}

static void handle_interruptions(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
}

void catch_interruptions(void)
{
    handle_interruptions(note_signal);
}

int interruption(void)
{
    return caught_signal;
}

void sleep_ns(int64_t duration_ns)
{
    struct timespec duration = to_timespec(duration_ns);
    if (!interruption())
        nanosleep(&duration, NULL);
}

void show_progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    fputs("\r\033[K", stderr);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

bool find_sibling_program(const char *name, char path[PATH_MAX])
{
    if (!realpath("/proc/self/exe", path))
        return false;
    char *base = strrchr(path, '/') + 1;
    snprintf(base, (size_t)(path + PATH_MAX - base), "%s", name);
    return access(path, X_OK) == 0;
}

static void bind_to(pid_t parent)
{
    handle_interruptions(SIG_DFL);
    /* The parent may have died before the request took effect. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(1);
}

pid_t fork_bound(void)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        bind_to(parent);
    return child;
}

/* NOLINTBEGIN(clang-analyzer-*fork): posix_spawn() cannot bind, and these are bare system calls. */
pid_t spawn_bound(const char *program, char *const *words, int input_fd, int output_fd)
{
    pid_t parent = getpid();
    pid_t child = vfork();
    if (child != 0)
        return child;

    bind_to(parent);
    if (dup2(input_fd, STDIN_FILENO) >= 0 && dup2(output_fd, STDOUT_FILENO) >= 0)
        execvp(program, words);
    _exit(127);
}
/* NOLINTEND(clang-analyzer-*fork) */

bool child_has_ended(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

void child_kill_and_reap(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

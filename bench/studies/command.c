/* A command is started with vfork() and exec, as dash does it, and that is part of its time. */
#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "ringlane"
#define MAX_WORDS 24
#define MAX_PENDING_BYTES (256 * MIB)
#define READ_BYTES (256 * KIB)

static char program_path[PATH_MAX];
static int empty_fd;
static char *pending; /* What has been read and not yet checked. */

static int must_call(long result, const char *call)
{
    if (result < 0)
        worker_fail("%s: %s", call, strerror(errno));
    return (int)result;
}

const char *command_absence(const struct workload *workload)
{
    (void)workload;
    return find_sibling_program(PROGRAM, program_path) ? NULL
                                                       : "there is no " PROGRAM
                                                         " beside this program";
}

void command_destroy_stores(struct run *run)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s/" COPY_STORE, run->dir);
    rlq_destroy(copy); /* Only an interrupted run leaves it. */
    client_destroy_store(run);
}

void command_prepare(const struct worker *worker)
{
    subject_store(worker);
    subject_close_store();
    pending = worker_alloc(MAX_PENDING_BYTES + 1);
    empty_fd = must_call(open("/dev/null", O_RDONLY | O_CLOEXEC), "open");
    must_call(chdir(worker->run->dir), "chdir");
    must_call(setenv("RINGLANE_STORE", ".", true), "setenv");
}

struct sheet sheet_open(void)
{
    struct sheet sheet = {
        .stream = fdopen(must_call(memfd_create("sheet", MFD_CLOEXEC), "memfd_create"), "w")};
    must_call(sheet.stream ? 0 : -1, "fdopen");
    return sheet;
}

void sheet_finish(struct sheet *sheet)
{
    must_call(fflush(sheet->stream) != 0 || ferror(sheet->stream) ? -1 : 0, "writing an input");
    sheet->size = (size_t)ftello(sheet->stream);
    sheet->bytes =
        mmap(NULL, sheet->size, PROT_READ, MAP_SHARED | MAP_POPULATE, fileno(sheet->stream), 0);
    must_call(sheet->bytes == MAP_FAILED ? -1 : 0, "mmap");
}

void command_fill_in(char line[COMMAND_LINE_BYTES], const char *pattern, const char *text)
{
    const char *at = strchrnul(pattern, '@');
    snprintf(line, COMMAND_LINE_BYTES, "%.*s%s%s", (int)(at - pattern), pattern, *at ? text : "",
             *at ? at + 1 : "");
}

static pid_t spawn(const char *line, const struct sheet *input, int output_fd)
{
    char copy[COMMAND_LINE_BYTES];
    snprintf(copy, sizeof copy, "%s", line);
    char *words[MAX_WORDS + 1] = {0};
    char *rest = copy;
    for (size_t i = 0; i < MAX_WORDS && rest; i++)
        words[i] = strsep(&rest, " ");

    int input_fd = input ? fileno(input->stream) : empty_fd;
    must_call(lseek(input_fd, 0, SEEK_SET), "lseek");
    const char *program = strcmp(copy, PROGRAM) == 0 ? program_path : copy;
    return must_call(spawn_bound(program, words, input_fd, output_fd), "vfork");
}

struct command command_start(const char *line, const struct sheet *input)
{
    int ends[2];
    must_call(pipe2(ends, O_CLOEXEC), "pipe2");
    struct command command = {.output_fd = ends[0]};
    snprintf(command.line, sizeof command.line, "%s", line);
    command.start_ns = now_ns();
    command.pid = spawn(line, input, ends[1]);
    close(ends[1]);
    return command;
}

/* Reads to pending + offset. Returns 0 at the end. */
static size_t read_output(const struct command *command, size_t offset)
{
    if (offset + READ_BYTES > MAX_PENDING_BYTES)
        worker_fail("'%s' printed too much", command->line);
    return (size_t)must_call(read(command->output_fd, pending + offset, READ_BYTES), "read");
}

static int64_t await_exit(const struct command *command)
{
    int status;
    must_call(waitpid(command->pid, &status, 0), "waitpid");
    int64_t elapsed_ns = now_ns() - command->start_ns;
    close(command->output_fd);
    if (!WIFEXITED(status) || WEXITSTATUS(status) != command->status)
        worker_fail("'%s' ended with the wait status %#x", command->line, status);
    return elapsed_ns;
}

static void require(bool is_right, const struct command *command, size_t offset)
{
    if (!is_right)
        worker_fail("'%s' printed the wrong thing after %zu right bytes", command->line, offset);
}

int64_t command_expect_bytes(const struct command *command, const struct sheet *bytes)
{
    size_t done = 0;
    for (size_t size; (size = read_output(command, 0)) > 0; done += size)
        require(size <= bytes->size - done && memcmp(pending, bytes->bytes + done, size) == 0,
                command, done);
    int64_t elapsed_ns = await_exit(command);
    require(done == bytes->size, command, done);
    return elapsed_ns;
}

int64_t command_expect_endings(const struct command *command, const struct sheet *endings)
{
    size_t done = 0;
    size_t held = 0;
    for (size_t size; (size = read_output(command, held)) > 0;) {
        char *line = pending;
        char *end = pending + held + size;
        for (char *from = pending + held, *newline;
             (newline = memchr(from, '\n', (size_t)(end - from))); from = line = newline + 1) {
            require(done < endings->size, command, done);
            const char *ending = endings->bytes + done;
            size_t length = (size_t)((const char *)rawmemchr(ending, '\n') - ending);
            require(length <= (size_t)(newline - line) &&
                        memcmp(newline - length, ending, length) == 0,
                    command, done);
            done += length + 1;
        }
        held = (size_t)(end - line);
        if (line != pending)
            memmove(pending, line, held);
    }
    int64_t elapsed_ns = await_exit(command);
    require(held == 0 && done == endings->size, command, done);
    return elapsed_ns;
}

int64_t command_expect_text(const struct command *command, const char *text)
{
    size_t held = 0;
    for (size_t size; (size = read_output(command, held)) > 0;)
        held += size;
    int64_t elapsed_ns = await_exit(command);
    pending[held] = '\0';
    if (!strstr(pending, text))
        worker_fail("'%s' did not print '%s', but '%.200s'", command->line, text, pending);
    return elapsed_ns;
}

const char *command_output(void)
{
    return pending;
}

int64_t command_run(const char *line, const struct sheet *input, const char *text)
{
    const struct command command = command_start(line, input);
    return command_expect_text(&command, text);
}

int64_t command_time_sync(void)
{
    static const char block[4 * KIB];
    int fd = must_call(open("synced", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "open");
    int64_t start_ns = now_ns();
    must_call(pwrite(fd, block, sizeof block, 0), "pwrite");
    must_call(fdatasync(fd), "fdatasync");
    int64_t elapsed_ns = now_ns() - start_ns;
    close(fd);
    return elapsed_ns;
}

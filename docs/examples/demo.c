/*
 * Kill a worker, lose nothing: example-demo [FILE]
 *
 *     sender --"lines"--> workers --"reports"--> supervisor
 *
 * Each is a process. The worker that gets the middle line hangs while it holds
 * it, and the supervisor kills it with SIGKILL. Workers send back each line that
 * they handle, and the supervisor ticks it off against the file.
 */
#include <errno.h>
#include <inttypes.h>
#include <ringlane/admin.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_NS INT64_C(10000000000)

enum {
    WORKERS = 4,
    SENDER = WORKERS, /* Its index among the children. */
    CHILDREN,
};

/* The body of a message in either queue. An empty body tells a worker to leave. */
struct note {
    uint64_t line;
    uint32_t worker;
    uint32_t attempt;
    bool hanging; /* The worker has not handled the line, and never will. */
    char text[];
};

struct line {
    char *text;
    size_t size;
    unsigned times_handled;
};

struct client {
    rlq_store *store;
    rlq_queue *lines;
    rlq_queue *reports;
};

static struct line *lines;
static size_t line_count;
static char *store_path;
static pid_t children[CHILDREN];
static volatile sig_atomic_t interrupted;

/* Everyone ---------------------------------------------------------------- */

static void require(bool condition, const char *otherwise)
{
    if (!condition) {
        fprintf(stderr, "demo: %s\n", otherwise);
        exit(1);
    }
}

static void check(int rc)
{
    require(rc == 0, rlq_last_error());
}

/* Whoever comes first creates the store and the queues: there is no server to start. */
static struct client attach(void)
{
    const rlq_queue_options options = {
        .struct_size = sizeof options,
        .flags = RLQ_QUEUE_MEMORY,
        .max_messages = 1000,
    };
    struct client client;
    check(rlq_open(store_path, NULL, &client.store));
    check(rlq_queue_open(client.store, "lines", &options, &client.lines));
    check(rlq_queue_open(client.store, "reports", &options, &client.reports));
    return client;
}

static void put_note(rlq_queue *queue, const struct note *note, const char *text, size_t text_size)
{
    rlq_draft draft;
    check(rlq_reserve(queue, sizeof *note + text_size, NULL, &draft));
    struct note *body = draft.data;
    *body = *note;
    memcpy(body->text, text, text_size);
    check(rlq_commit(queue, &draft));
}

/* The children ------------------------------------------------------------ */

static void send_lines(struct client *client)
{
    for (size_t i = 0; i < line_count; i++)
        put_note(client->lines, &(struct note){.line = i}, lines[i].text, lines[i].size);
}

static void work(struct client *client, uint32_t worker)
{
    for (;;) {
        rlq_message message;
        check(rlq_take(client->lines, RLQ_FOREVER, &message));
        if (message.size == 0) {
            check(rlq_ack(client->lines, &message));
            return;
        }
        const struct note *job = message.data;
        const struct note report = {
            .line = job->line,
            .worker = worker,
            .attempt = message.attempt,
            .hanging = job->line == line_count / 2 && message.attempt == 1,
        };
        if (line_count < 5000) /* Or a short file would be done before every worker had begun. */
            usleep(1000);
        put_note(client->reports, &report, job->text, message.size - sizeof *job);
        if (report.hanging)
            pause();
        check(rlq_ack(client->lines, &message));
    }
}

static void start_child(uint32_t index)
{
    children[index] = fork();
    require(children[index] >= 0, "cannot fork");
    if (children[index] > 0)
        return;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct client client = attach();
    if (index == SENDER)
        send_lines(&client);
    else
        work(&client, index);
    rlq_close(client.store);
    exit(0);
}

/* The supervisor ---------------------------------------------------------- */

static pid_t supervisor_pid;
static struct client supervisor;

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void read_lines(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        perror(path);
        exit(1);
    }
    for (size_t capacity = 0;; line_count++) {
        if (line_count == capacity) {
            capacity = 2 * capacity + 1024;
            lines = reallocarray(lines, capacity, sizeof *lines);
            require(lines != NULL, "out of memory");
        }
        char *text = NULL;
        ssize_t size = getline(&text, &(size_t){0}, file);
        if (size < 0) {
            free(text);
            break;
        }
        lines[line_count] = (struct line){.text = text, .size = (size_t)size};
    }
    require(feof(file), "cannot read the file");
    require(line_count > 0, "the file is empty");
    fclose(file);
}

/* Returns the child's wait status. */
static int reap(size_t index)
{
    int status = -1;
    waitpid(children[index], &status, 0);
    children[index] = 0;
    return status;
}

static int kill_child(size_t index)
{
    kill(children[index], SIGKILL);
    return reap(index);
}

static void clean_up(void)
{
    if (getpid() != supervisor_pid)
        return;
    for (size_t i = 0; i < CHILDREN; i++) {
        if (children[i] > 0)
            kill_child(i);
    }
    rlq_close(supervisor.store);
    if (rlq_destroy(store_path) < 0 && rmdir(store_path) < 0)
        fprintf(stderr, "demo: cannot remove %s: %s\n", store_path, rlq_last_error());
}

static void on_interrupt(int number)
{
    interrupted = number;
}

/* In short waits, so that Ctrl-C is noticed and the store still gets removed. */
static rlq_message take_report(void)
{
    rlq_message message;
    int rc = -EAGAIN;
    for (int i = 0; i < 100 && rc == -EAGAIN; i++) {
        require(!interrupted, "interrupted");
        rc = rlq_take(supervisor.reports, PATIENCE_NS / 100, &message);
    }
    require(rc != -EAGAIN, "FAILED: some lines were never handled");
    check(rc);
    return message;
}

static void collect_reports(size_t handled_by[WORKERS])
{
    double killed_ms = 0;
    for (size_t handled = 0; handled < line_count;) {
        rlq_message message = take_report();
        const struct note *report = message.data;
        struct line *line = &lines[report->line];
        require(message.size == sizeof *report + line->size &&
                    memcmp(report->text, line->text, line->size) == 0,
                "FAILED: a line came back changed");

        if (report->hanging) {
            printf("Worker %u (pid %d) holds line %" PRIu64 ". Killing it with SIGKILL.\n",
                   report->worker + 1, children[report->worker], report->line + 1);
            killed_ms = now_ms();
            int status = kill_child(report->worker);
            require(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "FAILED: it did not die");
        } else {
            require(++line->times_handled == 1, "FAILED: a line was handled twice");
            handled_by[report->worker]++;
            handled++;
        }
        if (report->attempt > 1)
            printf("Worker %u handled line %" PRIu64 " on attempt %u, %.0f ms after the kill.\n",
                   report->worker + 1, report->line + 1, report->attempt, now_ms() - killed_ms);
        check(rlq_ack(supervisor.reports, &message));
    }
}

static void dismiss_children(void)
{
    for (size_t i = 0; i < WORKERS; i++) {
        if (children[i] > 0)
            check(rlq_put(supervisor.lines, "", 0, NULL));
    }
    for (size_t i = 0; i < CHILDREN; i++)
        require(children[i] == 0 || reap(i) == 0, "FAILED: a child did not end well");
}

/* The store's own account, as a second witness. */
static void audit_store(void)
{
    rlq_queue_close(supervisor.lines);
    rlq_queue_close(supervisor.reports);
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    check(rlq_stat(supervisor.store, "lines", &stats));
    printf("The queue's own counts: %" PRIu64 " ready, %" PRIu64 " taken, %" PRIu64
           " redelivered.\n",
           stats.ready, stats.taken, stats.total_redelivered);
    require(stats.ready == 0 && stats.taken == 0 && stats.total_redelivered == 1,
            "FAILED: that should be 0, 0 and 1");
    check(rlq_check(supervisor.store, NULL, NULL));
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "/usr/share/common-licenses/GPL-3";
    read_lines(path);
    setlinebuf(stdout); /* Or each child would inherit, and print, what was buffered. */
    printf("Sending the %zu lines of %s through %d worker processes.\n", line_count, path, WORKERS);

    const char *temporary = getenv("TMPDIR");
    require(asprintf(&store_path, "%s/ringlane-demo-XXXXXX", temporary ? temporary : "/tmp") > 0 &&
                mkdtemp(store_path),
            "cannot make a temporary directory");
    supervisor_pid = getpid();
    atexit(clean_up);
    for (uint32_t i = 0; i < CHILDREN; i++)
        start_child(i);
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    signal(SIGPIPE, on_interrupt);

    size_t handled_by[WORKERS] = {0};
    supervisor = attach();
    collect_reports(handled_by);
    for (size_t i = 0; i < WORKERS; i++)
        printf("  worker %zu: %zu lines%s\n", i + 1, handled_by[i], children[i] ? "" : " (killed)");
    dismiss_children();
    audit_store();
    printf("All %zu lines were handled, each once and unchanged.\n", line_count);
    return 0;
}

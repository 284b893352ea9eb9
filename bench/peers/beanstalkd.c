/* beanstalkd with a binlog and -f0: put, reserve and delete, all pipelined. */
#include "ledger.h"
#include "server.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define PROGRAM "/usr/bin/beanstalkd"
#define LINE_BYTES 128

struct port {
    FILE *requests;
    FILE *replies;
    size_t size_bytes;
    unsigned char *body;
    uint64_t *ids;
    size_t unread_deletes;
};

static void port_open(struct port *port, const struct worker *worker)
{
    const struct workload *workload = &worker->run->workload;
    int fd = server_connect(&run_server);

    if (fd < 0 || !(port->requests = fdopen(fd, "w")) || !(port->replies = fdopen(fd, "r")))
        worker_fail("cannot connect to beanstalkd: %s", strerror(errno));
    port->size_bytes = workload->size_bytes;
    port->body = worker_alloc(workload->size_bytes + 2);
    port->ids = worker_alloc(workload->window * sizeof *port->ids);
}

static void read_line(struct port *port, char line[LINE_BYTES])
{
    if (fflush(port->requests) != 0 || !fgets(line, LINE_BYTES, port->replies))
        worker_fail("beanstalkd hung up");
    line[strcspn(line, "\r\n")] = '\0';
}

/* Returns what follows the word. */
static char *expect(char *line, const char *word)
{
    if (strncmp(line, word, strlen(word)) != 0)
        worker_fail("beanstalkd said %s instead of %s", line, word);
    return line + strlen(word);
}

static void read_reply(struct port *port, char line[LINE_BYTES])
{
    for (; port->unread_deletes > 0; port->unread_deletes--) {
        read_line(port, line);
        expect(line, "DELETED");
    }
    read_line(port, line);
}

static void port_put(struct port *port, uint64_t first_stamp, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        body_fill(port->body, port->size_bytes, first_stamp + i);
        fprintf(port->requests, "put 0 0 3600 %zu\r\n", port->size_bytes);
        fwrite(port->body, 1, port->size_bytes, port->requests);
        fputs("\r\n", port->requests);
    }
}

static size_t port_confirm(struct port *port)
{
    char line[LINE_BYTES];
    read_reply(port, line);
    expect(line, "INSERTED");
    return 1;
}

/* Returns the job's id. */
static uint64_t accept_job(struct port *port, struct ledger *ledger, char *line)
{
    char *rest = expect(line, "RESERVED");
    uint64_t id = strtoull(rest, &rest, 10);
    size_t size_bytes = strtoull(rest, NULL, 10);

    if (fread(port->body, port->size_bytes + 2, 1, port->replies) != 1)
        worker_fail("beanstalkd cut a body short");
    ledger_accept(ledger, port->body, size_bytes);
    return id;
}

static void port_take(struct port *port, struct ledger *ledger, size_t most)
{
    size_t count = 0;

    for (size_t i = 0; i < most; i++)
        fputs(i == 0 ? "reserve\r\n" : "reserve-with-timeout 0\r\n", port->requests);
    for (size_t i = 0; i < most; i++) {
        char line[LINE_BYTES];
        read_reply(port, line);
        if (strcmp(line, "TIMED_OUT") != 0)
            port->ids[count++] = accept_job(port, ledger, line);
    }
    for (size_t i = 0; i < count; i++)
        fprintf(port->requests, "delete %" PRIu64 "\r\n", port->ids[i]);
    port->unread_deletes = count;
}

#include "durable_loop.h"

static const char *refuse(const struct workload *workload)
{
    return workload->size_bytes > MIB ? "its jobs are limited to 1MiB" : server_absence(PROGRAM);
}

static int create(struct run *run)
{
    const char *const argv[] = {PROGRAM, "-l", LOOPBACK,  "-p", run_server.port_text, "-b", ".",
                                "-f0",   "-z", "1048576", NULL};
    return run_server_start(run, argv);
}

static const struct setting settings[] = {{FOR_BROKERS, WAIT_BLOCK, 0, NULL}};

const struct peer peer_beanstalkd = {
    .name = "beanstalkd",
    .durable = true,
    .settings = settings,
    .setting_count = COUNT_OF(settings),
    .refuse = refuse,
    .create = create,
    .destroy = run_server_stop,
    .work = loop_work,
};

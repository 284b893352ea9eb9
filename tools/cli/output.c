/*
 * A record is one message as it is printed. Small records are gathered in a
 * buffer, since the kernel handles one long piece much faster than many short
 * ones; a large one is written from where it lies. Stdio is no use here: after
 * a failure it cannot say how much was written.
 */
#include "output.h"

#include "message.h"
#include "report.h"
#include "stop.h"
#include "text.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 256 * 1024,
    LARGE_RECORD_BYTES = 64 * 1024,
};

struct writer {
    size_t written;                   /* Records wholly written. */
    size_t count;                     /* Records in the buffer, */
    size_t used;                      /* their bytes, */
    size_t ends[OUTPUT_MAX_MESSAGES]; /* and where each ends. */
    char buffer[BUFFER_BYTES];
};

enum output_format output_line_format(void)
{
    return isatty(STDOUT_FILENO) ? OUTPUT_ESCAPED_LINES : OUTPUT_LINES;
}

int output_known_error(void)
{
    struct stat file;
    if (fstat(STDOUT_FILENO, &file) < 0)
        return errno;
    /* An empty write tells nothing about a pipe's reader, and on a socket it may be sent. */
    if (!S_ISFIFO(file.st_mode) && !S_ISSOCK(file.st_mode))
        return write(STDOUT_FILENO, "", 0) < 0 && errno != EINTR && errno != EAGAIN ? errno : 0;
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) > 0 ? EPIPE : 0;
}

enum status output_failed(int error)
{
    say("cannot write to standard output: %s; what was not written stays in the queue",
        strerror(error));
    return STATUS_FAILED;
}

/* One attempt, which adds to *sent what it wrote. Returns whether another may follow. */
static bool write_some(const char *data, size_t size, size_t *sent)
{
    if (stop_overdue())
        return false;
    ssize_t result = write(STDOUT_FILENO, data + *sent, size - *sent);
    if (result >= 0) {
        *sent += (size_t)result;
    } else if (errno == EAGAIN) { /* We inherited a non-blocking descriptor. */
        poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
    } else if (errno != EINTR) {
        output_failed(errno);
        return false;
    }
    return true;
}

static bool write_all(const char *data, size_t size)
{
    for (size_t sent = 0; sent < size;) {
        if (!write_some(data, size, &sent))
            return false;
    }
    return true;
}

/* Returns whether all of the buffer was written. */
static bool flush(struct writer *writer)
{
    size_t sent = 0;
    size_t done = 0;
    for (;;) {
        while (done < writer->count && writer->ends[done] <= sent)
            done++;
        if (done == writer->count)
            break;

        /* When asked to stop, finish only the record begun: half a line would mislead. */
        size_t goal = writer->used;
        if (stop_requested()) {
            if (sent == (done > 0 ? writer->ends[done - 1] : 0))
                break;
            goal = writer->ends[done];
        }
        if (!write_some(writer->buffer, goal, &sent))
            break;
    }
    bool complete = done == writer->count;
    writer->written += done;
    writer->count = 0;
    writer->used = 0;
    return complete;
}

static bool add_record(struct writer *writer, const char *data, size_t size, bool newline)
{
    if (size >= LARGE_RECORD_BYTES) {
        if (!flush(writer) || stop_requested() || !write_all(data, size) ||
            (newline && !write_all("\n", 1)))
            return false;
        writer->written++;
        return true;
    }
    if (writer->used + size + 1 > BUFFER_BYTES && !flush(writer))
        return false;
    if (size > 0)
        memcpy(writer->buffer + writer->used, data, size);
    writer->buffer[writer->used + size] = '\n';
    writer->used += size + newline;
    writer->ends[writer->count++] = writer->used;
    return true;
}

static bool add_allocated_line(struct writer *writer, char *line)
{
    bool added = add_record(writer, line, strlen(line), true);
    free(line);
    return added;
}

static bool add_json_record(struct writer *writer, rlq_queue *queue, const rlq_message *message)
{
    rlq_details details = {.struct_size = sizeof details};
    if (report(rlq_inspect(queue, message, &details)) != STATUS_OK) {
        flush(writer);
        return false;
    }
    json_t *object = describe_message(&details);
    char *line = must(json_dumps(object, JSON_COMPACT));
    json_decref(object);
    return add_allocated_line(writer, line);
}

enum status output_messages(enum output_format format, rlq_queue *queue,
                            const rlq_message *messages, size_t count, size_t *written)
{
    static struct writer writer; /* Too large for the stack, and empty between calls. */
    assert(count <= OUTPUT_MAX_MESSAGES);
    writer.written = 0;

    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        if (format == OUTPUT_JSON)
            ok = add_json_record(&writer, queue, &messages[i]);
        else if (format == OUTPUT_ESCAPED_LINES)
            ok = add_allocated_line(&writer, text_escape_bytes(messages[i].data, messages[i].size));
        else
            ok = add_record(&writer, messages[i].data, messages[i].size, format == OUTPUT_LINES);
    }
    ok = ok && flush(&writer);
    *written = writer.written;
    return ok ? STATUS_OK : STATUS_FAILED;
}

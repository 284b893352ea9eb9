/*
 * Two consumers share a stream's entries. One is killed before it acks. Its entry stays pending
 * under its name, until the other claims it for having been idle too long.
 *
 *     cc stream_group.c $(pkg-config --cflags --libs ringlane)
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <ringlane/group.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Make it longer than any entry's work, or a live consumer's entries are claimed too. */
#define MAX_IDLE_NS INT64_C(100000000)

static void check(int rc)
{
    if (rc < 0)
        errx(1, "%s", rlq_last_error());
}

static void die_at_work(void)
{
    rlq_store *store; /* Handles do not cross a fork. */
    rlq_group *group;
    rlq_entry entry;
    size_t count;
    check(rlq_open(NULL, NULL, &store));
    check(rlq_group_open(store, "payments", "ledger", NULL, &group));
    check(rlq_group_take(group, "ada", RLQ_FOREVER, &entry, 1, &count));
    raise(SIGKILL);
}

/* Returns how many entries it handled: a new one, or else one that has been left idle, or none. */
static size_t work(rlq_group *group, const char *consumer)
{
    rlq_entry entry;
    size_t count;
    int rc = rlq_group_take(group, consumer, MAX_IDLE_NS, &entry, 1, &count);
    if (rc == -EAGAIN) {
        const rlq_claim_options idle = {.struct_size = sizeof idle, .min_idle_ns = MAX_IDLE_NS};
        rlq_entry_id from = {0, 0};
        rc = rlq_group_claim_idle(group, consumer, &idle, &from, &entry, 1, &count);
    }
    check(rc);
    if (count == 0)
        return 0;

    if (entry.data != NULL) { /* NULL if it was trimmed from the stream while it was pending. */
        printf("%s: %.*s (attempt %" PRIu64 ")\n", consumer, (int)entry.size,
               (const char *)entry.data, entry.attempt);
    }
    check(rlq_group_ack(group, consumer, &entry.id, 1, NULL));
    return count;
}

int main(void)
{
    static const char *const payments[] = {"rent", "power", "water"};
    const size_t total = sizeof payments / sizeof *payments;
    rlq_store *store;
    rlq_stream *stream;
    rlq_group *group;
    check(rlq_open(NULL, NULL, &store));
    check(rlq_stream_open(store, "payments", NULL, &stream));
    check(rlq_group_open(store, "payments", "ledger", NULL, &group));
    for (size_t i = 0; i < total; i++)
        check(rlq_append(stream, payments[i], strlen(payments[i]), NULL));

    pid_t ada = fork();
    if (ada == 0)
        die_at_work();
    if (ada < 0 || waitpid(ada, NULL, 0) < 0)
        err(1, "cannot run the first consumer");

    for (size_t handled = 0; handled < total;)
        handled += work(group, "bob");
    rlq_close(store);
    return 0;
}

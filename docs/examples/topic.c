/*
 * Subscribe by pattern: `*` is any one word of a key, and `#` any number of them. A subscriber's
 * queue goes when its handle closes or its process dies.
 *
 *     cc topic.c $(pkg-config --cflags --libs ringlane)
 */
#include <err.h>
#include <errno.h>
#include <ringlane/exchange.h>
#include <stdio.h>
#include <string.h>

static void check(int rc)
{
    if (rc < 0)
        errx(1, "%s", rlq_last_error());
}

static void report(rlq_exchange *logs, const char *key, const char *line)
{
    int rc = rlq_publish(logs, key, line, strlen(line), NULL, NULL);
    if (rc == -ENXIO)
        printf("nobody wants %s\n", key);
    else
        check(rc);
}

static void print_all(const char *subscriber, rlq_queue *queue)
{
    rlq_message line;
    int rc;
    while ((rc = rlq_take(queue, 0, &line)) != -EAGAIN) {
        check(rc);
        rlq_details details = {.struct_size = sizeof details};
        check(rlq_inspect(queue, &line, &details));
        printf("%s got %s: %.*s\n", subscriber, details.routing_key, (int)line.size,
               (const char *)line.data);
        check(rlq_ack(queue, &line));
    }
}

int main(void)
{
    rlq_store *store;
    check(rlq_open(NULL, NULL, &store));

    /* The pager must miss nothing. The console would rather lose lines than hold publishers up. */
    const rlq_queue_options lossy = {
        .struct_size = sizeof lossy, .flags = RLQ_QUEUE_DROP_OLDEST, .max_messages = 1000};
    rlq_queue *pager, *console;
    check(rlq_subscribe(store, "logs", "*.error", NULL, &pager));
    check(rlq_subscribe(store, "logs", "db.#", &lossy, &console));

    rlq_exchange *logs;
    check(rlq_exchange_open(store, "logs", NULL, &logs));
    report(logs, "web.error", "timed out");
    report(logs, "web.info", "started");
    report(logs, "db.error", "disk full");
    report(logs, "db.replica.info", "caught up");

    print_all("pager", pager);
    print_all("console", console);
    rlq_close(store);
    return 0;
}

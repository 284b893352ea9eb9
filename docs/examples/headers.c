/*
 * Route print jobs by their headers. What no printer can do goes to an alternate exchange.
 *
 *     cc headers.c $(pkg-config --cflags --libs ringlane)
 */
#include <err.h>
#include <ringlane/exchange.h>
#include <stdio.h>
#include <string.h>

static void check(int rc)
{
    if (rc < 0)
        errx(1, "%s", rlq_last_error());
}

/* `match` is RLQ_BIND_MATCH_ANY, or 0 if a job must have both headers. */
static rlq_queue *add_printer(rlq_store *store, rlq_exchange *printing, const char *name,
                              uint32_t match, const rlq_header wanted[2])
{
    const rlq_queue_options owned = {.struct_size = sizeof owned, .flags = RLQ_QUEUE_OWNED};
    rlq_queue *queue;
    check(rlq_queue_open(store, name, &owned, &queue));

    const rlq_binding binding = {.struct_size = sizeof binding,
                                 .flags = match,
                                 .destination = name,
                                 .headers = wanted,
                                 .header_count = 2};
    check(rlq_bind(printing, &binding));
    return queue;
}

static void submit(rlq_exchange *printing, const char *title, const rlq_header needs[2])
{
    const rlq_put_options job = {.struct_size = sizeof job, .headers = needs, .header_count = 2};
    check(rlq_publish(printing, NULL, title, strlen(title), &job, NULL));
}

static void show_next(const char *place, rlq_queue *queue)
{
    rlq_message job;
    check(rlq_take(queue, 0, &job));
    printf("%s: %.*s\n", place, (int)job.size, (const char *)job.data);
    check(rlq_ack(queue, &job));
}

int main(void)
{
    const rlq_header a4 = {"paper", RLQ_HEADER_STRING, .data = "A4"};
    const rlq_header a1 = {"paper", RLQ_HEADER_STRING, .data = "A1"};
    const rlq_header a0 = {"paper", RLQ_HEADER_STRING, .data = "A0"};
    const rlq_header grey = {"colour", RLQ_HEADER_BOOLEAN, .integer = 0};
    const rlq_header colour = {"colour", RLQ_HEADER_BOOLEAN, .integer = 1};

    const rlq_exchange_options options = {
        .struct_size = sizeof options, .type = RLQ_EXCHANGE_HEADERS, .alternate = "unprintable"};
    rlq_store *store;
    rlq_exchange *printing;
    check(rlq_open(NULL, NULL, &store));
    check(rlq_exchange_open(store, "printing", &options, &printing));

    rlq_queue *laser = add_printer(store, printing, "laser", 0, (rlq_header[]){a4, grey});
    rlq_queue *plotter =
        add_printer(store, printing, "plotter", RLQ_BIND_MATCH_ANY, (rlq_header[]){a0, a1});
    rlq_queue *help_desk;
    check(rlq_subscribe(store, "unprintable", "#", NULL, &help_desk));

    submit(printing, "photo", (rlq_header[]){a4, colour});
    submit(printing, "poster", (rlq_header[]){a1, colour});
    submit(printing, "invoice", (rlq_header[]){a4, grey});

    show_next("laser", laser);
    show_next("plotter", plotter);
    show_next("help desk", help_desk);
    rlq_close(store);
    return 0;
}

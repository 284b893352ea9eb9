/*
 * Work queues, for notifications and reports. A job that fails is tried again after a
 * back-off. Once it is out of attempts, it goes to its queue's error queue, where it
 * raises an alert.
 *
 *     cc jobs.c $(pkg-config --cflags --libs ringlane)
 *
 * One process plays producer, worker and monitor here. Each could be many processes.
 */
#include <errno.h>
#include <ringlane/jobs.h>
#include <ringlane/poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MILLISECOND INT64_C(1000000)

/* Does a job. Returns NULL, or why it failed. */
typedef const char *job_function(const char *body, uint32_t attempt);

static const char *send_notification(const char *body, uint32_t attempt)
{
    if (!strchr(body, '@'))
        return "not an address";
    return strstr(body, "@busy.") && attempt == 1 ? "the mail server is busy" : NULL;
}

static const char *build_report(const char *body, uint32_t attempt)
{
    (void)attempt;
    return strcmp(body, "sales") == 0 ? NULL : "no such table";
}

struct service {
    const char *name;
    const char *error_name;
    uint64_t max_attempts;
    job_function *run;
    rlq_queue *jobs;
    rlq_queue *errors;
};

static int unfinished_jobs;

/* Exiting without closing is safe: whatever we hold is delivered again. */
static void check(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "jobs: %s\n", rlq_last_error());
        exit(1);
    }
}

static void open_service(rlq_store *store, rlq_poller *poller, struct service *service)
{
    const rlq_queue_options options = {
        .struct_size = sizeof options,
        .flags = RLQ_QUEUE_MEMORY,
        .max_attempts = service->max_attempts,
        .backoff_ns = 50 * MILLISECOND,     /* About 50 ms, then 100, then 200... */
        .ttr_ns = 30000 * MILLISECOND,      /* A worker that hangs loses its job to another. */
        .dead_letter = service->error_name, /* Created with the queue. */
    };
    check(rlq_queue_open(store, service->name, &options, &service->jobs));
    check(rlq_queue_open(store, service->error_name, NULL, &service->errors));
    check(rlq_poller_add(poller, service->jobs, RLQ_POLL_MESSAGE, service));
    check(rlq_poller_add(poller, service->errors, RLQ_POLL_MESSAGE, service));
}

static void submit(const struct service *service, const char *body)
{
    check(rlq_put(service->jobs, body, strlen(body), NULL));
    unfinished_jobs++;
}

static void work(const struct service *service, const rlq_message *job)
{
    char body[256];
    snprintf(body, sizeof body, "%.*s", (int)job->size, (const char *)job->data);
    const char *failure = service->run(body, job->attempt);
    printf("%s: %s, attempt %u: %s\n", service->name, body, job->attempt,
           failure ? failure : "done");

    /* The queue decides between another attempt and the error queue. */
    check(failure ? rlq_fail(service->jobs, job, failure) : rlq_ack(service->jobs, job));
    if (!failure)
        unfinished_jobs--;
}

static void alert(const struct service *service, const rlq_message *letter)
{
    rlq_details details = {.struct_size = sizeof details};
    check(rlq_inspect(service->errors, letter, &details));
    printf("ALERT: %s gave up on %.*s after %u attempts: %s\n", details.origin, (int)letter->size,
           (const char *)letter->data, details.origin_attempts, details.reason);

    /* Keep it. To replay: ringlane move reports.errors reports --all --state buried */
    check(rlq_bury(service->errors, letter, details.reason));
    unfinished_jobs--;
}

static void serve_one_message(rlq_poller *poller)
{
    rlq_poll_event event;
    size_t count;
    check(rlq_poller_wait(poller, RLQ_FOREVER, &event, 1, &count));

    rlq_message message;
    int rc = rlq_take(event.queue, 0, &message);
    if (rc == -EAGAIN) /* Another process was quicker. */
        return;
    check(rc);

    const struct service *service = event.context;
    if (event.queue == service->jobs)
        work(service, &message);
    else
        alert(service, &message);
}

int main(void)
{
    struct service notifications = {"notifications", "notifications.errors", .max_attempts = 3,
                                    .run = send_notification};
    struct service reports = {"reports", "reports.errors", .max_attempts = 2, .run = build_report};

    rlq_store *store;
    rlq_poller *poller;
    check(rlq_open(NULL, NULL, &store));
    check(rlq_poller_open(store, &poller));
    open_service(store, poller, &notifications);
    open_service(store, poller, &reports);

    submit(&notifications, "ada@example.com");
    submit(&notifications, "bob@busy.example");
    submit(&notifications, "nobody");
    submit(&reports, "sales");
    submit(&reports, "unicorns");

    while (unfinished_jobs > 0)
        serve_one_message(poller);
    rlq_close(store);
    return 0;
}

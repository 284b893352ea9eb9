/* The metrics command. */
#include "arguments.h"
#include "attach.h"
#include "metrics.h"
#include "report.h"

#include <stdio.h>

enum status command_metrics(struct call *call)
{
    struct metrics_view view = {0};
    const struct flag flags[] = {
        {"vhost", 0, "NAME", parse_text, &view.vhost, "Give every sample this vhost label"},
        {0},
    };
    parse_arguments(call, flags);
    if (call->json)
        usage_error(call, "metrics has Prometheus's format alone; for JSON, use ls, stat or info");

    rlq_store *store = NULL;
    struct metrics *metrics = metrics_begin();
    int rc = attach_store(call, &store);
    if (rc == 0)
        rc = metrics_add_store(metrics, store, view);
    size_t size;
    char *text = metrics_end(metrics, &size);
    if (rc == 0)
        fwrite(text, 1, size, stdout);
    free(text);
    return report_and_close(rc, store);
}

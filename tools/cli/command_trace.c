/* The trace command. */
#include "arguments.h"
#include "attach.h"
#include "report.h"
#include "result.h"

#include <ringlane/trace.h>

enum status command_trace(struct call *call)
{
    bool off = false;
    const struct flag flags[] = {
        {"off", 0, NULL, NULL, &off, "Switch it off again"},
        {0},
    };
    parse_arguments(call, flags);

    rlq_store *store = NULL;
    int rc = attach_store(call, &store);
    if (rc == 0)
        rc = rlq_trace_queue(store, call->name, !off);
    if (rc == 0)
        print_if_json(call, json_pack("{sb}", "traced", !off));
    return report_and_close(rc, store);
}

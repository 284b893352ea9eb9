/* The commands that show messages and consume none: peek and browse. */
#include "arguments.h"
#include "attach.h"
#include "message.h"
#include "report.h"
#include "result.h"
#include "stop.h"
#include "text.h"
#include "units.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum status command_peek(struct call *call)
{
    bool raw = false;
    const struct flag flags[] = {
        {"raw", 0, NULL, NULL, &raw, "Print the body alone, exactly"},
        {0},
    };
    parse_arguments(call, flags);
    refuse_together(call, raw && call->json, "--raw and --json");

    struct attachment attachment;
    enum status status = attach_now(call, QUEUE, &attachment);
    if (status != STATUS_OK)
        return status;
    rlq_details message = {.struct_size = sizeof message};
    int rc = rlq_peek(attachment.queue, call->ids[0], &message);
    if (rc == 0 && !raw)
        print_result(call, describe_message(&message));
    else if (rc == 0 && message.size > 0)
        fwrite(message.data, 1, message.size, stdout);
    return report_and_detach(rc, &attachment);
}

struct browse {
    bool json;
    uint64_t remaining;
};

/* Text comes last, where its width cannot upset the columns. */
static void print_row(const rlq_details *message)
{
    char *body = text_excerpt(message->data, message->size);
    printf("%20" PRIu64 " %-7s %8" PRIu32 " %7" PRIu32 " %10s  %s", message->id,
           state_name(message->state), message->priority, message->attempts,
           format_size(message->size).text, body);
    free(body);

    const char *trouble = trouble_text(message);
    if (*trouble) {
        char *excerpt = text_excerpt(trouble, strlen(trouble));
        printf("  [%s]", excerpt);
        free(excerpt);
    }
    putchar('\n');
}

static int print_message(const rlq_details *message, void *context)
{
    struct browse *browse = context;
    if (browse->json)
        print_json(describe_message(message));
    else
        print_row(message);
    return --browse->remaining == 0 || ferror(stdout) || stop_requested();
}

enum status command_browse(struct call *call)
{
    struct browse browse = {.remaining = UINT64_MAX};
    uint32_t states = 0;
    const struct flag flags[] = {
        {"state", 0, "STATES", parse_states, &states,
         "Only these: ready, taken, delayed, buried (default: all)"},
        {"count", 'n', "N", parse_count, &browse.remaining, "Show up to N messages (default: all)"},
        {0},
    };
    parse_arguments(call, flags);
    browse.json = call->json;

    struct attachment attachment;
    enum status status = attach_now(call, QUEUE, &attachment);
    if (status != STATUS_OK)
        return status;
    if (!call->json)
        printf("%20s %-7s %8s %7s %10s  %s\n", "ID", "STATE", "PRIORITY", "ATTEMPT", "SIZE",
               "BODY  [REASON]");
    int rc = rlq_browse(attachment.queue, states ? states : ALL_STATES, print_message, &browse);
    return report_and_detach(rc, &attachment);
}

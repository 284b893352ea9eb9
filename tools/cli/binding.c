/* The library ignores what does not apply to an exchange's type. Typed here, that is a mistake. */
#include "binding.h"

#include "report.h"

#include <string.h>
#include <strings.h>

struct match_flags match_flags(struct match *match, const struct flag *more)
{
    return (struct match_flags){{
        {"header", 0, "NAME[=VALUE]", parse_header_to_match, &match->headers,
         "On a headers exchange: match this header, typed as for put, or any value of it"},
        {"any", 0, NULL, NULL, &match->any, "One matching header is enough (default: all)"},
        MORE_FLAGS(more),
    }};
}

rlq_binding binding_to_match(const struct call *call, const struct match *match)
{
    if (match->any && match->headers.count == 0)
        usage_error(call, "--any needs --header");
    rlq_binding binding = {
        .struct_size = sizeof binding,
        .flags = match->any ? RLQ_BIND_MATCH_ANY : 0,
        .headers = match->headers.headers,
        .header_count = match->headers.count,
    };
    for (uint32_t i = 0; i < binding.header_count; i++) {
        if (strncmp(binding.headers[i].name, "x-", 2) == 0)
            binding.flags |= RLQ_BIND_MATCH_X;
    }
    return binding;
}

enum status check_binding(const struct call *call, rlq_store *store, const rlq_binding *binding)
{
    rlq_exchange_stats stats = {.struct_size = sizeof stats};
    int rc = rlq_exchange_stat(store, call->name, &stats);
    if (rc < 0)
        return report(rc);

    const char *type = exchange_type_name(stats.type);
    bool uses_keys = stats.type == RLQ_EXCHANGE_DIRECT || stats.type == RLQ_EXCHANGE_TOPIC;
    if (binding->header_count > 0 && stats.type != RLQ_EXCHANGE_HEADERS)
        say("'%s' is a %s exchange, which ignores headers: --header needs a headers exchange",
            call->name, type);
    else if (uses_keys && !binding->key)
        say("'%s' is a %s exchange, so give a key%s", call->name, type,
            stats.type == RLQ_EXCHANGE_TOPIC ? ": '#' matches all, and needs its quotes" : "");
    else
        return STATUS_OK;
    return STATUS_USAGE;
}

/* What bind, unbind and subscribe share: the headers that a binding matches, and its exchange. */
#ifndef CLI_BINDING_H
#define CLI_BINDING_H

#include "arguments.h"
#include "headers.h"
#include "routing.h"

/* Starts zeroed. Free its headers. */
struct match {
    struct typed_headers headers;
    bool any;
};

struct match_flags {
    struct flag table[3];
};

/* --header and --any. The table goes on in `more`. */
struct match_flags match_flags(struct match *match, const struct flag *more);

/* A binding with no destination or key yet, which points into `match`; or a usage_error(). */
rlq_binding binding_to_match(const struct call *call, const struct match *match);

/* Report a binding to the call's exchange that would not do what it says. */
enum status check_binding(const struct call *call, rlq_store *store, const rlq_binding *binding);

#endif

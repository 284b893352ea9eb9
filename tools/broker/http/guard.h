/* Decides whether a request may be served, and as which user. */
#ifndef HTTP_GUARD_H
#define HTTP_GUARD_H

#include "call.h"

/* Refuses the call, or serves it: now, or once its password has been checked. */
void http_admit(struct http_call *call);

#endif

/* One message as a reply. */
#ifndef HTTP_MESSAGES_H
#define HTTP_MESSAGES_H

#include "call.h"

/* As describe_message(), but a body that is too large for JSON is left out. */
json_t *http_describe_message(const rlq_details *message);

/* Replies with the body alone. */
void http_reply_raw(struct http_call *call, const rlq_details *message);

#endif

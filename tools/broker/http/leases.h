/* What a client's comings and goings mean for leases. */
#ifndef HTTP_LEASES_H
#define HTTP_LEASES_H

#include "server.h"

/* The call's reply has been sent, so its lease, if it has one, goes on without it. */
void http_lease_hand_over(struct http_call *call);

/* The call's client has gone: ends its long poll, or gives back the message that it did not get. */
void http_lease_abandon(struct http_call *call);

/* Long polls too. */
unsigned http_lease_count(const struct http_server *server);

void http_leases_close(struct http_server *server);

#endif

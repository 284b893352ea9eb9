/* The broker's HTTP side, as the rest of the broker sees it. docs/http.md is its reference. */
#ifndef HTTP_HTTP_H
#define HTTP_HTTP_H

#include "broker.h"

struct address;
struct evconnlistener;

/* Takes the socket over, and replaces its callback and its context. */
void http_listen(struct broker *broker, struct evconnlistener *socket, bool has_tls);

uint64_t http_client_count(const struct broker *broker);

/* Whether an HTTP client's call is being served just now; and if so, whose. */
bool http_find_caller(const struct broker *broker, const struct address **peer,
                      const char **user_name);

/* Answers them with no message. Their clients must log in again to go on. */
void http_end_long_polls(struct broker *broker);

/* Closes the sockets and the clients, and gives back what is leased. */
void http_close(struct broker *broker);

#endif

/* A headers exchange's rules, which are RabbitMQ's. */
#ifndef CORE_EXCHANGE_MATCH_H
#define CORE_EXCHANGE_MATCH_H

#include <ringlane/exchange.h>

#include <stdbool.h>

/* `flags` are the binding's. */
bool headers_match(rlq_headers binding, uint32_t flags, const rlq_headers *message);

#endif

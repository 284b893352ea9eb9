/* Ringlane with a ttr, lanes or headers. Each call that puts goes to the next lane in turn. */
#include "ringlane_port.h"

#define TENANT 42

static const rlq_header headers[] = {
    {.name = "content-type", .type = RLQ_HEADER_STRING, .data = "application/json"},
    {.name = "tenant", .type = RLQ_HEADER_INTEGER, .integer = TENANT},
};

static const rlq_put_options with_headers = {
    .struct_size = sizeof with_headers,
    .header_count = COUNT_OF(headers),
    .headers = headers,
};

HOT const rlq_put_options *port_next_put(struct port *port, uint64_t *stamp)
{
    if (port->features & FEATURE_LANES) {
        port->options.priority = (port->options.priority + 1) % LANES;
        *stamp += stamp_lane_bits(port->options.priority);
        return &port->options;
    }
    return port->features & FEATURE_HEADERS ? &with_headers : NULL;
}

HOT void read_header(rlq_queue *queue, const rlq_message *message)
{
    rlq_details details;
    rlq_header tenant;

    details.struct_size = sizeof details;
    must(rlq_inspect(queue, message, &details), "rlq_inspect");
    must(rlq_header_find(&details.headers, "tenant", &tenant), "rlq_header_find");
    if (tenant.type != RLQ_HEADER_INTEGER || tenant.integer != TENANT)
        worker_fail("a header of message %" PRIu64 " is damaged", message->id);
}

HOT void port_accept(struct port *port, struct ledger *ledger, const rlq_message *message)
{
    if (port->features & FEATURE_HEADERS)
        read_header(port->queue, message);
    if (port->features & FEATURE_LANES)
        ledger_accept_in_lane(ledger, message->data, message->size, message->priority);
    else
        ledger_accept(ledger, message->data, message->size);
}

const struct peer peer_ttr_and_lanes = RINGLANE_PEER("ttr+lanes", FEATURE_TTR | FEATURE_LANES);
const struct peer peer_ttr = RINGLANE_PEER("ttr", FEATURE_TTR);
const struct peer peer_lanes = RINGLANE_PEER("lanes", FEATURE_LANES);
const struct peer peer_headers = RINGLANE_PEER("headers", FEATURE_HEADERS);

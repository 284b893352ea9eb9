/* Ringlane's plain queue: one lane, no ttr, and no options on a put. */
#include "ringlane_port.h"

HOT const rlq_put_options *port_next_put(struct port *port, uint64_t *stamp)
{
    (void)port, (void)stamp;
    return NULL;
}

HOT void port_accept(struct port *port, struct ledger *ledger, const rlq_message *message)
{
    (void)port;
    ledger_accept(ledger, message->data, message->size);
}

const struct peer peer_ringlane = RINGLANE_PEER("ringlane", 0);

static const struct setting memory_setting = {FOR_WINDOWS, WAIT_BLOCK, 0, NULL};

const struct peer peer_memory = {
    .name = "memory",
    .ringlane = true,
    .settings = &memory_setting,
    .setting_count = 1,
    .create = create,
    .destroy = client_destroy_store,
    .work = loop_work,
};

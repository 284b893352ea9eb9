/* RabbitMQ, with a classic queue. The variant, "v1" or "v2", is the queue's x-queue-version. */
#include "clients.h"
#include "rabbitmq_node.h"

static const char *refuse(const struct workload *workload)
{
    const char *absence = server_absence(RABBITMQ_PROGRAM);
    return absence ? absence : client_refusal(workload);
}

static const struct setting settings[] = {
    {FOR_BROKERS | FOR_CLIENTS, WAIT_BLOCK, 0, "v1"},
    {FOR_BROKERS | FOR_CLIENTS, WAIT_BLOCK, 0, "v2"},
};

const struct peer peer_rabbitmq = {
    .name = "rabbitmq",
    .durable = true,
    .settings = settings,
    .setting_count = COUNT_OF(settings),
    .refuse = refuse,
    .create = rabbitmq_node_start,
    .shut_down = rabbitmq_node_stop,
    .work = amqp_work,
};

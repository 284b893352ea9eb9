#include "metrics.h"

#include "connection.h"

static bool may_read(const char *name, const void *user)
{
    return user_may(user, RIGHT_READ, name);
}

static void add_connections(struct metrics *metrics, const struct broker *broker)
{
    uint64_t counts[PROTOCOLS] = {0};
    uint64_t unsent_bytes = 0;
    const struct connection *connection;
    LIST_FOREACH (connection, &broker->connections, link) {
        counts[connection->protocol]++;
        unsent_bytes += buffer_size(&connection->output);
    }
    for (int id = 0; id < PROTOCOLS; id++)
        metrics_add(metrics, (struct metric_family){"broker_connections", "Open connections."},
                    LABELS("protocol", protocols[id]->name), counts[id]);
    metrics_add(metrics, (struct metric_family){"broker_accepted_total", "Connections accepted."},
                NULL, broker->last_connection_id);
    metrics_add(metrics,
                (struct metric_family){"broker_unsent_bytes", "Output that clients have not read."},
                NULL, unsent_bytes);
}

char *broker_metrics(struct broker *broker, const struct user *user, size_t *size)
{
    struct metrics *metrics = metrics_begin();
    metrics_add(metrics,
                (struct metric_family){"broker_start_time_seconds", "Its start, since 1970."}, NULL,
                (uint64_t)broker->started_at_s * 1000000000);
    add_connections(metrics, broker);
    for (size_t i = 0; i < broker->vhost_count; i++) {
        const struct vhost *vhost = &broker->vhosts[i];
        const char *name = vhost->config->name;
        if (!user_may(user, RIGHT_ENTER, name))
            continue;
        int rc =
            metrics_add_store(metrics, vhost->store, (struct metrics_view){name, may_read, user});
        metrics_add(metrics, (struct metric_family){"store_up", "1 if all its figures were read."},
                    LABELS("vhost", name), rc == 0);
    }
    return metrics_end(metrics, size);
}

#include "tracing.h"

#include "connection.h"
#include "request_log.h"

static void log_request(const rlq_request *request, void *context)
{
    const struct vhost *vhost = context;
    const struct connection *client = vhost->broker->reading;
    if (client == NULL) {
        request_log(request, (const char *[]){"vhost", vhost->config->name, NULL});
        return;
    }
    request_log(request, (const char *[]){"vhost", vhost->config->name, "protocol",
                                          protocols[client->protocol]->name, "peer",
                                          address_format(&client->peer).text, "user",
                                          client->user != NULL ? client->user->name : NULL, NULL});
}

int tracing_start(struct vhost *vhost)
{
    return rlq_set_tracer(vhost->store, vhost->broker->config.traces_bodies ? RLQ_TRACE_BODIES : 0,
                          log_request, vhost);
}

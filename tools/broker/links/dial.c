/*
 * Keeping a target connected. It tries each address that each configured name has, in turn, and
 * pauses after the last. So a connection that is lost is followed by one to the next address.
 */
#include "link.h"

#include "must.h"
#include "say.h"
#include "tls.h"

#include <errno.h>
#include <sodium.h>
#include <sys/param.h>
#include <unistd.h>

#define FIRST_PAUSE_NS (50 * MILLISECOND)
#define LONGEST_PAUSE_NS (5 * SECOND)

int64_t back_off(int64_t *pause_ns)
{
    *pause_ns = MIN(MAX(2 * *pause_ns, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
    return *pause_ns - randombytes_uniform((uint32_t)(*pause_ns / 4));
}

static void end_lookup(struct dial *dial)
{
    if (dial->lookup == NULL)
        return;
    int fd = event_get_fd(dial->lookup);
    event_free(dial->lookup);
    close(fd);
    dial->lookup = NULL;
}

void dial_failed(struct target *target)
{
    struct dial *dial = &target->dial;
    struct link_status *status = &target->status;
    status->state = LINK_DOWN;
    if (target->link->is_stopping)
        return;
    end_lookup(dial);
    status->total_failures++;
    target_report(target, "%s: %s", status->address, dial->fault);

    int64_t pause_ns = 0;
    if (++dial->found_index >= dial->found.count) {
        dial->found.count = 0;
        dial->address_index = (dial->address_index + 1) % status->target->addresses.count;
        status->address = status->target->addresses.texts[dial->address_index];
        pause_ns = dial->address_index == 0 ? back_off(&dial->pause_ns) : 0;
    }
    timer_start(dial->timer, pause_ns);
}

static void fail(struct target *target, const char *fault)
{
    snprintf(target->dial.fault, sizeof target->dial.fault, "%s", fault);
    dial_failed(target);
}

void dial_succeeded(struct target *target)
{
    struct link_status *status = &target->status;
    status->state = LINK_UP;
    status->total_connects++;
    timer_start(target->dial.timer, LONGEST_PAUSE_NS);
    say("link '%s', target '%s': connected to %s", status->link->name, status->target->name,
        status->address);
}

static void connect_to_found(struct target *target)
{
    struct dial *dial = &target->dial;
    const struct address *address = &dial->found.addresses[dial->found_index];
    bool has_tls = endpoint_has_tls(&dial->endpoint, address);
    SSL *tls = has_tls ? tls_new_client(target->link->authorities, dial->endpoint.host) : NULL;
    snprintf(dial->fault, sizeof dial->fault, "it closed the connection");
    timer_start(dial->timer, 2 * SECOND * target->link->config->heartbeat_s);
    if (!client_connect(target, address, tls))
        dial_failed(target);
}

static void on_found(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct target *target = context;
    struct dial *dial = &target->dial;
    lookup_read(fd, &dial->found);
    end_lookup(dial);
    if (dial->found.count > 0)
        connect_to_found(target);
    else
        fail(target, gai_strerror(dial->found.error));
}

/* The resolver has its own timeouts, so a target has one thread at most. */
static void look_up(struct target *target)
{
    struct dial *dial = &target->dial;
    dial->found_index = 0;
    endpoint_parse(target->status.address, &dial->endpoint);
    int fd = lookup_begin(&dial->endpoint);
    if (fd < 0) {
        fail(target, strerror(errno));
        return;
    }
    dial->lookup = must(event_new(event_get_base(dial->timer), fd, EV_READ, on_found, target));
    event_add(dial->lookup, NULL);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct target *target = context;
    if (target->status.state >= LINK_UP) {
        /* Only a connection that lasts ends the back-off. */
        target->dial.pause_ns = 0;
    } else if (target->client.connection != NULL) {
        connection_close(target->client.connection, "it did not answer in time");
    } else {
        target->status.state = LINK_CONNECTING;
        (target->dial.found.count > 0 ? connect_to_found : look_up)(target);
    }
}

void dial_open(struct target *target)
{
    target->status.address = target->status.target->addresses.texts[0];
    target->dial.timer =
        must(evtimer_new(target->link->vhost->broker->loop.base, on_timer, target));
    timer_start(target->dial.timer, 0);
}

void dial_close(struct target *target)
{
    end_lookup(&target->dial);
    event_free(target->dial.timer);
}

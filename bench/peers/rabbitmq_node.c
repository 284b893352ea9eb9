/*
 * Configuring, starting and stopping the node. It reads none of the system's RabbitMQ files.
 *
 * Erlang would start an epmd that outlives it, on every interface. So the node is given one that
 * is the harness's own child, on a port of its own.
 */
#include "rabbitmq_node.h"

#include "run.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define EPMD_PROGRAM "/usr/bin/epmd"
#define NODE_NAME "bench@localhost"
#define VARIABLE_BYTES 64

static struct server rabbitmq_node;
static struct server epmd;
static char dir[SCRATCH_PATH_BYTES];

static const char *variable(char out[VARIABLE_BYTES], const char *name, const struct server *server)
{
    snprintf(out, VARIABLE_BYTES, "%s=%s", name, server->port_text);
    return out;
}

static int start_node(struct run *run)
{
    char ports[2][VARIABLE_BYTES];
    /* Paths are relative to the node's directory. */
    const char *const environment[] = {
        "PATH=/usr/bin:/bin",
        "LANG=C.UTF-8",
        "HOME=.",
        "RABBITMQ_CONF_ENV_FILE=none",
        "RABBITMQ_CONFIG_FILE=none",
        "RABBITMQ_ADVANCED_CONFIG_FILE=none.config",
        "RABBITMQ_ENABLED_PLUGINS_FILE=plugins",
        "RABBITMQ_MNESIA_BASE=data",
        "RABBITMQ_LOG_BASE=log",
        ("RABBITMQ_NODENAME=" NODE_NAME),
        /* With this the script execs Erlang, so the pid is the node's. */
        "RABBITMQ_ALLOW_INPUT=1",
        ("RABBITMQ_NODE_IP_ADDRESS=" LOOPBACK),
        ("ERL_EPMD_ADDRESS=" LOOPBACK),
        "ERL_AFLAGS=-noinput -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        /* Named from the start, it takes a free port and does not probe one on every interface. */
        ("RABBITMQ_SERVER_START_ARGS=-sname " NODE_NAME),
        variable(ports[0], "RABBITMQ_NODE_PORT", &rabbitmq_node),
        variable(ports[1], "ERL_EPMD_PORT", &epmd),
        NULL,
    };

    return server_start(&rabbitmq_node, run, dir, (const char *[]){RABBITMQ_PROGRAM, NULL},
                        environment);
}

int rabbitmq_node_start(struct run *run)
{
    const char *const epmd_argv[] = {
        EPMD_PROGRAM, "-address", LOOPBACK, "-port", epmd.port_text, NULL,
    };

    run->server = &rabbitmq_node;
    if (rabbitmq_node.pid > 0)
        return 0;
    if (scratch_make(run->parent_dir, dir) < 0)
        return run_fail(run, "%s: %s", run->parent_dir, strerror(errno));
    if (server_reserve(&rabbitmq_node, run) == 0 && server_reserve(&epmd, run) == 0 &&
        server_start(&epmd, run, dir, epmd_argv, (const char *[]){NULL}) == 0 &&
        start_node(run) == 0)
        return 0;
    rabbitmq_node_stop();
    return -1;
}

void rabbitmq_node_stop(void)
{
    server_stop(&rabbitmq_node);
    server_stop(&epmd);
    scratch_remove(dir);
}

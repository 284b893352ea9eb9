/* ringlane-broker's command line. */
#include "add_user.h"
#include "broker.h"
#include "must.h"
#include "say.h"
#include "shards/shards.h"

#include <getopt.h>
#include <ringlane/ringlane.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#define EXIT_USAGE 2

const char program_name[] = "ringlane-broker";

static const char usage[] =
    "Usage: ringlane-broker [--store DIR] [--config FILE] [--amqp ADDRESS]... [--resp ADDRESS]...\n"
    "                       [--http ADDRESS]...\n"
    "       ringlane-broker add-user NAME --config FILE [--vhost PATTERN]... [--read PATTERN]...\n"
    "                       [--write PATTERN]... [--configure PATTERN]...\n"
    "       ringlane-broker shards VERB LINK ...\n"
    "\n"
    "Serves a store to RabbitMQ clients (AMQP 0-9-1) and Redis Streams clients (RESP), and\n"
    "over HTTP: a JSON API, a web console, /metrics and /health.\n"
    "\n"
    "  --store DIR      The store of the virtual host / (default: as for ringlane)\n"
    "  --config FILE    Users, TLS, virtual hosts and limits; SIGHUP reloads the first two\n"
    "  --amqp ADDRESS   Where to listen for AMQP (default: port 5672 on loopback)\n"
    "  --resp ADDRESS   Where to listen for RESP (default: port 6379 on loopback)\n"
    "  --http ADDRESS   Where to listen for HTTP (default: port 15672 on loopback)\n"
    "\n"
    "An ADDRESS is HOST:PORT or 'off'. One that is not loopback needs users, and has TLS unless "
    "it\n"
    "is written plain:HOST:PORT. Write tls:HOST:PORT for TLS on loopback.\n"
    "\n"
    "add-user asks for a password, or reads a line from standard input. The user has every right\n"
    "unless patterns are given, such as --read 'orders.*'. See ringlane-broker(1).\n";

struct arguments {
    const char *config_path;
    const char *store_path;
    struct string_list addresses[PROTOCOLS];
    struct string_list rights[RIGHTS];
    const char *new_user;
};

enum {
    OPTION_ADDRESS = 256, /* Plus a protocol_id. */
    OPTION_RIGHT = OPTION_ADDRESS + PROTOCOLS,
};

static _Noreturn void refuse(const char *fault)
{
    if (fault != NULL)
        say("%s", fault);
    fputs("Try 'ringlane-broker --help'.\n", stderr);
    exit(EXIT_USAGE);
}

static void read_arguments(int count, char **words, struct arguments *out)
{
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {"config", required_argument, NULL, 'c'},
        {"store", required_argument, NULL, 's'},
        {"amqp", required_argument, NULL, OPTION_ADDRESS + PROTOCOL_AMQP},
        {"resp", required_argument, NULL, OPTION_ADDRESS + PROTOCOL_RESP},
        {"http", required_argument, NULL, OPTION_ADDRESS + PROTOCOL_HTTP},
        {"vhost", required_argument, NULL, OPTION_RIGHT + RIGHT_ENTER},
        {"read", required_argument, NULL, OPTION_RIGHT + RIGHT_READ},
        {"write", required_argument, NULL, OPTION_RIGHT + RIGHT_WRITE},
        {"configure", required_argument, NULL, OPTION_RIGHT + RIGHT_CONFIGURE},
        {0}};
    bool has_rights = false;
    for (int option; (option = getopt_long(count, words, "h", options, NULL)) != -1;) {
        has_rights |= option >= OPTION_RIGHT;
        if (option >= OPTION_RIGHT)
            string_list_add(&out->rights[option - OPTION_RIGHT], optarg);
        else if (option >= OPTION_ADDRESS)
            string_list_add(&out->addresses[option - OPTION_ADDRESS], optarg);
        else if (option == 'c')
            out->config_path = optarg;
        else if (option == 's')
            out->store_path = optarg;
        else if (option == 'h')
            exit(fputs(usage, stdout) < 0);
        else if (option == 'V')
            exit(printf("%s %s\n", program_name, rlq_version()) < 0);
        else
            refuse(NULL);
    }
    if (optind == count && !has_rights)
        return;
    if (optind == count || strcmp(words[optind], "add-user") != 0)
        refuse("the commands are add-user and shards, and only add-user takes patterns");
    if (count - optind != 2 || words[optind + 1][0] == '\0' || out->config_path == NULL)
        refuse("add-user needs one name, and --config FILE");
    out->new_user = words[optind + 1];
}

/* The command line goes before the file. */
static bool override(struct config *config, struct arguments *arguments)
{
    for (enum protocol_id id = 0; id < PROTOCOLS; id++) {
        if (arguments->addresses[id].count > 0) {
            string_list_free(&config->addresses[id]);
            config->addresses[id] = arguments->addresses[id];
            arguments->addresses[id] = (struct string_list){0};
        }
    }
    if (arguments->store_path == NULL)
        return true;
    for (struct vhost_config *vhost = config->vhosts; vhost < config->vhosts + config->vhost_count;
         vhost++) {
        if (strcmp(vhost->name, DEFAULT_VHOST) == 0) {
            free(vhost->store_path);
            vhost->store_path = must(strdup(arguments->store_path));
            return true;
        }
    }
    say("--store is for the vhost '/', which %s does not have", arguments->config_path);
    return false;
}

static bool run(struct arguments *arguments)
{
    struct broker broker = {.config_path = arguments->config_path};
    if (!config_read(arguments->config_path, &broker.config, &broker.users))
        return false;
    bool has_run = override(&broker.config, arguments) && broker_run(&broker);
    users_free(&broker.users);
    config_free(&broker.config);
    return has_run;
}

int main(int count, char **words)
{
    if (count > 1 && strcmp(words[1], "shards") == 0)
        return shards_main(count - 1, words + 1);
    static struct arguments arguments;
    read_arguments(count, words, &arguments);
    if (sodium_init() < 0)
        errx(EXIT_FAILURE, "libsodium cannot start");
    bool has_succeeded = arguments.new_user != NULL
                             ? add_user(arguments.config_path, arguments.new_user, arguments.rights)
                             : run(&arguments);
    return has_succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

#include "exchanges.h"

#include "channel.h"
#include "queues.h"

#include <errno.h>

/* x-delay works on any exchange, so this type only has to be remembered, in the label. */
#define DELAYED_TYPE "x-delayed-message"

#define ALTERNATE_ARGUMENT "alternate-exchange"

static const char *const type_names[] = {
    [RLQ_EXCHANGE_DIRECT] = "direct",
    [RLQ_EXCHANGE_FANOUT] = "fanout",
    [RLQ_EXCHANGE_TOPIC] = "topic",
    [RLQ_EXCHANGE_HEADERS] = "headers",
};

static struct resource resource_of(const struct name *name)
{
    return exchange_named(bytes_of(name->text));
}

static bool read_name(struct channel *channel, amqp_bytes_t given, struct name *name)
{
    if (!check_name(channel, "a name", given, name))
        return false;
    strip_line_ends(name);
    return true;
}

static bool check_not_default(struct channel *channel, const struct name *name)
{
    return name->text[0] != '\0' || fail_channel(channel, AMQP_ACCESS_REFUSED,
                                                 "operation not permitted on the default exchange");
}

/* Sets *exchange to NULL if there is none. */
static bool look_for_exchange(struct channel *channel, const struct name *name,
                              struct exchange **exchange)
{
    *exchange = NULL;
    int rc = host_find_live_exchange(channel->session->host, bytes_of(name->text), exchange);
    return rc == -ENOENT || check_result(channel, resource_of(name), rc);
}

/* Declaring --------------------------------------------------------------------- */

struct declaration {
    const amqp_exchange_declare_t *fields;
    struct name name;
    uint32_t type;
    bool is_delayed;
    struct field alternate;
};

/* Returns 0 if there is no such type. */
static uint32_t type_named(amqp_bytes_t name)
{
    uint32_t type = RLQ_EXCHANGE_HEADERS;
    while (type != 0 && !bytes_are(name, type_names[type]))
        type--;
    return type;
}

static bool read_type(struct channel *channel, amqp_bytes_t table, struct declaration *declaration)
{
    amqp_bytes_t name = declaration->fields->type;
    struct field inner;
    table_find(table, "x-delayed-type", &inner);
    declaration->is_delayed = bytes_are(name, DELAYED_TYPE);
    declaration->type = type_named(declaration->is_delayed ? inner.value : name);
    if (declaration->type != 0)
        return true;
    if (declaration->is_delayed)
        return fail_channel(channel, AMQP_PRECONDITION_FAILED,
                            "Invalid argument, 'x-delayed-type' must be an existing exchange type");
    return fail_channel(channel, AMQP_COMMAND_INVALID, "unknown exchange type '%.*s'",
                        BYTES_FORMAT(name));
}

static bool check_alternate(struct channel *channel, const struct declaration *declaration)
{
    struct resource resource = resource_of(&declaration->name);
    const struct field *alternate = &declaration->alternate;
    if (alternate->type == '\0')
        return true;
    if (alternate->type != 'S')
        return fail_channel(channel, AMQP_PRECONDITION_FAILED,
                            "invalid type '%s' for arg '" ALTERNATE_ARGUMENT "' in %s",
                            field_type_name(alternate->type), describe(channel, resource).text);
    return check_allowed(channel, RIGHT_READ, resource) &&
           check_allowed(channel, RIGHT_WRITE, exchange_named(alternate->value));
}

/* If another program has just made one of that name, this leaves it to be compared. */
static bool create(struct channel *channel, const struct declaration *declaration)
{
    const amqp_exchange_declare_t *fields = declaration->fields;
    struct resource resource = resource_of(&declaration->name);
    struct name alternate;
    if (!check_not_reserved(channel, resource) || !check_alternate(channel, declaration) ||
        !check_name(channel, ALTERNATE_ARGUMENT, declaration->alternate.value, &alternate))
        return false;

    rlq_exchange_options options = {
        .struct_size = sizeof options,
        .flags = (fields->durable ? 0U : RLQ_EXCHANGE_TRANSIENT) |
                 (fields->auto_delete ? RLQ_EXCHANGE_AUTO_DELETE : 0U) |
                 (fields->internal ? RLQ_EXCHANGE_INTERNAL : 0U),
        .type = declaration->type,
        .alternate = alternate.text,
        .label = declaration->is_delayed ? OUR_LABEL DELAYED_TYPE : OUR_LABEL,
    };
    rlq_exchange *exchange = NULL;
    int rc = rlq_exchange_open(channel->session->host->vhost->store, declaration->name.text,
                               &options, &exchange);
    rlq_exchange_close(exchange);
    return rc == -EEXIST || check_result(channel, resource, rc);
}

static struct phrase show_type(uint32_t type, bool is_delayed)
{
    return is_delayed ? phrase_of("''" DELAYED_TYPE "''") : phrase_of("'%s'", type_names[type]);
}

static bool check_same_type(struct channel *channel, const struct declaration *declaration,
                            const rlq_exchange_stats *stats)
{
    bool is_delayed = label_is_ours(stats->label)
                          ? strcmp(stats->label, OUR_LABEL DELAYED_TYPE) == 0
                          : declaration->is_delayed;
    bool differs_inside = is_delayed && declaration->is_delayed;
    return (declaration->type == stats->type && declaration->is_delayed == is_delayed) ||
           fail_inequivalent(
               channel, resource_of(&declaration->name), differs_inside ? "x-delayed-type" : "type",
               show_type(declaration->type, declaration->is_delayed && !differs_inside).text,
               show_type(stats->type, is_delayed && !differs_inside).text);
}

static bool check_same_alternate(struct channel *channel, const struct declaration *declaration,
                                 const rlq_exchange_stats *stats)
{
    const struct field *given = &declaration->alternate;
    if (given->value.len == 0 && (stats->alternate[0] == '\0' || !label_is_ours(stats->label)))
        return true;
    struct argument_value received = {.type = given->type != '\0' ? 'S' : '\0',
                                      .text = given->value};
    struct argument_value current = {.type = stats->alternate[0] != '\0' ? 'S' : '\0',
                                     .text = bytes_of(stats->alternate)};
    return check_same_value(channel, resource_of(&declaration->name), ALTERNATE_ARGUMENT, &received,
                            &current);
}

static bool check_same_exchange(struct channel *channel, const struct declaration *declaration)
{
    const amqp_exchange_declare_t *fields = declaration->fields;
    struct resource resource = resource_of(&declaration->name);
    rlq_exchange_stats stats = {.struct_size = sizeof stats};
    int rc =
        rlq_exchange_stat(channel->session->host->vhost->store, declaration->name.text, &stats);
    return check_result(channel, resource, rc) && check_same_type(channel, declaration, &stats) &&
           check_same_flag(channel, resource, "durable", fields->durable,
                           !(stats.flags & RLQ_EXCHANGE_TRANSIENT)) &&
           check_same_flag(channel, resource, "auto_delete", fields->auto_delete,
                           stats.flags & RLQ_EXCHANGE_AUTO_DELETE) &&
           check_same_flag(channel, resource, "internal", fields->internal,
                           stats.flags & RLQ_EXCHANGE_INTERNAL) &&
           check_same_alternate(channel, declaration, &stats);
}

void exchange_declare(struct channel *channel, const struct method *method)
{
    const amqp_exchange_declare_t *fields = method->fields;
    struct declaration declaration = {.fields = fields};
    const struct name *name = &declaration.name;
    table_find(method->table, ALTERNATE_ARGUMENT, &declaration.alternate);
    struct exchange *exchange;
    if ((!fields->passive && !read_type(channel, method->table, &declaration)) ||
        !read_name(channel, fields->exchange, &declaration.name) ||
        !check_not_default(channel, name) ||
        (!fields->passive && !check_allowed(channel, RIGHT_CONFIGURE, resource_of(name))) ||
        !look_for_exchange(channel, name, &exchange))
        return;

    if (fields->passive ? check_result(channel, resource_of(name), exchange != NULL ? 0 : -ENOENT)
                        : (exchange != NULL || create(channel, &declaration)) &&
                              check_same_exchange(channel, &declaration))
        channel_reply(channel, reply_for(fields->nowait, !fields->passive && fields->durable),
                      AMQP_EXCHANGE_DECLARE_OK_METHOD, NULL);
}

/* Deleting ---------------------------------------------------------------------- */

static bool drop(struct channel *channel, const struct name *name, bool if_unused)
{
    rlq_store *store = channel->session->host->vhost->store;
    int rc = (if_unused ? rlq_exchange_drop_if_unused : rlq_exchange_drop)(store, name->text);
    if (rc == -EBUSY && if_unused)
        return fail_channel(channel, AMQP_PRECONDITION_FAILED, "%s in use",
                            describe(channel, resource_of(name)).text);
    return rc == -ENOENT || check_result(channel, resource_of(name), rc);
}

void exchange_delete(struct channel *channel, const struct method *method)
{
    const amqp_exchange_delete_t *fields = method->fields;
    struct name name;
    struct exchange *exchange;
    if (!read_name(channel, fields->exchange, &name) || !check_not_default(channel, &name))
        return;
    if (bytes_start_with(bytes_of(name.text), "amq.")) {
        fail_channel(channel, AMQP_ACCESS_REFUSED, "deletion of system %s not allowed",
                     describe(channel, resource_of(&name)).text);
    } else if (check_allowed(channel, RIGHT_CONFIGURE, resource_of(&name)) &&
               look_for_exchange(channel, &name, &exchange) &&
               drop(channel, &name, fields->if_unused)) {
        channel_reply(channel, reply_for(fields->nowait, exchange != NULL && exchange->is_durable),
                      AMQP_EXCHANGE_DELETE_OK_METHOD, NULL);
        if (exchange != NULL)
            exchange_close(exchange);
    }
}

/* Bindings ---------------------------------------------------------------------- */

struct binding {
    bool adds;
    enum resource_kind kind; /* Of the destination. */
    amqp_bytes_t source;
    amqp_bytes_t destination;
    amqp_bytes_t key;
    amqp_bytes_t arguments;
    amqp_boolean_t nowait;
    amqp_method_number_t reply;
};

/* Only a headers exchange objects to a bad x-match. */
static bool read_match(struct channel *channel, const struct exchange *source, amqp_bytes_t table,
                       uint32_t *flags)
{
    static const char *const words[] = {"all", "any", "all-with-x", "any-with-x"};
    struct field match;
    if (!table_find(table, "x-match", &match))
        return true;
    for (unsigned i = 0; match.type == 'S' && i < sizeof words / sizeof words[0]; i++) {
        if (bytes_are(match.value, words[i])) {
            *flags |= (i & 1 ? RLQ_BIND_MATCH_ANY : 0U) | (i & 2 ? RLQ_BIND_MATCH_X : 0U);
            return true;
        }
    }
    if (source->type != RLQ_EXCHANGE_HEADERS)
        return true;
    if (match.type != 'S')
        return fail_channel(channel, AMQP_PRECONDITION_FAILED,
                            "Invalid x-match field type %s; expected longstr",
                            field_type_name(match.type));
    return fail_channel(channel, AMQP_PRECONDITION_FAILED,
                        "Invalid x-match field value <<\"%.*s\">>; expected all, any, all-with-x, "
                        "or any-with-x",
                        BYTES_FORMAT(match.value));
}

struct ends {
    struct name source_name;
    struct name destination_name;
    struct resource destination;
    struct exchange *source; /* NULL if there is none. */
    bool has_destination;
    bool is_destination_durable;
};

static bool look_for_destination(struct channel *channel, struct ends *ends)
{
    struct queue *queue = NULL;
    struct exchange *exchange = NULL;
    bool is_allowed = ends->destination.kind == KIND_QUEUE
                          ? look_for_queue(channel, &ends->destination_name, &queue)
                          : look_for_exchange(channel, &ends->destination_name, &exchange);
    ends->has_destination = queue != NULL || exchange != NULL;
    ends->is_destination_durable =
        is_allowed &&
        (queue != NULL ? queue->is_durable : exchange != NULL && exchange->is_durable);
    return is_allowed;
}

static bool look_for_ends(struct channel *channel, const struct binding *binding, struct ends *ends)
{
    if (!read_name(channel, binding->source, &ends->source_name) ||
        !read_name(channel, binding->destination, &ends->destination_name))
        return false;
    ends->destination = (struct resource){binding->kind, bytes_of(ends->destination_name.text)};
    return check_allowed(channel, RIGHT_WRITE, ends->destination) &&
           (binding->kind == KIND_QUEUE || check_not_default(channel, &ends->destination_name)) &&
           check_not_default(channel, &ends->source_name) &&
           check_allowed(channel, RIGHT_READ, resource_of(&ends->source_name)) &&
           look_for_destination(channel, ends) &&
           look_for_exchange(channel, &ends->source_name, &ends->source);
}

static bool apply(struct channel *channel, const struct binding *request, const struct ends *ends)
{
    struct name key;
    struct header_list *headers = &channel->session->host->headers;
    map_fields(headers, request->arguments, "x-match");
    rlq_binding binding = {.struct_size = sizeof binding,
                           .flags = request->kind == KIND_EXCHANGE ? RLQ_BIND_EXCHANGE : 0U,
                           .destination = ends->destination_name.text,
                           .key = key.text,
                           .headers = headers->headers,
                           .header_count = headers->count};
    if (!check_name(channel, "a routing key", request->key, &key) ||
        !read_match(channel, ends->source, request->arguments, &binding.flags))
        return false;
    int rc = (request->adds ? rlq_bind : rlq_unbind)(ends->source->handle, &binding);
    return (!request->adds && (rc == -ENOENT || rc == -EIDRM)) ||
           check_result(channel, rc == -EIDRM ? resource_of(&ends->source_name) : ends->destination,
                        rc);
}

/* To remove what is not there succeeds, even if its ends are missing too. */
static void change_binding(struct channel *channel, const struct binding *binding)
{
    struct ends ends;
    if (!look_for_ends(channel, binding, &ends))
        return;
    bool has_ends = ends.source != NULL && ends.has_destination;
    bool is_durable = has_ends && ends.source->is_durable;
    struct resource missing =
        ends.source == NULL ? resource_of(&ends.source_name) : ends.destination;
    if (has_ends ? apply(channel, binding, &ends)
                 : !binding->adds || check_result(channel, missing, -ENOENT))
        channel_reply(channel,
                      reply_for(binding->nowait, is_durable && ends.is_destination_durable),
                      binding->reply, NULL);
}

void exchange_bind(struct channel *channel, const struct method *method)
{
    const amqp_exchange_bind_t *fields = method->fields;
    change_binding(channel,
                   &(struct binding){true, KIND_EXCHANGE, fields->source, fields->destination,
                                     fields->routing_key, method->table, fields->nowait,
                                     AMQP_EXCHANGE_BIND_OK_METHOD});
}

void exchange_unbind(struct channel *channel, const struct method *method)
{
    const amqp_exchange_unbind_t *fields = method->fields;
    change_binding(channel,
                   &(struct binding){false, KIND_EXCHANGE, fields->source, fields->destination,
                                     fields->routing_key, method->table, fields->nowait,
                                     AMQP_EXCHANGE_UNBIND_OK_METHOD});
}

/* With no queue and no key, the channel's latest queue is both. */
static void change_queue_binding(struct channel *channel, struct binding binding)
{
    struct name queue;
    if (!expand_queue_name(channel, binding.destination, &queue))
        return;
    if (binding.destination.len == 0 && binding.key.len == 0)
        binding.key = bytes_of(queue.text);
    binding.destination = bytes_of(queue.text);
    change_binding(channel, &binding);
}

void queue_bind(struct channel *channel, const struct method *method)
{
    const amqp_queue_bind_t *fields = method->fields;
    change_queue_binding(channel,
                         (struct binding){true, KIND_QUEUE, fields->exchange, fields->queue,
                                          fields->routing_key, method->table, fields->nowait,
                                          AMQP_QUEUE_BIND_OK_METHOD});
}

void queue_unbind(struct channel *channel, const struct method *method)
{
    const amqp_queue_unbind_t *fields = method->fields;
    change_queue_binding(channel,
                         (struct binding){false, KIND_QUEUE, fields->exchange, fields->queue,
                                          fields->routing_key, method->table, false,
                                          AMQP_QUEUE_UNBIND_OK_METHOD});
}

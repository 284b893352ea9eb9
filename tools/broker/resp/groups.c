/* XGROUP. Its changes are on disk before the reply. */
#include "commands.h"

#include <errno.h>

struct setup {
    bool makes_stream;
    uint64_t read_count;
    struct key *stream;
};

static bool read_options(struct session *session, const struct request *request,
                         struct setup *setup)
{
    for (size_t i = 5; i < request->count; i++) {
        int64_t count;
        if (session->command->run == run_xgroup_create && word_is(request->words[i], "mkstream")) {
            setup->makes_stream = true;
        } else if (i + 1 == request->count || !word_is(request->words[i], "entriesread")) {
            reply_bad_subcommand(session, request);
            return false;
        } else if (!read_integer(session, request->words[++i], NULL, &count)) {
            return false;
        } else if (count < -1) {
            return reply_error(session, "ERR value for ENTRIESREAD must be positive or -1");
        } else {
            setup->read_count = count == -1 ? RLQ_UNLIMITED : (uint64_t)count;
        }
    }
    return true;
}

static bool read_setup(struct session *session, const struct request *request, enum right right,
                       struct setup *setup)
{
    *setup = (struct setup){.read_count = RLQ_UNLIMITED};
    if (!read_options(session, request, setup) ||
        (setup->stream = find_stream(session, request->words[2], right)) == NULL)
        return false;
    if (setup->stream->stream != NULL || setup->makes_stream)
        return true;
    reply_error(session,
                "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may "
                "want to use the MKSTREAM option to create an empty stream automatically.");
    return false;
}

/* Returns NULL unless the group exists. */
static rlq_group *read_group(struct session *session, const struct request *request,
                             enum right right, struct setup *setup)
{
    const struct key *key;
    if (!read_setup(session, request, right, setup) ||
        (key = find_group(session, request->words[2], request->words[3], right)) == NULL)
        return NULL;
    if (key->group == NULL)
        reply_no_group(session, request->words[2], request->words[3]);
    return key->group;
}

void run_xgroup_create(struct session *session, struct request request)
{
    struct setup setup;
    if (!read_setup(session, &request, RIGHT_CONFIGURE, &setup))
        return;
    if (request.count > 8) {
        reply_bad_subcommand(session, &request);
        return;
    }

    bool is_at_end = word_is(request.words[4], "$");
    rlq_group_options options = {.struct_size = sizeof options,
                                 .flags = RLQ_GROUP_NEW | RLQ_GROUP_COUNTED |
                                          (is_at_end ? RLQ_GROUP_FROM_END : 0U),
                                 .read_count = setup.read_count};
    struct name name;
    struct key *stream = setup.stream;
    if ((!is_at_end && !read_id(session, request.words[4], &options.after)) ||
        !read_name(session, request.words[3], &name) ||
        (stream->stream == NULL && !create_key(session, stream, key_create_stream)))
        return;

    rlq_group *group = NULL;
    int rc = rlq_group_open(session->connection->vhost->store, stream->name, name.text, &options,
                            &group);
    if (rc == -EEXIST)
        reply_error(session, "BUSYGROUP Consumer Group name already exists");
    else
        reply_ok_once_on_disk(session, rc);
    rlq_group_close(group);
}

void run_xgroup_setid(struct session *session, struct request request)
{
    struct setup setup;
    rlq_group *group = read_group(session, &request, RIGHT_CONFIGURE, &setup);
    if (group == NULL)
        return;
    bool is_at_end = word_is(request.words[4], "$");
    rlq_entry_id after = LOWEST_ID;
    if (request.count > 7)
        reply_bad_subcommand(session, &request);
    else if (is_at_end || read_any_id(session, request.words[4], &after))
        reply_ok_once_on_disk(
            session, rlq_group_seek(group, after, is_at_end ? RLQ_SEEK_END : 0, setup.read_count));
}

void run_xgroup_destroy(struct session *session, struct request request)
{
    struct setup setup;
    struct name name;
    if (!read_setup(session, &request, RIGHT_CONFIGURE, &setup) ||
        !read_name(session, request.words[3], &name))
        return;
    int rc = rlq_group_drop(session->connection->vhost->store, setup.stream->name, name.text);
    reply_count_once_on_disk(session, rc == 0, rc == -ENOENT ? 0 : rc);
}

void run_xgroup_createconsumer(struct session *session, struct request request)
{
    struct setup setup;
    struct name name;
    rlq_group *group = read_group(session, &request, RIGHT_READ, &setup);
    if (group == NULL || !read_name(session, request.words[4], &name))
        return;
    int rc = rlq_group_add_consumer(group, name.text);
    reply_count_once_on_disk(session, rc == 0, rc == -EEXIST ? 0 : rc);
}

void run_xgroup_delconsumer(struct session *session, struct request request)
{
    struct setup setup;
    struct name name;
    rlq_group *group = read_group(session, &request, RIGHT_READ, &setup);
    if (group == NULL || !read_name(session, request.words[4], &name))
        return;
    uint64_t count;
    int rc = rlq_group_drop_consumer(group, name.text, &count);
    reply_count_once_on_disk(session, count, rc == -ENOENT ? 0 : rc);
}

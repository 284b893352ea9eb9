#include "roll.h"

static int enrol(const rlq_consumer_stats *stats, void *members)
{
    struct member member = {.stats = *stats};
    memcpy(member.name.text, stats->name, strlen(stats->name));
    buffer_append(members, &member, sizeof member);
    return 0;
}

int roll_call(rlq_group *group, struct roll *out)
{
    struct buffer *members = session_scratch();
    int rc = rlq_list_consumers(group, enrol, members);
    *out = (struct roll){(const struct member *)members->data,
                         names_sort(members, sizeof(struct member))};
    return rc;
}

struct listing {
    struct session *session;
    pending_writer *write;
    uint64_t count;
};

static int list_one(const rlq_pending *pending, void *context)
{
    struct listing *listing = context;
    listing->write(listing->session, pending);
    listing->count++;
    return reply_check_size(listing->session, 0);
}

int reply_pending(struct session *session, rlq_group *group, rlq_pending_filter filter,
                  pending_writer *write)
{
    filter.struct_size = sizeof filter;
    filter.states = RLQ_TAKEN;
    struct listing listing = {session, write, 0};
    size_t mark = reply_mark(session);
    int rc = rlq_list_pending(group, &filter, list_one, &listing);
    reply_insert_array(session, mark, listing.count);
    return rc;
}

/* The verbs that put messages. None waits. */
#include "tests/reference/verbs.h"

#include <string.h>

static void prepare(struct put *put, struct request request)
{
    static const char *const keys[KEY_COUNT + 1] = {NULL, "1", "2", "3", "12", "key", "key 6"};
    journal_note("  %u bytes, %u headers, lane %u, key %u, delay %" PRId64 " ms, ttl %" PRId64
                 " ms",
                 request.content.size, request.content.header_count, request.priority, request.key,
                 request.delay_ns / MILLISECOND, request.ttl_ns / MILLISECOND);
    *put = (struct put){.request = request, .was_duplicate = -1};
    content_headers(&request.content, put->headers);
    put->options = (rlq_put_options){.struct_size = sizeof put->options,
                                     .flags = RLQ_PUT_NO_WAIT,
                                     .ids = put->ids,
                                     .priority = request.priority,
                                     .header_count = request.content.header_count,
                                     .headers = request.content.header_count ? put->headers : NULL,
                                     .delay_ns = request.delay_ns,
                                     .ttl_ns = request.ttl_ns,
                                     .dedup_key = keys[request.key],
                                     .was_duplicate = request.key ? &put->was_duplicate : NULL};
}

static void compare_put(struct queue *queue, const struct put *put, int rc, bool needs_room)
{
    uint64_t original = model_original(queue, &put->request);
    compare_result(rc, needs_room && original == 0 && model_is_full(queue) ? -EAGAIN : 0);
    if (rc != 0)
        return;
    journal_note("  id %" PRIu64 " in %s", put->ids[0], queue->stats.name);
    if (put->request.key != 0)
        compare_number("was_duplicate", (uint64_t)put->was_duplicate, original != 0);
    if (original != 0)
        compare_number("the original's id", put->ids[0], original);
    model_put(queue, &put->request, put->ids[0]);
}

void verb_put(struct handle *handle)
{
    struct put put;
    prepare(&put, pick_request());
    if (pick_feature(DELAYS, 4)) {
        /* With no delay, this is a date in the past. */
        int64_t from_now_ns = put.request.delay_ns != 0 ? put.request.delay_ns : -SECOND;
        put.options.deliver_at_ns = model.now_ns + model.date_offset_ns + from_now_ns;
        put.options.delay_ns = 0;
        journal_note("  by date");
    }
    const struct content *content = &put.request.content;
    compare_put(handle->queue, &put,
                rlq_put(handle->real, content_body(content), content->size, &put.options), true);
}

void verb_put_batch(struct handle *handle)
{
    struct request request = pick_request();
    request.key = 0;
    struct put put;
    prepare(&put, request);

    size_t count = 1 + pick_below(pick_one_in(4) ? MAX_BATCH : 6);
    struct content contents[MAX_BATCH];
    struct iovec bodies[MAX_BATCH];
    for (size_t i = 0; i < count; i++) {
        contents[i] = pick_content();
        bodies[i] = (struct iovec){(void *)content_body(&contents[i]), contents[i].size};
    }
    size_t put_count;
    int rc = rlq_put_batch(handle->real, bodies, count, &put.options, &put_count);
    journal_note("  %zu of %zu, from id %" PRIu64, put_count, count, put.ids[0]);

    size_t accepted = 0;
    for (; accepted < count && !model_is_full(handle->queue); accepted++) {
        REQUIRE(accepted < put_count, "the batch ended although there was room");
        request.content.body_seed = contents[accepted].body_seed;
        request.content.size = contents[accepted].size;
        model_put(handle->queue, &request, put.ids[accepted]);
    }
    compare_number("put_count", put_count, accepted);
    compare_result(rc, accepted == count ? 0 : -EAGAIN);
}

void verb_reserve(struct handle *handle)
{
    struct draft *draft = &PICK_FROM(handle->drafts);
    if (draft->is_open)
        return;
    prepare(&draft->put, pick_request());
    const struct content *content = &draft->put.request.content;
    int rc = rlq_reserve(handle->real, content->size, &draft->put.options, &draft->real);
    compare_result(rc, model_is_full(handle->queue) ? -EAGAIN : 0);
    draft->is_open = rc == 0;
    if (draft->is_open)
        memcpy(draft->real.data, content_body(content), content->size);
    memset(draft->put.headers, 0, sizeof draft->put.headers); /* The library has its own copy. */
}

void verb_end_draft(struct handle *handle)
{
    struct draft *draft = &PICK_FROM(handle->drafts);
    if (!draft->is_open)
        return;
    if (pick_one_in(5)) {
        journal_note("  abort");
        REQUIRE_OK(rlq_abort(handle->real, &draft->real));
        draft->is_open = false;
        return;
    }
    struct content *content = &draft->put.request.content;
    if (pick_one_in(4))
        draft->real.size = content->size = pick_below(content->size + 1);
    journal_note("  commit %u bytes, key %u", content->size, draft->put.request.key);
    int rc = rlq_commit(handle->real, &draft->real);
    compare_put(handle->queue, &draft->put, rc, true);
    draft->is_open = rc != 0;
}

void verb_ack_and_put(struct handle *handle)
{
    struct lease *lease = pick_lease(handle);
    if (lease == NULL)
        return;
    struct handle *target = pick_handle();
    struct request request = pick_request();
    const void *data = content_body(&request.content);
    if (pick_one_in(3)) {
        request.content = lease->content;
        data = lease->delivery.data;
    }
    struct put put;
    prepare(&put, request);
    int rc = rlq_ack_and_put(handle->real, &lease->delivery, target->real, data,
                             request.content.size, &put.options);

    /* A lost lease and a full target: either error is true. */
    if (lease->message != NULL || rc == -EAGAIN)
        compare_put(target->queue, &put, rc, target->queue != handle->queue);
    if (rc != -EAGAIN)
        compare_result(rc, model_ack(handle->holder, lease));
}

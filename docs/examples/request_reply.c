/*
 * A service that turns words into capitals. Each client names a reply queue of its own, which
 * goes when the client does. Run any number of servers and clients.
 *
 *     cc request_reply.c -o request_reply $(pkg-config --cflags --libs ringlane)
 *     ./request_reply &            # With no words, it is a server.
 *     ./request_reply hello world
 */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <ringlane/jobs.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TIMEOUT_NS INT64_C(10000000000)

static void check(int rc)
{
    if (rc < 0)
        errx(1, "%s", rlq_last_error());
}

static int answer(rlq_store *store, rlq_queue *requests, const rlq_message *request)
{
    rlq_details details = {.struct_size = sizeof details};
    check(rlq_inspect(requests, request, &details));
    rlq_header reply_to;
    char reply[256];
    if (rlq_header_find(&details.headers, "reply-to", &reply_to) < 0 ||
        reply_to.type != RLQ_HEADER_STRING || request->size > sizeof reply)
        return -EINVAL;
    for (size_t i = 0; i < request->size; i++)
        reply[i] = (char)toupper(((const unsigned char *)request->data)[i]);

    const rlq_queue_options theirs = {.struct_size = sizeof theirs, .flags = RLQ_QUEUE_EXISTING};
    rlq_queue *replies;
    int rc = rlq_queue_open(store, reply_to.data, &theirs, &replies);
    if (rc < 0)
        return rc;

    /* Both or neither: if this server dies, another answers, and the client gets one reply. */
    const rlq_put_options at_once = {.struct_size = sizeof at_once, .flags = RLQ_PUT_NO_WAIT};
    rc = rlq_ack_and_put(requests, request, replies, reply, request->size, &at_once);
    rlq_queue_close(replies);
    return rc;
}

static void serve(rlq_store *store, rlq_queue *requests)
{
    for (;;) {
        rlq_message request;
        check(rlq_take(requests, RLQ_FOREVER, &request));
        if (answer(store, requests, &request) < 0) /* It is malformed, or its client has gone. */
            check(rlq_ack(requests, &request));
    }
}

/* One request is open at a time, so a reply needs no header to say which it answers. */
static void ask(rlq_store *store, rlq_queue *requests, char **words)
{
    char name[32];
    snprintf(name, sizeof name, "capitals.%d", getpid());
    const rlq_queue_options ours = {.struct_size = sizeof ours,
                                    .flags = RLQ_QUEUE_OWNED | RLQ_QUEUE_AUTO_ACK};
    rlq_queue *replies;
    check(rlq_queue_open(store, name, &ours, &replies));

    const rlq_header reply_to = {"reply-to", RLQ_HEADER_STRING, .data = name};
    const rlq_put_options options = {
        .struct_size = sizeof options,
        .headers = &reply_to,
        .header_count = 1,
        .ttl_ns = TIMEOUT_NS, /* No server starts on it once we have given up. */
    };
    for (; *words != NULL; words++) {
        rlq_message reply;
        check(rlq_put(requests, *words, strlen(*words), &options));
        check(rlq_take(replies, TIMEOUT_NS, &reply));
        printf("%.*s\n", (int)reply.size, (const char *)reply.data);
    }
}

int main(int argc, char **argv)
{
    const rlq_queue_options options = {.struct_size = sizeof options, .flags = RLQ_QUEUE_MEMORY};
    rlq_store *store;
    rlq_queue *requests;
    check(rlq_open(NULL, NULL, &store));
    check(rlq_queue_open(store, "capitals", &options, &requests));
    if (argc > 1)
        ask(store, requests, argv + 1);
    else
        serve(store, requests);
    rlq_close(store);
    return 0;
}

/*
 * The C side of test_interop.py. It takes one request and prints what it finds there. To the
 * request's reply-to queue it sends a copy, and then a message of its own making.
 */
#include <inttypes.h>
#include <ringlane/jobs.h>
#include <stdio.h>
#include <stdlib.h>

#define SECOND_NS INT64_C(1000000000)
#define MAX_HEADERS 64

static void check(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "%s\n", rlq_last_error());
        exit(EXIT_FAILURE);
    }
}

static void print_header(const rlq_header *header)
{
    printf("%s=", header->name);
    switch (header->type) {
    case RLQ_HEADER_STRING:
        printf("%s\n", (const char *)header->data);
        break;
    case RLQ_HEADER_INTEGER:
        printf("%" PRId64 "\n", header->integer);
        break;
    case RLQ_HEADER_BOOLEAN:
        puts(header->integer ? "true" : "false");
        break;
    case RLQ_HEADER_TIME:
        printf("@%" PRId64 "\n", header->integer / SECOND_NS);
        break;
    case RLQ_HEADER_BYTES:
        printf("%" PRIu32 " bytes\n", header->size);
        break;
    default:
        puts(header->type == RLQ_HEADER_VOID ? "void" : "opaque");
    }
}

static void put_own_message(rlq_queue *queue)
{
    static const rlq_header headers[] = {
        {"text", RLQ_HEADER_STRING, .data = "from C"},
        {"amqp.content_type", RLQ_HEADER_STRING, .data = "text/plain"},
        {"bytes", RLQ_HEADER_BYTES, 2, .data = "\0\xff"},
        {"amqp.timestamp", RLQ_HEADER_TIME, .integer = 1700000000 * SECOND_NS},
        {"amqp.correlation_id", RLQ_HEADER_STRING, .data = "c-18"},
        {"small", RLQ_HEADER_INTEGER, .integer = -7},
        {"large", RLQ_HEADER_INTEGER, .integer = INT64_MAX},
        {"real", RLQ_HEADER_REAL, .real = 4},
        {"yes", RLQ_HEADER_BOOLEAN, .integer = 1},
        {"time", RLQ_HEADER_TIME, .integer = 86400 * SECOND_NS},
        {.name = "void", .type = RLQ_HEADER_VOID},
    };
    rlq_put_options options = {.struct_size = sizeof options,
                               .priority = 2,
                               .headers = headers,
                               .header_count = sizeof headers / sizeof *headers};
    check(rlq_put(queue, "own\0body", 8, &options));
}

int main(void)
{
    rlq_store *store;
    rlq_queue *requests;
    rlq_message request;
    rlq_details details = {.struct_size = sizeof details};
    check(rlq_open(NULL, NULL, &store));
    check(rlq_queue_open(store, "requests", NULL, &requests));
    check(rlq_take(requests, 20 * SECOND_NS, &request));
    check(rlq_inspect(requests, &request, &details));
    printf("body=%.*s\npriority=%" PRIu32 "\nexchange=%s\nkey=%s\n", (int)request.size,
           (const char *)request.data, request.priority, details.exchange, details.routing_key);

    rlq_header reply_to;
    rlq_queue *replies;
    check(rlq_header_find(&details.headers, "amqp.reply_to", &reply_to));
    check(rlq_queue_open(store, reply_to.data, NULL, &replies));

    rlq_header headers[MAX_HEADERS];
    rlq_put_options copy = {
        .struct_size = sizeof copy, .priority = request.priority, .headers = headers};
    while (copy.header_count < MAX_HEADERS &&
           rlq_header_next(&details.headers, &headers[copy.header_count]) == 0)
        print_header(&headers[copy.header_count++]);
    check(rlq_ack_and_put(requests, &request, replies, request.data, request.size, &copy));

    put_own_message(replies);
    rlq_close(store);
    return EXIT_SUCCESS;
}

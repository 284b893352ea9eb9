/*
 * Put a message in the default store, take it and ack it.
 *
 *     cc hello.c $(pkg-config --cflags --libs ringlane)
 */
#include <ringlane/ringlane.h>
#include <stdio.h>

static int say_hello(rlq_store *store)
{
    const rlq_queue_options options = {.struct_size = sizeof options, .flags = RLQ_QUEUE_MEMORY};
    rlq_queue *queue;
    int rc = rlq_queue_open(store, "greetings", &options, &queue);
    if (rc < 0)
        return rc;

    rc = rlq_put(queue, "hello", 5, NULL);
    if (rc < 0)
        return rc;

    /* Any process could do the rest. */
    rlq_message message;
    rc = rlq_take(queue, RLQ_FOREVER, &message);
    if (rc < 0)
        return rc;
    printf("%.*s (attempt %u)\n", (int)message.size, (const char *)message.data, message.attempt);

    /* Ack last: if we die before this line, the message is delivered again. */
    return rlq_ack(queue, &message);
}

int main(void)
{
    rlq_store *store = NULL;
    int rc = rlq_open(NULL, NULL, &store);
    if (rc == 0)
        rc = say_hello(store);
    if (rc < 0)
        fprintf(stderr, "hello: %s\n", rlq_last_error());
    rlq_close(store); /* Closes the queue too. */
    return rc < 0;
}

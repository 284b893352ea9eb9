/* A user's program: passes one message through a new store, and prints the library's version. */
#include <ringlane/admin.h>
#include <ringlane/poll.h>

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: user STORE MEMORY_DIR\n", stderr);
        return 2;
    }

    /* Without designated initializers, which C++ lacked until 2020. */
    static rlq_store_options store_options;
    store_options.struct_size = sizeof store_options;
    store_options.memory_dir = argv[2];
    static rlq_queue_options options;
    options.struct_size = sizeof options;
    options.flags = RLQ_QUEUE_MEMORY;

    rlq_store *store;
    rlq_queue *queue;
    rlq_message message;
    if (rlq_open(argv[1], &store_options, &store) < 0 ||
        rlq_queue_open(store, "jobs", &options, &queue) < 0 ||
        rlq_put(queue, "hello", 5, NULL) < 0 || rlq_take(queue, 0, &message) < 0) {
        fprintf(stderr, "%s\n", rlq_last_error());
        return 1;
    }

    int intact = message.size == 5 && memcmp(message.data, "hello", 5) == 0;
    rlq_close(store);
    puts(rlq_version());
    return intact && rlq_destroy(argv[1]) == 0 ? 0 : 1;
}

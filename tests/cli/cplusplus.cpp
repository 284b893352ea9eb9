// Every public header must compile as strict C++11, and its functions must link.
#include <ringlane/admin.h>
#include <ringlane/poll.h>
#include <ringlane/ringlane.h>

#include <iostream>
#include <string>

int main()
{
    rlq_queue_options options{};
    options.struct_size = sizeof options;
    options.flags = RLQ_QUEUE_MEMORY;
    rlq_queue_stats stats{};
    stats.struct_size = sizeof stats;

    rlq_store *store = nullptr;
    rlq_queue *queue = nullptr;
    rlq_poller *poller = nullptr;
    rlq_message message{};
    bool failed = rlq_open(nullptr, nullptr, &store) || rlq_poller_open(store, &poller) ||
                  rlq_queue_open(store, "jobs", &options, &queue) ||
                  rlq_put(queue, "hello", 5, nullptr) || rlq_take(queue, RLQ_FOREVER, &message) ||
                  rlq_stat(store, "jobs", &stats);
    if (failed)
        std::cerr << rlq_last_error() << '\n';
    else
        std::cout << std::string(static_cast<const char *>(message.data), message.size) << ", "
                  << stats.taken << " taken\n";
    rlq_close(store);
    return failed;
}

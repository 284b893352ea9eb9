#include "core/room.h"

#include "core/limits.h"
#include "core/poller.h"
#include "core/sweep.h"
#include "core/take.h"

bool room_await(struct room *room, int *rc)
{
    rlq_queue *queue = room->wait.queue;
    if (*rc != -EAGAIN)
        return false;

    sweep_if_clock_moved(queue);
    bool store_is_full = queue->shortage == SHORT_OF_BUDGET;
    if (!store_is_full && queue->shared->settings.flags & RLQ_QUEUE_DROP_OLDEST &&
        discard_oldest(queue)) {
        *rc = 0;
    } else if (store_is_full && !room->scavenged) {
        room->scavenged = true;
        sweep_for_room(queue->store);
        *rc = 0;
    } else if ((*rc = wait_step(&room->wait)) == 0) {
        room->scavenged = room->wait.armed; /* Again at each turn, until it is time to sleep. */
    } else if (*rc == -EAGAIN && queue->polled.poller != NULL && !room->told_poller) {
        wait_end(&room->wait, false);
        room->told_poller = true;
        poller_await_room(queue);
        *rc = 0;
    }

    if (*rc == 0)
        *rc = handle_check(queue);
    else if (*rc == -EAGAIN)
        *rc = limits_fail_full(queue);
    return *rc == 0;
}

int room_finish(struct room *room, int rc)
{
    if (room->told_poller && rc == 0)
        room->wait.queue->polled.wants_room = false;
    wait_end(&room->wait, rc == 0);
    return rc;
}

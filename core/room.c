#include "core/room.h"

#include "core/limits.h"
#include "core/poller.h"
#include "core/sweep.h"
#include "core/take.h"

static int make_room_or_wait(struct room *room)
{
    rlq_queue *queue = room->wait.queue;
    bool store_is_full = queue->shortage == SHORT_OF_BUDGET;
    if (!store_is_full && queue->shared->settings.flags & RLQ_QUEUE_DROP_OLDEST &&
        discard_oldest(queue))
        return 0;
    if (store_is_full && !room->scavenged) {
        room->scavenged = true;
        sweep_for_room(queue->store);
        return 0;
    }

    int rc = wait_step(&room->wait);
    if (rc == 0)
        room->scavenged = room->wait.armed; /* Again at each turn, until it is time to sleep. */
    if (rc != -EAGAIN || queue->polled.poller == NULL || room->told_poller)
        return rc;

    wait_end(&room->wait, false);
    room->told_poller = true;
    poller_await_room(queue);
    return 0;
}

int room_step(struct room *room)
{
    rlq_queue *queue = room->wait.queue;
    sweep_if_clock_moved(queue);
    int rc = make_room_or_wait(room);
    if (rc == -EAGAIN)
        return limits_fail_full(queue);
    return rc == 0 ? handle_check(queue) : rc;
}

int room_finish(struct room *room, int rc)
{
    if (room->told_poller && rc == 0)
        room->wait.queue->polled.wants_room = false;
    wait_end(&room->wait, rc == 0);
    return rc;
}

#include "loop.h"

#include "must.h"

void loop_open(struct loop *loop)
{
    loop->base = must(event_base_new());
    for (enum phase phase = 0; phase < PHASES; phase++)
        TAILQ_INIT(&loop->due[phase]);
}

void loop_close(struct loop *loop)
{
    event_base_free(loop->base);
}

void task_cancel(struct task *task)
{
    if (task->list != NULL)
        TAILQ_REMOVE(task->list, task, link);
    task->list = NULL;
}

/* What is scheduled meanwhile comes after the marker, so no task can keep the turn from ending. */
void loop_run_phase(struct loop *loop, enum phase phase)
{
    task_schedule(loop, phase, &loop->marker);
    for (struct task *task; (task = TAILQ_FIRST(&loop->due[phase])) != &loop->marker;) {
        task_cancel(task);
        task->run(task);
    }
    task_cancel(&loop->marker);
}

void loop_turn(struct loop *loop)
{
    int flags = EVLOOP_ONCE;
    for (enum phase phase = 0; phase < PHASES; phase++)
        flags |= TAILQ_EMPTY(&loop->due[phase]) ? 0 : EVLOOP_NONBLOCK;
    if (event_base_loop(loop->base, flags) < 0)
        err(EXIT_FAILURE, "the event loop failed");
    for (enum phase phase = 0; phase < PHASES; phase++)
        loop_run_phase(loop, phase);
}

void timer_start(struct event *timer, int64_t after_ns)
{
    evtimer_add(timer, &((struct timeval){after_ns / SECOND, after_ns % SECOND / 1000}));
}

"""
The same seeded steps go to Ringlane and to RabbitMQ, and what comes back must be the same.

RINGLANE_AMQP_SEQUENCES sets how many sequences are run, and RINGLANE_AMQP_SEED the first seed.
A failure prints each step, with what RabbitMQ made of it.
"""
import contextlib
import difflib
import os
import time

import pytest
from pika import spec

from amqp_differences import AVOIDED, Situation, describe
from amqp_session import Session
from amqp_steps import TOPOLOGY, Steps
from pika_steps import new_name

SEQUENCES = int(os.environ.get("RINGLANE_AMQP_SEQUENCES", 10))
FIRST_SEED = int(os.environ.get("RINGLANE_AMQP_SEED", 1))
STEPS = 120
CATCHING_UP_S = 3


def lines(outcome):
    return [f"{key}: {value}" for key in sorted(outcome, key=str) for value in outcome[key]]


def step_on_both(sessions, step):
    print(step[0], step[1].NAME, vars(step[1]), *(content[11:][:200] for content in step[2:]))
    for session in sessions:
        session.events.clear()
        session.send(*step)

    # RabbitMQ's queues answer for their counts ahead of other work, so one may yet be behind.
    ours, theirs = sessions
    deadline = time.monotonic() + CATCHING_UP_S
    while True:
        for session in sessions:
            session.settle()
        if ours.outcome() == theirs.outcome() or time.monotonic() > deadline:
            break
    print("   ", *lines(theirs.outcome()))
    differences = [line for line in difflib.ndiff(lines(ours.outcome()), lines(theirs.outcome()))
                   if line[0] in "-+"]
    if differences:
        pytest.fail("\n".join(["Ringlane (-) and RabbitMQ (+) differ:", *differences]), False)


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEQUENCES))
def test_ringlane_answers_as_rabbitmq_does(port, rabbitmq_port, seed):
    print("seed", seed)
    steps = Steps(seed, new_name()[:6] + ".")
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(contextlib.closing(Session(each, describe)))
                    for each in (port, rabbitmq_port)]
        for step in steps.sequence(STEPS, sessions[1]):
            now = Situation(steps, sessions[1], *step)
            if not any(applies(now) for applies in AVOIDED):
                step_on_both(sessions, step)
        for channel, queue in enumerate(steps.queues, 1):
            step_on_both(sessions, (channel, spec.Channel.Close(200, "", 0, 0)))
            for _ in range(5):
                step_on_both(sessions, (channel, spec.Basic.Get(queue=queue, no_ack=True)))
            step_on_both(sessions, (TOPOLOGY, spec.Queue.Delete(queue=queue)))

"""
Fixtures for the AMQP suites.

With RINGLANE_ON_RABBITMQ=1 the tests that need only a `port` run against RabbitMQ, which shows that
they state its behaviour, and those that need Ringlane itself are skipped.
"""
import contextlib
import os

import pytest

import pika_steps
import rabbitmq
from amqp_wire import Wire

ON_RABBITMQ = "RINGLANE_ON_RABBITMQ" in os.environ


def pytest_runtest_setup(item):
    if ON_RABBITMQ and {"broker", "new_broker"} & set(item.fixturenames):
        pytest.skip("needs Ringlane")


@pytest.fixture(scope="session")
def rabbitmq_port():
    with rabbitmq.node() as port:
        yield port


@pytest.fixture(scope="module")
def port(request):
    if ON_RABBITMQ:
        return request.getfixturevalue("rabbitmq_port")
    return request.getfixturevalue("broker").amqp_port


@pytest.fixture
def connect(port):
    """Makes pika connections that last until the end of the test."""
    connections = []

    def connect(**options):
        connections.append(pika_steps.connect(port, **options))
        return connections[-1]
    yield connect
    for connection in connections:
        if connection.is_open:
            connection.close()


@pytest.fixture
def connection(connect):
    return connect()


@pytest.fixture
def channel(connection):
    return connection.channel()


@pytest.fixture
def queue(channel):
    return pika_steps.declare(channel)


@pytest.fixture
def new_wire(port):
    with contextlib.ExitStack() as wires:
        yield lambda: wires.enter_context(Wire(port))


@pytest.fixture
def wire(new_wire):
    """Logged in, with channel 1 open."""
    return new_wire().open()


@pytest.fixture
def bystander(connect):
    """Another client, which holds a message all through the test and must be undisturbed."""
    with pika_steps.undisturbed(connect()) as goes_on:
        yield goes_on

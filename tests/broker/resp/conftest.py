import contextlib

import pytest

from resp_client import Client


@pytest.fixture
def connect():
    """Connects a bare client to a broker, and closes it after the test."""
    with contextlib.ExitStack() as clients:
        yield lambda broker: clients.enter_context(
            contextlib.closing(Client(broker.connect("resp"))))


@pytest.fixture
def client(broker, connect):
    """Of the file's broker, which has no keys and no client that waits."""
    client = connect(broker)
    client.await_blocked(0)
    client("FLUSHDB")
    return client

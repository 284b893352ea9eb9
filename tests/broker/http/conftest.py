"""A guest of the file's broker, and a queue for each test."""
import pytest

from http_client import Client, segment


@pytest.fixture
def api(broker):
    return Client(broker)


@pytest.fixture
def name(request):
    return request.node.name[:100]


@pytest.fixture
def q(api, name):
    """The path of a new durable queue, which is called `name`."""
    path = "/queues/" + segment(name)
    api(f"PUT {path}")
    return path

"""The fixtures that every suite of the broker's has."""
import contextlib

import pytest

from harness import Broker


@contextlib.contextmanager
def broker_factory(directories):
    with contextlib.ExitStack() as brokers:
        def new_broker(config="", **options):
            broker = Broker(directories.mktemp("broker"), config, **options)
            return brokers.enter_context(contextlib.closing(broker))
        yield new_broker


@pytest.fixture
def new_broker(tmp_path_factory):
    """Makes a Broker, which is not started, and closes it after the test."""
    with broker_factory(tmp_path_factory) as factory:
        yield factory


@pytest.fixture(scope="module")
def new_shared_broker(tmp_path_factory):
    """As new_broker, for all the tests of a file."""
    with broker_factory(tmp_path_factory) as factory:
        yield factory


@pytest.fixture(scope="module")
def broker(new_shared_broker):
    """One that is running with the defaults, for all the tests of a file."""
    return new_shared_broker().start()

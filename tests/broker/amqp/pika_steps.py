"""What tests do again and again with pika."""
import collections
import contextlib
import datetime
import decimal
import time
import uuid

import pika
import pytest

from harness import PATIENCE_S, eventually

Message = collections.namedtuple("Message", "method properties body")

EVERY_PROPERTY = dict(
    content_type="application/json", content_encoding="identity", delivery_mode=2, priority=3,
    correlation_id="c-17", reply_to="answers", expiration="600000", message_id="m-1",
    timestamp=1700000000, type="order.created", user_id="guest", app_id="shop", cluster_id="east",
    headers={"text": "naïve", "empty": "", "bytes": b"\0\xff", "small": -7, "large": 1 << 40,
             "yes": True, "void": None, "time": datetime.datetime(2020, 1, 2, 3, 4, 5),
             "price": decimal.Decimal("1.25"), "list": [1, "two", [3]],
             "table": {"inner": {"depth": 2}}})


def connect(port, user="guest", password="guest", **options):
    return pika.BlockingConnection(pika.ConnectionParameters(
        "127.0.0.1", port, credentials=pika.PlainCredentials(user, password), **options))


def new_name():
    return uuid.uuid4().hex[:12]


def x_arguments(**arguments):
    """max_length=1 stands for x-max-length."""
    return {"x-" + name.replace("_", "-"): value for name, value in arguments.items()}


def declare(channel, durable=False, exclusive=False, auto_delete=False, **arguments):
    return channel.queue_declare(new_name(), False, durable, exclusive, auto_delete,
                                 x_arguments(**arguments)).method.queue


def declare_exchange(channel, kind, **options):
    name = new_name()
    channel.exchange_declare(name, kind, **options)
    return name


def bound_queue(channel, exchange, key="", arguments=None):
    queue = declare(channel)
    channel.queue_bind(queue, exchange, key, arguments)
    return queue


def publish(channel, key, *bodies, exchange="", mandatory=False, **properties):
    for body in bodies:
        channel.basic_publish(exchange, key, body, pika.BasicProperties(**properties), mandatory)


def round_trip(channel):
    """Raises the error of any earlier method that has no reply."""
    channel.exchange_declare("amq.direct", passive=True)


def ready(channel, queue):
    return channel.queue_declare(queue, passive=True).method.message_count


def exists(connection, queue=None, exchange=None):
    try:
        with connection.channel() as channel:
            if queue is not None:
                ready(channel, queue)
            else:
                channel.exchange_declare(exchange, passive=True)
    except pika.exceptions.ChannelClosedByBroker as error:
        return error.reply_code != 404
    return True


def get(channel, queue, auto_ack=False):
    """Waits for a message."""
    def attempt():
        message = Message(*channel.basic_get(queue, auto_ack))
        return message if message.method else None
    return eventually(attempt)


def drain(channel, queue):
    """The bodies that are ready, as text."""
    bodies = []
    while (body := channel.basic_get(queue, auto_ack=True)[2]) is not None:
        bodies.append(body.decode())
    return bodies


def run_until(connection, condition):
    """Lets pika make its callbacks."""
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        connection.process_data_events(0.01)


class Consumer:
    def __init__(self, channel, queue, **options):
        self.channel = channel
        self.messages = []
        self.tag = channel.basic_consume(
            queue, lambda _, *parts: self.messages.append(Message(*parts)), **options)

    def wait_for(self, count):
        """Returns the bodies so far, as text."""
        run_until(self.channel.connection, lambda: len(self.messages) >= count)
        return [message.body.decode() for message in self.messages]


@contextlib.contextmanager
def refused(code, text, channel=None, error=pika.exceptions.ChannelClosedByBroker):
    """Requires the block to fail, with a text that starts so. Pass `channel` if nothing replies."""
    with pytest.raises(error) as caught:
        yield caught
        if channel is not None:
            round_trip(channel)
    assert (caught.value.reply_code, caught.value.reply_text[:len(text)]) == (code, text), \
        caught.value


def disconnected(code, text, channel=None):
    return refused(code, text, channel, pika.exceptions.ConnectionClosedByBroker)


@contextlib.contextmanager
def undisturbed(connection):
    """Gives a check that the connection is being served, and makes it at the end too."""
    channel = connection.channel()
    queue = declare(channel, exclusive=True)
    publish(channel, queue, "held")
    held = get(channel, queue)

    def goes_on():
        publish(channel, queue, "passing")
        assert drain(channel, queue) == ["passing"]
    yield goes_on
    goes_on()
    channel.basic_reject(held.method.delivery_tag)
    assert drain(channel, queue) == ["held"]

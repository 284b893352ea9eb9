"""Links to a real RabbitMQ."""
import pytest

import pika_steps
import rabbitmq
from harness import eventually
from link_steps import (channel_to, link, numbers, put, take, take_one, wait_for_log,
                        wait_until_empty)


@pytest.fixture(scope="module")
def port():
    with rabbitmq.node() as port:
        yield port


@pytest.fixture
def channel(port):
    with channel_to(port) as channel:
        yield channel


def test_messages_go_through_a_quorum_queue_and_come_back(new_broker, port, channel):
    queue = pika_steps.declare(channel, durable=True, queue_type="quorum")
    source = new_broker(link("push", port, queue)).start()
    sent = source.cli_json("put", queue, "first", "--priority", "7", "--ttl", "1h", "--key", "k")
    bodies = [*numbers(2000), "x" * 300000]
    put(source, bodies, queue=queue)
    wait_until_empty(source, queue)

    sink = new_broker(link("pull", port, queue)).start()
    message = take_one(sink, queue)
    assert (message["body"], message["priority"], "expires_at" in message) == ("first", 7, True)
    assert str(message["headers"]["x-origin-id"]) == str(sent["id"])
    assert message["headers"]["x-shard-key"] == "k"
    assert take(sink, len(bodies), queue) == bodies


def test_properties_arrive_as_they_were_published(new_broker, port, channel):
    queue = pika_steps.declare(channel)
    with channel_to(new_broker(link("push", port, queue)).start().amqp_port) as here:
        pika_steps.publish(here, queue, "hello", **pika_steps.EVERY_PROPERTY)
    got = vars(pika_steps.get(channel, queue).properties)
    assert 500000 < int(got["expiration"]) <= 600001
    assert got["headers"].pop("x-origin-user-id") == "guest"
    assert got["headers"].pop("x-origin-id") and got["headers"].pop("x-link-id")
    assert got == pika_steps.EVERY_PROPERTY | {"user_id": None, "expiration": got["expiration"]}


def test_returns_and_nacks_are_sent_again(new_broker, port, channel):
    broker = new_broker(link("push", port, exchange="amq.direct", routing_key="late")).start()
    put(broker, numbers(60))
    wait_for_log(broker, "returned a message")
    queue = pika_steps.declare(channel, max_length=20, overflow="reject-publish")
    channel.queue_bind(queue, "amq.direct", "late")
    wait_for_log(broker, "nacked a message")
    bodies = []
    eventually(lambda: bodies.extend(pika_steps.drain(channel, queue)) or len(bodies) >= 60)
    wait_until_empty(broker)
    assert sorted(bodies, key=int) == numbers(60)


def test_a_pull_waits_for_its_queue_and_outlasts_it(new_broker, port, channel):
    broker = new_broker(link("pull", port)).start()
    for fault in ("NOT_FOUND", "cancelled the consumer"):
        wait_for_log(broker, fault)
        channel.queue_declare("jobs")
        pika_steps.publish(channel, "jobs", "hello")
        assert take(broker, 1) == ["hello"]
        channel.queue_delete("jobs")

"""Killing the broker, with and without the loss of the store's memory."""
import concurrent.futures
import contextlib
import os
import random
import subprocess

import pytest
from pika import spec

import pika_steps
from amqp_ledger import Publisher
from amqp_wire import PERSISTENT, Wire, method_frame, publish_frames
from harness import BIN, Broker, eventually
from pika_steps import (EVERY_PROPERTY, declare, declare_exchange, drain, exists, get, publish,
                        refused)

ROUNDS = int(os.environ.get("RINGLANE_AMQP_KILLS", 4))
SIZES = [8, 100, 1000, 8, 3000, 8, 20000]
ENDINGS = pytest.mark.parametrize("end", [Broker.kill, Broker.cut_the_power], ids=["kill", "power"])


@pytest.fixture
def broker(new_broker):
    return new_broker().start()


def channel_of(broker):
    return pika_steps.connect(broker.amqp_port).channel()


@ENDINGS
def test_nothing_confirmed_is_lost(broker, end):
    seed = random.randrange(1 << 32)
    print("seed", seed)
    choices = random.Random(seed)
    channel = channel_of(broker)
    fanout = declare_exchange(channel, "fanout", durable=True)
    queues = [declare(channel, durable=True) for _ in range(2)]
    for queue in queues:
        channel.queue_bind(queue, fanout)

    confirmed, last = {queue: set() for queue in queues}, 0
    for number in range(ROUNDS):
        exchange, reached = (fanout, queues) if number % 2 else ("", queues[:1])
        with Wire(broker.amqp_port) as wire:
            publisher = Publisher(wire.open(), queues[0], SIZES, last, exchange)
            enough = choices.randrange(1, 1500)
            while len(publisher.confirmed) < enough:
                publisher.publish(256 - len(publisher.waiting))
                publisher.hear()
            publisher.publish(256)
            end(broker)
            with contextlib.suppress(EOFError):
                publisher.hear_all()
        assert not publisher.refused
        last = publisher.last
        for queue in reached:
            confirmed[queue] |= publisher.confirmed
        broker.start()

    for queue in queues:
        numbers = publisher.audit(broker, queue)
        assert numbers == sorted(numbers)
        assert confirmed[queue] - set(numbers) == set()


def test_a_commit_is_on_disk_when_it_is_answered(broker):
    with Wire(broker.amqp_port) as wire:
        wire.open().declare(queue="jobs", durable=True)
        wire.call(1, spec.Tx.Select())
        wire.write(publish_frames(1, "jobs", b"committed", PERSISTENT) * 100,
                   method_frame(1, spec.Tx.Commit()), publish_frames(1, "jobs", b"not", PERSISTENT))
        wire.expect(spec.Tx.CommitOk)
        broker.cut_the_power()
    assert broker.cli("take", "jobs", "--all") == b"committed\n" * 100


@ENDINGS
def test_what_is_durable_is_as_it_was_and_what_was_owned_is_gone(broker, end):
    channel = channel_of(broker)
    exchange = declare_exchange(channel, "topic", durable=True)
    dead = declare(channel, durable=True)
    arguments = dict(max_priority=5, dead_letter_exchange="", dead_letter_routing_key=dead)
    queue = declare(channel, durable=True, **arguments)
    exclusive = declare(channel, durable=True, exclusive=True)
    transient, transient_exchange = declare(channel), declare_exchange(channel, "direct")
    for target in queue, exclusive:
        channel.queue_bind(target, exchange, "a.*")
    channel.confirm_delivery()
    publish(channel, "a.b", "kept", exchange=exchange, **EVERY_PROPERTY)
    end(broker)

    channel = channel_of(broker.start())
    connection = channel.connection
    eventually(lambda: not exists(connection, exclusive))
    survives = end is Broker.kill
    assert exists(connection, transient) == survives
    assert exists(connection, exchange=transient_exchange) == survives
    channel.exchange_declare(exchange, "topic", durable=True)
    channel.queue_declare(queue, durable=True, arguments=pika_steps.x_arguments(**arguments))
    with refused(406, "PRECONDITION_FAILED - inequivalent arg"):
        connection.channel().queue_declare(queue, durable=True)

    publish(channel, "a.c", "new", exchange=exchange, priority=4)
    channel.basic_reject(get(channel, queue).method.delivery_tag, requeue=False)
    assert drain(channel, dead) == ["new"]
    method, properties, body = get(channel, queue)
    assert (method.exchange, method.routing_key, body) == (exchange, "a.b", b"kept")
    assert vars(properties) == EVERY_PROPERTY
    connection.close()


def test_unacked_messages_come_back_with_no_broker_running(broker):
    broker.cli("put", "jobs", "--lines", input=b"acked\nheld\nalso held\nready\n")
    with Wire(broker.amqp_port) as wire:
        wire.open().call(1, spec.Basic.Qos(prefetch_count=3))
        own = wire.declare(exclusive=True)
        wire.call(1, spec.Basic.Consume(queue="jobs", consumer_tag="c"))
        for _ in range(3):
            wire.expect(spec.Basic.Deliver)
        wire.call(1, spec.Basic.Cancel("c"))
        wire.send(1, spec.Basic.Ack(1))
        wire.call(1, spec.Basic.Qos())
        broker.kill()
    eventually(lambda: broker.cli_json("stat", "jobs")["ready"] == 3)
    eventually(lambda: own.encode() not in broker.cli("ls"))
    channel = channel_of(broker.start())
    assert [(message.body, message.method.redelivered)
            for message in (get(channel, "jobs") for _ in range(3))] == [
        (b"held", True), (b"also held", True), (b"ready", False)]
    channel.connection.close()


def test_local_processes_go_on_through_kills(broker):
    """They share one queue with a remote publisher, whose confirmed messages they get too."""
    def local(*arguments, **pipes):
        return subprocess.Popen([BIN / "ringlane", "--store", broker.store, *arguments], **pipes)

    broker.cli("create", "jobs")
    taken = broker.directory / "taken"
    with taken.open("wb") as file:
        consumer = local("take", "jobs", "--all", "--wait", "forever", stdout=file)
    producer = local("put", "jobs", "--lines", stdin=subprocess.PIPE, bufsize=0)
    sent, confirmed, last = [], set(), 0

    def put_some():
        sent.extend(lines := [b"local %d" % (len(sent) + n) for n in range(200)])
        producer.stdin.write(b"\n".join(lines) + b"\n")

    try:
        for _ in range(ROUNDS):
            with Wire(broker.amqp_port) as wire:
                publisher = Publisher(wire.open(), "jobs", [1], last)
                for _ in range(3):
                    put_some()
                    publisher.publish(200)
                    publisher.hear()
                broker.kill()
            confirmed, last = confirmed | publisher.confirmed, publisher.last
            put_some()
            eventually(lambda: sent[-1] + b"\n" in taken.read_bytes())
            broker.start()
        assert (producer.poll(), consumer.poll()) == (None, None)
    finally:
        producer.communicate()
        consumer.terminate()
        consumer.wait()
    assert producer.returncode == 0
    lines = taken.read_bytes().splitlines()
    assert [line for line in lines if line.startswith(b"local")] == sent
    remote = [int(line) for line in lines if not line.startswith(b"local")]
    assert remote == sorted(set(remote)) and confirmed <= set(remote)


def test_a_shutdown_tells_clients_and_gives_their_messages_back(broker):
    broker.cli("put", "jobs", "held")
    with concurrent.futures.ThreadPoolExecutor() as threads, Wire(broker.amqp_port) as wire:
        wire.open().call(1, spec.Basic.Get(queue="jobs"))
        stopping = threads.submit(broker.stop)
        close = wire.last_words()
    stopping.result()
    assert close.reply_code == 320 and close.reply_text.startswith("CONNECTION_FORCED - ")
    assert broker.cli("take", "jobs") == b"held\n"

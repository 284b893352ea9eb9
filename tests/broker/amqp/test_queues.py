"""Declaring, purging and deleting queues, and the kinds that go by themselves."""
import pytest

from harness import eventually
from pika_steps import (Consumer, bound_queue, declare, drain, exists, get, new_name, publish,
                        ready, refused, run_until, x_arguments)


def test_a_declare_reports_ready_messages_and_consumers(channel, queue):
    publish(channel, queue, "a", "b", "c")
    channel.basic_qos(prefetch_count=1)
    Consumer(channel, queue).wait_for(1)
    for passive in False, True:
        reply = channel.queue_declare(queue, passive).method
        assert (reply.queue, reply.message_count, reply.consumer_count) == (queue, 2, 1)


def test_a_passive_declare_compares_nothing(channel, queue):
    reply = channel.queue_declare(queue, True, True, False, True, x_arguments(max_length=1))
    assert reply.method.queue == queue


def test_the_server_names_a_queue(channel):
    names = {channel.queue_declare("", exclusive=True).method.queue for _ in range(3)}
    assert len(names) == 3 and all(name.startswith("amq.gen-") for name in names)


def test_an_empty_name_means_the_last_queue_declared(channel):
    queue = channel.queue_declare("").method.queue
    channel.queue_bind("", "amq.direct", "")
    publish(channel, queue, "by the queue's name", exchange="amq.direct")
    assert drain(channel, "") == ["by the queue's name"]
    channel.queue_delete("")
    assert not exists(channel.connection, queue)
    with refused(404, "NOT_FOUND - no previously declared queue"):
        channel.connection.channel().queue_purge("")


@pytest.mark.parametrize("suffix", ["/../a b", "é☃", "x" * 243], ids=["path", "utf8", "longest"])
def test_any_name_works(channel, suffix):
    queue = channel.queue_declare(new_name() + suffix, durable=True).method.queue
    publish(channel, queue, "found")
    assert get(channel, queue).method.routing_key == queue


def test_a_reserved_name_is_refused(channel):
    with refused(403, "ACCESS_REFUSED - queue name 'amq.mine' contains reserved prefix 'amq.*'"):
        channel.queue_declare("amq.mine")


@pytest.mark.parametrize("flag", ["durable", "auto_delete"])
@pytest.mark.parametrize("first", [False, True])
def test_a_redeclare_with_another_flag_is_refused(channel, flag, first):
    queue = declare(channel, **{flag: first})
    channel.queue_declare(queue, **{flag: first})
    with refused(406, f"PRECONDITION_FAILED - inequivalent arg '{flag}' for queue '{queue}' in "
                 f"vhost '/': received '{str(not first).lower()}' but current is "
                 f"'{str(first).lower()}'"):
        channel.queue_declare(queue, **{flag: not first})


@pytest.mark.parametrize("name, one, other", [
    ("x-message-ttl", 60000, 70000), ("x-expires", 60000, 70000), ("x-max-length", 1, 2),
    ("x-max-length-bytes", 1, 2), ("x-max-priority", 1, 2),
    ("x-overflow", "drop-head", "reject-publish"), ("x-dead-letter-exchange", "", "b")])
def test_a_redeclare_with_another_argument_is_refused(connection, channel, name, one, other):
    for first, second in ({name: one}, {name: other}), ({name: one}, {}), ({}, {name: one}):
        queue = channel.queue_declare(new_name(), arguments=first).method.queue
        channel.queue_declare(queue, arguments=first)
        with refused(406, f"PRECONDITION_FAILED - inequivalent arg '{name}' for queue '{queue}' "
                     "in vhost '/': received "):
            connection.channel().queue_declare(queue, arguments=second)


def test_an_argument_that_means_nothing_is_ignored(channel):
    queue = channel.queue_declare(new_name(), arguments={"owner": "ann"}).method.queue
    assert channel.queue_declare(queue, arguments={"owner": "bob"}).method.queue == queue


USES = {
    "declare": lambda channel, queue: channel.queue_declare(queue, exclusive=True),
    "passive": ready,
    "get": lambda channel, queue: channel.basic_get(queue),
    "consume": Consumer,
    "bind": lambda channel, queue: channel.queue_bind(queue, "amq.direct"),
    "unbind": lambda channel, queue: channel.queue_unbind(queue, "amq.direct"),
    "purge": lambda channel, queue: channel.queue_purge(queue),
    "delete": lambda channel, queue: channel.queue_delete(queue),
}


@pytest.mark.parametrize("use", USES)
def test_an_exclusive_queue_is_its_connections_alone(connect, connection, channel, use):
    queue = declare(channel, exclusive=True)
    channel.queue_bind(queue, "amq.direct")
    with refused(405, "RESOURCE_LOCKED - cannot obtain exclusive access to locked queue "
                 f"'{queue}' in vhost '/'"):
        USES[use](connect().channel(), queue)
    USES[use](connection.channel(), queue)


@pytest.mark.parametrize("use", ["passive", "get", "consume", "bind", "purge"])
def test_a_missing_queue_is_not_found(channel, use):
    with refused(404, "NOT_FOUND - no queue 'missing' in vhost '/'"):
        USES[use](channel, "missing")


def test_a_queue_cannot_become_exclusive(channel, queue):
    with refused(405, "RESOURCE_LOCKED - cannot obtain exclusive access"):
        channel.queue_declare(queue, exclusive=True)


@pytest.mark.parametrize("durable", [False, True])
def test_an_exclusive_queue_takes_anyones_messages_and_ends_with_its_connection(
        connect, channel, durable):
    owner = connect()
    with owner.channel() as first:
        queue = declare(first, durable, exclusive=True)
    publish(channel, queue, "from another")
    assert get(owner.channel(), queue).body == b"from another"
    owner.close()
    eventually(lambda: not exists(channel.connection, queue))


@pytest.mark.parametrize("ending", ["cancel", "channel", "connection"])
def test_an_auto_delete_queue_ends_with_its_last_consumer(connect, connection, channel, ending):
    queue = declare(channel, auto_delete=True)
    publish(channel, queue, "a get is no consumer")
    drain(channel, queue)
    first, last = Consumer(channel, queue), Consumer(connect().channel(), queue)
    channel.basic_cancel(first.tag)
    assert exists(connection, queue)
    {"cancel": lambda: last.channel.basic_cancel(last.tag), "channel": last.channel.close,
     "connection": last.channel.connection.close}[ending]()
    eventually(lambda: not exists(connection, queue))


def test_an_auto_delete_queue_that_had_no_consumer_stays(connect, connection):
    with connect() as other:
        queue = declare(other.channel(), auto_delete=True)
    assert exists(connection, queue)


def test_a_purge_leaves_what_is_unacked(channel, queue):
    publish(channel, queue, "held", "b", "c")
    held = get(channel, queue)
    assert channel.queue_purge(queue).method.message_count == 2
    channel.basic_nack(held.method.delivery_tag)
    assert drain(channel, queue) == ["held"]


def test_a_delete_counts_what_was_ready_and_takes_the_bindings(channel):
    queue = bound_queue(channel, "amq.direct", key := new_name())
    publish(channel, queue, "held", "b", "c")
    held = get(channel, queue)
    assert channel.queue_delete(queue).method.message_count == 2
    assert channel.queue_delete(queue).method.message_count == 0
    channel.queue_declare(queue, durable=True)
    channel.basic_nack(held.method.delivery_tag)
    publish(channel, key, "unbound", exchange="amq.direct")
    publish(channel, queue, "new")
    assert drain(channel, queue) == ["new"]


def test_a_delete_may_depend_on_messages_and_consumers(connection, channel, queue):
    publish(channel, queue, "a")
    eventually(lambda: ready(channel, queue))
    with refused(406, f"PRECONDITION_FAILED - queue '{queue}' in vhost '/' not empty"):
        connection.channel().queue_delete(queue, if_empty=True)
    consumer = Consumer(channel, queue, auto_ack=True)
    consumer.wait_for(1)
    with refused(406, f"PRECONDITION_FAILED - queue '{queue}' in vhost '/' in use"):
        connection.channel().queue_delete(queue, if_unused=True)
    channel.basic_cancel(consumer.tag)
    channel.queue_delete(queue, if_unused=True, if_empty=True)
    assert not exists(connection, queue)


def test_a_delete_cancels_the_consumers(connect, connection, channel, queue):
    notices = []
    channel.add_on_cancel_callback(notices.append)
    consumer = Consumer(channel, queue)
    connect().channel().queue_delete(queue)
    run_until(connection, lambda: notices)
    assert [notice.method.consumer_tag for notice in notices] == [consumer.tag]
    assert channel.queue_declare(queue).method.consumer_count == 0

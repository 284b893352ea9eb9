"""What a queue's x- arguments do."""
import datetime
import time

import pika
import pytest

from harness import eventually
from pika_steps import (EVERY_PROPERTY, Consumer, bound_queue, declare, declare_exchange, drain,
                        exists, get, new_name, publish, ready, refused, round_trip)

LONG_MS = 600000


@pytest.fixture
def with_dead_letters(channel, queue):
    """Declares a queue whose dead letters go to `queue`."""
    return lambda **arguments: declare(channel, dead_letter_exchange="",
                                       dead_letter_routing_key=queue, **arguments)


def deaths(message):
    """The x-death header, without its times."""
    entries = message.properties.headers["x-death"]
    assert all(isinstance(entry["time"], datetime.datetime) for entry in entries)
    return [{name: value for name, value in entry.items() if name != "time"} for entry in entries]


def death(queue, reason, count=1, exchange="", key=None):
    return {"queue": queue, "reason": reason, "count": count, "exchange": exchange,
            "routing-keys": [key or queue]}


def reject(channel, queue):
    channel.basic_reject(get(channel, queue).method.delivery_tag, requeue=False)


@pytest.mark.parametrize("arguments, expected", [
    ({"max_priority": 5}, ["9", "5", "200", "1", "None", "0"]),
    ({}, ["None", "1", "9", "0", "5", "200"])], ids=["capped", "ignored"])
def test_priorities_count_up_to_the_queues_maximum(channel, arguments, expected):
    queue = declare(channel, **arguments)
    for priority in None, 1, 9, 0, 5, 200:
        publish(channel, queue, str(priority), priority=priority)
    messages = [get(channel, queue) for _ in expected]
    assert [message.body.decode() for message in messages] == expected
    assert [str(message.properties.priority) for message in messages] == expected


@pytest.mark.parametrize("arguments, expiration", [
    ({"message_ttl": 20}, None), ({}, "20"), ({"message_ttl": LONG_MS}, "20"),
    ({"message_ttl": 20}, str(LONG_MS)), ({"message_ttl": 0}, None), ({}, "0")])
def test_the_shorter_ttl_expires_a_message(channel, queue, with_dead_letters, arguments,
                                           expiration):
    source = with_dead_letters(**arguments)
    consumer = Consumer(channel, queue)
    publish(channel, source, "stale", expiration=expiration)
    assert consumer.wait_for(1) == ["stale"]
    message = consumer.messages[0]
    original = {"original-expiration": expiration} if expiration else {}
    assert deaths(message) == [death(source, "expired") | original]
    assert message.properties.expiration is None
    assert drain(channel, source) == []


def test_an_expired_message_with_nowhere_to_go_is_dropped(channel, queue):
    publish(channel, queue, "stale", expiration="1")
    publish(channel, queue, "fresh", expiration=str(LONG_MS))
    round_trip(channel)
    time.sleep(0.05)
    eventually(lambda: ready(channel, queue) == 1)
    assert drain(channel, queue) == ["fresh"]


def test_a_ttl_of_zero_lets_a_waiting_consumer_have_the_message(channel):
    queue = declare(channel, message_ttl=0)
    consumer = Consumer(channel, queue)
    publish(channel, queue, "now or never")
    assert consumer.wait_for(1) == ["now or never"]


def test_an_unused_queue_expires_and_a_consumed_one_does_not(connection, channel):
    used = declare(channel, expires=500)
    consumer = Consumer(channel, used)
    # Looking at a queue would count as a use, so its end is seen through its binding.
    exchange = declare_exchange(channel, "fanout", auto_delete=True)
    channel.queue_bind(unused := declare(channel, expires=600), exchange)
    eventually(lambda: not exists(connection, exchange=exchange))
    assert not exists(connection, unused)
    channel.queue_bind(used, exchange := declare_exchange(channel, "fanout", auto_delete=True))
    channel.basic_cancel(consumer.tag)
    eventually(lambda: not exists(connection, exchange=exchange))


LIMITS = [{"max_length": 2}, {"max_length_bytes": 5}]


@pytest.mark.parametrize("limit", LIMITS, ids=str)
def test_overflow_dead_letters_the_head(channel, queue, with_dead_letters, limit):
    source = with_dead_letters(**limit)
    channel.confirm_delivery()
    publish(channel, source, "aa", "bb", "cc", "dd")
    assert drain(channel, source) == ["cc", "dd"]
    for body in b"aa", b"bb":
        message = get(channel, queue)
        assert (message.body, deaths(message)) == (body, [death(source, "maxlen")])


@pytest.mark.parametrize("limit", LIMITS, ids=str)
def test_a_limit_counts_only_ready_messages(channel, limit):
    queue = declare(channel, **limit)
    publish(channel, queue, "aa", "bb")
    for _ in range(2):
        get(channel, queue)
    publish(channel, queue, "cc", "dd", "ee")
    assert drain(channel, queue) == ["dd", "ee"]


@pytest.mark.parametrize("limit", LIMITS, ids=str)
@pytest.mark.parametrize("overflow", ["reject-publish", "reject-publish-dlx"])
def test_overflow_may_refuse_the_new_message(channel, queue, with_dead_letters, limit, overflow):
    source = with_dead_letters(overflow=overflow, **limit)
    channel.confirm_delivery()
    publish(channel, source, "aa", "bb")
    with pytest.raises(pika.exceptions.NackError):
        publish(channel, source, "cc")
    assert drain(channel, source) == ["aa", "bb"]
    assert drain(channel, queue) == (["cc"] if overflow.endswith("dlx") else [])


def test_a_queue_that_refuses_does_not_keep_a_message_from_the_others(channel):
    exchange = declare_exchange(channel, "fanout")
    roomy = bound_queue(channel, exchange)
    channel.queue_bind(full := declare(channel, max_length=1, overflow="reject-publish"), exchange)
    channel.confirm_delivery()
    publish(channel, "", "a", exchange=exchange)
    with pytest.raises(pika.exceptions.NackError):
        publish(channel, "", "b", exchange=exchange)
    assert (drain(channel, full), drain(channel, roomy)) == (["a"], ["a", "b"])


@pytest.mark.parametrize("durable", [False, True])
def test_a_dead_letter_keeps_its_key_and_properties(channel, durable):
    exchange, dead = (declare_exchange(channel, "topic") for _ in range(2))
    source = declare(channel, durable, dead_letter_exchange=dead)
    channel.queue_bind(source, exchange, "#")
    targets = [bound_queue(channel, dead, pattern) for pattern in ("a.*", "*.b")]
    publish(channel, "a.b", "body", exchange=exchange, **EVERY_PROPERTY)
    reject(channel, source)
    for target in targets:
        message = get(channel, target)
        method = message.method
        assert (method.exchange, method.routing_key, method.redelivered) == (dead, "a.b", False)
        assert deaths(message) == [death(source, "rejected", 1, exchange, "a.b") |
                                   {"original-expiration": EVERY_PROPERTY["expiration"]}]
        del message.properties.headers["x-death"]
        assert vars(message.properties) == EVERY_PROPERTY | {
            "expiration": None, "headers": EVERY_PROPERTY["headers"] | {
                "x-first-death-queue": source, "x-first-death-reason": "rejected",
                "x-first-death-exchange": exchange}}


def test_a_retry_loop_counts_its_rounds(channel):
    exchange = declare_exchange(channel, "fanout")
    waiting = declare(channel, message_ttl=1, dead_letter_exchange=exchange)
    work = declare(channel, dead_letter_exchange="", dead_letter_routing_key=waiting)
    channel.queue_bind(work, exchange)
    publish(channel, work, "job")
    for _ in range(10):
        reject(channel, work)
    message = get(channel, work)
    assert deaths(message) == [death(waiting, "expired", 10), death(work, "rejected", 10)]
    assert message.properties.headers["x-first-death-queue"] == work


def test_a_rejected_message_may_go_back_to_its_own_queue(channel):
    queue = declare(channel, dead_letter_exchange="")
    publish(channel, queue, "first", "second")
    reject(channel, queue)
    eventually(lambda: ready(channel, queue) == 2)
    assert drain(channel, queue) == ["second", "first"]


def test_a_cycle_with_no_rejection_ends(channel, queue):
    exchange = declare_exchange(channel, "fanout")
    source = declare(channel, message_ttl=1, dead_letter_exchange=exchange)
    for target in source, queue:
        channel.queue_bind(target, exchange)
    publish(channel, source, "once")
    assert deaths(get(channel, queue)) == [death(source, "expired")]
    assert drain(channel, source) == drain(channel, queue) == []


def test_a_missing_dead_letter_exchange_is_no_error(channel):
    queue = declare(channel, dead_letter_exchange="missing")
    publish(channel, queue, "rejected", "next")
    reject(channel, queue)
    assert drain(channel, queue) == ["next"]


def test_the_delivery_limit_dead_letters(channel, queue, with_dead_letters):
    source = with_dead_letters(durable=True, queue_type="quorum", delivery_limit=2)
    publish(channel, source, "poison")
    for earlier in range(3):
        message = get(channel, source)
        assert (message.properties.headers or {}).get("x-delivery-count", 0) == earlier
        channel.basic_nack(message.method.delivery_tag)
    assert deaths(get(channel, queue)) == [death(source, "delivery_limit")]
    assert drain(channel, source) == []


@pytest.mark.parametrize("arguments", [{"queue_type": "classic"}, {"queue_type": "quorum"},
                                       {"queue_mode": "lazy"}], ids=str)
def test_the_kind_of_storage_is_accepted(channel, arguments):
    queue = declare(channel, durable=True, **arguments)
    publish(channel, queue, "body")
    assert get(channel, queue).body == b"body"


@pytest.mark.parametrize("name, value", [
    ("message-ttl", -1), ("message-ttl", "1"), ("expires", 0), ("max-length", -1),
    ("max-length-bytes", "many"), ("max-priority", 256), ("overflow", "spill"),
    ("dead-letter-exchange", 1), ("dead-letter-routing-key", "without an exchange"),
    ("queue-type", "odd")])
def test_a_wrong_value_is_refused_by_name(channel, name, value):
    with refused(406, "PRECONDITION_FAILED - invalid ") as caught:
        declare(channel, **{name: value})
    assert f"arg 'x-{name}'" in caught.value.reply_text


@pytest.mark.usefixtures("broker")
def test_a_delayed_message_waits_and_others_pass_it(channel):
    """RabbitMQ needs a plugin for this."""
    exchange = declare_exchange(channel, "x-delayed-message", arguments={"x-delayed-type": "topic"})
    consumer = Consumer(channel, bound_queue(channel, exchange, "a.*"))
    start = time.monotonic()
    for body, delay_ms in ("never", LONG_MS), ("now", 0), ("late", 100):
        publish(channel, "a.b", body, exchange=exchange, headers={"x-delay": delay_ms})
    assert consumer.wait_for(2) == ["now", "late"]
    assert time.monotonic() - start >= 0.1


@pytest.mark.usefixtures("broker")
@pytest.mark.parametrize("name, value", [("x-single-active-consumer", True), ("x-max-age", "1D"),
                                         ("x-queue-type", "stream")])
def test_an_unsupported_argument_that_would_change_delivery_is_refused_by_name(channel, name,
                                                                               value):
    with refused(406, "PRECONDITION_FAILED - ") as caught:
        channel.queue_declare(new_name(), durable=True, arguments={name: value})
    assert name in caught.value.reply_text


@pytest.mark.usefixtures("broker")
@pytest.mark.parametrize("name", ["x-priority", "x-stream-offset"])
def test_so_is_such_an_argument_of_a_consumer(channel, queue, name):
    with refused(406, "PRECONDITION_FAILED - ") as caught:
        Consumer(channel, queue, arguments={name: 5})
    assert name in caught.value.reply_text

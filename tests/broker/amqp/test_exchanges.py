"""Exchanges, bindings and routing."""
import pytest

from pika_steps import (bound_queue, declare_exchange, disconnected, drain, exists, get, new_name,
                        publish, refused)

BUILT_IN = {"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic",
            "amq.headers": "headers", "amq.match": "headers"}


def routed(channel, exchange, queue, keys):
    for key in keys:
        publish(channel, key, key, exchange=exchange)
    return drain(channel, queue)


@pytest.mark.parametrize("exchange", BUILT_IN)
def test_the_built_in_exchanges_are_there_to_stay(channel, exchange):
    channel.exchange_declare(exchange, BUILT_IN[exchange], durable=True)
    queue = bound_queue(channel, exchange, "k")
    publish(channel, "k", "body", exchange=exchange)
    method = get(channel, queue).method
    assert (method.exchange, method.routing_key) == (exchange, "k")
    channel.queue_delete(queue)
    with refused(403, f"ACCESS_REFUSED - deletion of system exchange '{exchange}' in vhost '/' "
                 "not allowed"):
        channel.exchange_delete(exchange)


@pytest.mark.parametrize("use", [
    lambda channel, queue: channel.exchange_declare(""),
    lambda channel, queue: channel.exchange_delete(""),
    lambda channel, queue: channel.queue_bind(queue, "", "k"),
    lambda channel, queue: channel.queue_unbind(queue, "", "k"),
    lambda channel, queue: channel.exchange_bind("", "amq.direct"),
    lambda channel, queue: channel.exchange_bind("amq.direct", "")])
def test_the_default_exchange_cannot_be_changed(channel, queue, use):
    with refused(403, "ACCESS_REFUSED - operation not permitted on the default exchange"):
        use(channel, queue)


def test_a_reserved_name_is_refused(channel):
    with refused(403, "ACCESS_REFUSED - exchange name 'amq.mine' contains reserved prefix 'amq.*'"):
        channel.exchange_declare("amq.mine")


def test_an_unknown_type_ends_the_connection(channel):
    with disconnected(503, "COMMAND_INVALID - unknown exchange type 'x-odd'"):
        channel.exchange_declare(new_name(), "x-odd")


@pytest.mark.parametrize("use", [
    lambda channel, queue: channel.exchange_declare("missing", passive=True),
    lambda channel, queue: channel.queue_bind(queue, "missing"),
    lambda channel, queue: channel.exchange_bind("missing", "amq.direct"),
    lambda channel, queue: channel.exchange_bind("amq.direct", "missing"),
    lambda channel, queue: publish(channel, queue, "", exchange="missing")])
def test_a_missing_exchange_is_not_found(channel, queue, use):
    with refused(404, "NOT_FOUND - no exchange 'missing' in vhost '/'", channel):
        use(channel, queue)


@pytest.mark.parametrize("name, change", [
    ("type", {"exchange_type": "topic"}), ("durable", {"durable": True}),
    ("auto_delete", {"auto_delete": True}), ("internal", {"internal": True}),
    ("alternate-exchange", {"arguments": {"alternate-exchange": "other"}})])
def test_a_redeclare_must_match(channel, name, change):
    exchange = declare_exchange(channel, "direct")
    channel.exchange_declare(exchange, "direct")
    channel.exchange_declare(exchange, passive=True, **change)
    with refused(406, f"PRECONDITION_FAILED - inequivalent arg '{name}' for exchange '{exchange}' "
                 "in vhost '/': received "):
        channel.exchange_declare(exchange, **change)


KEYS = ["", "a", "b", "a.b", "a.b.c", "a..c", "*"]


@pytest.mark.parametrize("kind, pattern, expected", [
    ("direct", "a", ["a"]), ("direct", "*", ["*"]), ("fanout", "a", KEYS),
    ("topic", "#", KEYS), ("topic", "*", ["a", "b", "*"]), ("topic", "a.*", ["a.b"]),
    ("topic", "a.#", ["a", "a.b", "a.b.c", "a..c"]), ("topic", "#.b.#", ["b", "a.b", "a.b.c"]),
    ("topic", "a.*.c", ["a.b.c", "a..c"]), ("topic", "", [""])])
def test_keys_route(channel, kind, pattern, expected):
    exchange = declare_exchange(channel, kind)
    assert routed(channel, exchange, bound_queue(channel, exchange, pattern), KEYS) == expected


@pytest.mark.parametrize("arguments, expected", [
    ({"a": 1, "b": "two"}, ["both"]),
    ({"x-match": "all", "a": 1, "x-ignored": 1}, ["a", "both"]),
    ({"x-match": "any", "a": 1, "b": "two"}, ["a", "both", "text"]),
    ({"x-match": "any-with-x", "x-y": 1}, ["x"]),
    ({"x-match": "all-with-x", "x-y": 1, "a": 1}, []),
    ({"a": None}, ["a", "both", "text"]),
    ({"x-match": "any"}, []),
    ({}, ["none", "a", "both", "text", "x"])])
def test_headers_route(channel, arguments, expected):
    exchange = declare_exchange(channel, "headers")
    queue = bound_queue(channel, exchange, "ignored", arguments)
    for body, headers in {"none": None, "a": {"a": 1}, "both": {"b": "two", "a": 1},
                          "text": {"a": "1", "b": "two"}, "x": {"x-y": 1}}.items():
        publish(channel, "", body, exchange=exchange, headers=headers)
    assert drain(channel, queue) == expected


def test_a_wrong_x_match_is_refused(channel):
    with refused(406, "PRECONDITION_FAILED - Invalid x-match field value"):
        bound_queue(channel, "amq.headers", arguments={"x-match": "some"})


def test_a_queue_gets_one_copy_however_many_bindings_match(channel):
    exchange = declare_exchange(channel, "topic")
    queue, other = (bound_queue(channel, exchange, "a.*") for _ in range(2))
    for pattern in "a.*", "*.b":
        channel.queue_bind(queue, exchange, pattern)
    assert routed(channel, exchange, queue, ["a.b"]) == drain(channel, other) == ["a.b"]
    for _ in range(2):
        channel.queue_unbind(queue, exchange, "a.*")
    assert routed(channel, exchange, queue, ["a.a", "b.b"]) == ["b.b"]


def test_exchanges_bind_to_exchanges_even_in_a_cycle(channel):
    outer = declare_exchange(channel, "topic")
    inner = declare_exchange(channel, "fanout", internal=True)
    queue = bound_queue(channel, inner)
    channel.exchange_bind(inner, outer, "a.*")
    channel.exchange_bind(outer, inner)
    publish(channel, "a.b", "body", exchange=outer)
    assert get(channel, queue).method.exchange == outer
    assert routed(channel, outer, queue, KEYS) == ["a.b"]
    channel.exchange_unbind(inner, outer, "a.*")
    assert routed(channel, outer, queue, KEYS) == []


def test_an_internal_exchange_takes_no_publishes(channel):
    exchange = declare_exchange(channel, "fanout", internal=True)
    with refused(403, f"ACCESS_REFUSED - cannot publish to internal exchange '{exchange}' in "
                 "vhost '/'", channel):
        publish(channel, "", "", exchange=exchange)


def test_the_alternate_exchange_gets_what_matches_nothing(channel):
    alternate = new_name()
    exchange = declare_exchange(channel, "direct", arguments={"alternate-exchange": alternate})
    queue = bound_queue(channel, exchange, "a")
    publish(channel, "b", "before there is one", exchange=exchange)
    channel.exchange_declare(alternate, "fanout")
    rest = bound_queue(channel, alternate)
    assert routed(channel, exchange, queue, ["a", "b"]) == ["a"]
    assert drain(channel, rest) == ["b"]


def test_a_delete_takes_the_bindings(connection, channel):
    exchange = declare_exchange(channel, "fanout")
    queue = bound_queue(channel, exchange)
    assert routed(channel, exchange, queue, ["a"]) == ["a"]
    with refused(406, f"PRECONDITION_FAILED - exchange '{exchange}' in vhost '/' in use"):
        connection.channel().exchange_delete(exchange, if_unused=True)
    for _ in range(2):
        channel.exchange_delete(exchange)
    channel.exchange_declare(exchange, "direct")
    assert routed(channel, exchange, queue, ["", "a"]) == []
    channel.queue_bind(queue, exchange, "a")
    assert routed(channel, exchange, queue, ["", "a"]) == ["a"]


@pytest.mark.parametrize("ending", ["unbind", "delete"])
def test_an_auto_delete_exchange_ends_with_its_last_binding(connection, channel, ending):
    source, exchange = (declare_exchange(channel, "fanout", auto_delete=True) for _ in range(2))
    channel.exchange_bind(exchange, source)
    for queue in [bound_queue(channel, exchange) for _ in range(2)]:
        assert exists(connection, exchange=exchange)
        if ending == "unbind":
            channel.queue_unbind(queue, exchange, "")
        else:
            channel.queue_delete(queue)
    assert not exists(connection, exchange=exchange)
    assert not exists(connection, exchange=source)


def test_cc_and_bcc_add_routing_keys(channel):
    exchange = declare_exchange(channel, "direct")
    queues = [bound_queue(channel, exchange, key) for key in ("to", "cc", "bcc")]
    publish(channel, "to", "body", exchange=exchange, headers={"CC": ["cc", "to"], "BCC": ["bcc"]})
    for queue in queues:
        assert get(channel, queue).properties.headers == {"CC": ["cc", "to"]}
        assert drain(channel, queue) == []

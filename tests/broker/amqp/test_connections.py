"""Logging in, tuning, heartbeats, and opening and closing channels."""
import pika
import pytest
from pika import spec

from amqp_wire import (FRAME_MAX, HEARTBEAT, frame, long_string, method_frame, publish_frames,
                       short_string)
from harness import PATIENCE_S, eventually
from pika_steps import declare, drain, exists, get, new_name, publish, ready, refused


def amqplain(user, password):
    return (short_string(b"LOGIN") + b"S" + long_string(user) +
            short_string(b"PASSWORD") + b"S" + long_string(password))


def test_the_server_offers_what_clients_look_for(new_wire):
    start = new_wire().start()
    assert (start.version_major, start.version_minor, start.locales) == (0, 9, b"en_US")
    assert sorted(start.mechanisms.split()) == [b"AMQPLAIN", b"PLAIN"]
    for name in ["publisher_confirms", "exchange_exchange_bindings", "basic.nack",
                 "consumer_cancel_notify", "connection.blocked", "authentication_failure_close",
                 "per_consumer_qos"]:
        assert start.server_properties["capabilities"][name] is True
    tune = new_wire().log_in()
    assert (tune.channel_max, tune.frame_max, tune.heartbeat) == (2047, FRAME_MAX, 60)


@pytest.mark.parametrize("mechanism, response", [("PLAIN", "\0guest\0guest"),
                                                 ("AMQPLAIN", amqplain(b"guest", b"guest"))])
def test_each_mechanism_logs_in(new_wire, mechanism, response):
    assert new_wire().open(mechanism=mechanism, response=response).declare(exclusive=True)


@pytest.mark.parametrize("mechanism, response", [("PLAIN", "\0guest\0wrong"),
                                                 ("PLAIN", "\0nobody\0guest"),
                                                 ("AMQPLAIN", amqplain(b"guest", b""))])
def test_a_wrong_login_is_refused(new_wire, mechanism, response):
    close = new_wire().log_in(mechanism, response)
    assert close.reply_code == 403
    assert close.reply_text.startswith(
        f"ACCESS_REFUSED - Login was refused using authentication mechanism {mechanism}")


def test_an_unknown_virtual_host_is_refused(connect):
    with pytest.raises(pika.exceptions.ProbableAccessDeniedError,
                       match=r"\(530\) 'NOT_ALLOWED - vhost nowhere not found'"):
        connect(virtual_host="nowhere")


def test_heartbeats_keep_an_idle_connection_and_silence_ends_one(new_wire, connection):
    lively, silent = (new_wire().open(heartbeat=1) for _ in range(2))
    queue = silent.declare(exclusive=True)
    while exists(connection, queue):
        assert lively.read_frame() == (HEARTBEAT, 0, b"")
        lively.write(frame(HEARTBEAT, 0, b""))
        assert lively.heartbeats < 2 * PATIENCE_S
    silent.last_words()
    assert silent.heartbeats > 0
    assert lively.declare(exclusive=True)


def test_an_error_closes_only_its_channel(connection, channel, queue):
    publish(channel, queue, "kept")
    with refused(404, "NOT_FOUND - no queue 'missing' in vhost '/'"):
        ready(connection.channel(), "missing")
    assert drain(channel, queue) == ["kept"]


def test_a_failed_channel_ignores_all_until_its_close_is_answered(wire, channel, queue):
    wire.write(method_frame(1, spec.Basic.Get(queue="missing")), publish_frames(1, queue, b"lost"),
               method_frame(1, spec.Queue.Delete(queue=queue)))
    close = wire.expect(spec.Channel.Close).method
    assert (close.reply_code, close.class_id, close.method_id) == (404, 60, 70)
    wire.send(1, spec.Channel.CloseOk())
    wire.call(1, spec.Channel.Open())
    assert ready(channel, queue) == 0


def test_closes_that_cross_are_both_answered(wire):
    wire.send(1, spec.Basic.Get(queue="missing"))
    wire.expect(spec.Channel.Close)
    wire.call(1, spec.Channel.Close(200, "", 0, 0))
    wire.send(1, spec.Channel.CloseOk())
    wire.call(2, spec.Channel.Open())


def test_what_was_published_before_a_close_arrives(wire, channel, queue):
    wire.write(*(publish_frames(1, queue, b"%d" % number) for number in range(100)),
               method_frame(1, spec.Channel.Close(200, "", 0, 0)))
    wire.expect(spec.Channel.CloseOk)
    wire.call(0, spec.Connection.Close(200, "", 0, 0))
    assert drain(channel, queue) == [str(number) for number in range(100)]


def test_a_client_that_vanishes_gives_everything_back(wire, connection, channel, queue):
    publish(channel, queue, "held")
    eventually(lambda: ready(channel, queue))
    own = wire.declare(exclusive=True)
    wire.call(1, spec.Basic.Get(queue=queue))
    wire.write(publish_frames(1, queue, b"unfinished")[:-3])
    wire.close()
    message = get(channel, queue)
    assert (message.body, message.method.redelivered) == (b"held", True)
    eventually(lambda: not exists(connection, own))
    assert drain(channel, queue) == []


def test_content_on_two_channels_may_interleave(wire, channel, queue):
    wire.call(2, spec.Channel.Open())
    first = publish_frames(1, queue, b"first")
    last_frame_at = len(first) - len(frame(0, 1, b"first"))
    wire.write(first[:last_frame_at], publish_frames(2, queue, b"second"),
               frame(HEARTBEAT, 0, b""), first[last_frame_at:])
    assert sorted(get(channel, queue).body for _ in range(2)) == [b"first", b"second"]


def test_frames_may_come_a_byte_at_a_time(wire, channel, queue):
    for byte in publish_frames(1, queue, b"slowly"):
        wire.write(bytes([byte]))
        ready(channel, queue)
    assert get(channel, queue).body == b"slowly"


def test_a_body_is_cut_to_each_clients_frame_size(new_wire, channel, queue):
    body = bytes(range(256)) * 2000
    publish(channel, queue, body)
    wire = new_wire().open(frame_max=4096)
    wire.call(1, spec.Basic.Consume(queue=queue))
    assert wire.expect(spec.Basic.Deliver).body == body
    wire.write(publish_frames(1, answers := declare(channel), body, frame_max=4096))
    assert get(channel, answers).body == body


def test_nowait_methods_get_no_reply(wire):
    queue, exchange = new_name(), new_name()
    binding = dict(destination=exchange, source="amq.fanout", nowait=True)
    wire.send(1, spec.Exchange.Declare(exchange=exchange, type="direct", nowait=True),
              spec.Queue.Declare(queue=queue, nowait=True),
              spec.Queue.Bind(queue=queue, exchange=exchange, nowait=True),
              spec.Exchange.Bind(**binding), spec.Exchange.Unbind(**binding),
              spec.Basic.Consume(queue=queue, consumer_tag="c", nowait=True),
              spec.Basic.Cancel("c", nowait=True), spec.Queue.Purge(queue=queue, nowait=True),
              spec.Confirm.Select(nowait=True), spec.Queue.Delete(queue=queue, nowait=True),
              spec.Exchange.Delete(exchange=exchange, nowait=True))
    wire.call(1, spec.Basic.Qos())


def test_flow_may_be_turned_on_and_access_requested(wire):
    assert wire.call(1, spec.Channel.Flow(True)).active
    assert wire.call(1, spec.Access.Request()).ticket == 1


@pytest.mark.parametrize("frames", [
    method_frame(1, spec.Channel.Flow(False)),
    method_frame(1, spec.Basic.Qos(prefetch_size=1)),
    method_frame(1, spec.Basic.Recover(requeue=False)),
    publish_frames(1, "any", b"", immediate=True),
], ids=["flow", "prefetch_size", "recover", "immediate"])
def test_what_rabbitmq_does_not_implement_is_refused(wire, frames):
    wire.write(frames)
    close = wire.last_words()
    assert close.reply_code == 540 and close.reply_text.startswith("NOT_IMPLEMENTED - ")

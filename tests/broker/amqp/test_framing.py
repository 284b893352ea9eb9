"""A client that breaks the protocol loses its own connection, and another goes on."""
import struct

import pytest
from pika import spec

from amqp_wire import (BODY, FRAME_MAX, HEADER, HEARTBEAT, METHOD, PROTOCOL_HEADER, frame,
                       header_frame, long_string, method_frame, only_headers, publish_frames,
                       raw_method, short_string)
from harness import read_to_end

PUBLISH = method_frame(1, spec.Basic.Publish(exchange="amq.headers", routing_key=""))
QOS = method_frame(1, spec.Basic.Qos())


def declare_with(table):
    return raw_method(1, spec.Queue.Declare, b"\0\0" + short_string(b"") + b"\x04" + table)


FAULTS = {
    "no_frame_end": (501, QOS[:-1] + b"\0"),
    "unknown_frame_type": (501, frame(9, 1, b"")),
    "heartbeat_on_a_channel": (505, frame(HEARTBEAT, 1, b"")),
    "frame_too_large": (501, frame(METHOD, 1, bytes(FRAME_MAX + 1))),
    "frame_of_4_gib": (501, struct.pack(">BHI", BODY, 1, 0xffffffff)),
    "empty_method": (501, frame(METHOD, 1, b"")),
    "short_arguments": (501, raw_method(1, spec.Basic.Qos, b"\0")),
    "string_past_the_frame": (501, raw_method(1, spec.Queue.Purge, b"\0\0\xffq\0")),
    "table_past_the_frame": (501, declare_with(b"\xff\xff\xff\xf0")),
    "header_without_a_method": (505, header_frame(1, 0)),
    "body_without_a_method": (505, frame(BODY, 1, b"a")),
    "body_without_a_header": (505, PUBLISH + frame(BODY, 1, b"a")),
    "method_for_a_header": (505, PUBLISH + QOS),
    "method_for_a_body": (505, PUBLISH + header_frame(1, 1) + QOS),
    "header_of_another_class": (505, PUBLISH + frame(HEADER, 1, struct.pack(">HHQH", 50, 0, 0, 0))),
    "content_on_channel_0": (505, frame(BODY, 0, b"a")),
    "channel_not_open": (504, method_frame(2, spec.Basic.Qos())),
    "channel_opened_twice": (504, method_frame(1, spec.Channel.Open())),
    "channel_method_on_channel_0": (504, method_frame(0, spec.Basic.Qos())),
    "connection_opened_twice": (504, method_frame(0, spec.Connection.Open())),
    "a_servers_method": (503, method_frame(1, spec.Basic.QosOk())),
}

# RabbitMQ has no settled answer to these. It may hang up with no word, or wait for more.
NONSENSE = {
    "body_longer_than_declared": PUBLISH + header_frame(1, 1) + frame(BODY, 1, b"ab"),
    "unknown_method": frame(METHOD, 1, b"\0\x3c\x03\xe7"),
    "unknown_class": frame(METHOD, 1, b"\x03\xe7\0\x0a"),
    "connection_method_on_a_channel": method_frame(1, spec.Connection.Open()),
    "unknown_field_type": declare_with(long_string(b"\1k?")),
    "field_past_its_table": declare_with(long_string(b"\1kS\0\0\0\x09ab")),
    "short_header": PUBLISH + frame(HEADER, 1, b"\0\x3c"),
    "missing_property": PUBLISH + header_frame(1, 0, b"\x80\0"),
    "unknown_type_in_headers": PUBLISH + header_frame(1, 0, only_headers(long_string(b"\1k?"))),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_has_its_code(bystander, wire, fault):
    code, data = FAULTS[fault]
    wire.write(data)
    close = wire.receive().method
    assert (close.NAME, close.reply_code) == ("Connection.Close", code), close


@pytest.mark.usefixtures("broker")
@pytest.mark.parametrize("fault", NONSENSE)
def test_nonsense_ends_the_connection(bystander, wire, fault):
    wire.write(NONSENSE[fault])
    assert wire.expect(spec.Connection.Close).method.reply_code >= 500


@pytest.mark.usefixtures("broker")
def test_nothing_after_a_fault_is_obeyed(wire, new_wire):
    other = new_wire().open()
    queue = other.declare(exclusive=True)
    wire.write(publish_frames(1, queue, b"before"))
    wire.call(1, spec.Basic.Qos())
    wire.write(FAULTS["channel_not_open"][1], publish_frames(1, queue, b"after"))
    wire.last_words()
    assert other.call(1, spec.Queue.Purge(queue=queue)).message_count == 1


@pytest.mark.parametrize("greeting", [b"GET / HTTP/1.1\r\n\r\n", b"AMQP\0\0\x09\x07",
                                      b"*1\r\n$4\r\nPING\r\n"])
def test_another_protocol_is_told_which_one_this_is(bystander, new_wire, greeting):
    wire = new_wire()
    wire.write(greeting)
    assert read_to_end(wire.socket) == PROTOCOL_HEADER

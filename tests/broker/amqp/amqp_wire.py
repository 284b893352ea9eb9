"""A client that sends whatever frames it is given. pika supplies only the methods' encoding."""
import collections
import contextlib
import socket
import struct

from pika import spec

from harness import PATIENCE_S

PROTOCOL_HEADER = b"AMQP\0\0\x09\x01"
METHOD, HEADER, BODY, HEARTBEAT = 1, 2, 3, 8
FRAME_MAX = 131072
FRAME_OVERHEAD = 8
NO_PROPERTIES = b"\0\0"
PERSISTENT = b"\x10\0\x02"
CAPABILITIES = dict.fromkeys(
    ["authentication_failure_close", "connection.blocked", "consumer_cancel_notify"], True)

Command = collections.namedtuple("Command", "channel method properties body", defaults=[None, None])


def short_string(data):
    return bytes([len(data)]) + data


def long_string(data):
    """Tables and arrays have this form too."""
    return struct.pack(">I", len(data)) + data


def nested_table(depth, kind=b"F"):
    """A table with `depth` levels of tables, or of arrays, in it."""
    name = short_string(b"k") if kind == b"F" else b""
    levels = [kind + struct.pack(">I", below * (len(name) + 5)) for below in reversed(range(depth))]
    return long_string(short_string(b"k") + name.join(levels))


def only_headers(table):
    return b"\x20\0" + table


def frame(kind, channel, payload):
    return struct.pack(">BH", kind, channel) + long_string(payload) + b"\xce"


def raw_method(channel, method_class, arguments):
    return frame(METHOD, channel, struct.pack(">I", method_class.INDEX) + arguments)


def method_frame(channel, method):
    return raw_method(channel, method, b"".join(method.encode()))


def header_frame(channel, size, properties=NO_PROPERTIES):
    return frame(HEADER, channel, struct.pack(">HHQ", spec.Basic.INDEX, 0, size) + properties)


def content_frames(channel, body, properties, frame_max=FRAME_MAX):
    step = frame_max - FRAME_OVERHEAD
    return header_frame(channel, len(body), properties) + b"".join(
        frame(BODY, channel, body[at:at + step]) for at in range(0, len(body), step))


def publish_frames(channel, key, body, properties=NO_PROPERTIES, frame_max=FRAME_MAX, **options):
    return (method_frame(channel, spec.Basic.Publish(routing_key=key, **options)) +
            content_frames(channel, body, properties, frame_max))


class Wire:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.frame_max = FRAME_MAX
        self.heartbeats = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """With no goodbye."""
        self.input.close()
        self.socket.close()

    def write(self, *parts):
        self.socket.sendall(b"".join(parts))

    def send(self, channel, *methods):
        self.write(*(method_frame(channel, method) for method in methods))

    def _read(self, size):
        try:
            data = self.input.read(size)
        except ConnectionResetError as error:
            raise EOFError from error
        if len(data) < size:
            raise EOFError
        return data

    def read_frame(self):
        """Returns the kind, the channel and the payload, or raises EOFError."""
        kind, channel, size = struct.unpack(">BHI", self._read(7))
        assert size + FRAME_OVERHEAD <= self.frame_max, size
        data = self._read(size + 1)
        assert data[-1] == 0xce
        self.heartbeats += kind == HEARTBEAT
        return kind, channel, data[:-1]

    def _next_of_kind(self, wanted):
        while (found := self.read_frame())[0] == HEARTBEAT:
            pass
        assert found[0] == wanted, found
        return found[1:]

    def receive(self):
        """The next method, with its content if it has any."""
        channel, payload = self._next_of_kind(METHOD)
        method = spec.methods[int.from_bytes(payload[:4], "big")]()
        method.decode(payload, 4)
        if not spec.has_content(method.INDEX):
            return Command(channel, method)
        header = self._next_of_kind(HEADER)[1]
        body = bytearray()
        while len(body) < int.from_bytes(header[4:12], "big"):
            body += self._next_of_kind(BODY)[1]
        return Command(channel, method, header[12:], bytes(body))

    def expect(self, method_class):
        command = self.receive()
        assert isinstance(command.method, method_class), command
        return command

    def call(self, channel, method):
        """Returns the reply, which must come next and be no error."""
        self.send(channel, method)
        command = self.receive()
        assert command.channel == channel and command.method.NAME == method.NAME + "Ok", command
        return command.method

    def start(self):
        self.write(PROTOCOL_HEADER)
        return self.expect(spec.Connection.Start).method

    def log_in(self, mechanism="PLAIN", response="\0guest\0guest", capabilities=CAPABILITIES):
        self.start()
        self.send(0, spec.Connection.StartOk({"capabilities": capabilities}, mechanism, response))
        return self.receive().method

    def open(self, channel_max=2047, frame_max=FRAME_MAX, heartbeat=0, **login):
        """Logs in and opens channel 1."""
        assert isinstance(tune := self.log_in(**login), spec.Connection.Tune), tune
        self.frame_max = frame_max
        self.send(0, spec.Connection.TuneOk(min(channel_max, tune.channel_max), frame_max,
                                            heartbeat))
        self.call(0, spec.Connection.Open())
        self.call(1, spec.Channel.Open())
        return self

    def declare(self, **options):
        """A queue with a name of the server's."""
        return self.call(1, spec.Queue.Declare(**options)).queue

    def last_words(self):
        """Reads until the server hangs up. Returns its Connection.Close, if it sent one."""
        close = None
        try:
            while True:
                if isinstance(method := self.receive().method, spec.Connection.Close):
                    close = method
                    self.send(0, spec.Connection.CloseOk())
        except (EOFError, ConnectionError):
            return close


@contextlib.contextmanager
def opened(broker, **options):
    with Wire(broker.amqp_port) as wire:
        yield wire.open(**options)

"""A bare RESP client that keeps every distinction that is on the wire, and a real Redis."""
import contextlib
import socket
import subprocess

from harness import PATIENCE_S, eventually


class Typed(tuple):
    """A value with its type's byte, for those that Python has no type for."""

    def __new__(cls, kind, value):
        return super().__new__(cls, (kind, value))


OK = Typed("+", "OK")
QUEUED = Typed("+", "QUEUED")
NULL_ARRAY = Typed("*", None)


def is_error(reply, text=""):
    return isinstance(reply, Typed) and reply[0] == "-" and text in reply[1]


def encode(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


class Client:
    def __init__(self, connection):
        self.socket = connection
        self.file = connection.makefile("rb")

    def close(self):
        self.file.close()
        self.socket.close()

    def send(self, *words):
        self.socket.sendall(encode(*words))

    def read(self):
        line = self.file.readline()
        assert line.endswith(b"\r\n"), f"the connection ended after {line!r}"
        kind, text = chr(line[0]), line[1:-2].decode("latin-1")
        if kind in "+-_":
            return Typed(kind, text)
        number = int(text)
        if kind == ":":
            return number
        if number < 0:
            return Typed(kind, None)
        if kind in "$=":
            data = self.file.read(number + 2)
            assert data[number:] == b"\r\n"
            return data[:number] if kind == "$" else Typed(kind, data[:number])
        if kind == "%":
            return {self.read(): self.read() for _ in range(number)}
        items = [self.read() for _ in range(number)]
        return items if kind == "*" else Typed(kind, items)

    def __call__(self, *words):
        self.send(*words)
        return self.read()

    def pipeline(self, commands):
        self.socket.sendall(b"".join(encode(*words) for words in commands))
        return [self.read() for _ in commands]

    def await_blocked(self, count):
        eventually(lambda: b"blocked_clients:%d\r" % count in self("INFO", "clients"))


@contextlib.contextmanager
def real_redis(directory):
    """Yields a function that connects to it."""
    path = str(directory / "redis")

    def connect():
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(PATIENCE_S)
        return Client(connection) if connection.connect_ex(path) == 0 else connection.close()

    command = ["redis-server", "--port", "0", "--unixsocket", path, "--save", ""]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(connect).close()
            yield connect
        finally:
            server.kill()

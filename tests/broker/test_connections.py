"""The limits that hold for both protocols. Past one, the other clients go on."""
import resource
import socket
import ssl
import struct

import pytest
import redis

from certificates import SETTINGS, make_certificate
from harness import eventually, read_to_end


def client_of(broker):
    return redis.Redis("127.0.0.1", broker.resp_port, single_connection_client=True)


def answers(broker):
    with broker.connect("resp") as client:
        client.sendall(b"PING\r\n")
        try:
            return client.recv(100) == b"+PONG\r\n"
        except ConnectionResetError:
            return False


def test_one_connection_too_many_is_refused(new_broker):
    broker = new_broker("max_connections = 2").start()
    first, second = client_of(broker), client_of(broker)
    assert first.ping() and second.ping()
    assert b"max number of clients" in read_to_end(broker.connect("resp"))
    assert read_to_end(broker.connect("amqp")) == b""
    assert "max_connections" in broker.log()
    second.connection.disconnect()
    eventually(lambda: answers(broker))
    assert first.ping()


def test_clients_cannot_take_the_descriptors_that_the_log_needs(new_broker):
    broker = new_broker().start(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80)))
    assert "limit on open files" in broker.log()
    client = client_of(broker)
    assert client.ping()
    crowd = [broker.connect("resp") for _ in range(100)]
    assert b"max number of clients" in read_to_end(crowd[-1])
    assert client.xadd("events", {"k": "v"})


@pytest.mark.parametrize("protocol", ["amqp", "resp"])
def test_a_client_that_does_not_log_in_is_closed(new_broker, protocol):
    broker = new_broker("login_timeout = 50ms\nguest = false").start()
    assert read_to_end(broker.connect(protocol)) == b""
    assert "did not log in within 50ms" in broker.log()


def test_a_client_that_does_not_read_is_closed(new_broker):
    broker = new_broker("max_message_size = 512KiB\nmax_unread_output = 1MiB").start()
    request = b"*2\r\n$4\r\nECHO\r\n$100000\r\n" + bytes(100000) + b"\r\n"
    with broker.connect("resp") as deaf, pytest.raises((ConnectionResetError, BrokenPipeError)):
        for _ in range(10000):
            deaf.sendall(request)
    assert "max_unread_output" in broker.log()
    assert answers(broker)


def test_a_client_that_has_finished_writing_still_gets_its_replies(new_broker):
    broker = new_broker().start()
    with broker.connect("resp") as client:
        client.sendall(b"PING\r\n")
        assert client.recv(100) == b"+PONG\r\n"
        value = b"x" * 60000
        client.sendall(b"XADD events * k %s\r\n" % value * 300 + b"XRANGE events - +\r\n")
        client.shutdown(socket.SHUT_WR)
        assert read_to_end(client).count(value) == 300


def test_a_client_that_has_not_logged_in_may_leave_little_unread(new_broker):
    broker = new_broker("guest = false").start()
    with broker.connect("resp") as deaf, pytest.raises((ConnectionResetError, BrokenPipeError)):
        for _ in range(10000):
            deaf.sendall(b"x\n" * 10000)
    assert "more than 64 KiB unread" in broker.log()


@pytest.mark.parametrize("resets", [False, True])
def test_a_client_that_leaves_while_it_is_not_being_read_is_noticed(new_broker, resets):
    broker = new_broker("max_message_size = 1KiB").start()
    other = client_of(broker)
    with broker.connect("resp") as stuck:
        stuck.sendall(b"BLPOP jobs 0\r\n" + b"PING\r\n" * 23000)  # Just over a full input.
        eventually(lambda: any(int(client["qbuf"]) > 129 << 10 for client in other.client_list()))
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
    eventually(lambda: len(other.client_list()) == 1)


def test_the_end_of_tls_is_seen_when_it_comes_with_the_last_request(new_broker):
    broker = new_broker(SETTINGS)
    trust = make_certificate(broker.directory)
    broker.start("--amqp=off", "--resp=tls:127.0.0.1:0")
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = trust.wrap_bio(incoming, outgoing, server_hostname="127.0.0.1")
    with broker.connect("resp") as client:
        while tls.version() is None:
            try:
                tls.do_handshake()
            except ssl.SSLWantReadError:
                client.sendall(outgoing.read())
                incoming.write(client.recv(1 << 16))
        tls.write(b"PING\r\n")
        with pytest.raises(ssl.SSLWantReadError):
            tls.unwrap()
        client.sendall(outgoing.read())
        incoming.write(read_to_end(client))
    assert tls.read() == b"+PONG\r\n"


def test_others_are_served_in_the_middle_of_a_slow_pipeline(new_broker):
    broker = new_broker().start()
    broker.cli("create", "long", "--memory")
    broker.cli("put", "long", "--lines", input=b"x\n" * 50000)
    other = client_of(broker)
    with broker.connect("resp") as slow:
        with broker.stopped():
            slow.sendall(b"RPUSH begun x\r\n" + b"LRANGE long -1 -1\r\n" * 3000 +
                         b"RPUSH ended x\r\n")
        assert other.blpop("begun") and not other.exists("ended")

"""The command line, the configuration file, and stopping."""
import socket
import subprocess

import pika
import pytest
import redis

from certificates import SETTINGS, make_certificate
from harness import BIN, PATIENCE_S

ANY_PORTS = ["--amqp=127.0.0.1:0", "--resp=127.0.0.1:0"]


def refusal(broker, *arguments, status=1):
    done = subprocess.run(broker.command(*(arguments or ANY_PORTS)), capture_output=True, text=True,
                          timeout=PATIENCE_S)
    assert (done.returncode, done.stdout) == (status, "")
    return done.stderr


def test_it_prints_its_store_and_addresses(new_broker):
    broker = new_broker().start()
    assert broker.announcement.splitlines() == [f"store  {broker.store} (vhost /)",
                                                f"amqp   127.0.0.1:{broker.amqp_port}",
                                                f"resp   127.0.0.1:{broker.resp_port}",
                                                f"http   127.0.0.1:{broker.http_port}"]


def test_a_listener_can_be_off_but_not_all(new_broker):
    broker = new_broker("amqp = off\nresp = off")
    assert "every listener is off" in refusal(broker, "--amqp=off")
    broker.start("--resp=127.0.0.1:0")
    assert "amqp" not in broker.announcement
    assert redis.Redis("127.0.0.1", broker.resp_port).ping()


def test_a_busy_port_names_its_flag(new_broker):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        error = refusal(new_broker(), "--amqp=127.0.0.1:0", f"--resp={address}")
    assert f"cannot listen on {address}: Address already in use" in error and "--resp" in error


@pytest.mark.parametrize("address, cause", [
    ("5672", "give HOST:PORT"), ("127.0.0.1:65536", "a port is a number"),
    ("127.0.0.1:", "a port is a number"), ("::1:5672", "goes in brackets"),
    ("ssl:127.0.0.1:0", "the only prefixes"), ("tls:127.0.0.1:0", "needs TLS")])
def test_a_bad_address_is_explained(new_broker, address, cause):
    assert cause in refusal(new_broker(), f"--amqp={address}", "--resp=off")


@pytest.mark.parametrize("arguments", [["--bogus"], ["serve"], ["--read=x"], ["add-user"]])
def test_a_bad_command_line_points_to_the_help(new_broker, arguments):
    assert "--help" in refusal(new_broker(), *arguments, status=2)


def test_help_and_version():
    assert b"--amqp" in subprocess.check_output([BIN / "ringlane-broker", "--help"])
    assert subprocess.check_output([BIN / "ringlane-broker", "--version"]).split()[1:] == \
        subprocess.check_output([BIN / "ringlane", "--version"]).split()[1:]


PREAMBLE = "# one\n// two\n/* three\n four */\nmax_channels = 5 # five\n"


@pytest.mark.parametrize("line, cause", [
    ("bogus = 1", "no such option 'bogus'"),
    ("max_connections = 0", "from 1"),
    ("max_message_size = 2GiB", "from 1KiB to 1GiB"),
    ("login_timeout = 5", "login_timeout is '5'"),
    ("guest = perhaps", "guest"),
    ("amqp = {'127.0.0.1:0', nowhere}", "give HOST:PORT"),
    ("user ann { read = '*' }", "has no password_hash"),
    ("user ann { password_hash = hunter2 }", "not an Argon2 hash"),
    ("vhost '/' { memory_streams = {cache*} }", "a * must be in quotes"),
    ("/* guest = false", "a comment that is closed"),
    ("vhost other { }", "has no store"),
    ("vhost '/' { } vhost b { store = b database = 0 }", "are both database 0"),
    ("vhost '/' { } vhost '/' { }", "duplicate"),
])
def test_a_fault_in_the_file_names_its_line(new_broker, line, cause):
    error = refusal(new_broker(PREAMBLE + line + "\n"))
    assert "broker.conf:6: " in error and cause in error and "hunter2" not in error


@pytest.mark.parametrize("text, cause", [
    ("# A line that ends as on an old Mac\rcertificate = a", "both certificate and private_key"),
    ("certificate = a", "both certificate and private_key"),
    ("max_unread_output = 2MiB", "twice max_message_size"),
    ("vhost other { store = other }", "--store is for the vhost '/'"),
    (SETTINGS, "cert.pem: No such file")])
def test_settings_that_do_not_go_together(new_broker, text, cause):
    assert cause in refusal(new_broker(text))


def test_a_key_must_be_the_certificates(new_broker):
    broker = new_broker(SETTINGS)
    make_certificate(broker.directory)
    old_key = (broker.directory / "key.pem").read_text()
    make_certificate(broker.directory)
    (broker.directory / "key.pem").write_text(old_key)
    assert "key.pem: key values mismatch" in refusal(broker)


def test_a_file_as_people_save_it(new_broker):
    text = ("vhost '/' {}\nvhost \"a#b\" { # Billing\n\tstore = 'b//c'\n\tdatabase = 3\n"
            "\tmemory_streams = {'x', # Lossy\n 'y'}\n}")
    broker = new_broker()
    (broker.directory / "b").mkdir()
    broker.config.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert f"{broker.directory}/b/c (vhost a#b)" in broker.start().announcement
    broker.stop()
    broker.config.write_bytes(text.encode("utf-16"))
    assert "UTF-16" in refusal(broker)
    broker.config.unlink()
    assert "broker.conf: No such file" in refusal(broker)


def test_sigterm_tells_clients_and_gives_back_their_messages(new_broker):
    broker = new_broker().start()
    broker.cli("put", "jobs", "hello")
    connection = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", broker.amqp_port))
    assert connection.channel().basic_get("jobs")[2] == b"hello"
    broker.process.terminate()
    with pytest.raises(pika.exceptions.ConnectionClosedByBroker) as closed:
        connection.sleep(PATIENCE_S)
    assert closed.value.reply_code == 320
    assert broker.process.wait(PATIENCE_S) == 0
    assert broker.cli("take", "jobs") == b"hello\n"
    broker.stop()

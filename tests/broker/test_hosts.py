"""Two hosts, each a network namespace of the test's own, joined by a cable."""
import os
import subprocess
import sys

import pytest

from certificates import SETTINGS, make_certificate
from harness import PATIENCE_S
from namespaces import host, on

SERVER = "10.77.0.1"


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)


@pytest.fixture(scope="module")
def hosts():
    with host() as server, host() as client:
        for pid, command in [(server, f"link add cable type veth peer cable netns {client}"),
                             (server, f"address add {SERVER}/24 dev cable"),
                             (client, "address add 10.77.0.2/24 dev cable"),
                             (server, "link set cable up"), (client, "link set cable up")]:
            subprocess.run([*on(pid), "ip", *command.split()], check=True)
        yield on(server), on(client)


def test_by_default_it_listens_on_loopback_alone(new_broker, hosts):
    server, client = hosts
    broker = new_broker().start(f"--config={os.devnull}", prefix=server)
    sockets = run(*server, "ss", "-Hltn").stdout.splitlines()
    addresses = ["127.0.0.1", "[::1]"] if "::1" in run(*server, "ip", "a").stdout else ["127.0.0.1"]
    assert sorted(line.split()[3] for line in sockets) == \
        [f"{address}:{port}" for address in addresses for port in (5672, 6379)]
    for address in addresses:
        assert run(*server, "redis-cli", "-h", address.strip("[]"), "xlen", "a").stdout == "0\n"
    assert "refused" in run(*client, "redis-cli", "-h", SERVER, "ping").stderr
    broker.stop()


def test_another_address_needs_users_and_tls_or_a_wish_for_plain_text(new_broker, hosts):
    server, client = hosts
    broker = new_broker("guest = true")
    for address in (f"{SERVER}:6379", "0.0.0.0:6379", "plain:0.0.0.0:6379"):
        assert "needs users" in run(*server, *broker.command(f"--resp={address}")).stderr
    broker.add_user("ann", "secret")
    assert "needs TLS" in run(*server, *broker.command("--resp=0.0.0.0:6379")).stderr

    broker.start("--resp=plain:0.0.0.0:6379", prefix=server)
    command = [*client, "redis-cli", "-h", SERVER]
    assert "NOAUTH" in run(*command, "xlen", "a").stdout
    assert run(*command, "--user", "ann", "--pass", "secret", "xlen", "a").stdout == "0\n"


REMOTE_WORKER = f"""
import pika, ssl, sys
channel = pika.BlockingConnection(pika.ConnectionParameters(
    "{SERVER}", 5671, credentials=pika.PlainCredentials("ann", "secret"),
    ssl_options=pika.SSLOptions(ssl.create_default_context(cafile=sys.argv[1]), "{SERVER}"),
)).channel()
channel.confirm_delivery()
method, properties, body = next(channel.consume("jobs"))
channel.basic_publish("", "done", body.upper(), properties, mandatory=True)
channel.basic_ack(method.delivery_tag)
channel.connection.close()
"""


def test_a_message_goes_to_another_host_and_back_over_tls(new_broker, hosts):
    server, client = hosts
    broker = new_broker(SETTINGS)
    broker.add_user("ann", "secret")
    make_certificate(broker.directory, SERVER)
    broker.start(f"--amqp={SERVER}:5671", f"--resp={SERVER}:6380", prefix=server)
    broker.cli("create", "done")
    broker.cli("put", "jobs", "hello", "--priority", "7", "--header", "from=here")

    certificate = broker.directory / "cert.pem"
    worker = run(*client, sys.executable, "-c", REMOTE_WORKER, certificate)
    assert worker.returncode == 0, worker.stderr
    message = broker.cli_json("take", "done")
    assert (message["body"], message["priority"]) == ("HELLO", 7)
    assert "here" in str(message["headers"])
    assert broker.cli_json("stat", "jobs")["total_acked"] == 1

    run(*client, "redis-cli", "-h", SERVER, "-p", "6380", "--tls", "--cacert", certificate,
        "--user", "ann", "--pass", "secret", "rpush", "jobs", "again")
    assert broker.cli("take", "jobs") == b"again\n"

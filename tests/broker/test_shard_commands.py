"""ringlane shards, against three real brokers of which one has TLS."""
import json
import os
import subprocess
import uuid

import pytest

import certificates
from harness import BIN, free_port


class Shards:
    """The link 'jobs' to the shards a, b and c, for a queue that is new."""

    def __init__(self, brokers, directory):
        self.brokers = brokers
        self.queue = f"../a b?{uuid.uuid4()}"
        self.config = directory / "link.conf"
        self.authority = brokers["c"].directory / "cert.pem"
        self.addresses = {"a": f"127.0.0.1:{brokers['a'].http_port}",
                          "b": f"localhost:{brokers['b'].http_port}",
                          "c": f"tls:127.0.0.1:{brokers['c'].http_port}"}
        for broker in brokers.values():
            broker.cli("create", self.queue, "--memory")

    def put(self, shard, body, *options):
        return self.brokers[shard].cli("put", self.queue, *options, input=body)

    def run(self, verb, *arguments, status=0, **environment):
        targets = "".join(f"target '{name}' {{ amqp = '127.0.0.1:1' http = '{address}' }}\n"
                          for name, address in self.addresses.items())
        self.config.write_text(f"link 'jobs' {{ push = '{self.queue}' user = 'guest' "
                               f"password = 'guest' ca_certificate = '{self.authority}'\n"
                               f"{targets} }}")
        done = subprocess.run([BIN / "ringlane", "shards", verb, "jobs", "--config", self.config,
                               *arguments], capture_output=True, env=os.environ | environment)
        self.errors = done.stderr.decode()
        assert done.returncode == status, self.errors
        return done.stdout

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options))

    def ids(self, *options):
        return [message["id"] for message in self.json("browse", *options)["messages"]]


@pytest.fixture(scope="module")
def brokers(new_shared_broker):
    secure = new_shared_broker(certificates.SETTINGS)
    certificates.make_certificate(secure.directory)
    return {"a": new_shared_broker().start(), "b": new_shared_broker().start(),
            "c": secure.start("--amqp=off", "--resp=off", "--http=tls:127.0.0.1:0")}


@pytest.fixture
def shards(brokers, tmp_path):
    shards = Shards(brokers, tmp_path)
    for name in brokers:
        shards.put(name, name.encode() + b"\xff\x1b")
    return shards


def test_totals_add_the_shards_up(shards):
    shards.put("b", b"later", "--delay", "1h")
    result = shards.json("stat")
    assert [(row["shard"], row["delayed"]) for row in result["shards"]] == [
        ("a", 0), ("b", 1), ("c", 0)]
    assert (result["totals"]["ready"], result["totals"]["total_put"]) == (3, 4)
    assert result["totals"]["oldest_age_ns"] == max(r["oldest_age_ns"] for r in result["shards"])
    assert shards.run("stat").splitlines()[-1].split()[:4] == [b"3", b"0", b"1", b"0"]


def test_an_id_reaches_only_its_own_shard(shards):
    a, b, c = shards.ids()
    assert shards.run("peek", c, "--raw") == b"c\xff\x1b"
    assert shards.json("peek", b)["id"] == b
    assert rb"a\xff\x1b" in shards.run("browse")
    assert shards.run("delete", b) == b"deleted 1\n"
    assert shards.ids() == [a, c]
    assert shards.run("delete", b, c, status=3) == b"deleted 1\n"
    assert "shard 'b'" in shards.errors


def test_kick_takes_ids_or_more_than_one_call_can(shards):
    shards.put("a", b"x\n" * 10_002, "--lines", "--delay", "1h")
    shards.put("c", b"x", "--delay", "1h")
    page = shards.json("browse", "--state", "delayed", "-n", "1")
    assert page["more"] == ["a"]
    assert shards.json("kick", page["messages"][0]["id"])["kicked"] == 1
    assert shards.json("kick", "--all")["kicked"] == 0
    assert shards.json("kick", "--all", "--state", "delayed")["kicked"] == 10_002


def test_a_shard_that_is_down_is_named_and_the_others_count(shards):
    ids = shards.ids()
    shards.addresses["a"] = f"127.0.0.1:{free_port()}"
    result = shards.json("stat", status=1)
    assert result["totals"]["ready"] == 2
    assert [fault["shard"] for fault in result["faults"]] == ["a"]
    assert shards.run("delete", *ids, status=1) == b"deleted 2\n"
    assert "shard 'a': cannot connect" in shards.errors


def test_a_shard_that_hangs_is_given_up(shards):
    with shards.brokers["a"].stopped():
        shards.run("stat", "--timeout", "50ms", status=1)
    assert "shard 'a': no reply in time" in shards.errors


def test_a_certificate_must_be_trusted_and_name_the_host(shards, tmp_path):
    address = shards.addresses["c"]
    shards.addresses["c"] = address.replace("127.0.0.1", "localhost")
    assert shards.json("stat", status=1)["totals"]["ready"] == 2
    assert "shard 'c': TLS failed" in shards.errors and "mismatch" in shards.errors

    shards.addresses["c"] = address
    certificates.make_certificate(tmp_path)
    shards.authority = tmp_path / "cert.pem"
    shards.run("stat", status=1)
    assert "shard 'c': TLS failed" in shards.errors


def test_another_user_or_queue_can_be_named(shards):
    shards.run("stat", "--user", "nobody", status=1, RINGLANE_PASSWORD="wrong")
    assert shards.errors.count("HTTP 401") == 3
    shards.run("stat", "--queue", "absent", status=3)


def test_a_bad_command_line_changes_nothing(shards):
    ids = shards.ids()
    for words in (["delete", ids[0], "17"], ["delete", ids[0], "d:17"], ["delete", "--all"],
                  ["kick"], ["kick", "--all", ids[0]], ["browse", "--state", "lost"], ["purge"]):
        assert shards.run(*words, status=2) == b""
    assert shards.ids() == ids

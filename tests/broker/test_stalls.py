"""A disk that stops in the middle of a sync holds up only those who wait for it."""
import contextlib
import select
import subprocess
from pathlib import Path

import pytest
import redis

from harness import eventually


@contextlib.contextmanager
def stalled_syncs(broker):
    """Yields a function that says whether one of the broker's threads is stuck in a sync."""
    trace = broker.directory / "trace"
    threads = Path(f"/proc/{broker.process.pid}/task")
    with subprocess.Popen(["strace", "-qq", "-f", "-o", trace, "-p", str(broker.process.pid), "-e",
                           "trace=fdatasync", "-e", "inject=fdatasync:delay_enter=600s"]) as tracer:
        try:
            eventually(lambda: tracer.poll() is not None or all(
                f"TracerPid:\t{tracer.pid}\n" in status.read_text()
                for status in threads.glob("*/status")))
            if tracer.returncode is not None:
                pytest.skip("there is no right to trace the broker")
            yield lambda: "fdatasync" in trace.read_text()
        finally:
            tracer.kill()


def test_others_are_served_and_the_reply_waits(new_broker):
    broker = new_broker("vhost '/' { memory_streams = 'quick' }").start()
    other = redis.Redis("127.0.0.1", broker.resp_port, socket_timeout=20)
    other.xadd("quick", {"k": "v"})
    for stall in range(3):  # So that each thread has its turn at being relieved.
        for _ in range(20):
            other.xadd("events", {"k": "v"})
        with broker.connect("resp") as writer:
            with stalled_syncs(broker) as is_stuck:
                writer.sendall(b"XADD events * k v\r\n")
                eventually(is_stuck)
                # Meanwhile a sweep finds the log behind, and must leave that to another thread.
                assert other.xread({"quick": "$"}, block=400) == []
                other.xadd("quick", {"k": "v"})
                assert other.xlen("quick") == stall + 2
                assert select.select([writer], [], [], 0)[0] == []
            assert writer.recv(100).startswith(b"$")
    broker.cut_the_power()
    assert broker.cli_json("stat", "events")["entries"] == 63

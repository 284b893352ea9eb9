"""A session with a Celery worker: results, a chain, a retry, a countdown and remote control."""
import subprocess
import sys
import time
from pathlib import Path

import kombu.pools
import pytest

from celery_tasks import add, app, fail, now, succeed_at_the_third_try
from harness import PATIENCE_S


def test_a_worker_runs_tasks(port):
    app.conf.broker_url = f"amqp://127.0.0.1:{port}//"
    # Mingling is a fixed wait of a second for other workers.
    worker = subprocess.Popen(
        [sys.executable, "-B", "-m", "celery", "--app=celery_tasks", "--broker",
         app.conf.broker_url, "worker", "--concurrency=1", "--without-mingle", "--task-events",
         "--hostname=worker@localhost"], cwd=Path(__file__).parent)
    try:
        for number in range(10):
            assert add.apply_async((number, 1), priority=number).get(3 * PATIENCE_S) == number + 1
        assert (add.s(1, 2) | add.s(3)).delay().get(PATIENCE_S) == 6
        assert succeed_at_the_third_try.delay().get(PATIENCE_S) == 2
        with pytest.raises(ValueError, match="as planned"):
            fail.delay().get(PATIENCE_S)
        due = time.time() + 0.2
        assert now.apply_async(countdown=0.2).get(PATIENCE_S) >= due - 0.01

        assert app.control.ping(["worker@localhost"], PATIENCE_S) == [
            {"worker@localhost": {"ok": "pong"}}]
        app.control.shutdown()
        assert worker.wait(PATIENCE_S) == 0
    finally:
        worker.terminate()
        worker.wait()
        app.backend.result_consumer.stop()
        kombu.pools.reset()

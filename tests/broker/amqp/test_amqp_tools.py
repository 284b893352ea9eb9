"""A session with the commands that come with librabbitmq."""
import subprocess

from harness import PATIENCE_S
from pika_steps import new_name


def test_declare_publish_get_consume_and_delete(port):
    def run(tool, *arguments, input=""):
        done = subprocess.run([f"amqp-{tool}", f"--url=amqp://127.0.0.1:{port}", *arguments],
                              input=input, text=True, capture_output=True, timeout=PATIENCE_S)
        return done.returncode, done.stdout or done.stderr

    queue, large = new_name(), "x" * 300000
    assert run("declare-queue", "--durable", "-q", queue) == (0, queue + "\n")
    assert run("get", "-q", queue) == (2, "")
    assert run("publish", "-r", queue, "--persistent", "-H", "to: ann", input=large) == (0, "")
    assert run("publish", "-r", queue, "--line-buffered", input="a\nb\nc\n") == (0, "")
    assert run("get", "-q", queue) == (0, large)
    assert run("consume", "-q", queue, "--count=2", "--prefetch-count=1", "cat") == (0, "a\nb\n")
    assert run("delete-queue", "-q", queue) == (0, "1\n")
    code, message = run("get", "-q", queue)
    assert code == 1 and f"404, message: NOT_FOUND - no queue '{queue}'" in message

"""A RabbitMQ node for tests to compare with. It is on loopback alone and reads no system file."""
import contextlib
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from harness import free_port

NODE_NAME = "reference@localhost"
START_S = 120


def environment(port, epmd_port):
    """Paths are relative to the node's directory."""
    return {
        "PATH": "/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "HOME": ".",
        "RABBITMQ_CONF_ENV_FILE": "none",
        "RABBITMQ_CONFIG_FILE": "none",
        "RABBITMQ_ADVANCED_CONFIG_FILE": "none.config",
        "RABBITMQ_ENABLED_PLUGINS_FILE": "plugins",
        "RABBITMQ_MNESIA_BASE": "data",
        "RABBITMQ_LOG_BASE": "log",
        "RABBITMQ_NODENAME": NODE_NAME,
        "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
        "RABBITMQ_NODE_PORT": str(port),
        # With this the script execs Erlang, so the pid is the node's.
        "RABBITMQ_ALLOW_INPUT": "1",
        # Named from the start, it takes a free port and does not probe one on every interface.
        "RABBITMQ_SERVER_START_ARGS": f"-sname {NODE_NAME}",
        # One scheduler, which sleeps when it has no work.
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": str(epmd_port),
        "ERL_AFLAGS": "-noinput -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
    }


@contextlib.contextmanager
def listening(command, port, directory, variables):
    """Runs a server until the block ends or this process does."""
    output = Path(directory, f"{port}.txt")
    with output.open("wb") as file:
        server = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], cwd=directory,
                                  env=variables, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + START_S
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert server.poll() is None and time.monotonic() < deadline, output.read_text()
            time.sleep(0.05)
        yield
    finally:
        server.kill()
        server.wait()


@contextlib.contextmanager
def node():
    """Gives the node's AMQP port. $RABBITMQ_PORT names one that is running on 127.0.0.1."""
    if "RABBITMQ_PORT" in os.environ:
        yield int(os.environ["RABBITMQ_PORT"])
        return
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="rabbitmq-"))
        # Erlang would start an epmd that outlives it, on every interface.
        epmd_port = free_port()
        stack.enter_context(listening(["epmd", "-address", "127.0.0.1", "-port", str(epmd_port)],
                                      epmd_port, directory, None))
        port = free_port()
        stack.enter_context(listening(["/usr/lib/rabbitmq/bin/rabbitmq-server"], port, directory,
                                      environment(port, epmd_port)))
        yield port

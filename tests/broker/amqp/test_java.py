"""Runs Session.java."""
import subprocess
from pathlib import Path

JARS = [f"/usr/share/java/{name}.jar" for name in ("amqp-client", "slf4j-api", "slf4j-nop")]


def test_a_session_with_the_java_client(port):
    output = subprocess.check_output(
        ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp",
         ":".join(JARS), Path(__file__).with_name("Session.java"), str(port)], text=True,
        timeout=120)
    assert output.splitlines() == ["headers kept true", "consumed 0 to 499", "cancelled",
                                   "returned NO_ROUTE", "committed", "closed 404"]

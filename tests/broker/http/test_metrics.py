"""/metrics has every virtual host and link, as far as the user may see them."""
import re
import subprocess
from pathlib import Path

from harness import eventually
from http_client import Client

DOCS = Path(__file__).parents[3] / "docs"


def scrape(broker, user=None):
    page = Client(broker, user).send("GET /metrics")[2]
    subprocess.run(["promtool", "check", "metrics"], input=page, check=True)
    return page.decode()


def test_each_host_and_link_is_shown_to_those_who_may_see_it(new_broker):
    far = new_broker()
    far.cli("create", "jobs")
    far.start()
    broker = new_broker(f"""
        guest = true
        vhost '/' {{}}
        vhost other {{ store = 'other' }}
        link out {{ push = 'jobs' target far {{ amqp = '127.0.0.1:{far.amqp_port}' }} }}
        """)
    broker.add_user("shop", "secret", "--vhost=/", "--read=shop*")
    broker.cli("put", "jobs", "x")
    broker.cli("create", "shop", "--dead-letter", "private")
    broker.cli("put", "jobs", "x", store=broker.directory / "other")
    api = Client(broker.start())
    eventually(lambda: api("GET /links")["links"][0]["total_forwarded"])

    page = scrape(broker)
    link = 'vhost="/",link="out",target="far"'
    assert {'ringlane_queue_messages{vhost="/",queue="jobs",state="ready"} 0',
            'ringlane_queue_messages{vhost="other",queue="jobs",state="ready"} 1',
            'ringlane_store_up{vhost="other"} 1',
            f'ringlane_link_state{{{link},state="up"}} 1',
            f"ringlane_link_forwarded_total{{{link}}} 1"} <= set(page.splitlines())
    manual = (DOCS / "monitoring.md").read_text()
    assert [name for name in re.findall(r"^# TYPE ringlane_(\w+)", page, re.M)
            if f"`{name}`" not in manual] == []

    page = scrape(broker, "shop")
    assert set(re.findall(r'(?:vhost|queue|link)="(.*?)"', page)) == {"/", "shop"}

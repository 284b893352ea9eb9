"""Users' rights, which are RabbitMQ's for each method, and virtual hosts."""
import pika
import pytest

from pika_steps import (Consumer, connect, declare, drain, exists, get, publish, ready, refused,
                        round_trip)

CONFIG = """
guest = true
vhost "/" {}
vhost "other" { store = "other" }
"""
LETTERS = {"read": "r", "write": "w", "configure": "c"}
NAMES = ["rwc", "wc", "rc", "rw", "r", "w", "c", "-"]


@pytest.fixture(scope="module")
def broker(new_shared_broker):
    """Ann has each right to the names in which its letter follows a dot."""
    broker = new_shared_broker(CONFIG)
    broker.add_user("ann", "secret", "--vhost=/",
                    *(f"--{right}=*.*{letter}*" for right, letter in LETTERS.items()))
    return broker.start()


@pytest.fixture
def anns(broker, channel):
    """A channel of Ann's. Each of the names has a queue and an exchange."""
    for name in NAMES:
        channel.queue_declare("a." + name)
        channel.exchange_declare("a." + name)
    with connect(broker.amqp_port, "ann", "secret") as connection:
        yield connection.channel()


def denied(kind, name, channel=None):
    return refused(403, f"ACCESS_REFUSED - access to {kind} '{name}' in vhost '/' refused for user "
                   "'ann'", channel)


ALL = "a.rwc"
METHODS = {
    "queue.declare": ("c", "queue", lambda ch, name: ch.queue_declare(name)),
    "queue.delete": ("c", "queue", lambda ch, name: ch.queue_delete(name)),
    "queue.purge": ("r", "queue", lambda ch, name: ch.queue_purge(name)),
    "queue.bind to": ("w", "queue", lambda ch, name: ch.queue_bind(name, ALL)),
    "queue.bind from": ("r", "exchange", lambda ch, name: ch.queue_bind(ALL, name)),
    "queue.unbind to": ("w", "queue", lambda ch, name: ch.queue_unbind(name, ALL)),
    "queue.unbind from": ("r", "exchange", lambda ch, name: ch.queue_unbind(ALL, name)),
    "exchange.declare": ("c", "exchange", lambda ch, name: ch.exchange_declare(name)),
    "exchange.delete": ("c", "exchange", lambda ch, name: ch.exchange_delete(name)),
    "exchange.bind to": ("w", "exchange", lambda ch, name: ch.exchange_bind(name, ALL)),
    "exchange.bind from": ("r", "exchange", lambda ch, name: ch.exchange_bind(ALL, name)),
    "exchange.unbind to": ("w", "exchange", lambda ch, name: ch.exchange_unbind(name, ALL)),
    "exchange.unbind from": ("r", "exchange", lambda ch, name: ch.exchange_unbind(ALL, name)),
    "basic.publish": ("w", "exchange", lambda ch, name: publish(ch, "k", "", exchange=name)),
    "basic.get": ("r", "queue", lambda ch, name: ch.basic_get(name)),
    "basic.consume": ("r", "queue", Consumer),
    "dead-letter exchange": ("w", "exchange", lambda ch, name: ch.queue_declare(
        "dead.rc", arguments={"x-dead-letter-exchange": name})),
    "dead-lettered queue": ("r", "queue", lambda ch, name: ch.queue_declare(
        f"dead{name}c", arguments={"x-dead-letter-exchange": ALL})),
    "alternate exchange": ("w", "exchange", lambda ch, name: ch.exchange_declare(
        "spill.rc", arguments={"alternate-exchange": name})),
}


@pytest.mark.parametrize("method", METHODS)
def test_each_method_needs_its_right_and_no_other(anns, method):
    letter, kind, use = METHODS[method]
    without = ALL.replace(letter, "")
    with denied(kind, f"dead{without}c" if method == "dead-lettered queue" else without, anns):
        use(anns, without)
    anns = anns.connection.channel()
    use(anns, "a." + letter)
    round_trip(anns)


def test_a_passive_declare_needs_no_right(anns):
    assert ready(anns, "a.-") == 0
    anns.exchange_declare("a.-", passive=True)


def test_the_default_exchange_has_a_name_for_rights(anns, channel):
    with denied("exchange", "amq.default", anns):
        publish(anns, ALL, "refused")
    assert drain(channel, ALL) == []


def test_user_id_must_be_the_users(anns, channel):
    channel.queue_bind(queue := declare(channel), ALL, "signed")
    publish(anns, "signed", "", exchange=ALL, user_id="ann")
    assert get(channel, queue).properties.user_id == "ann"
    with refused(406, "PRECONDITION_FAILED - user_id property set to 'guest' but authenticated "
                 "user was 'ann'", anns):
        publish(anns, "signed", "", exchange=ALL, user_id="guest")


def test_a_user_needs_the_password_and_the_virtual_host(broker):
    with pytest.raises(pika.exceptions.ProbableAuthenticationError, match=r"\(403\)"):
        connect(broker.amqp_port, "ann", "guest")
    with pytest.raises(pika.exceptions.ProbableAccessDeniedError,
                       match=r"\(530\) .NOT_ALLOWED - access to vhost 'other' refused for user"):
        connect(broker.amqp_port, "ann", "secret", virtual_host="other")


def test_each_virtual_host_has_its_own_store(broker, connect, channel):
    other = connect(virtual_host="other").channel()
    other.exchange_declare("only there")
    assert not exists(channel.connection, exchange="only there")
    for host, body in (channel, "here"), (other, "there"):
        host.queue_declare("same name", durable=True)
        host.queue_bind("same name", "amq.fanout")
        host.confirm_delivery()
        publish(host, "", body, exchange="amq.fanout")
    assert broker.cli("take", "same name", "--all") == b"here\n"
    assert broker.cli("take", "same name", "--all", store=broker.directory / "other") == b"there\n"
    with refused(404, "NOT_FOUND - no queue 'missing' in vhost 'other'"):
        ready(other, "missing")

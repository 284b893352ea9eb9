"""A session with py-amqp, which logs in with AMQPLAIN."""
import amqp
import pytest

from harness import PATIENCE_S
from pika_steps import new_name


def test_a_request_is_retried_and_answered(port):
    exchange, requests = new_name(), new_name()
    with amqp.Connection(f"127.0.0.1:{port}", login_method="AMQPLAIN", confirm_publish=True,
                         heartbeat=30) as connection:
        client, server = connection.channel(), connection.channel()
        server.exchange_declare(exchange, "topic", durable=True, auto_delete=False)
        server.queue_declare(requests, durable=True, auto_delete=False)
        server.queue_bind(requests, exchange, "sum.*")
        server.basic_qos(0, 1, False)
        answers = client.queue_declare(exclusive=True).queue
        received = []
        server.basic_consume(requests, callback=received.append)
        client.basic_consume(answers, no_ack=True, callback=received.append)

        def receive():
            while not received:
                connection.drain_events(PATIENCE_S)
            return received.pop()

        headers = {"terms": [1, 2.5, 1 << 40], "exact": False, "units": {"name": "kg"}}
        client.basic_publish(amqp.Message("äöü", application_headers=headers, delivery_mode=2,
                                          reply_to=answers, correlation_id="7"),
                             exchange, "sum.all")
        server.basic_reject(receive().delivery_tag, requeue=True)
        request = receive()
        assert (request.body, request.headers) == ("äöü", headers)
        assert request.delivery_info["redelivered"]
        server.basic_publish(amqp.Message("done", correlation_id=request.correlation_id),
                             routing_key=request.reply_to)
        server.basic_ack(request.delivery_tag)
        answer = receive()
        assert (answer.body, answer.correlation_id) == ("done", "7")

        with pytest.raises(amqp.NotFound):
            client.queue_declare("missing", passive=True)
        assert client.queue_declare(requests, passive=True)[1:] == (0, 1)

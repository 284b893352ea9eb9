"""A publisher that numbers its messages and records the broker's word on each."""
from pika import spec

from amqp_wire import PERSISTENT, publish_frames


def body_of(number, size):
    return b"%*d" % (size, number)


class Publisher:
    """A message's number is its delivery tag, plus `first`."""

    def __init__(self, wire, key, sizes, first=0, exchange=""):
        self.wire, self.key, self.sizes, self.exchange = wire, key, sizes, exchange
        self.first = self.last = first
        self.waiting, self.confirmed, self.refused = set(), set(), set()
        wire.call(1, spec.Confirm.Select())

    def body(self, number):
        return body_of(number, self.sizes[number % len(self.sizes)])

    def publish(self, count):
        numbers = range(self.last + 1, self.last + 1 + count)
        self.last += count
        self.waiting.update(numbers)
        self.wire.write(*(publish_frames(1, self.key, self.body(number), PERSISTENT,
                                         exchange=self.exchange) for number in numbers))

    def hear(self):
        """Returns the next method, having recorded it if it is a confirm."""
        method = self.wire.receive().method
        if isinstance(method, (spec.Basic.Ack, spec.Basic.Nack)):
            number = self.first + method.delivery_tag
            assert number in self.waiting, method
            numbers = {n for n in self.waiting if n <= number} if method.multiple else {number}
            self.waiting -= numbers
            (self.confirmed if isinstance(method, spec.Basic.Ack) else self.refused).update(numbers)
        return method

    def hear_all(self):
        while self.waiting:
            assert isinstance(method := self.hear(), (spec.Basic.Ack, spec.Basic.Nack)), method

    def audit(self, broker, queue):
        """Empties the queue, and returns its numbers, whose messages must be whole."""
        bodies = broker.cli("take", queue, "--all", check=False).splitlines()
        numbers = [int(body) for body in bodies]
        assert all(body == self.body(number) for body, number in zip(bodies, numbers))
        assert len(set(numbers)) == len(numbers)
        return numbers

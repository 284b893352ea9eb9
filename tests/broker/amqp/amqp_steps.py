"""
Seeded steps for the differential test.

RabbitMQ gives no order to what different queues do. So each queue has a channel of its own for
deliveries, and at most one consumer. Queues are in pairs that dead-letter to each other, and no
step reaches a queue both directly and by way of the other: one publisher serves the first of each
pair and the exchanges, which only those are bound to. The second of a pair has its own publisher,
and dead-letters only what is rejected.
"""
import random
import struct

from pika import spec

from amqp_wire import content_frames, long_string, short_string

QUEUES = 4
PUBLISHERS = [QUEUES + 1, QUEUES + 2]
TOPOLOGY = QUEUES + 3
LONG_MS = 600000
KEYS = ["", "a", "b", "a.b", "a.b.c"]
PATTERNS = KEYS + ["#", "*", "a.*", "a.#", "#.c"]
FIELD_VALUES = [
    b"t\1", b"t\0", b"b\xff", b"B\xff", b"s\xff\xfe", b"u\xff\xfe", b"I\0\0\0\1", b"I\x80\0\0\0",
    b"i\xff\xff\xff\xff", b"l" + struct.pack(">q", 1), b"l" + struct.pack(">q", -1 << 63),
    b"f" + struct.pack(">f", 0.1), b"d" + struct.pack(">d", 1), b"D\2\0\0\0\x7d", b"V",
    b"T" + struct.pack(">Q", 1700000000), b"S" + long_string(b""), b"S" + long_string(b"one"),
    b"S" + long_string(b"a\0\xff"), b"x" + long_string(b"two"), b"A" + long_string(b""),
    b"A" + long_string(b"b\1S" + long_string(b"s")), b"F" + long_string(b"\1kV")]


class Steps:
    """Each step returns a channel, a method, and for a publish its content frames."""

    def __init__(self, seed, prefix):
        self.random = random.Random(seed)
        self.queues = [f"{prefix}q{number}" for number in range(QUEUES)]
        self.exchanges = [f"{prefix}x{number}" for number in range(3)]
        self.dead_exchanges = [f"{prefix}dead{number}" for number in range(QUEUES)]
        self.declares = {}
        self.bindings = []
        self.consumers = {}
        self.transactional = set()
        self.held = {}  # For each channel, the delivery tags that are probably unsettled.
        self.serial = 0

    def chance(self, probability):
        return self.random.random() < probability

    def choose(self, *options):
        return self.random.choice(options)

    def some(self, probability, options):
        return {name: self.choose(*values) for name, values in options.items()
                if self.chance(probability)}

    def queue(self, side=None):
        """A queue's channel and name. Side 0 is the first of a pair."""
        number = self.random.randrange(side or 0, QUEUES, 1 if side is None else 2)
        return number + 1, self.queues[number]

    def exchange(self):
        return self.choose("", "amq.missing") if self.chance(0.03) else self.choose(*self.exchanges)

    # Topology

    def usual(self, name, method):
        """Most declares of a name repeat the last."""
        if name not in self.declares or self.chance(0.4):
            self.declares[name] = method
        return self.declares[name]

    def queue_arguments(self, number):
        arguments = self.some(0.25, {
            "x-max-priority": [0, 1, 3, 10], "x-message-ttl": [0, LONG_MS, LONG_MS + 1],
            "x-max-length": [0, 1, 2, 5], "x-max-length-bytes": [0, 20, 3000],
            "x-overflow": ["drop-head", "reject-publish", "reject-publish-dlx"],
            "x-expires": [LONG_MS], "x-queue-type": ["classic"], "note": [1, 2]})
        if number % 2 and self.chance(0.3):
            return arguments
        if number % 2:
            arguments = self.some(0.25, {"x-max-priority": [1, 3]})
        if self.chance(0.4):
            arguments["x-dead-letter-exchange"] = self.dead_exchanges[number]
            arguments |= self.some(0.3, {"x-dead-letter-routing-key": ["", "a"]})
        elif self.chance(0.5):
            arguments["x-dead-letter-exchange"] = ""
            arguments["x-dead-letter-routing-key"] = self.queues[number ^ 1]
        if self.chance(0.03):
            arguments[self.choose("x-message-ttl", "x-max-length", "x-expires")] = -1
        return arguments

    def declare_queue(self, number=None):
        number = self.random.randrange(QUEUES) if number is None else number
        return TOPOLOGY, self.usual(self.queues[number], spec.Queue.Declare(
            queue=self.queues[number], durable=self.chance(0.4), exclusive=self.chance(0.1),
            auto_delete=self.chance(0.1), arguments=self.queue_arguments(number)))

    def declare_exchange(self, name=None):
        name = name or self.exchange()
        return TOPOLOGY, self.usual(name, spec.Exchange.Declare(
            exchange=name, type=self.choose("direct", "fanout", "topic", "headers"),
            durable=self.chance(0.3), auto_delete=self.chance(0.15), internal=self.chance(0.05),
            arguments=self.some(0.3, {"alternate-exchange": self.exchanges})))

    def look(self):
        if self.chance(0.5):
            return TOPOLOGY, spec.Queue.Declare(queue=self.queue()[1], passive=True)
        return TOPOLOGY, spec.Exchange.Declare(exchange=self.exchange(), type="", passive=True)

    def binding(self):
        arguments = self.some(0.2, {"h0": [1, "one", None, True], "h1": [1, "two"], "x-h": [1],
                                    "x-match": ["all", "any", "any-with-x"]})
        if self.chance(0.2):
            return spec.Exchange, dict(destination=self.exchange(), source=self.exchange(),
                                       routing_key=self.choose(*PATTERNS), arguments=arguments)
        return spec.Queue, dict(queue=self.queue(0)[1], exchange=self.exchange(),
                                routing_key=self.choose(*PATTERNS), arguments=arguments)

    def bind(self):
        self.bindings.append(binding := self.binding())
        return TOPOLOGY, binding[0].Bind(**binding[1])

    def unbind(self):
        kind, fields = self.binding() if self.chance(0.2) else self.choose(*self.bindings)
        return TOPOLOGY, kind.Unbind(**fields)

    def bind_dead_letters(self, number=None):
        number = self.random.randrange(QUEUES) if number is None else number
        return TOPOLOGY, spec.Queue.Bind(queue=self.queues[number ^ 1],
                                         exchange=self.dead_exchanges[number])

    def purge(self):
        return TOPOLOGY, spec.Queue.Purge(queue=self.queue()[1])

    def delete(self):
        if self.chance(0.4):
            return TOPOLOGY, spec.Exchange.Delete(0, self.exchange(), if_unused=self.chance(0.5))
        return TOPOLOGY, spec.Queue.Delete(0, self.queue()[1], self.chance(0.4), self.chance(0.4))

    # Messages

    def headers(self):
        names = [name for name in (b"h1", b"h0", b"x-h", b"\xc3\xa9") if self.chance(0.4)]
        return long_string(b"".join(short_string(name) + self.choose(*FIELD_VALUES)
                                    for name in names))

    def properties(self, may_expire):
        def text():
            return short_string(self.choose(b"", b"text", b"t" * 255))
        expiration = self.choose(*[b"%d" % LONG_MS] * 20, *[b"0"] * 5 * may_expire, b"soon")
        values = [(0.1, text()), (0.1, text()), (0.5, self.headers()),
                  (0.4, bytes([self.choose(1, 2)])), (0.5, bytes([self.choose(0, 1, 2, 5, 255)])),
                  (0.1, text()), (0.1, text()), (0.15, short_string(expiration)), (0.1, text()),
                  (0.1, struct.pack(">Q", self.choose(0, 1700000000, 1700000000000))),
                  (0.1, text()), (0.05, short_string(self.choose(*[b"guest"] * 9, b"ann"))),
                  (0.1, text()), (0.05, text())]
        chosen = {0x8000 >> place: value for place, (probability, value) in enumerate(values)
                  if self.chance(probability)}
        return struct.pack(">H", sum(chosen)) + b"".join(chosen.values())

    def publish(self):
        side = int(self.chance(0.25))
        channel = PUBLISHERS[side]
        exchange, key = (("", self.queue(side)[1]) if side or self.chance(0.5) else
                         (self.exchange(), self.choose(*KEYS)))
        self.serial += 1
        body = (b"%d " % self.serial).ljust(self.choose(*[1, 10] * 10, 2500, 2500, 140000), b".")
        return (channel, spec.Basic.Publish(0, exchange, key, mandatory=self.chance(0.4)),
                content_frames(channel, body, self.properties(may_expire=not side)))

    def get(self):
        channel, queue = self.queue()
        return channel, spec.Basic.Get(queue=queue, no_ack=self.chance(0.3))

    def prefetch(self):
        return self.queue()[0], spec.Basic.Qos(prefetch_count=self.choose(0, 1, 1, 2, 3))

    def consume_or_cancel(self):
        channel, queue = self.queue()
        if channel in self.consumers and self.chance(0.97):
            return channel, spec.Basic.Cancel(self.consumers.pop(channel))
        # RabbitMQ would credit a new consumer with the acks of an old one that had its tag.
        self.serial += 1
        tag = self.consumers.setdefault(channel, f"c{self.serial}")
        return channel, spec.Basic.Consume(queue=queue, consumer_tag=tag,
                                           no_ack=self.chance(0.2), exclusive=self.chance(0.2))

    def settle(self):
        holders = sorted(channel for channel, tags in self.held.items() if tags)
        if not holders:
            return self.get()
        channel = self.choose(*holders)
        tags = self.held[channel]
        tag = self.choose(0, 1, 1000) if self.chance(0.04) else self.choose(*tags)
        multiple, requeue = self.chance(0.3), self.chance(0.5)
        method = self.choose(spec.Basic.Ack(tag, multiple), spec.Basic.Nack(tag, multiple, requeue),
                             spec.Basic.Reject(tag, requeue))
        multiple &= not isinstance(method, spec.Basic.Reject)
        tags[:] = [each for each in tags if each > tag > 0 or (not multiple and each != tag)]
        return channel, method

    def recover(self):
        channel = self.queue()[0]
        self.held.pop(channel, None)
        return channel, spec.Basic.Recover(requeue=True)

    # Channels

    def select(self):
        if self.chance(0.6):
            return self.choose(*PUBLISHERS), spec.Confirm.Select()
        channel = self.random.randrange(1, TOPOLOGY)
        self.transactional.add(channel)
        return channel, spec.Tx.Select()

    def end_transaction(self):
        if not self.transactional and self.chance(0.95):
            return self.publish()
        return (self.choose(*sorted(self.transactional) or PUBLISHERS),
                spec.Tx.Commit() if self.chance(0.8) else spec.Tx.Rollback())

    def close_channel(self):
        return self.random.randrange(1, TOPOLOGY), spec.Channel.Close(200, "", 0, 0)

    def follow(self, session):
        """Learns from the reference which channels have closed, and what they were given."""
        for channel in range(1, TOPOLOGY):
            state = session.channels.get(channel)
            if state is None:
                self.held.pop(channel, None)
                self.consumers.pop(channel, None)
                self.transactional.discard(channel)
            else:
                self.held.setdefault(channel, []).extend(state.to_settle)
                state.to_settle.clear()

    def sequence(self, count, session):
        for name in self.dead_exchanges:
            yield TOPOLOGY, spec.Exchange.Declare(exchange=name, type="fanout")
        yield from map(self.declare_exchange, self.exchanges)
        yield from map(self.declare_queue, range(QUEUES))
        yield from map(self.bind_dead_letters, range(QUEUES))
        yield from (self.bind() for _ in range(5))
        weights = {self.publish: 35, self.get: 8, self.settle: 16, self.consume_or_cancel: 5,
                   self.prefetch: 4, self.recover: 1, self.select: 3, self.end_transaction: 5,
                   self.close_channel: 2, self.declare_queue: 4, self.declare_exchange: 2,
                   self.look: 2, self.bind: 4, self.unbind: 2, self.bind_dead_letters: 1,
                   self.purge: 1, self.delete: 1.5}
        for _ in range(count):
            self.follow(session)
            yield self.random.choices(list(weights), list(weights.values()))[0]()

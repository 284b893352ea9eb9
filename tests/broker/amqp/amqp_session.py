"""One server's half of a differential run: it sends steps, and records all that comes back."""
import collections
import contextlib

from pika import spec

from amqp_wire import Wire, method_frame

# It changes nothing, and no step has the same reply.
ROUND_TRIP = spec.Channel.Flow(active=True)
COUNTING_CHANNEL = 100
DELIVERIES = {spec.Basic.Get: spec.Basic.GetOk, spec.Basic.Consume: spec.Basic.Deliver}


class ChannelState:
    def __init__(self):
        self.is_confirming = False
        self.is_transactional = False
        self.has_uncommitted = False  # Publishes.
        self.published = 0
        self.unconfirmed = set()
        self.no_ack = {}  # By the class of the delivery.
        self.to_settle = []
        self.sources = set()  # The consumers that those have come from; None for a get.

    def note(self, method):
        """Of one that is being sent."""
        if isinstance(method, spec.Basic.Publish):
            self.has_uncommitted = self.is_transactional
            if self.is_confirming:
                self.published += 1
                self.unconfirmed.add(self.published)
        elif isinstance(method, (spec.Tx.Commit, spec.Tx.Rollback)):
            self.has_uncommitted = False
        elif type(method) in DELIVERIES:
            self.no_ack[DELIVERIES[type(method)]] = method.no_ack
        self.is_confirming |= isinstance(method, spec.Confirm.Select)
        self.is_transactional |= isinstance(method, spec.Tx.Select)


class Session:
    """
    Channels are opened when they are needed, and so is the connection.

    `events` has a list for each channel and kind of event, since only those have an order.
    """

    def __init__(self, port, describe):
        self.port, self.describe = port, describe
        self.wire = None
        self.channels = {}
        self.events = collections.defaultdict(list)
        self.queues = {}  # Each one's ready messages and consumers.
        self.arguments = {}  # Of each queue.

    def close(self):
        if self.wire is not None:
            with self.wire:
                self.wire.send(0, spec.Connection.Close(200, "", 0, 0))
                while not isinstance(self.wire.receive().method, spec.Connection.CloseOk):
                    pass
        self.wire, self.channels = None, {}

    def _open(self, number):
        if self.wire is None:
            self.wire = Wire(self.port).open()
            self.channels[1] = ChannelState()
        if number not in self.channels:
            self.wire.send(number, spec.Channel.Open())
            self.channels[number] = ChannelState()
        return self.channels[number]

    def _record_confirm(self, number, method):
        """Servers may group confirms as they like."""
        state = self.channels[number]
        assert method.delivery_tag in state.unconfirmed, method
        for tag in sorted(state.unconfirmed):
            if tag == method.delivery_tag or (method.multiple and tag < method.delivery_tag):
                state.unconfirmed.remove(tag)
                self.events[number, f"confirm {tag}"].append(method.NAME)

    def _hear(self):
        number, method, *_ = command = self.wire.receive()
        if isinstance(method, (spec.Basic.Ack, spec.Basic.Nack)):
            self._record_confirm(number, method)
        elif isinstance(method, (spec.Basic.Deliver, spec.Basic.Return, spec.Basic.Cancel)):
            self.events[number, method.NAME].append(self.describe(command))
        elif number != COUNTING_CHANNEL and method.NAME not in ("Channel.OpenOk", "Channel.FlowOk"):
            self.events[number, "reply"].append(self.describe(command))

        if isinstance(method, (spec.Basic.Deliver, spec.Basic.GetOk)):
            if not self.channels[number].no_ack[type(method)]:
                self.channels[number].to_settle.append(method.delivery_tag)
                self.channels[number].sources.add(getattr(method, "consumer_tag", None))
        elif isinstance(method, spec.Queue.DeclareOk):
            self.queues[method.queue] = (method.message_count, method.consumer_count)
        elif isinstance(method, spec.Channel.Close):
            self.wire.send(number, spec.Channel.CloseOk())
        if isinstance(method, (spec.Channel.Close, spec.Channel.CloseOk)):
            del self.channels[number]
        elif isinstance(method, spec.Connection.Close):
            with self.wire, contextlib.suppress(ConnectionError):
                self.wire.send(0, spec.Connection.CloseOk())
            self.wire, self.channels = None, {}
        return command

    def _catch_up(self, numbers):
        """Reads until these channels have answered all that was sent, or have closed."""
        waiting = set(numbers)
        if waiting:
            self.wire.write(*(method_frame(number, ROUND_TRIP) for number in waiting))
        while any(number in waiting or state.unconfirmed
                  for number, state in self.channels.items()):
            number, method, *_ = self._hear()
            if isinstance(method, spec.Channel.FlowOk):
                waiting.remove(number)

    def send(self, number, method, content=b""):
        self._open(number).note(method)
        self.wire.write(method_frame(number, method), content)
        # RabbitMQ allows nothing more on the channel until these are answered.
        if isinstance(method, (spec.Channel.Close, spec.Tx.Commit)):
            while number in self.channels and not isinstance(self._hear().method, spec.Tx.CommitOk):
                pass
            return
        self._catch_up([number])
        if isinstance(method, spec.Queue.Declare):
            if number in self.channels and not method.passive:
                self.arguments[method.queue] = method.arguments

    def outcome(self):
        return {queue: [counts] for queue, counts in self.queues.items()} | self.events

    def _state(self):
        return dict(self.queues), sum(map(len, self.events.values()))

    def settle(self):
        """Makes round trips to each queue and channel, until a whole round finds nothing new."""
        before = None
        while before != (before := self._state()):
            for queue in list(self.queues):
                del self.queues[queue]
                self.send(COUNTING_CHANNEL, spec.Queue.Declare(queue=queue, passive=True))
            self._catch_up(self.channels)

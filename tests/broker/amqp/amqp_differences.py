"""Each deliberate difference that the differential test allows. docs/amqp.md lists them."""
import collections
import pprint
import sys
import zlib

import pika
from pika import spec

Queue = collections.namedtuple("Queue", "ready consumers arguments")
NO_QUEUE = Queue(0, 0, {})
REFUSALS = (spec.Basic.Nack, spec.Basic.Reject)


class Situation:
    """A step that is about to be taken, and RabbitMQ's state before it."""

    def __init__(self, steps, session, channel, method, content=None):
        self.method, self.content = method, content
        self.is_transactional = channel in steps.transactional
        self.has_uncommitted = any(state.has_uncommitted for state in session.channels.values())
        self.declared = (method.arguments or {}) if isinstance(method, spec.Queue.Declare) else {}
        self.queues = {name: Queue(*counts, session.arguments.get(name, {}))
                       for name, counts in session.queues.items()}

        # The queue that the step names, or whose channel it is on.
        name = getattr(method, "queue", None) or dict(enumerate(steps.queues, 1)).get(channel)
        self.exists = name in self.queues
        self.queue = self.queues.get(name, NO_QUEUE)
        self.partner, self.sources = NO_QUEUE, set()
        if name is not None:
            number = steps.queues.index(name)
            self.partner = self.queues.get(steps.queues[number ^ 1], NO_QUEUE)
            self.sources = getattr(session.channels.get(number + 1), "sources", set())


def overflow(arguments):
    """None if the queue has no limit."""
    if "x-max-length" in arguments or "x-max-length-bytes" in arguments:
        return arguments.get("x-overflow", "drop-head")
    return None


def has_priorities(queue):
    return queue.arguments.get("x-max-priority", 0) > 0


# Ringlane's deliberate differences


def requeue_over_a_limit(now):
    """RabbitMQ drops the head even if a consumer has room for it. Ringlane delivers it."""
    return (getattr(now.method, "requeue", False) and
            overflow(now.queue.arguments) == "drop-head" and
            (now.queue.consumers or now.is_transactional))


def holding_out_of_order_under_a_limit(now):
    """Ringlane applies the limit after each of several requeues, and RabbitMQ after all."""
    takes_by_priority = not getattr(now.method, "no_ack", True) and has_priorities(now.queue)
    requeues_some = isinstance(now.method, REFUSALS) and now.method.requeue
    return overflow(now.queue.arguments) == "drop-head" and (takes_by_priority or requeues_some)


def giving_back_several_kinds(now):
    """RabbitMQ groups them by consumer and by priority. Ringlane keeps the order of delivery."""
    is_nack = isinstance(now.method, spec.Basic.Nack) and now.method.multiple
    return ((is_nack or isinstance(now.method, spec.Basic.Recover)) and
            (len(now.sources) > 1 or has_priorities(now.queue)) and
            (now.queue.consumers or now.is_transactional or not now.method.requeue))


def ttl_of_zero_at_a_limit_or_behind_others(now):
    """RabbitMQ applies the limit first, and expires only the head. Ringlane may do so sooner."""
    if now.content is None:
        return overflow(now.declared) and now.declared.get("x-message-ttl") == 0
    return pika.frame.decode_frame(now.content)[1].properties.expiration == "0" and (
        now.is_transactional or any(
            queue.ready or queue.consumers or overflow(queue.arguments)
            for name, queue in now.queues.items()
            if now.method.exchange or now.method.routing_key == name))


def dead_letter_that_is_refused(now):
    """RabbitMQ drops it or dead-letters it again. Ringlane buries it, so its queue is not empty."""
    if getattr(now.method, "if_empty", False):
        return overflow(now.partner.arguments) in ("reject-publish", "reject-publish-dlx")
    return (isinstance(now.method, REFUSALS) and not now.method.requeue and
            overflow(now.partner.arguments) == "reject-publish-dlx")


def new_routes_before_a_commit(now):
    """RabbitMQ routes at the publish, and Ringlane at the commit."""
    return now.has_uncommitted and now.method.NAME.startswith(("Queue.", "Exchange."))


def two_faults_in_a_declare(now):
    """The code is the same, but the text may name either."""
    return now.exists and -1 in now.declared.values()


# Where RabbitMQ is no reference


def burst_to_a_consumer_by_priority(now):
    """Whether a later message overtakes an earlier one is a matter of timing."""
    if isinstance(now.method, spec.Tx.Commit):
        return any(queue.consumers and has_priorities(queue) for queue in now.queues.values())
    return (isinstance(now.method, spec.Basic.Consume) and has_priorities(now.queue) and
            "x-dead-letter-exchange" in now.partner.arguments)


def connection_error_among_consumers(now):
    """Channels close in no order, so one may yet be sent another's dead letters."""
    return (isinstance(now.method, spec.Basic.Consume) and now.queue.consumers and
            now.partner.consumers)


def holding_messages_of_a_queues_namesake(now):
    """RabbitMQ would give them back to the new queue, which that can crash."""
    return isinstance(now.method, spec.Queue.Declare) and not now.exists and now.sources


# A step for which one of these is true is not taken.
AVOIDED = [requeue_over_a_limit, holding_out_of_order_under_a_limit, giving_back_several_kinds,
           ttl_of_zero_at_a_limit_or_behind_others, dead_letter_that_is_refused,
           new_routes_before_a_commit, two_faults_in_a_declare, burst_to_a_consumer_by_priority,
           connection_error_among_consumers, holding_messages_of_a_queues_namesake]


def dead_letter_properties(data):
    """Without the order of the headers, which RabbitMQ sorts, or of the deaths but the latest."""
    properties = spec.BasicProperties().decode(data)
    deaths = properties.headers["x-death"]
    for entry in deaths:
        del entry["time"]
    deaths[1:] = sorted(deaths[1:], key=lambda entry: (entry["queue"], entry["reason"]))
    return pprint.pformat({name: value for name, value in vars(properties).items()
                           if value is not None}, width=sys.maxsize)


def describe(command):
    """What is compared: each field and text, and the bytes of the body and the properties."""
    fields = {"method": command.method.NAME, **vars(command.method)}
    if command.body is not None:
        fields["body"] = command.body[:8], len(command.body), zlib.crc32(command.body)
        fields["properties"] = (dead_letter_properties(command.properties)
                                if b"x-death" in command.properties else command.properties)
    return fields

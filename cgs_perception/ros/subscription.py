# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""A subscription that mends a connection which DDS has matched on one side only."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from rclpy.subscription import Subscription

from cgs_perception.ros.topics import Topic

FIRST_WAIT_S, _LONGEST_WAIT_S = 3.0, 60.0


class HealingSubscription:
    """While a publisher stays silent, it subscribes afresh beside the old subscription, and keeps whichever delivers.

    So a camera that merely pauses loses no frame to it.
    """

    def __init__(self, node: Node, topic: Topic, callback: Callable[[Any], None]) -> None:
        self._node, self.topic, self._callback = node, topic, callback
        self._subscriptions: list[Subscription] = []
        self._since, self._wait_s = monotonic(), FIRST_WAIT_S
        self._add()

    def watch(self, *, message_due: bool) -> None:
        if not message_due:
            self._since, self._wait_s = monotonic(), FIRST_WAIT_S
        elif monotonic() - self._since > self._wait_s:
            self._since, self._wait_s = monotonic(), min(2 * self._wait_s, _LONGEST_WAIT_S)
            self._keep(self._subscriptions[:1])
            self._add()

    def close(self) -> None:
        self._keep([])

    def _add(self) -> None:
        def deliver(message: Any) -> None:
            if subscription in self._subscriptions:
                self._since, self._wait_s = monotonic(), FIRST_WAIT_S
                self._keep([subscription])
                self._callback(message)

        subscription = self._node.create_subscription(self.topic.type, self.topic.name, deliver, self.topic.qos)
        self._subscriptions.append(subscription)

    def _keep(self, kept: list[Subscription]) -> None:
        for subscription in self._subscriptions:
            if subscription not in kept:
                self._node.destroy_subscription(subscription)
        self._subscriptions = kept


class Subscriptions:
    """Subscriptions by topic name, each made again when its topic's type or QoS changes."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._by_name: dict[str, HealingSubscription] = {}

    def follow(self, topic: Topic, callback: Callable[[Any], None]) -> None:
        """Reliable where the publishers allow it, since best effort loses most large messages."""
        name = self._node.resolve_topic_name(topic.name)
        publishers = self._node.get_publishers_info_by_topic(name)
        self.keep(topic._replace(name=name, reliable=all_reliable(publishers)), callback, message_due=bool(publishers))

    def keep(self, topic: Topic, callback: Callable[[Any], None], *, message_due: bool) -> None:
        if (current := self._by_name.get(topic.name)) and current.topic != topic:
            self.drop(topic.name)
            reliability = topic.qos.reliability.short_key
            self._node.get_logger().info(f"{topic.name}: now taking {topic.type.__name__}, {reliability}")
        if topic.name not in self._by_name:
            self._by_name[topic.name] = HealingSubscription(self._node, topic, callback)
        self._by_name[topic.name].watch(message_due=message_due)

    def drop(self, name: str) -> None:
        if name in self._by_name:
            self._by_name.pop(name).close()

    def close(self) -> None:
        for name in list(self._by_name):
            self.drop(name)


def all_reliable(publishers: list[Any]) -> bool:
    return all(each.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT for each in publishers)

# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""The subscriptions that all cameras share: transforms, the lidar and odometry."""

from rclpy.node import Node

from cgs_perception.ros import topics
from cgs_perception.ros.subscription import Subscriptions
from cgs_perception.scene.sensors import Sensors


class SensorInput:
    def __init__(self, node: Node) -> None:
        self._node, self._subscriptions, self.sensors = node, Subscriptions(node), Sensors()
        fixed = topics.TF_STATIC
        node.create_subscription(fixed.type, fixed.name, self.sensors.transforms.add_fixed, fixed.qos)

    def follow_publishers(self) -> None:
        self._subscriptions.follow(topics.POINTS, self.sensors.clouds.append)
        self._subscriptions.follow(topics.ODOMETRY, self.sensors.odometry.append)
        if self.sensors.transforms.lacking:
            self._subscriptions.follow(topics.TF, self.sensors.transforms.add_moving)

    def close(self) -> None:
        self._subscriptions.close()

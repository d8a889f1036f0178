# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""Whether another node has discovered this one, which DDS tells only that other node."""

from time import monotonic
from typing import Any

from rcl_interfaces.srv import GetParameterTypes
from rclpy.node import Node

_ASK_EVERY_S = 0.5


class Handshake:
    """A node announces its endpoints in order. So a peer that answers a new client knows all that were made before.

    The peer drops its answer while it does not yet know the client, so the question is asked until it is answered.
    Another thread must spin `node`.
    """

    def __init__(self, node: Node, peer: str) -> None:
        self._client = node.create_client(GetParameterTypes, f"{peer}/get_parameter_types")
        self._questions: list[Any] = []
        self._next_at = 0.0

    def done(self) -> bool:
        if any(question.done() for question in self._questions):
            return True
        if monotonic() >= self._next_at and self._client.service_is_ready():
            self._questions.append(self._client.call_async(GetParameterTypes.Request()))
            self._next_at = monotonic() + _ASK_EVERY_S
        return False

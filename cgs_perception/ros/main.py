# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""The `detector` executable."""

import logging
import signal
import sys

import rclpy
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.logging import get_logger
from rclpy.signals import SignalHandlerOptions

from cgs_perception.errors import CgsError
from cgs_perception.ros import NODE_NAME
from cgs_perception.ros.node import WATCH_PERIOD_S, DetectorNode


def main() -> int:
    """Exit status: 0 when stopped by a signal, 1 when the node could not start or crashed."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cgs_perception").setLevel(logging.INFO)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # rclpy's own handlers would neither stop an engine build nor let the last frame finish publishing.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        print(f"{NODE_NAME}: {error}", file=sys.stderr)
        return 1
    try:
        return _run(DetectorNode())
    except CgsError as error:
        get_logger(NODE_NAME).fatal(str(error))
        return 1
    except KeyboardInterrupt:
        return 0
    finally:
        rclpy.shutdown()


def _run(node: DetectorNode) -> int:
    try:
        if node.parameters.autostart:
            for transition in (node.trigger_configure, node.trigger_activate):
                if transition() != TransitionCallbackReturn.SUCCESS:
                    return 1
        # From here on a signal lets the running callback finish, however often it comes.
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda received, _: signals.append(received))
        executor = rclpy.get_global_executor()
        executor.add_node(node)
        while not signals:
            executor.spin_once(WATCH_PERIOD_S)
        return 0
    finally:
        node.release()
        node.destroy_node()

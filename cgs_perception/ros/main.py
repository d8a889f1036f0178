# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""The `detector` executable. It imports late, so that the wrong interpreter is told so in one line."""

from __future__ import annotations

import ctypes
import logging
import os
import signal
import sys
import warnings
from threading import Timer
from typing import TYPE_CHECKING

from cgs_perception.errors import CgsError
from cgs_perception.ros import NODE_NAME
from cgs_perception.ros.transport import own_profile

if TYPE_CHECKING:
    from cgs_perception.ros.node import DetectorNode

CRASHED = os.EX_SOFTWARE
_GOODBYE_S = 8.0
"""How long a signal waits for the running frame or build. `ros2 launch` kills after 10 s."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def main() -> int:
    """Exit status: 0 when stopped by a signal, 1 when the node could not start, `CRASHED` when a restart may help."""
    try:
        import rclpy.utilities
        from rclpy.logging import get_logger
        from rclpy.signals import SignalHandlerOptions
        from threadpoolctl import threadpool_limits

        from cgs_perception.ros.node import DetectorNode
    except ImportError as error:
        from cgs_perception.installation import Installation

        print(f"{NODE_NAME}: {Installation.here().explain(error)}", file=sys.stderr)
        return 1

    _keep_freed_memory()
    # The decision's matrices are small: more threads only spin, and take the CPU from DDS.
    threadpool_limits(1, "blas")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cgs_perception").setLevel(logging.INFO)
    warnings.filterwarnings("ignore", module="PIL")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with own_profile():
            try:
                # rclpy's own handlers would neither stop an engine build nor let the last frame finish publishing.
                rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            except RuntimeError as error:
                print(f"{NODE_NAME}: {error}", file=sys.stderr)
                return 1
            node = DetectorNode()
        return _run(node)
    except CgsError as error:
        get_logger(NODE_NAME).fatal(str(error))
        return 1
    except KeyboardInterrupt:
        return 0
    finally:
        if rclpy.utilities.ok():
            rclpy.shutdown()


def _run(node: DetectorNode) -> int:
    from rclpy.lifecycle import TransitionCallbackReturn

    try:
        if node.parameters.autostart:
            for transition in (node.trigger_configure, node.trigger_activate):
                if transition() != TransitionCallbackReturn.SUCCESS:
                    return 1
        _spin_until_a_signal(node)
        return 0
    finally:
        node.release()
        node.destroy_node()


def _spin_until_a_signal(node: DetectorNode) -> None:
    """A signal lets the running callback finish, however often it comes, but not for ever."""
    import rclpy

    from cgs_perception.ros.node import WATCH_PERIOD_S

    signals: list[int] = []

    def note(number: int, _: object) -> None:
        signals.append(number)
        impatience = Timer(_GOODBYE_S, os._exit, [0])
        impatience.daemon = True
        if len(signals) == 1:
            impatience.start()

    signal.signal(signal.SIGINT, note)
    signal.signal(signal.SIGTERM, note)
    executor = rclpy.get_global_executor()
    executor.add_node(node)
    try:
        while not signals:
            executor.spin_once(WATCH_PERIOD_S)
    except Exception as error:
        try:
            node.report_crash(error)
        finally:
            os._exit(CRASHED)  # Releasing a hung thread or a faulty GPU would never return.


def _keep_freed_memory() -> None:
    """By default glibc hands each frame's buffers back to the kernel, and faulting them in again takes milliseconds."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)

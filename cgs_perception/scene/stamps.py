"""Messages matched by the stamps in their headers."""

from collections.abc import Iterable
from typing import Any


def stamp_ns_of(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def nearest(messages: Iterable[Any], stamp_ns: int, slack_s: float) -> Any:
    """The one whose stamp is nearest, or None if that is further off than the slack. Another thread may add to them."""
    best = min(list(messages), key=lambda each: abs(stamp_ns_of(each) - stamp_ns), default=None)
    return best if best is not None and abs(stamp_ns_of(best) - stamp_ns) <= slack_s * 1e9 else None

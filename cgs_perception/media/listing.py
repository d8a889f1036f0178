"""The order in which people number their files."""

import re
from collections.abc import Iterable
from pathlib import Path


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """
    >>> [path.name for path in in_natural_order([Path("10.jpg"), Path("9.jpg")])]
    ['9.jpg', '10.jpg']
    """

    def key(path: Path) -> tuple[list[str | int], str]:
        pieces = re.split(r"([0-9]+)", path.name.casefold())
        return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], path.name

    return sorted(paths, key=key)

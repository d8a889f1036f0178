"""Reporting for commands that go on after a bad input."""

import sys

from tqdm import tqdm

from cgs_perception.errors import CgsError


class Failures:
    """Prints each failure as it happens, and remembers that there was one."""

    def __init__(self, command: str) -> None:
        self.command = command
        self.count = 0

    def __call__(self, error: CgsError) -> None:
        self.count += 1
        tqdm.write(f"cgs {self.command}: {error}", file=sys.stderr)

    def exit_status(self) -> int:
        if self.count:
            print(f"cgs {self.command}: bad inputs or frames left out: {self.count}", file=sys.stderr)
        return int(self.count > 0)

"""Work on other threads, a bounded number of items ahead, so that decoding and drawing overlap inference."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS = min(6, os.cpu_count() or 1)


def read_ahead(items: Iterable[Item], depth: int = 4) -> Iterator[Item]:
    """The same items, and the same exception, produced on another thread."""
    wrapped = ([item] for item in items)
    pool = ThreadPoolExecutor(1)
    try:
        pending = deque(pool.submit(lambda: next(wrapped, [])) for _ in range(depth))
        while ready := pending.popleft().result():
            pending.append(pool.submit(lambda: next(wrapped, [])))
            yield ready[0]
    finally:
        pool.shutdown(cancel_futures=True)


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = WORKERS
) -> Iterator[Future[Result]]:
    """The future of `function` for each item, in order. `items` is consumed on the caller's thread.

    If `items` fails, the futures of the items before the failure still come first.
    """
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > workers + 1:
                    yield pending.popleft()
        except Exception:
            yield from pending
            raise
        yield from pending

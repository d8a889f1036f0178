"""A thread that always does the newest work."""

from collections.abc import Callable, Hashable
from threading import Condition, Thread


class Worker:
    """Holds one waiting job for each key, and takes the keys in turn."""

    def __init__(self, name: str) -> None:
        self._waiting: dict[Hashable, Callable[[], None]] = {}
        self._changed = Condition()
        self._stopped = False
        self._crash: Exception | None = None
        self._thread = Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, key: Hashable, job: Callable[[], None]) -> bool:
        """Returns whether the job took the place of one that now never runs."""
        with self._changed:
            replaced = key in self._waiting
            self._waiting[key] = job
            self._changed.notify()
        return replaced

    def check(self) -> None:
        """Raises whatever ended the thread."""
        if self._crash is not None:
            raise self._crash

    def stop(self) -> None:
        """Waits for the running job, and forgets the waiting ones."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        try:
            while (job := self._next()) is not None:
                job()
        except Exception as error:
            self._crash = error

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopped)
            return None if self._stopped else self._waiting.pop(next(iter(self._waiting)))

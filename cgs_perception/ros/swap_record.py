"""A note on disk of a swapped bundle, so that a node which comes back from a crash can say what it lost."""

from hashlib import sha256

from cgs_perception.storage import cache_folder, write_whole


class SwapRecord:
    def __init__(self, node_name: str, started_with: str) -> None:
        self._path = cache_folder("swaps") / sha256(f"{node_name} {started_with}".encode()).hexdigest()
        self._started_with = started_with

    def lost(self) -> str:
        """What to tell the user, if the last run of this node did not end in order."""
        if not self._path.is_file():
            return ""
        swapped = self._path.read_text("utf-8") or "the default"
        return f"restarted with its first bundle: {swapped} had been swapped in, so set the bundle again"

    def note(self, bundle: str) -> None:
        if bundle == self._started_with:
            self.forget()
        else:
            write_whole({self._path: bundle.encode()}, overwrite=True)

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)

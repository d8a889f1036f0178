"""The detector that all cameras share: loading it, replacing it while it runs, and noticing when it hangs."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from threading import Lock
from time import monotonic

from cgs_perception.bundle import Bundle
from cgs_perception.candidates import Candidates
from cgs_perception.detections import Frame
from cgs_perception.detector import Detector
from cgs_perception.errors import BackendError, NotBuiltError
from cgs_perception.ros.parameters import Parameters
from cgs_perception.runtime.gpus import has_nvidia_gpu
from cgs_perception.runtime.photographs import photograph

_BUILDING_S, _LOADING_S = 1800.0, 60.0
"""What the first frame of a shape may take, since its engine is made ready then."""
_GRACE_S = 10.0
_MOST_SHAPES = 16


class InferenceLostError(Exception):
    """Only a new process can detect again."""


def labels_of(detector: Detector) -> list[str]:
    return [*detector.classes, *(taught.name for taught in detector.bundle.manifest.taught)]


class Model:
    """`check` raises if a detector does not suit the node's masks and label map."""

    def __init__(self, held: ExitStack, given: Parameters, check: Callable[[Detector], None]) -> None:
        self._given, self._check = given, check
        self._busy = Lock()
        self._due: tuple[float, float] | None = None
        self._shapes: list[tuple[int, int]] = []
        self._next: Future[Detector] | None = None
        if given.vehicle:
            os.environ["HF_HUB_OFFLINE"] = "1"
            if not has_nvidia_gpu():
                raise BackendError("the vehicle profile runs only on a GPU, and this machine has none")
        self.detector = self._load(given.bundle)
        held.callback(self._close)
        self._loader = held.enter_context(ThreadPoolExecutor(1, "loading"))
        check(self.detector)
        self._network = self._next_network = self.detector.bundle.network.key

    @property
    def threads(self) -> int:
        """While a GPU has one camera's frame, the processor can prepare or finish another's."""
        return 1 if self.detector.backend.name == "cpu" else 2

    def look(self, rgb: Frame) -> tuple[Detector, Candidates]:
        """The network's pass, one at a time, and the detector that made it."""
        shape = rgb.shape[0], rgb.shape[1]
        first_s = 0 if shape in self._shapes else _LOADING_S if self._given.vehicle else _BUILDING_S
        limit_s = max(self._given.hang_s, first_s)
        with self._busy:
            detector, self._due = self.detector, (monotonic() + limit_s, limit_s)
            signal.setitimer(signal.ITIMER_REAL, limit_s + _GRACE_S)
            try:
                candidates = detector.candidates(rgb)
            except BackendError as error:
                # Non-finite output has no cause. A fault inside CUDA has one, and spoils the context for good.
                if error.__cause__ is not None and detector.backend.name != "cpu":
                    raise InferenceLostError(str(error)) from error
                raise
            finally:
                self._due = None
            if shape not in self._shapes:
                self._shapes = [*self._shapes, shape][-_MOST_SHAPES:]
        return detector, candidates

    def check_for_hang(self) -> None:
        """A hang in the network or in DDS that holds Python's lock stops these checks. Then the kernel ends us."""
        if (due := self._due) and monotonic() > due[0]:
            raise InferenceLostError(f"inference hangs: no result for over {due[1]:g} s")
        signal.setitimer(signal.ITIMER_REAL, (due[1] if due else self._given.hang_s) + _GRACE_S)

    def stop_checking(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)

    def prepare(self, given: Parameters) -> None:
        """Start to load `given.bundle`. What can be told at once to be wrong with it is raised."""
        if self._next is not None:
            raise BackendError("another bundle is still loading")
        bundle, running = Bundle.load(given.bundle), self.detector
        on_this_backend = Detector(bundle, running.backend, running.backend_reason, given.settings)
        self._check(on_this_backend)
        self._next_network = bundle.network.key
        if self._next_network == self._network:
            self._next = self._loader.submit(lambda: on_this_backend)
        else:
            self._next = self._loader.submit(self._load_warm, given.bundle)

    def swap_if_ready(self) -> bool:
        """Whether the prepared bundle has now taken over. Raises whatever kept it from loading."""
        if self._next is None or not self._next.done():
            return False
        loaded, self._next = self._next, None
        old, new = self.detector, loaded.result()
        new.settings = old.settings
        self.detector, self._network = new, self._next_network
        if new.backend is not old.backend:
            self._loader.submit(self._retire, old)
        return True

    def _load(self, bundle: str) -> Detector:
        given = self._given
        load = partial(
            Detector.load, bundle or None, given.backend, settings=given.settings, gpu_id=given.gpu_id, allow_cpu=False
        )
        if not given.vehicle and (given.backend == "cpu" or (given.backend == "auto" and not has_nvidia_gpu())):
            try:
                return load(may_build=False)
            except NotBuiltError:
                # Building imports torch, which would keep a gigabyte of this process. If it fails, loading says why.
                export = [sys.executable, "-m", "cgs_perception.cli", "export", "--backend=cpu"]
                subprocess.run([*export, f"--model={bundle or 'default'}"], stdout=subprocess.DEVNULL, check=False)
        return load(may_build=not given.vehicle)

    def _load_warm(self, bundle: str) -> Detector:
        with ExitStack() as unless_it_works:
            detector = self._load(bundle)
            unless_it_works.callback(detector.close)
            for shape in self._shapes:
                detector.detect(photograph(*shape))
            unless_it_works.pop_all()
        return detector

    def _retire(self, detector: Detector) -> None:
        with self._busy:  # Its last frame is done once the lock is free.
            pass
        detector.close()

    def _close(self) -> None:
        if self._next is not None and self._next.exception() is None and self._next_network != self._network:
            self._next.result().close()
        self.detector.close()

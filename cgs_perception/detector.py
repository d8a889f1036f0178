"""One frame's boxes: the network, then the decision. `scene.pipeline` adds all that takes time or judges the view."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from cgs_perception.bundle import Bundle, Thresholds
from cgs_perception.candidates import Candidates
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.decision.kinds import Decision
from cgs_perception.decision.settings import Settings
from cgs_perception.detections import Detections, Floats, Frame
from cgs_perception.errors import InputError
from cgs_perception.runtime.backend import Backend, require_finite
from cgs_perception.runtime.selection import open_backend

_DEFAULTS = Settings()


class Detector:
    """Frames in, detections out. Use it from one thread at a time."""

    def __init__(self, bundle: Bundle, backend: Backend, reason: str = "", settings: Settings = _DEFAULTS) -> None:
        self.bundle, self.backend, self.backend_reason, self.settings = bundle, backend, reason, settings
        self.decision = Decision(bundle)
        self.decision.thresholds(settings)

    @classmethod
    def load(
        cls,
        model: Path | str | None = None,
        backend: str = "auto",
        *,
        settings: Settings = _DEFAULTS,
        gpu_id: int = 0,
        allow_cpu: bool = True,
        may_build: bool = True,
    ) -> Detector:
        """`model` is a bundle folder, or the name of a shipped one: `default` or `fast`.

        Without `allow_cpu`, `auto` raises on a machine whose GPU failed instead of taking the CPU.
        Without `may_build`, an engine that `cgs export` has not built is an error.
        """
        bundle = Bundle.load(model)
        opened, reason = open_backend(bundle.network, backend, gpu_id=gpu_id, allow_cpu=allow_cpu, may_build=may_build)
        return cls(bundle, opened, reason, settings)

    @property
    def classes(self) -> tuple[str, ...]:
        """The known classes."""
        return self.decision.classes

    @property
    def thresholds(self) -> Thresholds:
        return self.decision.thresholds(self.settings)

    def detect(self, rgb: Frame, *, min_score: float | None = None, ignore: IgnoreMask | None = None) -> Detections:
        """Find the objects in an H×W×3 uint8 RGB frame. `min_score` replaces every publishing threshold."""
        candidates = self.candidates(rgb)
        return self.decide(candidates, (rgb.shape[0], rgb.shape[1]), min_score=min_score, ignore=ignore)

    def candidates(self, rgb: Frame) -> Candidates:
        """The slow half of `detect`: the network's pass."""
        if not isinstance(rgb, np.ndarray):
            raise InputError(f"a frame must be a NumPy array, not a {type(rgb).__name__}")
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise InputError(f"a frame must be H×W×3 uint8, not {'×'.join(map(str, rgb.shape))} {rgb.dtype}")
        return require_finite(self.backend.run(np.ascontiguousarray(rgb)), self.backend.name)

    def look(self, rgb: Frame) -> tuple[Detector, Candidates]:
        """The network's pass and the detector that made it, as a `scene.pipeline.Pipeline` asks for them."""
        return self, self.candidates(rgb)

    def decide(
        self,
        candidates: Candidates,
        shape: tuple[int, int],
        *,
        min_score: float | None = None,
        ignore: IgnoreMask | None = None,
        settings: Settings | None = None,
        body: Floats | None = None,
    ) -> Detections:
        """The quick half of `detect`, for a frame of that (height, width).

        `body` is the outline of the vehicle's own body, where more is known of it than this frame shows.
        """
        if min_score is not None and not 0 <= min_score <= 1:
            raise InputError(f"min_score is {min_score}, but must be between 0 and 1")
        return self.decision(candidates, shape, settings or self.settings, min_score, ignore, body)

    def close(self) -> None:
        """Free the back end's memory."""
        self.backend.close()

"""Everything that fixes the network, and so every engine built from it, without importing torch."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from cgs_perception.weights import Weights, sha256_of

INPUT_SIZE = (800, 1333)
"""The short side that a frame is resized to, and the most that its long side may then be."""
BAND_HEIGHT = 208
"""Rows of the resized frame in the road network's band."""


def resized_shape(height: int, width: int, input_size: tuple[int, int] = INPUT_SIZE) -> tuple[int, int]:
    """The height and width at which the network sees a frame.

    >>> resized_shape(1080, 1920), resized_shape(480, 640)
    ((750, 1333), (800, 1066))
    """
    short, long = sorted((height, width))
    if long * input_size[0] > input_size[1] * short:
        sides = max(round(input_size[1] * short / long), 1), input_size[1]
    else:
        sides = input_size[0], input_size[0] * long // short
    return sides if height <= width else (sides[1], sides[0])


def whole_view_shape(height: int, width: int) -> tuple[int, int]:
    """The size to which a network with a band shrinks its canvas for the whole view.

    >>> whole_view_shape(750, 1333)
    (412, 733)
    """
    return height * 11 // 20, width * 11 // 20


@dataclass(frozen=True)
class NetworkSpec:
    detector: Weights
    context: Weights | None
    """The road network's DINOv2, if it has one."""
    head_file: Path
    input_size: tuple[int, int] = INPUT_SIZE
    int8: bool = False
    """Whether a CPU may run it in INT8."""
    stem: Weights | None = None
    """The road network's own ResNet. A head of bundle format 1 has none, and reads the detector's."""
    band: bool = False
    """Whether the road network sees a shrunk whole view and a band at full size, or only the frame at `input_size`."""

    @property
    def home(self) -> Path:
        """The bundle's folder. A deployment folder also keeps weights and engines there."""
        return self.head_file.parent

    @property
    def checkpoints(self) -> list[Weights]:
        return [weights for weights in (self.detector, self.context, self.stem) if weights]

    @property
    def key(self) -> str:
        """Equal for equal networks, wherever their files lie. Mining folders store it, so it never changes its form."""
        parts = (self.detector.sha256, self.context and self.context.sha256, sha256_of(self.head_file), self.input_size)
        own = (self.stem.sha256, self.band) if self.stem else ()
        return hashlib.sha256(repr((*parts, *own)).encode()).hexdigest()[:24]

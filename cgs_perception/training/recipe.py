"""What `cgs calibrate` is asked to fit, and how hard."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_CONTEXT = "facebook/dinov2-small"
DEFAULT_STEM = "timm/resnet18.a1_in1k"


@dataclass(frozen=True)
class Recipe:
    """A count left as None follows the amount of data, and never the hardware."""

    datasets: tuple[Path, ...]
    road_data: tuple[Path, ...] = ()
    """Sets that teach the road network and objectness, but whose boxes judge nothing of the detector."""
    detector: str = DEFAULT_DETECTOR
    context: str | None = DEFAULT_CONTEXT
    stem: str = DEFAULT_STEM
    embedding_from: Path | None = None
    """A bundle whose whitening of DINOv2's last layer is kept, so that its taught classes can be carried over."""
    input_size: tuple[int, int] | None = None
    """By default that of `head_from`, or else `INPUT_SIZE`."""
    band: bool = True
    int8: bool = False
    head_from: Path | None = None
    """A bundle whose head and checkpoints are kept."""
    crops: int | None = None
    steps: int | None = None
    images: int = 400
    synthetic_frames: int | None = None
    false_alarms: float = 0.11
    """A frame, on held-out synthetic frames."""
    unknown_threshold: float | None = None
    """One that was chosen elsewhere, in place of the one that `false_alarms` gives."""
    terms: str | None = None
    backend: str = "auto"
    seed: int = 0

"""The pipeline run over the frames of many sources."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.detector import Detector
from cgs_perception.errors import BackendError, CgsError, InputError
from cgs_perception.media.frames import SourceFrame, raise_error
from cgs_perception.media.outputs import Result
from cgs_perception.media.overlap import read_ahead
from cgs_perception.scene.pipeline import Outcome, Pipeline, deciding


def detect_frames(
    detector: Detector,
    frames: Iterable[SourceFrame],
    on_error: Callable[[CgsError], None] = raise_error,
    *,
    new_pipeline: Callable[[], Pipeline] = Pipeline,
    ignore: IgnoreMask | None = None,
) -> Iterator[Result]:
    """What the node would publish for each frame, with each video or bag as a camera of its own."""
    each_frame = detect_side_by_side([detector], frames, on_error, new_pipeline=new_pipeline, ignore=ignore)
    return ((frame, outcome) for frame, (outcome,) in each_frame)


def detect_side_by_side(
    detectors: Sequence[Detector],
    frames: Iterable[SourceFrame],
    on_error: Callable[[CgsError], None] = raise_error,
    *,
    new_pipeline: Callable[[], Pipeline] = Pipeline,
    ignore: IgnoreMask | None = None,
) -> Iterator[tuple[SourceFrame, list[Outcome]]]:
    """`detect_frames` for several detectors. Those that share a back end share its pass."""
    pipelines: list[Pipeline] = []
    source = None
    for frame in read_ahead(frames):
        if frame.source != source:
            pipelines, source = [new_pipeline() for _ in detectors], frame.source
        passes = {id(each.backend): cache(partial(each.candidates, frame.rgb)) for each in detectors}
        try:
            outcomes = [
                pipeline.process(deciding(each, passes[id(each.backend)]), frame.rgb, frame.stamp_ns, ignore)
                for pipeline, each in zip(pipelines, detectors, strict=True)
            ]
        except (InputError, BackendError) as error:
            on_error(type(error)(f"{frame.source} frame {frame.index}: {error}"))
            continue
        yield frame, outcomes

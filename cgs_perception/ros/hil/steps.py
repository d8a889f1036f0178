"""What is sent, in order: the source's frames with the scenario's faults among them."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from cgs_perception.errors import InputError
from cgs_perception.media import bags
from cgs_perception.media.bag_writer import STILL_GAP_NS
from cgs_perception.media.frames import OnError
from cgs_perception.ros.hil.feed import Feed, Shot, picture_size
from cgs_perception.ros.hil.scenario import Fault, Scenario
from cgs_perception.ros.serialised import cut_short, serialise_image

ORDINARY = "ordinary"


class Step(NamedTuple):
    frame: int
    """Counts the source's frames. A fault's own images are extra, and take the number of the frame that follows."""
    shot: Shot
    role: str = ORDINARY
    """Or the kind of fault that it belongs to."""
    fault: Fault | None = None
    """The fault that it belongs to, or comes straight after."""
    pause_s: float = 0
    hurried: bool = False
    jump_ns: int = 0
    """How far time jumps have shifted its stamp."""


def steps(scenario: Scenario, feed: Feed, on_error: OnError) -> Iterator[Step]:
    jump_ns, last = 0, None
    for frame, shot in enumerate(islice(_looped(feed, on_error, again=bool(scenario.frames)), scenario.frames)):
        step = Step(frame, shot, jump_ns=jump_ns)
        fault = next((each for each in scenario.faults if 0 <= frame - each.at_frame < max(each.frames_taken, 1)), None)
        if fault is None or last is None:
            pass
        elif fault.kind == "burst":
            step = step._replace(role=fault.kind, fault=fault, hurried=frame > fault.at_frame)
        elif fault.kind == "time_jump":
            step = step._replace(fault=fault, jump_ns=jump_ns + round(fault.seconds * 1e9))
            if fault.frames_taken:
                step = step._replace(role=fault.kind)
            else:
                jump_ns = step.jump_ns
        elif fault.kind == "dropout":
            later = shot._replace(step_ns=shot.step_ns + round(fault.seconds * 1e9))
            step = step._replace(shot=later, fault=fault, pause_s=fault.seconds)
        else:
            extra = Shot(_spoilt(last, fault, feed.msgtype), last.frame_id, round(1e9 / scenario.rate_hz))
            count = fault.frames if fault.kind == "corrupt" else max(round(fault.seconds * scenario.rate_hz), 1)
            yield from (step._replace(shot=extra, role=fault.kind, fault=fault) for _ in range(count))
        yield step
        last = shot


def _looped(feed: Feed, on_error: OnError, *, again: bool) -> Iterator[Shot]:
    while True:
        shots = feed.shots(on_error)
        if (first := next(shots, None)) is None:
            raise InputError("no frame of the source could be read")
        yield first._replace(step_ns=STILL_GAP_NS)
        yield from shots
        if not again:
            return
        on_error = _said_already


def _said_already(_: InputError) -> None:
    pass


def _spoilt(shot: Shot, fault: Fault, msgtype: str) -> bytes:
    if fault.kind == "frozen":
        return shot.data
    image = bags.deserialize(bags.Message("", msgtype, 0, shot.data))
    if fault.kind == "corrupt":
        return cut_short(image)
    return serialise_image(np.zeros((*picture_size(image), 3), np.uint8), msgtype, shot.frame_id)

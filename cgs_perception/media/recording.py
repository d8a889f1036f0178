"""An MCAP file of the frames and of what the node would publish for them, which Foxglove and `ros2 bag play` open."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rosbags.rosbag2 import StoragePlugin, Writer

from cgs_perception.media import publication
from cgs_perception.media.bag_writer import START_NS, STILL_GAP_NS, compressed_image, writing_to
from cgs_perception.media.frames import SourceFrame
from cgs_perception.media.message_types import new_header
from cgs_perception.media.picture_messages import to_frame_status
from cgs_perception.media.pose_message import FIXED_TOPIC, to_fixed_transform
from cgs_perception.scene.camera_model import CameraModel
from cgs_perception.scene.pipeline import Outcome
from cgs_perception.scene.surveyor import Mount
from cgs_perception.storage import atomically

_NODE = "/cgs_detector"


@contextmanager
def recording(path: Path, *, overwrite: bool) -> Iterator[Callable[[SourceFrame, Outcome], None]]:
    """The file is written whole or not at all."""
    with atomically(path, overwrite=overwrite) as scratch, TemporaryDirectory(dir=scratch.parent) as folder:
        with Writer(Path(folder) / "run", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            yield _Recorder(writer).add
        (Path(folder) / "run" / "run.mcap").rename(scratch)


class _Recorder:
    def __init__(self, writer: Writer) -> None:
        self._write = writing_to(writer)
        self._source: Path | None = None
        self._offset_ns = self._last_ns = 0
        self._pose: object = None

    def add(self, frame: SourceFrame, outcome: Outcome) -> None:
        stamp_ns, found, metres = self._stamp_ns(frame), outcome.published, outcome.metres
        header, base = new_header(stamp_ns, frame.frame_id), new_header(stamp_ns, Mount.base_frame)
        self._write("/image/compressed", stamp_ns, compressed_image(header, frame))
        offers = list(publication.arrays(header, found, conclusive=outcome.conclusive and not outcome.blind))
        if metres:
            offers += publication.in_metres(base, found, metres)
            if isinstance(metres.lens, CameraModel):
                self._write("/camera_info", stamp_ns, replace(metres.lens.info, header=header))
            if metres.pose is not self._pose:
                self._write(FIXED_TOPIC, stamp_ns, to_fixed_transform(header, metres.pose))
                self._pose = metres.pose
        for topic, make in offers:
            self._write(topic.replace("~", _NODE), stamp_ns, make())
        notes = [] if outcome.blind else publication.status_notes(found, conclusive=outcome.conclusive)
        status = to_frame_status(header, _NODE[1:], outcome.visibility.state, outcome.visibility.reason, notes)
        self._write(f"{_NODE}/frame_status", stamp_ns, status)

    def _stamp_ns(self, frame: SourceFrame) -> int:
        """A first bag keeps its stamps. Each other source follows the one before it."""
        if frame.source != self._source:
            own_ns = frame.stamp_ns or 0
            start_ns = self._last_ns + STILL_GAP_NS if self._source else own_ns if frame.topic else START_NS
            self._source, self._offset_ns = frame.source, start_ns - own_ns
        self._last_ns = (frame.stamp_ns or 0) + self._offset_ns
        return self._last_ns

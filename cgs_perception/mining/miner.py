"""Mining one job into one part of the folder: the same code in this process and on a Ray worker."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from tqdm import tqdm

from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.detector import Detector
from cgs_perception.errors import BackendError, InputError
from cgs_perception.media.frames import SourceFrame
from cgs_perception.media.overlap import map_ahead
from cgs_perception.media.sources import read_sources
from cgs_perception.mining.finds import finds
from cgs_perception.mining.folder import RECEIPT, MiningFolder, Receipt, read_json, write_json
from cgs_perception.mining.jobs import Job
from cgs_perception.mining.records import RecordWriter
from cgs_perception.storage import as_text, atomically

Outcome = Receipt | InputError
"""A job that failed has stored nothing, so the next run tries it again."""

_MOST_PROBLEMS = 20


@dataclass(frozen=True)
class Miner:
    folder: MiningFolder
    load: Callable[[], Detector]
    ignore: IgnoreMask | None = None

    def in_process(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        with closing(self.load()) as detector:
            for job in jobs:
                yield self.mine(detector, job)

    def mine(self, detector: Detector, job: Job) -> Outcome:
        part = self.folder.part(job.key)
        if not part.exists():  # A worker can be killed between finishing and saying so.
            try:
                self._write(detector, job)
            except _NoFrameError as error:
                return InputError(str(error))
            except (InputError, BackendError) as error:
                named = str(error).startswith(str(job.recording))
                return InputError(str(error) if named else f"{job.recording}: {error}")
        return read_json(part / RECEIPT, Receipt)

    def _write(self, detector: Detector, job: Job) -> None:
        receipt = Receipt(
            recording=as_text(job.recording),
            fingerprints=list(job.fingerprints),
            stride=job.stride,
            frames=0,
            records=0,
            problems=[],
        )
        with atomically(self.folder.part(job.key)) as part:
            with closing(RecordWriter(part, job.recording)) as writer:
                found = finds(detector, _frames(job, receipt), self.ignore)
                for written in map_ahead(lambda find: writer.add(*find), found, workers=1):
                    written.result()
            if not receipt.frames:
                raise _NoFrameError(receipt.problems[0] if receipt.problems else f"{job.recording} holds no frame")
            receipt.records = writer.count
            write_json(part / RECEIPT, receipt)


class _NoFrameError(InputError):
    """Its message names the recording already."""


def _frames(job: Job, receipt: Receipt) -> Iterator[SourceFrame]:
    """Counts the frames and notes the bad ones on the receipt."""

    def note(error: InputError) -> None:
        if len(receipt.problems) < _MOST_PROBLEMS:
            receipt.problems.append(as_text(error))
        elif len(receipt.problems) == _MOST_PROBLEMS:
            receipt.problems.append(f"{receipt.recording} has more bad frames")

    chosen = read_sources(job.sources, topic=job.topic, on_error=note, stride=job.stride)
    for frame in tqdm(chosen, as_text(job.recording.name), unit="frame", leave=False, disable=None):
        receipt.frames += 1
        yield frame

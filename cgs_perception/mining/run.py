"""One run of mining: what is new is mined, then everything is grouped."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from cgs_perception.errors import InputError
from cgs_perception.media.sources import find_sources
from cgs_perception.mining.embeddings import moved_to
from cgs_perception.mining.folder import MiningFolder
from cgs_perception.mining.grouping import regroup
from cgs_perception.mining.jobs import Job, plan
from cgs_perception.mining.miner import Miner, Outcome
from cgs_perception.mining.records import Records

Runner = Callable[[Miner, Sequence[Job]], Iterator[Outcome]]


@dataclass
class Summary:
    frames: int = 0
    new_records: int = 0
    seconds: float = 0
    """From the start of the first job, loading the detector included, to the end of the last."""
    mined_before: int = 0
    records: int = 0
    groups: int = 0
    problems: list[InputError] = field(default_factory=list)


def mine(
    miner: Miner,
    inputs: Sequence[Path],
    *,
    topic: str | None = None,
    stride: int = 1,
    spread: float | None = None,
    space: str | None = None,
    runner: Runner = Miner.in_process,
) -> Summary:
    """`space` is that of the miner's bundle. A folder in another one is moved to it first."""
    folder, summary = miner.folder, Summary()
    with folder.locked("mine"):
        folder.remove_unfinished_parts()
        folder = moved_to(MiningFolder.open(folder.path), space or folder.space, miner.load)
        miner = replace(miner, folder=folder)
        sources = find_sources(inputs, summary.problems.append)
        sources = [path for path in sources if not path.resolve().is_relative_to(folder.path)]
        done = {fingerprint for receipt in folder.receipts() for fingerprint in receipt.fingerprints}
        listed = tqdm(sources, "looking for new recordings", leave=False, disable=None)
        jobs, summary.mined_before = plan(listed, done, topic, stride, summary.problems.append)
        start = time.perf_counter()
        for outcome in tqdm(runner(miner, jobs) if jobs else (), "recordings", len(jobs), leave=False, disable=None):
            if isinstance(outcome, InputError):
                summary.problems.append(outcome)
            else:
                summary.frames += outcome.frames
                summary.new_records += outcome.records
                summary.problems += map(InputError, outcome.problems)
        summary.seconds = time.perf_counter() - start
        folder.remove_unfinished_parts()
        records = Records(folder)
        summary.records, summary.groups = len(records), len(set(regroup(records, spread).tolist()))
    return summary

"""A node's answers, scored by the code that `cgs evaluate` runs."""

from collections.abc import Collection, Sequence

from cgs_perception.evaluation.protocol import Observed, evaluate
from cgs_perception.evaluation.results import Evaluation
from cgs_perception.evaluation.tally import Tally, Views
from cgs_perception.evaluation.truth import Truth
from cgs_perception.media.datasets import Dataset
from cgs_perception.media.frames import OnError
from cgs_perception.ros.hil.transcript import Transcript


def score(transcript: Transcript, dataset: Dataset | None, node: str) -> Evaluation | None:
    """Over the labelled frames that were answered; None if there are none. The rest count against the delivery."""
    if dataset is None or all(each.found is None for each in transcript.exchanges):
        return None
    return evaluate([dataset], _NodeObserver(transcript, node))


class _NodeObserver:
    def __init__(self, transcript: Transcript, node: str) -> None:
        self._exchanges, self._node = transcript.exchanges, node
        self.about = {"node": node}
        self.classes: Collection[str] = transcript.classes

    def observe(self, name: str, truths: Sequence[Truth], on_error: OnError) -> Observed:
        tally, by_sample = Tally(), {truth.sample: truth for truth in truths}
        for each in self._exchanges:
            if each.sample is not None and each.found is not None:
                truth = by_sample[each.sample]
                tally.add(truth, Views(each.found, each.found, each.found), truth.clear_ground())
        return Observed({self._node: tally}, {}, [])

"""An evaluation: every data set through one source of detections, summed up."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from cgs_perception import __version__
from cgs_perception.errors import InputError
from cgs_perception.evaluation.ablation import AblationRow
from cgs_perception.evaluation.obstacle_figures import DEFAULT_BUDGET, reliability
from cgs_perception.evaluation.obstacles import Verdict
from cgs_perception.evaluation.results import DatasetResult, Evaluation
from cgs_perception.evaluation.separation import Separation
from cgs_perception.evaluation.tally import Tally
from cgs_perception.evaluation.truth import Truth, read_truth
from cgs_perception.media.datasets import Dataset
from cgs_perception.media.frames import OnError, raise_error


class Observed(NamedTuple):
    tallies: dict[str, Tally]
    """For each method, all over the same frames."""
    separations: dict[str, Separation]
    ablation: list[AblationRow]


class Observer(Protocol):
    """Where detections come from: a detector, or a file that one wrote."""

    about: dict[str, str]
    classes: Collection[str]

    def observe(self, name: str, truths: Sequence[Truth], on_error: OnError) -> Observed:
        """A frame that cannot be judged goes to `on_error` and is left out."""


def evaluate(
    datasets: Sequence[Dataset], observer: Observer, *, budget: float = DEFAULT_BUDGET, on_error: OnError = raise_error
) -> Evaluation:
    results: dict[str, DatasetResult] = {}
    masked_verdicts: dict[str, list[Verdict]] = defaultdict(list)
    for name, dataset in zip(_distinct_names(datasets), datasets, strict=True):
        truths = read_truth(dataset, observer.classes)
        tallies, separations, ablation = observer.observe(name, truths, on_error)
        judged = {truth for tally in tallies.values() for truth in tally.truths}
        if not judged:
            on_error(InputError(f"{name}: none of its frames could be judged"))
            continue
        masked = any(truth.masked for truth in judged)
        results[name] = DatasetResult(
            frames=len(judged),
            frames_left_out=[truth.sample.path for truth in truths if truth not in judged],
            obstacle_masks=masked,
            unknown_categories=_unknown_categories(dataset, truths),
            methods={method: tally.result(dataset, budget) for method, tally in tallies.items()},
            separations=separations,
            ablation=ablation,
        )
        for method, tally in tallies.items():
            masked_verdicts[method] += tally.verdicts.swept if masked else []
    if not results:
        raise InputError("nothing could be measured")
    pooled = {method: curve for method, verdicts in masked_verdicts.items() if (curve := reliability(verdicts))}
    return Evaluation({"version": __version__, **observer.about}, budget, results, pooled)


def _unknown_categories(dataset: Dataset, truths: Sequence[Truth]) -> list[str]:
    used = {key for truth in truths for key in truth.sample.category_ids[truth.unknown].tolist()}
    return [category.name for key, category in dataset.categories.items() if key in used]


def _distinct_names(datasets: Sequence[Dataset]) -> list[str]:
    """`coco/val` and `ade20k/val` for two that are both called `val`."""
    names = [dataset.name for dataset in datasets]
    longer = [f"{dataset.root.resolve().parent.name}/{dataset.name}" for dataset in datasets]
    names = [long if names.count(name) > 1 else name for name, long in zip(names, longer, strict=True)]
    return [f"{name} ({place})" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]

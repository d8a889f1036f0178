"""A detector run over a data set: one network pass a frame serves every method."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
from tqdm import tqdm

from cgs_perception.candidates import Candidates
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.decision.objectness import nan_spot_features
from cgs_perception.decision.settings import METHODS, Settings
from cgs_perception.detections import UNKNOWN, Flags, Floats, Frame, Indices
from cgs_perception.detector import Detector
from cgs_perception.evaluation.ablation import Queries, ablate
from cgs_perception.evaluation.protocol import Observed
from cgs_perception.evaluation.separation import group_boxes, separation, to_unit_range
from cgs_perception.evaluation.tally import Tally, Verdicts, Views
from cgs_perception.evaluation.truth import Truth
from cgs_perception.media.frames import OnError, decode_each
from cgs_perception.media.weather import CONDITIONS
from cgs_perception.scene.pipeline import Pipeline, deciding
from cgs_perception.training.candidate_cache import CandidateCache

_CLOSED_SET = "closed-set"


@dataclass(frozen=True)
class Plan:
    methods: Sequence[str] = ()
    """By default, all that the bundle holds."""
    conditions: Sequence[str] = ()
    """Each costs one more network pass a frame."""
    ablation: bool = False
    ignore: IgnoreMask | None = None


class DetectorObserver:
    def __init__(self, detector: Detector, plan: Plan) -> None:
        self._detector, self._plan = detector, plan
        self._cache = CandidateCache(detector.bundle.network, detector.backend)
        manifest = detector.bundle.manifest
        self._methods = plan.methods or [method for method in METHODS if method in manifest.thresholds]
        self._by_method = {m: Detector(detector.bundle, detector.backend, settings=Settings(m)) for m in self._methods}
        self.about = {"bundle": str(detector.bundle.path), "backend": detector.backend.name, "terms": manifest.terms}
        self.classes: Collection[str] = detector.classes

    def observe(self, name: str, truths: Sequence[Truth], on_error: OnError) -> Observed:
        tallies = {method: Tally() for method in self._methods}
        scores: dict[str, list[tuple[Floats, Indices]]] = defaultdict(list)
        queries: list[Queries] = []
        frames = decode_each(_read, truths, on_error)
        for truth, rgb, ground in tqdm(frames, desc=name, total=len(truths), unit="frame", leave=False, disable=None):
            candidates = self._cache.candidates(rgb)
            for method, tally in tallies.items():
                tally.add(truth, self._views(candidates, rgb, method), ground)
            for condition in self._plan.conditions:
                # Seeded by the picture, so that a frame gets the same weather in every run and is cached.
                changed = self._cache.candidates(CONDITIONS[condition](rgb, np.random.default_rng(crc32(rgb.data))))
                for method, tally in tallies.items():
                    verdicts = tally.conditions.setdefault(condition, Verdicts())
                    verdicts.add(truth, self._views(changed, rgb, method), ground)

            boxes = candidates.boxes_xyxy.clip(0, 1) * np.tile(rgb.shape[1::-1], 2).astype(np.float32)
            groups = group_boxes(truth, boxes)
            for score, values in self._scores(candidates).items():
                scores[score].append((values, groups[: len(values)]))
            if self._plan.ablation:
                queries.append(self._queries(truth, candidates, boxes, groups))

        separations = {}
        for score, parts in scores.items():
            values, groups = map(np.concatenate, zip(*parts, strict=True))
            separations[score] = separation(to_unit_range(values) if score == "NAN" else values, groups)
        return Observed(tallies, separations, ablate(name, queries) if queries else [])

    def _views(self, candidates: Candidates, rgb: Frame, method: str) -> Views:
        look = deciding(self._by_method[method], lambda: candidates)
        ranked = Pipeline(min_score=0).process(look, rgb, None, self._plan.ignore).published
        swept = ranked if method == _CLOSED_SET else ranked[ranked.confident | (ranked.kinds == UNKNOWN)]
        return Views(ranked[ranked.confident], swept, ranked)

    def _scores(self, candidates: Candidates) -> dict[str, Floats]:
        confidence = candidates.class_scores.max(axis=1)
        scores = {"confidence": confidence, "NAN": candidates.nan[: len(confidence)].copy()}
        for method in self._methods:
            if method != _CLOSED_SET:
                scores[f"objectness, {method}"] = self._detector.decision.objectness(candidates, method)
        return scores

    def _queries(self, truth: Truth, candidates: Candidates, boxes_xyxy: Floats, groups: Indices) -> Queries:
        """The paper's rule: a query is known above the pretest threshold, and else unknown."""
        columns = np.flatnonzero([label is not None for label in self._detector.bundle.manifest.labels])
        scores, count = candidates.class_scores[:, columns], len(candidates.class_scores)
        known = scores.max(axis=1) >= self._detector.decision.thresholds(Settings("nan-spot")).known
        return Queries(
            truth,
            boxes_xyxy[:count],
            np.where(known, np.array(self._detector.classes)[scores.argmax(axis=1)], UNKNOWN),
            nan_spot_features(candidates),
            groups[:count],
        )


def _read(truth: Truth) -> tuple[Truth, Frame, Flags | None]:
    return truth, truth.sample.read(), truth.clear_ground()

"""The shipped bundles against their accuracy targets. Run with `-s` to see the figures."""

import numpy as np
import pytest

from cgs_perception import Bundle, Detector
from cgs_perception.benchmarks.stock_pipeline import StockPipeline
from cgs_perception.boxes import overlaps
from cgs_perception.cli.main import main
from cgs_perception.detections import Detections
from cgs_perception.evaluation.coco_metrics import Labelled, Scored, coco_figures
from cgs_perception.evaluation.matching import match
from cgs_perception.evaluation.open_set import known_figures
from cgs_perception.evaluation.truth import read_truth
from cgs_perception.media.datasets import load_dataset
from cgs_perception.media.sources import read_frames
from cgs_perception.training.candidate_cache import CandidateCache

pytestmark = pytest.mark.slow
SHORT_OF_THE_TARGET = {
    ("default", "lost_and_found"): (0.65, 0.1),
    ("default", "road_anomaly"): (0.40, 0.3),
    ("default", "clear_road"): (None, 0.08),
}
"""Where the target is not met yet: the recall and the false alarms past which a result is a regression."""


@pytest.fixture(scope="module")
def detector():
    return Detector.load()


@pytest.fixture(scope="module")
def detect(detector):
    """As `Detector.detect` with a bundle on the shipped network, whose pass is made once for each image."""
    cache = CandidateCache(detector.bundle.network, detector.backend)

    def run(bundle, frames, min_score=None):
        deciding = Detector(bundle, detector.backend)
        return [deciding.decide(cache.candidates(rgb), rgb.shape[:2], min_score=min_score) for rgb in frames]

    return run


@pytest.fixture(scope="module")
def coco(shared_data, detector):
    return read_truth(load_dataset(shared_data / "coco/val"), detector.classes)


def known_map(detect, bundle, coco):
    return known_figures(coco, detect(bundle, (truth.sample.read() for truth in coco), 0)).ap


@pytest.mark.parametrize("precision", ["", "fp32"], ids=["fastest", "fp32"])
@pytest.mark.parametrize(
    ("model", "name", "recall", "false_alarms"),
    [
        ("default", "lost_and_found", 0.75, 0.1),
        ("default", "smiyc", 0.94, 0.1),
        ("default", "road_anomaly", 0.55, 0.3),
        ("default", "clear_road", None, 0.02),
        ("fast", "lost_and_found", 0.60, 0.2),
    ],
)
@pytest.mark.usefixtures("remembering")
def test_obstacles_are_found_without_phantoms(
    shared_data, judge, tmp_path, monkeypatch, precision, model, name, recall, false_alarms
):
    monkeypatch.setenv("CGS_CPU_PRECISION", precision)
    folder, lines = shared_data / "obstacles" / name, tmp_path / "found.jsonl"
    assert main(["detect", str(folder / "images"), "--model", model, "--output", str(lines)]) == 0
    figures = judge("score-obstacles", folder, lines)
    print(model, precision, name, figures)
    assert figures["stray_known_per_frame"] < 0.2

    def meets(recall, false_alarms):
        return figures["false_alarms_per_frame"] <= false_alarms and (recall is None or figures["recall"] >= recall)

    if not meets(recall, false_alarms) and meets(*SHORT_OF_THE_TARGET.get((model, name), (recall, false_alarms))):
        pytest.xfail("short of the target, as docs/accuracy.md says")
    assert meets(recall, false_alarms)


@pytest.mark.parametrize("model", ["default", "fast"])
@pytest.mark.usefixtures("remembering")
def test_the_fastest_precision_names_things_as_well_as_fp32(shared_data, monkeypatch, model):
    own = Detector.load(model, "cpu")
    monkeypatch.setenv("CGS_CPU_PRECISION", "fp32")
    # One split alone swings by a point under any rounding.
    splits = [read_truth(load_dataset(shared_data / "coco" / split), own.classes) for split in ("val", "train")]
    truths = [truth for split in splits for truth in split]
    aps = [
        known_figures(truths, [each.detect(truth.sample.read(), min_score=0) for truth in truths]).ap
        for each in (own, Detector.load(model, "cpu"))
    ]
    print(model, "mAP", aps)
    assert abs(aps[0] - aps[1]) <= 0.005


def test_boxes_stay_where_fp32_puts_them_on_kittis_strip(shared_data):
    assert main(["verify", str(shared_data / "kitti_drive"), "--frames", "24"]) == 0


def test_known_classes_score_as_in_transformers(detector, detect, coco):
    stock, labels = StockPipeline(detector.bundle.network, "cpu", "FP32"), detector.bundle.manifest.labels
    found = []
    for truth in coco:
        result = stock(truth.sample.read(), 0)
        rows = zip(*(result[part].tolist() for part in ("labels", "scores", "boxes")), strict=True)
        records = [{"kind": "known", "label": str(labels[n]), "score": score, "box": box} for n, score, box in rows]
        found.append(Detections.from_records(records))
    ours, theirs = known_map(detect, detector.bundle, coco), known_figures(coco, found).ap
    print(f"known mAP {ours:.4f}, transformers {theirs:.4f}")
    assert ours >= theirs - 0.005


def f1_of(name, truths, found):
    right = boxes = objects = 0
    for truth, detections in zip(truths, found, strict=True):
        named, wanted = detections[detections.confident & (detections.labels == name)], truth.labels == name
        right += (match(overlaps(named.boxes_xyxy, truth.boxes_xyxy[wanted])[0]) >= 0).sum()
        boxes, objects = boxes + len(named), objects + wanted.sum()
    return 2 * right / (boxes + objects)


@pytest.mark.parametrize(("shots", "ap50"), [(5, 0.5), (10, 0.62)])
def test_new_classes_are_learnt_from_a_few_examples(shared_data, tmp_path, detector, detect, coco, shots, ap50):
    val = load_dataset(shared_data / "new_classes/val")
    names = [category.name for category in val.categories.values()]
    truths = [
        Labelled(sample.boxes_xyxy, np.array([val.categories[key].name for key in sample.category_ids]), sample.crowd)
        for sample in val.samples
    ]
    drives = shared_data / "kitti_drive", shared_data / "obstacles/clear_road/images"
    before, runs = known_map(detect, detector.bundle, coco), []
    for seed in range(3):
        words = ["--shots", shots, "--seed", seed, "--output", tmp_path / str(seed)]
        assert main(["teach", str(shared_data / "new_classes/support"), *map(str, words)]) == 0
        bundle = Bundle.load(tmp_path / str(seed))
        found = detect(bundle, (sample.read() for sample in val.samples), 0)
        scored = [Scored(each.boxes_xyxy, each.labels, each.scores) for each in found]
        run = {"AP50": coco_figures(truths, scored).ap50, "F1": np.mean([f1_of(name, truths, found) for name in names])}
        for drive in drives:
            frames = detect(bundle, (frame.rgb for frame in read_frames([drive])))
            run[drive.relative_to(shared_data).parts[0]] = np.mean([(each.kinds == "taught").sum() for each in frames])
        runs.append(run | {"mAP lost": before - known_map(detect, bundle, coco)})
    mean = {key: round(float(np.mean([run[key] for run in runs])), 4) for key in runs[0]}
    print(shots, "shots:", mean, [round(run["AP50"], 3) for run in runs])
    assert mean["AP50"] >= ap50
    assert mean["mAP lost"] <= 0.005
    if shots == 10:
        assert mean["F1"] >= 0.55
        assert max(mean["kitti_drive"], mean["obstacles"]) <= 0.05

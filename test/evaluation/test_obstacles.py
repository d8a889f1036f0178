import numpy as np
import pytest
from labelled import write_dataset, write_lines

from cgs_perception.errors import InputError
from cgs_perception.evaluation.from_file import FileObserver
from cgs_perception.evaluation.intervals import FrameBootstrap
from cgs_perception.evaluation.protocol import evaluate
from cgs_perception.media.datasets import load_dataset

CRATE, ON_ROAD, IN_SKY = [300, 300, 340, 340], [100, 400, 130, 430], [100, 20, 130, 50]
ROAD = np.vstack([np.full((240, 640), 255, np.uint8), np.zeros((240, 640), np.uint8)])


@pytest.fixture
def measure(tmp_path):
    def measure(frames, detections, mask=ROAD, **options):
        masks = [] if mask is None else [mask] * len(frames)
        dataset = load_dataset(write_dataset(tmp_path / "set", frames, masks=masks, images=False))
        observer = FileObserver(write_lines(tmp_path / "run.jsonl", detections), ["car", "suitcase"])
        return evaluate([dataset], observer, **options).datasets["set"].methods["run"]

    return measure


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ([], (0, 0, 0)),
        ([("unknown", 0.9, CRATE)], (1, 0, 0)),
        ([("suitcase", 0.9, CRATE)], (1, 0, 0)),
        ([("unknown", 0.9, [300, 300, 340, 315])], (0, 0, 0)),
        ([("unknown", 0.9, CRATE), ("unknown", 0.8, [300, 300, 340, 315])], (1, 1, 0)),
        ([("unknown", 0.9, CRATE), ("suitcase", 0.6, CRATE)], (1, 1, 0)),
        ([("unknown", 0.9, ON_ROAD)], (0, 1, 0)),
        ([("unknown", 0.9, IN_SKY)], (0, 0, 0)),
        ([("unknown", 0.9, [100, 60, 130, 280])], (0, 1, 0)),
        ([("car", 0.9, ON_ROAD)], (0, 0, 0)),
        ([("car", 0.4, ON_ROAD)], (0, 1, 0)),
        ([("suitcase", 0.9, ON_ROAD)], (0, 0, 1)),
    ],
    ids=[
        "nothing",
        "hit",
        "hit under a known name",
        "loose box",
        "part of a hit",
        "unknown repeats a known hit",
        "phantom",
        "unjudged area",
        "stands on the road",
        "sure road user",
        "unsure road user",
        "stray known",
    ],
)
def test_a_box_is_a_hit_a_false_alarm_a_stray_or_not_judged(measure, boxes, expected):
    figures = measure([[("obstacle", CRATE)]], [boxes]).obstacles
    assert (figures.found, figures.false_alarms, figures.stray_known_per_frame) == expected


def test_an_obstacle_too_small_to_ask_for_is_neither_missed_nor_a_phantom(measure):
    speck = [300, 300, 304, 304]
    figures = measure([[("obstacle", speck)]], [[("unknown", 0.9, speck)]]).obstacles
    assert (figures.obstacles, figures.false_alarms) == (0, 0)


def test_false_unknowns_are_counted_where_the_labels_have_no_unknown(measure):
    boxes = [("car", 0.9, CRATE)] + [("unknown", 0.9, [6 * n, 310, 6 * n + 20, 330]) for n in range(100)]
    result = measure([[("car", CRATE)]], [boxes], mask=None)
    assert (result.obstacles.false_alarms, result.obstacles.recall, result.open_set.unknown.recall) == (100, None, None)


def test_a_class_map_is_not_taken_for_an_obstacle_mask(measure):
    assert (
        measure([[]], [[("unknown", 0.9, IN_SKY)]], mask=np.full((480, 640), 3, np.uint8)).obstacles.false_alarms == 1
    )


def test_a_mask_of_another_size_is_refused(measure):
    with pytest.raises(InputError, match=r"0001\.png is not of its image's size"):
        measure([[]], [[]], mask=ROAD[:100])


def test_the_budget_picks_the_threshold_and_sizes_split_the_recall(measure):
    small = [300, 300, 320, 320]
    frames = [[("obstacle", CRATE)]] * 3 + [[("obstacle", small)]] * 2
    detections = [
        [("unknown", 0.9, CRATE), ("unknown", 0.8, ON_ROAD)],
        [("unknown", 0.7, CRATE), ("unknown", 0.5, ON_ROAD)],
        [("unknown", 0.5, CRATE)],
        [("unknown", 0.2, small)],
        [],
    ]
    result = measure(frames, detections)
    figures, point = result.obstacles, result.obstacles.within_budget
    assert (figures.recall.value, figures.false_alarms_per_frame.value) == (0.8, 0.4)
    assert (point.recall.value, point.above_score, point.false_alarms_per_frame) == (0.4, 0.5, 0.2)
    assert [figures.curve[end].recall.value for end in (0, -1)] == [0.2, 0.8]
    assert [size.recall and size.recall.value for size in figures.by_size.values()] == [0.5, 1, None]
    assert [(miss.image.name, miss.box_xyxy) for miss in result.worst_misses] == [("0005.jpg", small)]
    assert [phantom.image.name for phantom in result.worst_phantoms] == ["0001.jpg", "0002.jpg"]


def test_reliability_compares_scores_with_the_share_that_is_real(measure):
    detections = [[("unknown", 0.75, box), ("unknown", 0.15, IN_SKY)] for box in (CRATE, ON_ROAD)]
    curve = measure([[("obstacle", CRATE)]] * 2, detections).reliability
    assert [(each.mean_score, each.share_right, each.boxes) for each in curve.bins] == [(0.75, 0.5, 2)]
    assert curve.expected_calibration_error == 0.25


def test_seeing_no_event_does_not_prove_that_there_is_none():
    bootstrap = FrameBootstrap(100)
    assert bootstrap.rate(np.zeros(100)).high == pytest.approx(0.0369, abs=1e-4)
    assert bootstrap.share(np.ones(100), np.ones(100)).low == pytest.approx(0.9638, abs=1e-4)


def test_obstacles_that_share_frames_widen_the_interval():
    alone = FrameBootstrap(200).share(np.arange(200) % 2.0, np.ones(200))
    crowded = FrameBootstrap(10).share(np.arange(10) % 2 * 20.0, np.full(10, 20.0))
    assert alone.value == crowded.value == 0.5
    assert crowded.low < 0.3 < 0.4 < alone.low < alone.high < 0.6 < 0.7 < crowded.high

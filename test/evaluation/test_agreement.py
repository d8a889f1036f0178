import pytest

from cgs_perception.detections import Detections
from cgs_perception.evaluation.agreement import Agreement
from cgs_perception.evaluation.latency import Latency


def boxes(*rows):
    """Each is (label, score, left edge) of a 100 px box, and is published from a score of 0.5."""
    found = Detections.from_records(
        [{"kind": "known", "label": label, "score": score, "box": [x, 0, x + 100, 100]} for label, score, x in rows]
    )
    found.confident[:] = found.scores >= 0.5
    return found


def test_a_box_that_only_crosses_the_threshold_is_no_breach():
    agreement = Agreement()
    assert (
        agreement.add(boxes(("car", 0.505, 0), ("dog", 0.495, 200)), boxes(("car", 0.495, 1), ("dog", 0.505, 200)))
        == []
    )
    assert agreement.breaches() == []
    assert (agreement.median_iou, agreement.median_score_change) == pytest.approx((99 / 101, 0.01), abs=1e-5)


@pytest.mark.parametrize(
    ("found", "differences", "breach"),
    [
        ([], ["lost car"], "1 of 1 boxes"),
        ([("bus", 0.9, 0)], ["lost car", "added bus"], "2 of 2 boxes"),
        ([("car", 0.3, 0)], ["lost car"], "1 of 1 boxes"),
        ([("car", 0.9, 0), ("car", 0.9, 300)], ["added car"], "1 of 2 boxes"),
        ([("car", 0.9, 5)], [], "boxes drift"),
        ([("car", 0.85, 0)], [], "scores drift"),
    ],
)
def test_each_kind_of_difference_is_a_breach(found, differences, breach):
    agreement = Agreement()
    assert [line.partition(" 0.")[0] for line in agreement.add(boxes(("car", 0.9, 0)), boxes(*found))] == differences
    assert [fault[: len(breach)] for fault in agreement.breaches()] == [breach]


def test_frames_with_nothing_in_them_verify_nothing():
    agreement = Agreement()
    agreement.add(boxes(), boxes())
    assert "nothing was verified" in agreement.breaches()[0]


def test_percentiles_are_of_the_times_taken():
    assert (Latency([1, 2, 90]).p50, Latency([1, 2, 90]).p99, Latency(list(range(201))).p99) == (2, 90, 198)

import numpy as np
import pytest
from small_bundles import open_road

from cgs_perception.candidates import HEAD_BOXES, HEAD_SCORES, Candidates
from cgs_perception.runtime.deviation import breaches

QUERIES, STRONG = 100, 8
ROWS = QUERIES + HEAD_BOXES


@pytest.fixture
def expected():
    """The first rows of the queries and of the head are strong, and the rest weak."""
    random = np.random.default_rng(0)
    corner, head_scores = random.uniform(0, 0.7, (ROWS, 2)), random.uniform(0, 0.1, (ROWS, len(HEAD_SCORES)))
    scores = random.uniform(0, 0.05, (QUERIES, 5))
    scores[:STRONG, 1], head_scores[QUERIES : QUERIES + STRONG, 0] = 0.9, 0.6
    boxes = np.hstack([corner, corner + random.uniform(0.05, 0.2, (ROWS, 2))])
    rows = boxes, scores, random.uniform(1, 2, ROWS), head_scores, random.normal(size=(ROWS, 16))
    return Candidates(*rows, np.ones((3, 4, 16)), **open_road())


def test_the_order_of_rows_does_not_matter(expected):
    order = np.r_[np.arange(QUERIES)[::-1], np.arange(QUERIES, ROWS)[::-1]]
    assert breaches(expected, Candidates(*(array[order[: len(array)]] for array in expected[:5]), *expected[5:])) == []


def test_a_band_that_rounding_moved_excuses_the_head_but_one_that_lies_elsewhere_does_not(expected):
    moved = expected._replace(head_scores=expected.head_scores / 2, band_rows=expected.band_rows + 0.02)
    assert breaches(expected, moved._replace(far_end=expected.far_end + 0.01)) == []
    assert breaches(expected, moved._replace(far_end=expected.far_end + 0.3))


def test_weak_rows_and_one_swapped_peak_may_go_anywhere(expected):
    boxes = expected.boxes_xyxy.copy()
    boxes[STRONG:QUERIES] += 0.3
    boxes[QUERIES + STRONG - 1 :] += 0.3
    assert breaches(expected, expected._replace(boxes_xyxy=boxes)) == []


@pytest.mark.parametrize(
    ("rows", "part"), [(slice(QUERIES), "queries"), (slice(QUERIES, None), "head"), (slice(4), "queries")]
)
def test_boxes_that_drift_by_a_hundredth_of_the_frame_are_caught_though_scores_are_right(expected, rows, part):
    boxes = expected.boxes_xyxy.copy()
    boxes[rows] += 0.01
    (breach,) = breaches(expected, expected._replace(boxes_xyxy=boxes))
    assert breach.startswith(f"boxes of the {part} are off")


@pytest.mark.parametrize(
    ("field", "change", "named"),
    [
        ("class_scores", lambda scores: 0 * scores, "scores of the queries"),
        ("class_scores", lambda scores: np.roll(scores, 1, 1), "scores of the queries"),
        ("class_scores", lambda scores: scores + 0.5 * (np.arange(QUERIES) > 50)[:, None], "scores of the queries"),
        ("nan", lambda nan: 1.3 * nan, "nan of the"),
        ("head_scores", lambda scores: scores + 0.2 * (np.arange(len(HEAD_SCORES)) == 5), "head_scores of the"),
        ("features", lambda features: features[:, ::-1], "features of the"),
        ("features", lambda features: features[:, 1:], "shapes"),
        ("surfaces", lambda surfaces: 2 * surfaces, "the surfaces differ"),
    ],
)
def test_each_wrong_output_is_named(expected, field, change, named):
    assert named in "; ".join(breaches(expected, expected._replace(**{field: change(getattr(expected, field))})))


def test_a_head_that_finds_nothing_may_pick_any_cells_but_not_find_something(expected):
    expected.head_scores[QUERIES:, 0] = 0
    found = Candidates(*map(np.copy, expected))
    found.boxes_xyxy[QUERIES:] += 0.3
    assert breaches(expected, found) == []
    found.head_scores[-4:, 0] = 0.5
    assert "scores of the head" in "; ".join(breaches(expected, found))

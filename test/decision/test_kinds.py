import numpy as np
import pytest
from small_bundles import QUERIES, candidates, write_bundle
from threadpoolctl import ThreadpoolController

from cgs_perception.boxes import overlaps
from cgs_perception.candidates import HEAD_SCORES
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.decision.kinds import Decision
from cgs_perception.decision.settings import Settings
from cgs_perception.errors import InputError

LEFT, RIGHT, LOW = (0.1, 0.2, 0.4, 0.6), (0.6, 0.2, 0.9, 0.6), (0.4, 0.85, 0.6, 1.0)
FAR_FROM_PROTOTYPES = 9


@pytest.fixture(scope="module")
def decide(tmp_path_factory):
    decision = Decision(write_bundle(tmp_path_factory.mktemp("kinds") / "bundle"))

    def run(queries=(), obstacles=(), *, raw=None, min_score=None, ignore=None, **settings):
        return decision(raw or candidates(queries, obstacles), (100, 200), Settings(**settings), min_score, ignore)

    return run


def crowd(seed):
    rng = np.random.default_rng(seed)

    def box():
        corner = rng.uniform(-0.1, 0.9, 2)
        return (*corner, *(corner + rng.uniform(0.02, 0.4, 2)))

    labels = rng.choice(["person", "car", "dog", "chair"], QUERIES)
    queries = [(box(), label, rng.random() ** 2, rng.random(), rng.integers(6)) for label in labels]
    return candidates(queries, [(box(), rng.random() ** 2) for _ in range(64)])


def test_known_and_unknown_boxes_come_out_in_source_pixels_best_first(decide):
    found = decide([(LEFT, "car", 0.7)], [(RIGHT, 1.0)])
    assert found.kinds.tolist() == ["unknown", "known"]
    assert found.labels.tolist() == ["unknown", "car"]
    np.testing.assert_allclose(found.boxes_xyxy, [[120, 20, 180, 60], [20, 20, 80, 60]], atol=1e-4)


def test_an_empty_road_gives_no_boxes(decide):
    assert decide([(LEFT, "car", 0.2)], [(RIGHT, 0.01)]).to_records() == []


def test_a_weak_query_on_an_obstacle_is_an_unknown(decide):
    assert decide([(LEFT, "chair", 0.2, 0.9)]).labels.tolist() == ["unknown"]


def test_degenerate_boxes_are_clipped_or_dropped(decide):
    boxes = [(0.5, 0.5, 0.5, 0.9), (1.1, 0.1, 1.3, 0.3), (-0.025, 0.1, 0.2, 0.3)]
    for found in decide([(box, "car", 0.9) for box in boxes]), decide([], [(box, 0.9) for box in boxes]):
        np.testing.assert_allclose(found.boxes_xyxy, [[0, 10, 40, 30]], atol=1e-4)


def test_a_wheel_is_not_an_unknown_beside_its_car(decide):
    assert decide([(LEFT, "car", 0.9)], [((0.12, 0.5, 0.2, 0.6), 1.0), (LEFT, 1.0)]).labels.tolist() == ["car"]


def test_a_whole_obstacle_replaces_its_better_scoring_part(decide):
    found = decide([], [((0.12, 0.5, 0.2, 0.6), 1.0), (LEFT, 0.5)])
    np.testing.assert_allclose(found.boxes_xyxy, [[20, 20, 80, 60]], atol=1e-4)


def test_a_doubtful_larger_box_does_not_swallow_a_sure_obstacle(decide):
    found = decide([], [((0.12, 0.5, 0.2, 0.6), 1.0), (LEFT, 0.27)])
    np.testing.assert_allclose(found.boxes_xyxy, [[24, 50, 40, 60]], atol=1e-4)


def test_a_doubtful_box_far_from_every_prototype_becomes_an_unknown(decide):
    found = decide([(LEFT, "dog", 0.6, 0.9, FAR_FROM_PROTOTYPES)])
    assert (found.labels.tolist(), found.confident.tolist(), found.distances.tolist()) == (["unknown"], [True], [2])


@pytest.mark.parametrize(
    "query",
    [
        pytest.param((LEFT, "person", 0.6, 0.9, FAR_FROM_PROTOTYPES), id="protected"),
        pytest.param((LEFT, "chair", 0.6, 0.9, FAR_FROM_PROTOTYPES), id="too few examples"),
        pytest.param((LEFT, "dog", 0.9, 0.9, FAR_FROM_PROTOTYPES), id="not doubtful"),
        pytest.param((LEFT, "dog", 0.6, 0.9, 2), id="near a prototype"),
        pytest.param((LEFT, "dog", 0.6, 0.0, FAR_FROM_PROTOTYPES), id="would not be published as an unknown"),
    ],
)
def test_rejection_leaves_a_box_alone(decide, query):
    assert decide([query]).labels.tolist() == [query[1]]


def test_each_box_carries_its_nearest_prototype(decide):
    assert decide([(LEFT, "chair", 0.1, 0.9, 2)]).nearest.tolist() == ["dog"]


@pytest.mark.parametrize("seed", range(20))
def test_no_unknown_repeats_another_box_and_no_confident_box_is_lost(decide, seed):
    found, plain = decide(raw=crowd(seed)), decide(raw=crowd(seed), method="closed-set")
    iou, inside = overlaps(found.boxes_xyxy, found.boxes_xyxy)
    repeated = ((iou >= 0.5) | (inside >= 0.8)) & ~np.eye(len(found), dtype=bool)
    assert not repeated[found.kinds == "unknown"].any()
    assert {tuple(box) for box in plain.boxes_xyxy} <= {tuple(box) for box in found.boxes_xyxy}


@pytest.mark.parametrize("seed", range(20))
def test_min_score_adds_weaker_boxes_and_changes_none(decide, seed):
    everything = decide(raw=crowd(seed), min_score=0)
    assert everything[everything.confident].to_records() == decide(raw=crowd(seed)).to_records()
    assert everything.confident.sum() < len(everything) <= 100
    assert decide(raw=crowd(seed), min_score=0.9).scores.min() >= 0.9


def test_thresholds_can_be_replaced(decide):
    frame = [(LEFT, "car", 0.4)], [(RIGHT, 0.5)]
    assert decide(*frame, known_threshold=0.3, unknown_threshold=0.99).labels.tolist() == ["car"]


def test_the_published_method_scores_only_queries(decide):
    found = decide([(LEFT, "chair", 0.45)], [(RIGHT, 1.0)], method="nan-spot")
    assert (found.labels.tolist(), round(found.boxes_xyxy[0, 0])) == (["unknown"], 20)


def test_the_ignore_mask_hides_protected_classes_only_when_told_to(decide):
    bonnet = np.zeros((50, 100), bool)
    bonnet[42:] = True
    frame = [(LOW, "car", 0.9), (LOW, "chair", 0.8)], [((0.1, 0.9, 0.2, 1), 1.0), (RIGHT, 1.0)]
    assert decide(*frame, ignore=IgnoreMask(bonnet)).labels.tolist() == ["unknown", "car"]
    assert decide(*frame, ignore=IgnoreMask(bonnet, ["car"])).labels.tolist() == ["unknown"]
    with pytest.raises(InputError, match="'cra'"):
        decide(*frame, ignore=IgnoreMask(bonnet, ["cra"]))
    with pytest.raises(InputError, match="not the shape of a 200x100 frame"):
        decide(*frame, ignore=IgnoreMask(bonnet.T))


def test_the_decision_takes_one_blas_thread_and_gives_the_others_back(tmp_path, monkeypatch):
    def threads():
        return {each["num_threads"] for each in blas.info()}

    blas, during = ThreadpoolController().select(user_api="blas"), []
    decision = Decision(write_bundle(tmp_path / "bundle"))
    monkeypatch.setattr(decision, "objectness", lambda *_: during.append(threads()) or np.empty(0))
    with blas.limit(limits=2):
        decision(candidates(), (160, 256), Settings())
        assert (during, max(threads())) == ([{1}], 2)  # OpenCV 4 brings a BLAS that has only one.


@pytest.mark.parametrize(("label", "kinds"), [("car", ["known", "unknown"]), ("dog", ["known"])])
def test_an_obstacle_that_stands_in_front_of_a_road_user_is_no_part_of_it(decide, label, kinds):
    found = candidates([((0.1, 0.1, 0.9, 0.9), label, 0.999)], [((0.7, 0.8, 0.75, 0.93), 0.6)])
    found.head_scores[:, HEAD_SCORES.index("obstacle_inside")] = 0.9
    assert sorted(decide(raw=found).kinds) == kinds


def test_a_row_of_named_cars_is_no_unknown(decide):
    found = candidates([((x, 0.4, x + 0.1, 0.5), "car", 0.9) for x in (0.3, 0.4, 0.5)], [((0.3, 0.4, 0.6, 0.5), 0.9)])
    found.head_scores[:, HEAD_SCORES.index("road_user_inside")] = 0.9
    assert decide(raw=found).labels.tolist() == ["car"] * 3


@pytest.mark.parametrize(("road_around", "kinds"), [(0.95, ["known", "unknown"]), (0.5, ["known"])])
def test_within_a_known_box_a_thing_is_published_only_if_ground_lies_all_round_it(tmp_path, road_around, kinds):
    found = candidates([((0.1, 0.1, 0.9, 0.9), "car", 0.999)], [((0.7, 0.8, 0.75, 0.85), 0.6)])
    found.head_scores[:, HEAD_SCORES.index("road_around")] = road_around
    assert sorted(Decision(write_bundle(tmp_path / "bundle"))(found, (100, 200), Settings()).kinds) == kinds

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled import found
from small_bundles import candidates, write_bundle

from cgs_perception.boxes import areas
from cgs_perception.bundle import Bundle
from cgs_perception.decision.duplicates import repeats
from cgs_perception.detections import Detections
from cgs_perception.detector import Detector
from cgs_perception.errors import InputError
from cgs_perception.scene.tracking import Tracker, TrackerSettings, track

SHAPE = (480, 640)


def frame(*boxes):
    """A box is confident from a score of 0.5."""
    detections = found(*sorted(boxes, key=lambda box: -box[1]))
    return replace(detections, confident=detections.scores >= 0.5)


def thing(x=100, score=0.9, label="car", size=40, y=200):
    return label, score, [x, y, x + size, y + size]


def run(frames, stamps_ms=None, **options):
    tracker = Tracker(TrackerSettings(**options))
    stamps_ms = stamps_ms or range(0, 100 * len(frames), 100)
    return [tracker.update(frame(*boxes), ms * 10**6, SHAPE) for boxes, ms in zip(frames, stamps_ms, strict=True)]


def ids(frames, *args, **options):
    return [each.track_ids.tolist() for each in run(frames, *args, **options)]


def test_a_confident_box_goes_out_on_its_first_frame_as_it_came():
    (first,) = run([[thing(label="person")]])
    assert first.to_records() == [frame(thing(label="person")).to_records()[0] | {"track": 1}]


def test_a_track_survives_its_label_changing_and_takes_the_new_one():
    results = run([[thing(100 + 5 * n, label=label)] for n, label in enumerate(["unknown", "dog", "person"])])
    assert [(each.labels[0], each.track_ids[0]) for each in results] == [("unknown", 1), ("dog", 1), ("person", 1)]


def test_a_car_that_goes_unnamed_for_a_moment_stays_a_car_but_not_for_ever():
    results = run([[thing()]] * 2 + [[thing(label="unknown")]] * 8)
    assert [each.labels[0] for each in results] == ["car"] * 8 + ["unknown"] * 2
    assert {each.track_ids[0] for each in results} == {1}


def test_no_id_is_both_a_person_and_a_vehicle():
    results = run([[thing(label=label)] for label in ("car", "dog", "person", "truck")], bridge_s=0)
    assert [each.track_ids.tolist() for each in results] == [[1], [1], [2], [1]]


def test_things_that_pass_each_other_keep_their_ids():
    frames = [[thing(100 + 15 * n, 0.9), thing(400 - 15 * n, 0.8, y=205)] for n in range(20)]
    assert ids(frames) == [[1, 2]] * 20


def test_a_small_thing_that_moves_by_its_own_width_keeps_its_id():
    assert ids([[thing(100 + 12 * n, size=12)] for n in range(8)]) == [[1]] * 8


def test_a_weak_named_box_is_published_once_it_persists():
    results = run([[thing(score=0.45)]] * 4)
    assert [each.track_ids.tolist() for each in results] == [[], [], [1], [1]]
    assert (results[2].confident[0], results[2].bridged[0]) == (False, False)


def first_published_s(rate_hz, box_at, score=0.55, label="unknown"):
    """From when a thing appears on a road that was clear."""
    stamps_ms = [round(1000 * n / rate_hz) for n in range(2 * rate_hz)]
    frames = [[]] + [[(label, score, box_at(n / rate_hz))] for n in range(len(stamps_ms) - 1)]
    published = ids(frames, stamps_ms)[1:]
    first = next(n for n, each in enumerate(published) if each)
    assert published[first:] == [[1]] * (len(published) - first)
    return first / rate_hz


MOTIONS = {
    "lying still": lambda s: [300, 300, 330, 320],
    "nearing": lambda s: 320 + np.array([-8, 10, 8, 22]) / (1 - 0.45 * s),
    "a deer crossing at 10 m/s": lambda s: np.array([20, 250, 65, 290]) + 300 * s * np.array([1, 0, 1, 0]),
    "cargo falling": lambda s: np.array([300, 150, 325, 175]) + min(400 * s**2, 150) * np.array([0, 1, 0, 1]),
}


@pytest.mark.parametrize("rate_hz", [2, 5, 30])
@pytest.mark.parametrize("motion", MOTIONS)
def test_an_unknown_is_published_after_0_4_s_or_at_its_second_sighting(rate_hz, motion):
    assert first_published_s(rate_hz, MOTIONS[motion]) == pytest.approx(max(0.4, 1 / rate_hz))


@pytest.mark.parametrize("rate_hz", [2, 5, 30])
def test_a_sure_unknown_is_published_sooner_and_a_person_at_once(rate_hz):
    assert 0 < first_published_s(rate_hz, MOTIONS["nearing"], 0.99) <= max(0.2, 1 / rate_hz)
    assert first_published_s(rate_hz, MOTIONS["nearing"], label="person") == 0


def test_an_unknown_that_flashes_up_or_stays_weak_is_never_published():
    flash, weak = thing(score=0.99, label="unknown"), thing(score=0.45, label="unknown")
    assert not any(ids([[], [flash], [], [], [], []] * 3))
    assert not any(ids([[weak]] * 20))


def test_a_frame_with_no_recent_predecessor_is_judged_alone():
    assert ids([[thing(label="unknown")]] * 3, [0, 2000, 4000]) == [[1], [2], [3]]


def test_a_weak_box_that_comes_and_goes_is_never_published():
    assert not any(ids([[thing(score=0.45)], [thing(score=0.45)], []] * 4))


def test_a_published_thing_stays_published_while_it_is_weak():
    assert ids([[thing()], [thing(score=0.4)], [thing()]]) == [[1]] * 3


@pytest.mark.parametrize("weak", [thing(102, 0.45, "truck"), thing(105, 0.45, "unknown", size=15)])
def test_a_weak_box_never_repeats_a_published_one_or_a_part_of_it(weak):
    assert ids([[thing(), weak]] * 5) == [[1]] * 5


def test_a_weak_box_never_makes_a_published_unknown_a_part_of_itself():
    assert ids([[thing(110, label="unknown", size=10), thing(score=0.45)]] * 5) == [[1]] * 5


def test_a_weak_neighbour_does_not_steal_a_track():
    (*_, last) = run([[thing()], [thing(120), thing(88, 0.45)]])
    assert (last.track_ids.tolist(), last.confident.tolist()) == ([1], [True])


def test_a_weak_whole_that_persists_replaces_its_weak_part():
    last = run([[thing(110, 0.48, "unknown", size=10), thing(score=0.45)]] * 4)[-1]
    assert last.labels.tolist() == ["car"]


def test_a_short_gap_is_bridged_where_the_stamps_put_the_thing():
    stamps = [*range(0, 800, 100), 750, 900, 1000, 1100]
    frames = [[thing(100 + ms / 10)] if ms <= 700 or ms == 1100 else [] for ms in stamps]
    *_, soon, later, too_late, back = run(frames, stamps)
    assert (soon.boxes_xyxy[0, 0], later.boxes_xyxy[0, 0]) == pytest.approx((175, 190), abs=0.5)
    assert (later.bridged[0], later.confident[0], len(too_late), back.track_ids[0]) == (True, False, 0, 1)
    assert Detections.from_records(later.to_records()).to_records() == later.to_records()


def test_a_thing_is_bridged_once_it_was_seen_twice():
    assert ids([[thing()], [thing()], []]) == [[1]] * 3
    assert ids([[thing()], [], []]) == [[1], [], []]


def test_a_thing_that_leaves_the_frame_is_not_bridged():
    assert ids([[thing(520 + 20 * n)] for n in range(5)] + [[]])[-1] == []


def test_a_bridged_box_gives_way_to_a_box_that_covers_it():
    assert ids([[thing()]] * 3 + [[thing(50, label="bus", size=200)]])[-1] == [2]


@pytest.mark.parametrize("last_ms", [2200, 200, 100, -5000])
def test_a_gap_or_time_that_does_not_advance_ends_every_track(last_ms):
    assert ids([[thing(), thing(300)]] * 3 + [[thing()]], [0, 100, 200, last_ms])[-1] == [3]


def test_a_reset_or_another_frame_size_ends_every_track():
    tracker = Tracker()
    seen = [tracker.update(frame(thing()), 0, SHAPE), tracker.update(frame(thing()), 10**8, (720, 1280))]
    tracker.reset()
    seen.append(tracker.update(frame(thing()), 2 * 10**8, (720, 1280)))
    assert [each.track_ids[0] for each in seen] == [1, 2, 3]


def test_a_bundle_with_another_embedding_width_can_take_over():
    tracker = Tracker()
    tracker.update(frame(thing()), 0)
    assert len(tracker.update(replace(frame(thing(300)), embeddings=np.ones((1, 8))), 10**8)) == 1


@pytest.mark.parametrize("wrong", [{"weak_share": 0}, {"sightings": 0}, {"bridge_s": 5}, {"max_gap_s": float("nan")}])
def test_a_setting_out_of_range_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        TrackerSettings(**wrong)


def test_track_adds_only_boxes_near_their_own_threshold(tmp_path):
    bundle = Bundle.load(write_bundle(tmp_path / "bundle", known=0.8).path)
    queries = [((x, 0.1, x + 0.1, 0.3), "car", score) for x, score in ((0.1, 0.9), (0.4, 0.78), (0.7, 0.42))]
    detector = Detector(bundle, SimpleNamespace(name="given", run=lambda _: candidates(queries)))
    tracker, rgb = Tracker(), np.zeros((*SHAPE, 3), np.uint8)
    first, *_, last = (track(detector, tracker, rgb, n * 10**8) for n in range(5))
    assert first.to_records() == [detector.detect(rgb).to_records()[0] | {"track": 1}]
    assert last.scores.tolist() == pytest.approx([0.9, 0.78])


THINGS = st.builds(
    thing,
    x=st.integers(0, 60),
    score=st.sampled_from([0.35, 0.45, 0.6, 0.9]),
    label=st.sampled_from(["person", "unknown"]),
    size=st.sampled_from([0, 1, 20, 60]),
)
STEPS = st.sampled_from([10**8] * 6 + [1, 0, -1, -(10**9), 10**9, 10**18, -(10**18)])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.lists(THINGS, max_size=4), STEPS), min_size=4, max_size=12))
def test_any_order_of_stamps_keeps_every_confident_box_and_adds_no_repeat(steps):
    tracker, stamp_ns = Tracker(TrackerSettings(confirm_s=0)), 0
    for boxes, step_ns in steps:
        stamp_ns += step_ns
        given_boxes = frame(*boxes)
        with np.errstate(all="raise", under="ignore"):
            result = tracker.update(given_boxes, stamp_ns, SHAPE)
        sure, people = given_boxes[given_boxes.confident], result[result.confident & (result.labels == "person")]
        assert replace(people, track_ids=None).to_records() == sure[sure.labels == "person"].to_records()
        assert repeats(sure.boxes_xyxy, result.boxes_xyxy).any(1)[areas(sure.boxes_xyxy) > 0].all()
        assert len(set(result.track_ids.tolist()) - {0}) == len(result)
        assert ((result.boxes_xyxy >= 0) & (result.boxes_xyxy <= SHAPE[::-1] * 2)).all()
        repeated = repeats(result.boxes_xyxy, result.boxes_xyxy) & ~np.eye(len(result), dtype=bool)
        assert not repeated[~result.confident].any()

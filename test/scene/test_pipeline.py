"""The vehicle's own body, regions of obstacle surface and the road that was seen, on painted surface maps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from painted_roads import BONNET, SHAPE, drive, painted
from small_bundles import write_bundle

from cgs_perception.candidates import BACKGROUND, BODY, HIDDEN, OBSTACLE, PAVEMENT, ROAD_USER, VERGE, WALL
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.scene.pipeline import Pipeline

AHEAD = (0.375, 0.55, 0.625, 0.7)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("pipeline") / "bundle")


@pytest.fixture(scope="module")
def run(bundle):
    return lambda *frames, **options: drive(Pipeline(), bundle, frames, **options)


def edge_at(outcome, across):
    return np.interp(across, *outcome.road.edge((1, 1)).T)


def test_the_bonnet_and_what_lies_on_it_give_no_box(run):
    bonnet, reflection, toy = ((0, 0.79, 1, 1), "car", 0.9), ((0.2, 0.85, 0.3, 0.95), 0.9), (0.6, 0.82, 0.7, 0.9)
    (outcome,) = run(painted(BONNET, queries=[bonnet, (toy, "dog", 0.9)], obstacles=[reflection]))
    assert (outcome.visibility.state, len(outcome.published)) == ("ok", 0)


@pytest.mark.parametrize(("ahead", "labels"), [([], []), ([((0.3, 0.6, 0.7, 0.8), ROAD_USER)], ["car"])])
def test_a_bonnets_box_that_is_drawn_too_high_is_kept_only_if_something_stands_in_it(run, ahead, labels):
    (outcome,) = run(painted(*ahead, BONNET, queries=[((0, 0.6, 1, 1), "car", 0.9)]))
    assert outcome.published.labels.tolist() == labels


@pytest.mark.parametrize(
    ("label", "patches", "at_once"), [("dog", [], False), ("dog", [(AHEAD, OBSTACLE)], True), ("person", [], True)]
)
def test_a_name_on_bare_road_must_persist_unless_it_is_protected(run, label, patches, at_once):
    _, first, *_, last = run(painted(), *[painted(*patches, queries=[(AHEAD, label, 0.7)])] * 3)
    assert (len(first.published), last.published.labels.tolist()) == (at_once, [label])


def test_one_frame_that_misses_the_bonnet_does_not_publish_it(run):
    queries = [((0, 0.79, 1, 1), "car", 0.9)]
    assert not any(
        len(each.published) for each in run(*[painted(BONNET, queries=queries)] * 3, painted(queries=queries))
    )


@pytest.mark.parametrize("box", [(0.45, 0.82, 0.55, 0.98), (0.4, 0.7, 0.6, 0.85)], ids=["below", "above"])
def test_a_child_at_the_bumper_is_published_wherever_the_outline_runs(run, box):
    *_, outcome = run(*[painted(BONNET)] * 5, painted(BONNET, queries=[(box, "person", 0.6)]))
    assert outcome.published.labels.tolist() == ["person"]


@pytest.mark.parametrize(
    ("surface", "seen", "label"),
    [
        (ROAD_USER, {"queries": [((0.1, 0.2, 0.9, 0.85), "car", 0.9)]}, "car"),
        (OBSTACLE, {"obstacles": [((0.4, 0.72, 0.6, 0.82), 0.9)]}, "unknown"),
    ],
    ids=["truck", "crate"],
)
def test_what_stands_still_ahead_for_a_minute_stays_published(run, surface, seen, label):
    ((box, *_),) = next(iter(seen.values()))
    outcomes = run(*[painted((box, surface), BONNET, **seen)] * 120, rate_hz=2)
    assert {tuple(each.published.labels) for each in outcomes} == {(label,)}


def test_the_ignore_mask_still_applies_and_clears_nothing(run):
    mask = np.zeros(SHAPE, bool)
    mask[80:120] = True
    (outcome,) = run(painted((AHEAD, OBSTACLE), obstacles=[(AHEAD, 0.9)]), ignore=IgnoreMask(mask))
    assert (len(outcome.published), edge_at(outcome, 0.5) >= 0.7) == (0, True)


@pytest.mark.parametrize("box", [AHEAD, (0, 0.1, 1, 1)], ids=["a row of barriers", "overfilling the frame"])
def test_a_region_of_obstacle_surface_gets_a_box(run, box):
    (outcome,) = run(painted((box, OBSTACLE)))
    assert outcome.published.kinds.tolist() == ["unknown"]
    np.testing.assert_allclose(outcome.published.boxes_xyxy[0] / (SHAPE[::-1] * 2), box, atol=0.02)


def test_a_boulder_that_mostly_looks_like_earth_gets_one_whole_box_but_a_traffic_island_none(run):
    earth = ((0.25, 0.6, 0.75, 0.9), VERGE)
    (boulder,), (island,) = run(painted(earth, ((0.25, 0.6, 0.4, 0.9), OBSTACLE))), run(painted(earth))
    np.testing.assert_allclose(boulder.published.boxes_xyxy / (SHAPE[::-1] * 2), [earth[0]], atol=0.02)
    assert not len(island.published)


def test_a_region_that_stands_on_no_road_gets_none(run):
    assert not len(run(painted(((0.3, 0.1, 0.6, 0.3), OBSTACLE)))[0].published)


def test_nothing_is_free_behind_a_candidate_that_is_not_yet_published(run):
    clear, first = run(painted(), painted(obstacles=[(AHEAD, 0.4)]))
    assert (len(first.published), edge_at(first, 0.5) >= 0.7) == (0, True)
    assert edge_at(clear, 0.5) == edge_at(first, 0.1) == pytest.approx(0.5, abs=0.03)


def test_the_road_is_followed_from_above_the_bonnet(run):
    (outcome,) = run(painted(BONNET))
    assert (set(outcome.road.near / outcome.road.rows), edge_at(outcome, 0.5)) == ({0.8}, pytest.approx(0.5, abs=0.03))


def test_a_wall_is_confirmed_as_an_unknown_is_and_darkness_never(run):
    wall, dark = (painted(((0, 0.2, 1, 0.7), surface)) for surface in (WALL, HIDDEN))
    assert [each.road.walled.all() for each in run(painted(), *[wall] * 3)] == [False, False, False, True]
    assert not any(each.road.walled.any() for each in run(*[dark] * 4))


def test_a_far_wall_is_not_drawn_in_to_the_foot_of_a_car_before_it(run):
    (outcome,) = run(painted(((0, 0.2, 1, 0.5), WALL), queries=[(AHEAD, "car", 0.9)]))
    assert outcome.road.edge((1, 1))[outcome.road.walled, 1].max() < 0.55


@pytest.mark.parametrize(("drivable", "state"), [("road", "blind"), ("paved", "ok")])
def test_pavement_is_free_only_when_asked(bundle, drivable, state):
    (outcome,) = drive(Pipeline(drivable=drivable), bundle, [painted(((0, 0.5, 1, 1), PAVEMENT))])
    assert (outcome.visibility.state, outcome.conclusive) == (state, state == "ok")


@pytest.mark.parametrize("surface", [HIDDEN, BACKGROUND, BODY])
def test_with_no_road_in_sight_boxes_are_published_but_their_absence_is_not(run, surface):
    cover = ((0, 0.45, 1, 1), surface)
    (empty,), (busy,) = run(painted(cover)), run(painted(cover, queries=[((0.1, 0.1, 0.2, 0.4), "person", 0.9)]))
    assert (empty.blind, busy.visibility.state, len(busy.published), busy.conclusive) == (True, "degraded", 1, False)


SHARES = st.floats(0, 1)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(SHARES, SHARES, SHARES, SHARES), max_size=4), st.booleans())
def test_no_free_road_lies_in_or_behind_what_is_hidden(run, corners, bonnet):
    covers = [((min(a, c), min(b, d), max(a, c), max(b, d)), HIDDEN) for a, b, c, d in corners]
    (outcome,) = run(seen := painted(*[BONNET] * bonnet, *covers))
    rows = np.arange(outcome.road.rows)[:, None]
    in_or_behind = np.logical_or.accumulate(((seen.surfaces[0] == HIDDEN) & (rows < outcome.road.near))[::-1])[::-1]
    assert not (in_or_behind & (rows >= outcome.road.far) & (rows < outcome.road.near)).any()

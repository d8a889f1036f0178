import numpy as np
import pytest
from mining.fleet import COLOURS, LEFT, RIGHT, SIZE, BlockNetwork, Page, cgs, look, picture
from small_bundles import QUERIES, WIDTH, candidates

from cgs_perception import Bundle, Detector
from cgs_perception.decision.phantoms import Phantoms, fit_phantoms, with_phantoms
from cgs_perception.decision.settings import METHODS, Settings
from cgs_perception.mining.lessons import Lessons

BOX, AXES = (0.1, 0.1, 0.4, 0.4), np.eye(WIDTH, dtype=np.float32)


def labels(bundle, **blocks):
    return sorted(Detector(Bundle.load(bundle), BlockNetwork()).detect(picture(99, **blocks)).labels)


@pytest.fixture
def reviewed(mined):
    page = Page(mined)
    cones, _, stains = page.ids()
    page.decide("name", groups=[cones], name="cone")
    page.decide("background", groups=[stains])
    return mined


def test_an_example_is_its_whole_frame_where_other_mined_boxes_are_left_unjudged(reviewed):
    samples = Lessons(reviewed).dataset().samples
    assert [sample.read().shape[:2] for sample in samples] == [SIZE] * 6
    seen = sorted((each.boxes_xyxy.round().tolist(), each.crowd.tolist()) for each in samples)
    left, right = list(LEFT), list(RIGHT)
    assert seen == [([left], [False]), *[([left, right], [False, True])] * 3, *[([right, left], [False, True])] * 2]


def test_phantoms_are_silenced_only_when_asked_and_can_be_forgotten(base, reviewed, tmp_path, capsys):
    for name, words in ("named", []), ("quiet", ["--background"]):
        assert cgs("teach", reviewed, "--model", base.path, "--output", tmp_path / name, "--shots", 4, *words) == 0
    assert "Background prototypes: 1" in capsys.readouterr().out
    assert labels(tmp_path / "named", cone=RIGHT, stain=LEFT) == ["cone", "unknown"]
    assert labels(tmp_path / "quiet", cone=RIGHT, stain=LEFT) == ["cone"]
    assert labels(tmp_path / "quiet", barrel=LEFT) == labels(tmp_path / "named", barrel=LEFT) != []
    assert cgs("teach", "--remove-background", "--model", tmp_path / "quiet", "--output", tmp_path / "back") == 0
    assert Bundle.load(tmp_path / "back").manifest.sha256 == Bundle.load(tmp_path / "named").manifest.sha256


def test_background_can_be_taught_alone_and_twice_is_once(base, mined, tmp_path):
    page = Page(mined)
    page.decide("background", groups=page.ids()[1:])
    for model, name in (base.path, "once"), (tmp_path / "once", "twice"):
        assert cgs("teach", mined, "--background", "--model", model, "--output", tmp_path / name) == 0
    assert len(Phantoms.of(Bundle.load(tmp_path / "twice"))) == 2
    assert labels(tmp_path / "twice", barrel=LEFT, stain=RIGHT) == []


def silenced(base, centre, obstacles=AXES[:0]):
    return Detector(with_phantoms(base, fit_phantoms([centre[None]]), obstacles), BlockNetwork())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("label", "confidence"), [("person", 0.6), ("chair", 0.9), ("dog", 0.6)])
def test_a_known_box_that_looks_just_like_a_phantom_keeps_its_name(base, method, label, confidence):
    seen = candidates([(BOX, label, confidence, 0.9, 9)])
    assert silenced(base, AXES[9]).decide(seen, SIZE, settings=Settings(method)).labels.tolist() == [label]


def test_an_unknown_that_is_nearer_to_a_class_or_was_named_is_not_silenced(base):
    seen = candidates(obstacles=[(BOX, 0.9)])  # On the prototype of `person`.
    assert len(silenced(base, 0.9 * AXES[0]).decide(seen, SIZE)) == 1
    seen.features[QUERIES] = cone = look(COLOURS["cone"])
    assert not silenced(base, 0.9 * cone).decide(seen, SIZE, min_score=0)
    assert len(silenced(base, 0.9 * cone, obstacles=cone[None]).decide(seen, SIZE)) == 1


def test_a_mistake_is_one_line_and_writes_nothing(base, mined, fleet, tmp_path, capsys):
    for words, cause in [
        ([mined], "has no named group"),
        ([mined, "--background"], "no unknown that is marked as not an obstacle"),
        ([fleet, "--background"], "--background takes a mining folder"),
    ]:
        assert cgs("teach", "--model", base.path, "--output", tmp_path / "new", *words) == 1
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "new").exists()

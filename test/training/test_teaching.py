"""Teaching, on a stand-in network whose feature map is the colour of each cell."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image
from small_bundles import WIDTH, candidates, write_bundle

from cgs_perception import Bundle, Detector
from cgs_perception.boxes import overlaps
from cgs_perception.cli.main import main
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.media.datasets import load_dataset
from cgs_perception.media.drawing import draw
from cgs_perception.network_spec import resized_shape
from cgs_perception.training.teaching import syllabus
from cgs_perception.training.teaching.shots import choose_shots
from cgs_perception.training.teaching.template_fit import TemplateFit

SIZE = (320, 512)
COLOURS = {"cone": (250, 120, 0), "barrel": (0, 60, 250), "twin": (250, 120, 0), "car": (0, 250, 0)}
WAVES = np.random.default_rng(0).normal(0, 0.03, (3, WIDTH))
PLACE = (200, 120, 290, 250)
SHARES = np.divide(PLACE, SIZE[::-1] * 2)


def network(*queries, obstacles=()):
    def run(rgb):
        height, width = resized_shape(*rgb.shape[:2], SIZE)
        cells = cv2.resize(np.sin(rgb @ WAVES), (-(-width // 16), -(-height // 16)), interpolation=cv2.INTER_AREA)
        feature_map = (cells / np.linalg.norm(cells, axis=2, keepdims=True)).astype(np.float32)
        return candidates(queries, obstacles, (height, width))._replace(feature_map=feature_map)

    return SimpleNamespace(name="colours", description="", run=run, close=lambda: None)


def picture(name=None, box=PLACE, seed=0):
    rng = np.random.default_rng(seed)
    rgb = cv2.resize(rng.integers(70, 150, (8, 12, 3), np.uint8), SIZE[::-1])
    if name:
        rgb[box[1] : box[3], box[0] : box[2]] = np.clip(COLOURS[name] + rng.integers(-5, 6, 3), 0, 255)
    return rgb


def write_examples(folder, names, count=5, seed=0):
    rng = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True)
    images, boxes = [], []
    for index, name in enumerate(names * count):
        x, y, width, height = rng.integers((30, 30, 60, 90), (350, 150, 110, 150)).tolist()
        rgb = picture(name.lower(), (x, y, x + width, y + height), 100 * seed + index + 1)
        Image.fromarray(rgb).save(folder / "images" / f"{index}.png")
        images.append({"id": index, "file_name": f"{index}.png"})
        boxes.append({"id": index, "image_id": index, "category_id": names.index(name), "bbox": [x, y, width, height]})
    categories = [{"id": key, "name": name} for key, name in enumerate(names)]
    (folder / "annotations.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": categories})
    )
    return folder


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teaching")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CGS_CACHE", str(folder / "cache"))
        patch.setattr("cgs_perception.training.teaching.lesson.open_backend", lambda *_: (network(), ""))
        yield write_bundle(folder / "base", input_size=SIZE)


def teach(model, output, *words):
    assert main([str(word) for word in ("teach", *words, "--model", model.path, "--output", output)]) == 0
    return Bundle.load(output)


@pytest.fixture(scope="module")
def taught(base):
    folder = base.path.parent
    return teach(base, folder / "taught", write_examples(folder / "examples", ["cone", "barrel", "car"]), "--shots", 5)


@pytest.mark.parametrize("name", ["cone", "barrel"])
def test_a_taught_class_is_found_where_nothing_was_proposed(taught, name):
    found = Detector(taught, network()).detect(picture(name))
    assert (found.kinds.tolist(), found.labels.tolist(), found.nearest.tolist()) == (["taught"], [name], [name])
    assert overlaps(found.boxes_xyxy, np.array([PLACE], float))[0] > 0.6


def test_an_empty_road_and_an_ignored_place_stay_empty(taught):
    detector, ignored = Detector(taught, network()), np.zeros(SIZE, bool)
    ignored[90:, 160:330] = True
    assert not detector.detect(picture())
    assert not detector.detect(picture("cone"), ignore=IgnoreMask(ignored))


def test_teaching_leaves_the_network_the_terms_and_old_prototypes_alone(base, taught):
    assert (taught.network.key, taught.manifest.terms) == (base.network.key, base.manifest.terms)
    assert taught.manifest.prototype_classes == (*base.manifest.prototype_classes, "cone", "barrel")
    assert taught.arrays["prototypes/prototypes"][:3].tobytes() == base.arrays["prototypes/prototypes"].tobytes()


@pytest.mark.parametrize("seen", [network((SHARES, "chair", 0.9)), network(obstacles=[(SHARES, 0.9)])])
def test_a_mislabelled_or_unknown_box_is_renamed_where_it_stands(taught, seen):
    found = Detector(taught, seen).detect(picture("cone"))
    assert found.labels.tolist() == ["cone"]
    np.testing.assert_allclose(found.boxes_xyxy, [PLACE], atol=1e-3)


def test_a_protected_box_is_renamed_only_on_request(base, taught, tmp_path):
    seen = network((SHARES, "car", 0.9))
    assert sorted(Detector(taught, seen).detect(picture("cone")).labels) == ["car", "cone"]
    allowed = teach(base, tmp_path / "b", base.path.parent / "examples", "--only", "Cone", "--replace", "car")
    assert Detector(allowed, seen).detect(picture("cone")).labels.tolist() == ["cone"]


def test_an_unknown_inside_a_taught_box_is_not_lost(taught):
    found = Detector(taught, network(obstacles=[((0.42, 0.45, 0.47, 0.55), 0.9)])).detect(picture("cone"))
    assert sorted(found.labels) == ["cone", "unknown"]


def test_classes_are_listed_with_their_estimates_and_warnings(taught, capsys):
    assert main(["teach", "--list", "--model", str(taught.path)]) == 0
    printed = capsys.readouterr()
    assert "cone: 5 examples" in printed.out
    assert printed.out.count("recall 1.00, precision 1.00") == 2
    assert "cone: 5 examples get no candidate box" in printed.err
    assert "collides" not in printed.err


def test_a_class_that_looks_like_another_is_warned_of(taught, tmp_path, capsys):
    teach(taught, tmp_path / "b", write_examples(tmp_path / "twins", ["twin"], 4, seed=2))
    assert "twin collides with cone" in capsys.readouterr().err


def test_more_examples_add_to_a_class_and_leave_the_others_bit_for_bit(base, taught, tmp_path):
    more = teach(taught, tmp_path / "more", write_examples(tmp_path / "cones", ["CONE"], 3, seed=1))
    assert [(each.name, each.examples) for each in more.manifest.taught] == [("barrel", 5), ("cone", 8)]
    np.testing.assert_equal(more.group("taught/0"), taught.group("taught/1"))
    again = teach(more, tmp_path / "again", tmp_path / "cones")
    assert again.manifest.taught[1].examples == 8


def test_removing_every_class_gives_the_first_bundle_back(base, taught, tmp_path):
    one = teach(taught, tmp_path / "one", "--remove", "cone")
    assert Detector(one, network()).detect(picture("barrel")).labels.tolist() == ["barrel"]
    assert teach(one, tmp_path / "none", "--remove", "Barrel").manifest.sha256 == base.manifest.sha256


def test_folders_of_crops_teach_too(base, tmp_path):
    (tmp_path / "crops/cone").mkdir(parents=True)
    for seed in range(6):
        Image.fromarray(picture("cone", seed=seed)[120:250, 200:290]).save(tmp_path / f"crops/cone/{seed}.png")
    detector = Detector(teach(base, tmp_path / "b", tmp_path / "crops"), network())
    assert detector.detect(picture("cone")).labels.tolist() == ["cone"]


def test_shots_come_from_different_images_while_there_are_any(tmp_path):
    from drawn_streets import write_streets

    samples = load_dataset(write_streets(tmp_path, 4)).samples
    drawn = choose_shots(samples, [3, 4, 5], 6, np.random.default_rng(0))
    assert (len(set(drawn)), len({sample for sample, _ in drawn[:4]})) == (6, 4)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["examples", "--only", "coen"], "no new class 'coen'"),
        (["examples", "--replace", "dog"], "not a protected class"),
        (["examples", "--shots", "999"], "at most"),
        (["--remove", "cone"], "not a taught class"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(base, taught, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(base.path.parent)
    assert main(["teach", *words, "--model", "base", "--output", "new"]) == 1
    assert cause in capsys.readouterr().err
    assert not (base.path.parent / "new").exists()


@pytest.mark.parametrize("name", ["<b>&$x^$", "two\nlines", "caf\udce9"])
def test_odd_names_of_classes_and_folders_stay_text(base, tmp_path, name):
    folder = tmp_path / name / name
    folder.mkdir(parents=True)
    Image.fromarray(picture("cone")[120:250, 200:290]).save(folder / "1.png")
    taught = teach(base, tmp_path / "b", folder.parent)
    found = Detector(taught, network()).detect(picture("cone"), min_score=0)
    assert set(found.labels) == {taught.manifest.taught[0].name}
    assert draw(picture(), found).shape == (*SIZE, 3)


def test_among_many_examples_a_class_is_fitted_against_the_most_alike(taught, monkeypatch):
    fits, stored = [], syllabus.Syllabus(taught)
    monkeypatch.setattr(syllabus, "_MOST_RIVALS", 4)
    monkeypatch.setattr(syllabus, "TemplateFit", lambda *given: fits.append(given[1]) or TemplateFit(*given))
    stored.teach({"twin": stored.shots["cone"][:1]}, {}, 0)
    assert len(set(fits[0]) & set(stored.shots["cone"])) == len(fits[0]) == 4

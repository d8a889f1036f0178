import shutil

import numpy as np
import pytest
from drawn_streets import write_streets
from PIL import Image

from cgs_perception.candidates import BODY, HIDDEN, OBSTACLE, ROAD, ROAD_USER, WALL
from cgs_perception.errors import InputError
from cgs_perception.media import weather
from cgs_perception.training.obstacles.synthesis import Synthesiser
from cgs_perception.training.scenes import fingerprint, load_scenes
from cgs_perception.training.surfaces import surface_of


@pytest.fixture
def streets(tmp_path):
    return write_streets(tmp_path / "streets")


def crate_of(scene):
    return scene.sample.boxes_xyxy[[category.name == "crate" for category in scene.categories]]


@pytest.mark.parametrize("masks", [True, False])
def test_only_the_loose_thing_is_an_obstacle(tmp_path, masks):
    for scene in load_scenes(write_streets(tmp_path, masks=masks))[1]:
        surfaces, boxes = scene.ground_truth()
        np.testing.assert_array_equal(boxes, crate_of(scene))
        assert {ROAD, ROAD_USER, OBSTACLE} <= set(np.unique(surfaces))


def test_ade20k_is_read_as_it_is_downloaded(streets, tmp_path):
    root = tmp_path / "ADEChallengeData2016"
    shutil.copytree(streets / "images", root / "images/training")
    shutil.copytree(streets / "masks", root / "annotations/training")
    names = ["sky", "road, route", "car, auto, automobile", "person, individual", "crate"]
    rows = [f"{index}\t0.1\t9\t1\t{name}" for index, name in enumerate(names, 1)]
    (root / "objectInfo150.txt").write_text("\n".join(["Idx\tRatio\tTrain\tVal\tName", *rows]))
    for public, ours in zip(load_scenes(root)[1], load_scenes(streets)[1], strict=True):
        np.testing.assert_equal(public.ground_truth(), ours.ground_truth())


def test_camvid_is_read_as_it_is_downloaded(streets, tmp_path):
    shutil.copytree(streets / "images", tmp_path / "CamVid/train")
    (tmp_path / "CamVid/trainannot").mkdir()
    for file in (streets / "masks").iterdir():
        ids = np.array([11, 0, 3, 8, 9, 11], np.uint8)[np.asarray(Image.open(file))]
        Image.fromarray(ids).save(tmp_path / "CamVid/trainannot" / file.name)
    scene = load_scenes(tmp_path / "CamVid")[1][0]
    assert [category.name for category in scene.categories] == ["car", "pedestrian"]
    assert scene.ground_truth()[0][-1, 0] == ROAD


def test_masks_without_names_are_not_guessed_at(streets, caplog):
    (streets / "mask_classes.json").unlink()
    assert load_scenes(streets)[1][0].mask_names is None
    assert "no mask_classes.json" in caplog.text


def test_a_colour_mask_is_refused(streets):
    shutil.copy(streets / "images/00.png", streets / "masks/00.png")
    with pytest.raises(InputError, match=r"00\.png: it is a RGB image"):
        load_scenes(streets)[1][0].ground_truth()


def test_the_fingerprint_follows_content_and_not_place(streets, tmp_path):
    before = fingerprint(load_scenes(streets)[1])
    moved = shutil.move(streets, tmp_path / "moved")
    assert fingerprint(load_scenes(moved)[1]) == before
    shutil.copy(moved / "images/00.png", moved / "images/01.png")
    assert fingerprint(load_scenes(moved)[1]) != before


def test_every_synthetic_box_holds_an_obstacle_and_a_seed_repeats(streets):
    synthesiser = Synthesiser(load_scenes(streets)[1], (160, 256))
    pictures = [synthesiser.whole_view((208, 224), np.random.default_rng(seed)) for seed in range(100)]
    boxed = [p.surfaces[y0:y1, x0:x1] for p in pictures for x0, y0, x1, y1 in p.boxes_xyxy.round().astype(int)]
    assert len(boxed) > 120
    assert {BODY, HIDDEN, WALL} <= {label for each in pictures for label in np.unique(each.surfaces)}
    assert all((pixels == OBSTACLE).any() for pixels in boxed)
    np.testing.assert_array_equal(synthesiser.whole_view((208, 224), np.random.default_rng(7)).rgb, pictures[7].rgb)


@pytest.mark.parametrize("name", ["bike", "Motorcyclist", "people", "child", "lorry", "tram"])
def test_every_name_for_a_person_or_vehicle_is_a_road_user_and_never_an_obstacle(name):
    assert surface_of(name) == ROAD_USER


def test_darkness_dims_glare_brightens_and_rain_and_blur_flatten():
    rng = np.random.default_rng(0)
    rgb = rng.integers(60, 160, (90, 120, 3), np.uint8)
    assert weather.darkness(rgb, rng).mean() < 0.55 * rgb.mean()
    assert weather.glare(rgb, rng).mean() > 1.1 * rgb.mean()
    assert max(weather.rain(rgb, rng).std(), weather.blur(rgb, rng).std()) < 0.8 * rgb.std()

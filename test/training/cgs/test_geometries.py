from itertools import product

import numpy as np
import pytest
from coloured_tiles import COLOURS
from huggingface_hub import try_to_load_from_cache
from scipy.spatial.distance import squareform

from cgs_perception.errors import InputError
from cgs_perception.training.cgs.descriptions import class_descriptions
from cgs_perception.training.cgs.examples import by_class, draw_shots, labelled_boxes
from cgs_perception.training.cgs.geometries import TargetGeometries, combined_geometry
from cgs_perception.training.cgs.plan import GEOMETRIES, TEXT_MODEL
from cgs_perception.training.cgs.text_geometry import text_embeddings, text_geometry
from cgs_perception.training.visual_geometry import CropMoments, visual_geometry


@pytest.fixture
def support(splits):
    return draw_shots(by_class(labelled_boxes(splits.training), splits.classes), 2, 0)


@pytest.fixture
def geometries(splits, text_model):
    return TargetGeometries(class_descriptions(splits.classes), text_model)


def test_moments_give_the_mean_of_every_pair_of_crops():
    rng = np.random.default_rng(0)
    crops = [rng.integers(0, top, (count, 224, 224, 3), np.uint8) for top, count in ((255, 3), (90, 2))]
    moments = [CropMoments(), CropMoments()]
    for each, own in zip(moments, crops, strict=True):
        for cropped in own:
            each.add(cropped)
    pairwise = np.mean([np.mean((first / 255 - second / 255) ** 2) for first, second in product(*crops)])
    found = visual_geometry(np.stack([m.mean_crop() for m in moments]), np.array([m.second_moment for m in moments]))
    assert found == pytest.approx(squareform([pairwise]))


def test_the_visual_geometry_of_flat_tiles_is_the_squared_difference_of_their_colours(geometries, support):
    colours = np.array(list(COLOURS.values())) / 255
    expected = ((colours[:, None] - colours) ** 2).mean(2)
    assert geometries.target("visual", support, 0) == pytest.approx(expected)
    fewer = {name: support[name][:1] for name in ("white", "red")}
    assert geometries.target("visual", fewer, 0)[0, 1] == pytest.approx(expected[0, -1])


@pytest.mark.parametrize(("geometry", "count"), list(product(GEOMETRIES, (1, 2, 8))))
def test_every_geometry_is_a_dissimilarity_matrix(geometries, support, geometry, count):
    target = geometries.target(geometry, dict(list(support.items())[:count]), 0)
    assert target.shape == (count, count)
    assert target == pytest.approx(target.T)
    assert (target >= 0).all()
    assert not target.diagonal().any()
    assert target.any() == (geometry != "none" and count > 1)


def test_random_geometry_deals_the_visual_values_to_other_pairs_by_seed(geometries, support):
    visual, first, again, other = (
        geometries.target(name, support, seed)
        for name, seed in (("visual", 0), ("random", 0), ("random", 0), ("random", 1))
    )
    assert np.sort(first, None) == pytest.approx(np.sort(visual, None))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert not np.allclose(first, visual)


def test_both_sources_count_alike_whatever_their_scale():
    both = combined_geometry(squareform([100.0, 200, 300]), squareform([0.3, 0.2, 0.1]))
    assert squareform(both) == pytest.approx([4 / np.std([1, 2, 3])] * 3)


def test_text_geometry_is_one_minus_the_cosine():
    assert squareform(text_geometry(np.array([[2.0, 0], [0, 3], [-1, 0]]))) == pytest.approx([1, 2, 1])


def test_classes_described_alike_are_at_no_distance(support, text_model):
    described = dict.fromkeys(support, "cold tile") | {"red": "warm", "orange": "warm"}
    target = TargetGeometries(described, text_model).target("text", support, 0)
    assert target[0, 1] == pytest.approx(0, abs=1e-9)
    assert target[0, 2] > 0.01


def test_a_model_that_reads_no_text_is_refused(tmp_path):
    from small_models import small_context

    with pytest.raises(InputError, match="not a text encoder"):
        text_embeddings(["a crate"], str(small_context(tmp_path)))


@pytest.mark.slow
def test_mpnet_puts_a_bus_nearer_to_a_truck_than_to_a_banana():
    if not isinstance(try_to_load_from_cache(TEXT_MODEL, "model.safetensors"), str):
        pytest.skip(f"needs {TEXT_MODEL} in the Hugging Face cache")
    embeddings = text_embeddings(list(class_descriptions(["bus", "truck", "banana"]).values()), TEXT_MODEL)
    assert embeddings.shape == (3, 768)
    assert text_geometry(embeddings)[0, 1] < text_geometry(embeddings)[0, 2] - 0.05


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", b"# ours\nTraffic Cone: >\n  an orange\n  cone\nno: 12\n"),
        ("a.yml", "traffic_cone: an orange cone\r\nno: 12\r\n".encode("utf-16")),
        ("a.JSON", '{\n\t"traffic-cone": " an orange cone",\n\t"no": "12"\n}'.encode("utf-8-sig")),
    ],
)
def test_descriptions_are_read_as_people_write_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert class_descriptions(["traffic_cone", "no", "cart"], tmp_path / name) == {
        "traffic_cone": "an orange cone",
        "no": "12",
        "cart": "A photo of this object: cart.",
    }


def test_a_misspelt_class_in_the_descriptions_is_reported(tmp_path, caplog):
    (tmp_path / "a.yaml").write_text("cone: orange\ncrat: wooden")
    class_descriptions(["cone", "crate"], tmp_path / "a.yaml")
    assert "has no class 'crat'" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.yaml", b"", "must map class names"),
        ("a.json", b'[["cone", "orange"]]', "must map class names"),
        ("a.yaml", b"cone:\n", "'cone' must be followed by its description"),
        ("a.yaml", b"cone: [orange, tall]", "as one piece of text"),
        ("a.yaml", b"cone: orange\ncone: red", "describes 'cone' twice"),
        ("a.json", b'{"cone": "orange", "Cone": "red"}', "describes 'cone' twice"),
        ("a.yaml", b"dog: furry", "describes none"),
        ("a.yaml", b"cone: colour: orange", "not valid"),
        ("a.yaml", b"cone: caf\xe9", "not valid UTF-8"),
    ],
)
def test_unusable_descriptions_are_one_line(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as error:
        class_descriptions(["cone"], tmp_path / name)
    assert "\n" not in str(error.value)

"""A bundle as the first release wrote it, which every later one must open. Never write the fixture again."""

from pathlib import Path

import numpy as np
import pytest
from small_bundles import QUERIES, WIDTH, candidates

from cgs_perception import Bundle
from cgs_perception.cli.main import main
from cgs_perception.decision.kinds import Decision
from cgs_perception.decision.settings import Settings

FIXTURE = Path(__file__).parent / "bundle_format_1"


def decide(bundle, method="fused"):
    """A car, a dog far from its prototype, a faint chair, a crate, a taught phantom, and a cone that has no box."""
    queries = [((0.0, 0.5, 0.2, 0.9), "car", 0.9, 0, 1), ((0.8, 0.6, 0.9, 0.9), "dog", 0.6, 0.8, 9)]
    queries.append(((0.7, 0.1, 0.9, 0.3), "chair", 0.4))
    seen = candidates(queries, [((0.25, 0.7, 0.35, 0.9), 0.5), ((0.1, 0.1, 0.2, 0.2), 0.9)])
    seen.features[QUERIES + 1] = np.eye(WIDTH)[7]
    seen.feature_map[..., 4] = 1
    seen.feature_map[3:7, 7:10] = np.eye(WIDTH)[5]
    return Decision(bundle)(seen, (160, 256), Settings(method))


def test_it_opens_whole():
    bundle = Bundle.load(FIXTURE)
    assert [(each.name, each.examples) for each in bundle.manifest.taught] == [("Kegel ä", 2)]
    assert {name.partition("/")[0] for name in bundle.arrays} == {
        *("objectness", "prototypes", "background", "phantoms", "taught")
    }
    assert (bundle.manifest.terms, bundle.manifest.input_size) == ("Random weights.", (160, 256))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (
            "fused",
            [
                ("taught", "Kegel ä", 1.0, (113, 47, 160, 111)),
                ("unknown", "unknown", 0.991, (205, 96, 230, 144)),
                ("unknown", "unknown", 0.923, (64, 112, 90, 144)),
                ("known", "car", 0.9, (0, 80, 51, 144)),
            ],
        ),
        (
            "nan-spot",
            [
                ("known", "car", 0.9, (0, 80, 51, 144)),
                ("unknown", "unknown", 0.7, (179, 16, 230, 48)),
                ("known", "dog", 0.6, (205, 96, 230, 144)),
            ],
        ),
        (
            "nan-spot-mlp",
            [
                ("known", "car", 0.9, (0, 80, 51, 144)),
                ("unknown", "unknown", 0.769, (179, 16, 230, 48)),
                ("known", "dog", 0.6, (205, 96, 230, 144)),
            ],
        ),
    ],
)
def test_it_decides_as_it_did(method, expected):
    found = decide(Bundle.load(FIXTURE), method)
    kinds, labels, scores, boxes = zip(*expected, strict=True)
    assert (tuple(found.kinds), tuple(found.labels)) == (kinds, labels)
    np.testing.assert_allclose(found.scores, scores, atol=0.01)
    np.testing.assert_allclose(found.boxes_xyxy, boxes, atol=2)


def test_its_stored_examples_can_be_taught_from_again(tmp_path):
    from cgs_perception.training.teaching.syllabus import Syllabus

    syllabus = Syllabus(Bundle.load(FIXTURE))
    syllabus.teach({"Kegel ä": []}, {}, 0)
    assert "Kegel ä" in decide(syllabus.write(tmp_path / "again")).labels


def test_its_class_can_be_removed(tmp_path):
    assert main(["teach", "--remove", "kegel Ä", "--model", str(FIXTURE), "--output", str(tmp_path / "new")]) == 0
    assert decide(Bundle.load(tmp_path / "new")).labels.tolist() == ["unknown", "unknown", "car"]

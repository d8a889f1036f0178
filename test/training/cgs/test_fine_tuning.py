import json

import pytest
import torch
from coloured_tiles import write_tiles
from drawn_streets import write_streets
from small_models import VARIANTS, small_detector

from cgs_perception import Detector
from cgs_perception.cli.main import main
from cgs_perception.evaluation.open_set import known_figures
from cgs_perception.evaluation.truth import read_truth
from cgs_perception.media.datasets import load_dataset
from cgs_perception.model.network import detector_classes
from cgs_perception.model.pretrained import load_detector
from cgs_perception.training.cgs import fine_tuning
from cgs_perception.training.cgs.fine_tuning import FineTuned, RunningPrototypes
from cgs_perception.training.cgs.trainable_detector import model_inputs, model_labels, set_classes


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return small_detector(tmp_path_factory.mktemp("detector"))


def fine_tune(dataset, detector, output, options):
    words = [dataset, "--detector", detector, "--output", output, "--input-size", 64, 96, "--lambda", 0.5]
    return main(["train", "fine-tune", *map(str, words), "--geometry", "visual", *options.split()])


def figures(output):
    return json.loads((output / "results.json").read_text())["trials"][0]["figures"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_class_keeps_its_logits_when_the_classes_change_and_the_model_is_saved(variant, splits, tmp_path):
    model = load_detector(small_detector(tmp_path / "before", variant))
    inputs = model_inputs(splits.test[:1], [False], (64, 96), model)
    before = model(**inputs)
    set_classes(model, ["crate", "Automobile", "person"])
    model.save_pretrained(tmp_path / "after")
    after, names = load_detector(tmp_path / "after")(**inputs), detector_classes(tmp_path / "after")
    assert [name for name in names if name != "N/A"] == ["crate", "Automobile", "person"]
    kept = [names.index("person"), names.index("Automobile"), *([-1] if variant == "detr" else [])]
    torch.testing.assert_close(after.logits[..., kept], before.logits[..., [1, 2, -1][: len(kept)]])
    torch.testing.assert_close(after.pred_boxes, before.pred_boxes)


@pytest.mark.parametrize("mirror", [False, True])
def test_a_label_lies_on_its_object_and_later_classes_have_none(detector, splits, mirror):
    model, image = load_detector(detector), splits.training[0]
    set_classes(model, ["person", str(image.labels[0])])
    labels = model_labels(image, mirror, image.labels[:1], model)
    assert labels["class_labels"].tolist() == [1]
    x, y = (labels["boxes"][0, :2] * torch.tensor([96, 64])).round().int()
    x0, y0 = image.boxes_xyxy[0, :2].astype(int)
    plain, shown = (model_inputs([image], [each], (64, 96), model)["pixel_values"][0] for each in (False, mirror))
    torch.testing.assert_close(shown[:, y, x], plain[:, y0, x0])


def test_a_running_prototype_remembers_classes_that_the_batch_lacks():
    running, embeddings = RunningPrototypes(3, 2), torch.tensor([[0.0, 1]], requires_grad=True)
    running(torch.tensor([[1.0, 0], [0, 1]]), torch.tensor([0, 1]))
    prototypes = running(embeddings, torch.tensor([0]))
    torch.testing.assert_close(prototypes, torch.tensor([[0.9, 0.1], [0, 1], [0, 0]]))
    prototypes.sum().backward()
    assert embeddings.grad.tolist() == [[1, 1]]


def test_interrupted_fine_tuning_resumes_to_the_same_weights(tiles, detector, tmp_path, monkeypatch):
    options = "--task red teal white --task green --steps 3 --images 4"
    assert fine_tune(tiles / "train", detector, tmp_path / "whole", options) == 0
    loss, steps = FineTuned._loss, []

    def loss_until_interrupted(*args):
        steps.append(1)
        if len(steps) == 6:
            raise KeyboardInterrupt
        return loss(*args)

    monkeypatch.setattr(FineTuned, "_loss", loss_until_interrupted)
    monkeypatch.setattr(fine_tuning, "_SAVE_EVERY", 2)
    assert [fine_tune(tiles / "train", detector, tmp_path / "cut", options) for _ in range(2)] == [130, 0]
    assert len(steps) == 7
    whole, cut = (tmp_path / name / "visual-seed0" for name in ("whole", "cut"))
    assert (cut / "task2/model.safetensors").read_bytes() == (whole / "task2/model.safetensors").read_bytes()
    assert sorted(path.name for path in cut.iterdir()) == ["task1", "task2", "trial.json"]
    assert detector_classes(cut / "task2") == ["red", "teal", "white", "green"]


def test_training_that_diverges_says_so_in_one_line(tiles, detector, tmp_path, capsys):
    assert fine_tune(tiles / "train", detector, tmp_path, "--task red --steps 5 --images 8 --learning-rate 1e30") == 1
    assert "too high a --learning-rate" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.slow
def test_the_whole_detector_learns_two_tasks(detector, tmp_path):
    data = write_tiles(tmp_path / "tiles", names=("red", "green", "white", "navy_blue"))
    options = "--task red green white --task navy_blue --steps 220 --batch 4 --learning-rate 1e-3"
    assert fine_tune(data, detector, tmp_path / "run", options) == 0
    after = figures(tmp_path / "run")  # The detector starts with random weights.
    assert min(after["task1/current_map50"], after["task2/previous_map50"], after["task2/current_map50"]) > 0.15
    assert after["geometry_correlation"] > 0.5


@pytest.mark.slow
def test_a_detr_learns_too(tmp_path):
    data, detr = write_tiles(tmp_path / "tiles", names=("red", "green")), small_detector(tmp_path / "detr", "detr")
    assert fine_tune(data, detr, tmp_path / "run", "--task red green --steps 600 --batch 4 --learning-rate 3e-4") == 0
    assert figures(tmp_path / "run")["task1/current_map50"] > 0.1


@pytest.mark.slow
def test_calibrate_makes_a_bundle_that_finds_what_the_detector_was_tuned_on(detector, tmp_path, monkeypatch):
    monkeypatch.setenv("CGS_CACHE", str(tmp_path / "cache"))
    streets, size = write_streets(tmp_path / "streets", 36), "--input-size 120 192"
    assert (
        fine_tune(streets, detector, tmp_path / "run", f"--task car person --steps 250 --learning-rate 2e-3 {size}")
        == 0
    )
    words = [streets, "--detector", tmp_path / "run/visual-seed0/task1", "--output", tmp_path / "bundle"]
    effort = f"--context none --crops 32 --steps 30 --synthetic-frames 24 {size}"
    assert main(["calibrate", *map(str, words), *effort.split()]) == 0
    bundled = Detector.load(tmp_path / "bundle", "cpu")
    truths = read_truth(load_dataset(write_streets(tmp_path / "new", 8, seed=1)), bundled.classes)
    assert bundled.classes == ("car", "person")
    assert known_figures(truths, [bundled.detect(truth.sample.read(), min_score=0) for truth in truths]).ap50 > 0.3

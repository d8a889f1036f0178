"""`cgs train` from end to end, on a stand-in network."""

import json
from statistics import fmean, stdev

import pytest
from PIL import Image

from cgs_perception.training.cgs.detection import PrototypeDetection

UNTRAINED = "--steps 1 --learning-rate 1e-9"


def figures(results):
    return results["trials"][0]["figures"]


@pytest.mark.parametrize("distance", ["squared-euclidean", "cosine"])
def test_recognition_learns_to_ignore_the_noise(train, distance):
    before = figures(train("recognition", f"--distance {distance} {UNTRAINED}", "before"))
    after = figures(train("recognition", f"--distance {distance} --steps 100 --lambda 0.05"))
    assert before["macro_f1"] < 0.5
    assert after["macro_f1"] > 0.9


def test_prototype_detection_learns_and_takes_new_classes(train):
    options = "--novel white teal --steps 100 --lambda 0.05"
    before, results = figures(train("detection", f"{options} {UNTRAINED}", "before")), train("detection", options)
    after = figures(results)
    assert results["classes"] == {
        "known": ["red", "orange", "yellow", "green", "navy_blue", "purple"],
        "novel": ["white", "teal"],
    }
    for protocol in ("few_shot", "open_set", "novel_only", "generalised", "seen_retention"):
        assert before[f"{protocol}/map"] < 0.45 < 0.7 < after[f"{protocol}/map"]
    assert after["open_set/unknown_recall"] > 0.7


def test_a_frozen_head_learns_task_after_task_and_keeps_the_earlier_ones(train):
    before = figures(train("frozen-head", UNTRAINED, "before"))
    after = figures(train("frozen-head", "--learning-rate 0.01 --lambda 0.05"))
    assert before["task4/both_map50"] < 0.3
    assert min(after[f"task{task}/{group}_map50"] for task in (2, 3, 4) for group in ("previous", "current")) > 0.7
    assert after["task4/both_map50"] == pytest.approx(
        0.75 * after["task4/previous_map50"] + 0.25 * after["task4/current_map50"]
    )
    assert after["task2/unknown_recall"] > 0.5
    assert (after["task1/previous_map50"], after["task4/unknown_recall"]) == (None, None)


@pytest.mark.parametrize("setting", ["recognition", "frozen-head --task red orange yellow green teal white"])
def test_the_geometry_loss_shapes_the_learnt_space(train, setting):
    name, _, options = setting.partition(" ")
    plain, guided = train(name, f"{options} --geometry none visual --lambda 1 --steps 60")["trials"]
    assert plain["figures"]["geometry_correlation"] < 0.6 < 0.9 < guided["figures"]["geometry_correlation"]


def test_the_ablation_gives_each_geometrys_spread_and_gain_and_draws_them(train, tmp_path, text_model, capsys):
    (tmp_path / "words.yaml").write_text("red: warm tile\nteal: cold tile")
    options = f"--shots 2 5 --seed 0 1 --steps 3 --images 24 --text-model {text_model}"
    results = train("ablation", f"{options} --descriptions {tmp_path / 'words.yaml'}")
    assert len(results["trials"]) == 5 * 2 * 2

    def values(geometry):
        return [t["figures"]["few_shot/map"] for t in results["trials"] if (t["geometry"], t["shots"]) == (geometry, 5)]

    (row,) = [r for r in results["summary"] if (r["figure"], r["shots"], r["geometry"]) == ("few_shot/map", 5, "text")]
    assert row["value"] == {"mean": fmean(values("text")), "deviation": stdev(values("text")), "seeds": 2}
    assert row["value"]["deviation"] > 0
    assert row["gain"]["mean"] == pytest.approx(fmean(values("text")) - fmean(values("none")))
    assert f"{row['value']['mean']:.3f} ± {row['value']['deviation']:.3f}" in capsys.readouterr().out
    for name in ("geometry.png", "shots.png"):
        with Image.open(tmp_path / "run" / name) as chart:
            assert chart.width > 1000


def test_an_interrupted_run_carries_on_to_the_same_results(train, command, monkeypatch):
    options, run, ran = "--seed 0 1 --steps 5", PrototypeDetection.run, []
    whole = train("detection", options, "whole")

    def run_until_interrupted(self, trial, folder):
        ran.append(trial.seed)
        if len(ran) == 2:
            raise KeyboardInterrupt
        return run(self, trial, folder)

    monkeypatch.setattr(PrototypeDetection, "run", run_until_interrupted)
    assert command("detection", options) == 130
    assert train("detection", options) == whole
    assert ran == [0, 1, 1]


def test_a_folder_of_another_run_or_of_other_files_is_left_alone(train, command, tmp_path, capsys):
    first = train("recognition", "--steps 1")
    assert command("recognition", "--steps 2") == 1
    assert "differs in its steps" in capsys.readouterr().err
    assert json.loads((tmp_path / "run" / "results.json").read_text()) == first
    assert command("recognition", output="run/visual-5shot-seed0") == 1
    assert "exists already" in capsys.readouterr().err
    (tmp_path / "run" / "visual-5shot-seed0" / "trial.json").write_text("{}")
    assert command("recognition", "--steps 1") == 1
    assert "trial.json is damaged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("setting", "options", "cause"),
    [
        ("detection", "--shots 500", "two classes need 500 training boxes"),
        ("recognition", "--classes red teal --shots 500", "'red' needs 505 training boxes"),
        ("detection", "--novel purpel", "did you mean 'purple'?"),
        ("detection", "--classes red --novel Red", "named twice"),
        ("detection", "--novel red orange yellow green teal navy_blue purple white", "leave some to be known"),
        ("frozen-head", "--task red --task teal red", "'red' is named twice"),
        ("ablation", "--setting recognition --novel red", "--novel has no effect"),
        ("recognition", "--descriptions absent.yaml", "absent.yaml"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(command, tmp_path, capsys, setting, options, cause):
    assert command(setting, options) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()

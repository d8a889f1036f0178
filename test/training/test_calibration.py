import pytest
from drawn_streets import write_streets
from small_bundles import write_small_bundle
from small_models import INPUT_SIZE, small_context, small_detector, small_stem

from cgs_perception import Bundle, Detector
from cgs_perception.boxes import overlaps
from cgs_perception.cli.main import main
from cgs_perception.decision.settings import METHODS, Settings
from cgs_perception.training.obstacles import fitting, head
from cgs_perception.training.recipe import Recipe
from cgs_perception.training.scenes import load_scenes


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    small_detector(folder / "detector")
    small_context(folder / "context")
    small_stem(folder / "stem")
    write_streets(folder / "streets", 36)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CGS_CACHE", str(folder / "cache"))
        yield folder


def calibrate(work, dataset, output, *options, context="context", steps=100):
    network = ["--detector", work / "detector", "--context", "none" if context is None else work / context]
    network += ["--stem", work / "stem", "--no-band"]
    effort = ["--input-size", *INPUT_SIZE, "--crops", 128, "--steps", steps, "--synthetic-frames", 120]
    return main([str(word) for word in ("calibrate", dataset, "--output", output, *network, *effort, *options)])


@pytest.fixture(scope="module")
def fitted(work):
    assert calibrate(work, work / "streets", work / "bundle", "--terms", "Drawn for tests.") == 0
    return Bundle.load(work / "bundle")


def test_a_calibrated_bundle_finds_crates_that_it_never_saw(fitted, tmp_path):
    detector = Detector.load(fitted.path, "cpu", settings=Settings(known_threshold=1))  # The detector is random.
    hits = 0
    for scene in load_scenes(write_streets(tmp_path, 12, seed=1))[1]:
        # The car and the person are unknown to it too.
        best = detector.detect(scene.sample.read(), min_score=0)
        hits += overlaps(best[best.kinds == "unknown"].boxes_xyxy[:3], scene.ground_truth()[1])[0].max() >= 0.5
    assert hits >= 9


def test_the_manifest_says_what_was_fitted_on_what(fitted):
    manifest = fitted.manifest
    assert set(manifest.thresholds) == set(METHODS)
    assert (manifest.labels[:2], manifest.protected) == ((None, "person"), ("person", "car"))
    assert manifest.prototype_classes == ("car", "person")
    assert [(data.name, data.images, data.masks) for data in manifest.training_data] == [("streets", 36, 36)]
    assert manifest.terms == "Drawn for tests."


def test_a_second_run_computes_no_feature_and_gives_the_same_bundle(work, fitted, monkeypatch, tmp_path):
    monkeypatch.setattr(fitting, "train_head", None)
    monkeypatch.setattr("cgs_perception.runtime.cpu.CpuBackend.run", None)
    assert calibrate(work, work / "streets", tmp_path / "again") == 0
    assert Bundle.load(tmp_path / "again").manifest.sha256 == fitted.manifest.sha256


def test_a_bundle_that_keeps_a_head_inherits_its_terms(work, fitted, tmp_path):
    assert main(["calibrate", str(work / "streets"), "--model", str(fitted.path), "--output", str(tmp_path / "b")]) == 0
    child = Bundle.load(tmp_path / "b")
    assert (child.network.key, child.manifest.terms) == (fitted.network.key, "Drawn for tests.")


def test_taught_classes_are_carried_to_another_head_with_the_same_embedding_and_to_no_other(work, fitted, capsys):
    def teach(*words):
        return main(["teach", *map(str, words)])

    assert teach(work / "streets", "--only", "crate", "--model", fitted.path, "--output", work / "taught") == 0
    networks = {name: str(work / name) for name in ("detector", "context", "stem")}
    recipe = Recipe((), **networks, input_size=INPUT_SIZE, band=False, crops=32, steps=1, embedding_from=fitted.path)
    other_head = fitting.fit_head(recipe, load_scenes(work / "streets")[1][:6])[0].head_file.read_bytes()
    Bundle.write(work / "next", fitted.manifest, other_head, fitted.arrays)
    assert teach("--from", work / "taught", "--model", work / "next", "--output", work / "carried") == 0
    carried = Bundle.load(work / "carried")
    assert [(each.name, each.examples) for each in carried.manifest.taught] == [("crate", 10)]
    assert carried.network.key == Bundle.load(work / "next").network.key != fitted.network.key
    foreign = write_small_bundle(work / "foreign")
    assert teach("--from", work / "taught", "--model", foreign, "--output", work / "never") == 1
    assert "teach these classes again from their pictures" in capsys.readouterr().err


@pytest.mark.slow
def test_boxes_alone_give_a_bundle_and_say_what_masks_would_add(work, tmp_path, caplog):
    streets = write_streets(tmp_path / "boxes", 36, masks=False)
    assert calibrate(work, streets, tmp_path / "bundle", context=None, steps=20) == 0
    assert "Masks would show the head where the road really ends" in caplog.text
    assert len(Detector.load(tmp_path / "bundle", "cpu").detect(load_scenes(streets)[1][0].sample.read(), min_score=0))


def test_interrupted_training_resumes_to_the_same_head(work, fitted, monkeypatch):
    networks = {name: str(work / name) for name in ("detector", "context", "stem")}
    recipe = Recipe((), **networks, input_size=INPUT_SIZE, band=False, crops=128, steps=4)
    scenes = [scene for scene in load_scenes(work / "streets")[1] if not scene.held_out]
    monkeypatch.setattr(head, "_SAVE_EVERY", 3)
    file = fitting.fit_head(recipe, scenes)[0].head_file  # Leaves the state after step 3.
    whole = file.read_bytes()
    file.unlink()
    batches, learn = [], head._learn
    monkeypatch.setattr(head, "_learn", lambda *args: batches.append(args) or learn(*args))
    assert fitting.fit_head(recipe, scenes)[0].head_file.read_bytes() == whole
    assert len(batches) == 2


def test_fitting_again_says_what_of_the_bundle_is_not_kept(work, fitted, tmp_path, caplog):
    tuned = fitted.derive(tmp_path / "tuned", {"fit": {"clear_drive": {"hours": 1}}})
    assert main(["calibrate", str(work / "streets"), "--model", str(tuned.path), "--output", str(tmp_path / "b")]) == 0
    assert "will not have the threshold from a clear drive" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["few"], "at least 12 images"),
        (["absent"], "no such file"),
        ([], "either data sets"),
        (["few", "--model", "b", "--steps", "9"], "--steps has no effect"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, options, cause):
    monkeypatch.chdir(tmp_path)
    write_streets(tmp_path / "few", 3)
    assert main(["calibrate", *options, "--output", "bundle"]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "bundle").exists()

import json

import pytest
from small_bundles import write_bundle

from cgs_perception.bundle import Bundle
from cgs_perception.errors import BundleError, InputError
from cgs_perception.weights import Weights


@pytest.fixture
def bundle(tmp_path):
    return write_bundle(tmp_path / "bundle")


def edit(bundle, **changes):
    file = bundle.path / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_manifest_saved_again_on_windows_still_opens(bundle):
    file = bundle.path / "manifest.json"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert Bundle.load(bundle.path).manifest == bundle.manifest


def test_a_bundle_is_never_overwritten(bundle):
    with pytest.raises(InputError, match="exists already"):
        write_bundle(bundle.path, known=0.9)
    assert Bundle.load(bundle.path).manifest.thresholds["fused"].known == 0.5


def test_a_failed_write_leaves_nothing(bundle, tmp_path):
    with pytest.raises(TypeError):
        Bundle.write(tmp_path / "other", bundle.manifest, None, bundle.arrays)
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda b: edit(b, format_version=3), "format 3"),
        (lambda b: edit(b, thresholds={"fused": {"known": 7, "unknown": 0.5}}), "thresholds.fused.known"),
        (lambda b: (b.path / "decision.safetensors").write_bytes(b"cut"), "decision.safetensors is missing or"),
        (lambda b: (b.path / "manifest.json").write_text("{"), "is damaged"),
        (lambda b: (b.path / "manifest.json").write_text("[]"), "not the manifest"),
        (lambda b: (b.path / "manifest.json").unlink(), "not a bundle"),
    ],
)
def test_a_damaged_foreign_or_newer_bundle_is_refused_by_name(bundle, damage, cause):
    damage(bundle)
    with pytest.raises(BundleError, match=cause) as refusal:
        Bundle.load(bundle.path)
    assert str(bundle.path) in str(refusal.value)


def test_other_weights_are_refused(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_bytes(b"one")
    weights = Weights.of(str(tmp_path))
    assert weights.folder(tmp_path / "bundle") == tmp_path
    (tmp_path / "model.safetensors").write_bytes(b"two")
    with pytest.raises(BundleError, match="other weights"):
        weights.folder(tmp_path / "bundle")


def test_pickled_weights_are_refused(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "pytorch_model.bin").write_bytes(b"pickle")
    with pytest.raises(BundleError, match="safetensors"):
        Weights.of(str(tmp_path))


def test_a_shipped_bundle_opens_by_name_unless_a_bundle_of_that_name_lies_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Bundle.load("fast").manifest.input_size == (448, 896)
    assert Bundle.load("default").path == Bundle.load().path
    own = write_bundle(tmp_path / "fast")
    assert Bundle.load("fast").manifest == own.manifest

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from small_models import small_spec

from cgs_perception.errors import BundleError
from cgs_perception.runtime.cache import EngineCache
from cgs_perception.weights import Weights

CONTENT = b"engine" * 1000


@pytest.fixture
def spec(tmp_path, monkeypatch):
    monkeypatch.setenv("CGS_CACHE", str(tmp_path / "cache"))
    return small_spec(tmp_path / "network", "detr")


class Builder:
    def __init__(self, seconds=0):
        self.builds, self.seconds = 0, seconds

    def __call__(self, file):
        self.builds += 1
        time.sleep(self.seconds)
        file.write_bytes(CONTENT)


def flip_last_byte(file):
    content = file.read_bytes()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def test_a_file_is_made_once_for_the_same_facts(spec):
    build = Builder()
    files = [EngineCache(spec).file("a.engine", facts, build) for facts in ("10.3", "10.3", "11.0")]
    assert (build.builds, files[0] == files[1], files[0] == files[2]) == (2, True, False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(CONTENT[:1024]),
        flip_last_byte,
        lambda file: file.unlink(),
        lambda file: file.with_suffix(".engine.sha256").unlink(),
    ],
)
def test_a_damaged_file_is_rebuilt(spec, damage):
    damage(EngineCache(spec).file("a.engine", 1, Builder()))
    assert EngineCache(spec).file("a.engine", 1, Builder()).read_bytes() == CONTENT


def test_every_part_of_the_network_is_in_the_key(spec):
    def name(spec):
        return EngineCache(spec).file("a.engine", 1, Builder()).name

    names = [name(spec), name(replace(spec, input_size=(128, 256))), name(replace(spec, context=None))]
    flip_last_byte(spec.head_file)
    names.append(name(spec))
    config = spec.home / "detector" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"activation_function": "gelu"}))
    names.append(name(spec))
    flip_last_byte(spec.home / "detector" / "model.safetensors")
    names.append(name(replace(spec, detector=Weights.of(spec.detector.name))))
    assert len(set(names)) == len(names)
    with pytest.raises(BundleError, match="other weights"):
        name(spec)


def test_a_build_that_fails_or_was_killed_leaves_nothing_behind(spec):
    def fill_the_disk(file):
        file.write_bytes(CONTENT[:10])
        raise OSError("No space left on device")

    file = EngineCache(spec).file("a.engine", 1, Builder())
    shutil.rmtree(file.parent)
    (file.parent / f".{file.name}.killed").mkdir(parents=True)
    with pytest.raises(OSError, match="No space"):
        EngineCache(spec).file("a.engine", 1, fill_the_disk)
    assert [path.name for path in file.parent.iterdir() if path.suffix != ".lock"] == []


def test_of_two_builders_at_once_one_builds_and_both_get_the_file(spec):
    build = Builder(seconds=0.3)
    with ThreadPoolExecutor() as pool:
        files = list(pool.map(lambda _: EngineCache(spec).file("a.engine", 1, build).read_bytes(), range(2)))
    assert (build.builds, files) == (1, [CONTENT, CONTENT])


def test_a_deployed_file_comes_first_and_a_damaged_one_is_left_as_it_is(spec):
    cache = EngineCache(spec)
    cache.file("a.engine", 1, Builder())
    cache.deploy(spec.home)
    deployed = EngineCache(spec).file("a.engine", 1, None)
    assert deployed.parent == spec.home / "engines"
    deployed.write_bytes(b"cut")
    assert EngineCache(spec).file("a.engine", 1, None).read_bytes() == CONTENT
    assert deployed.read_bytes() == b"cut"


def test_a_pytorch_program_is_never_deployed_or_taken_from_a_bundle(spec):
    cache = EngineCache(spec)
    file = cache.file("a.pt2", 1, Builder())
    cache.deploy(spec.home)
    assert list((spec.home / "engines").iterdir()) == []
    shutil.copytree(file.parent, spec.home / "engines", dirs_exist_ok=True)
    assert EngineCache(spec).file("a.pt2", 1, None) == file

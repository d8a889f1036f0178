import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the labelled data in ../shared/data")
    return SHARED / "data"


@pytest.fixture
def remembering(monkeypatch):
    """`Detector.load` and the commands keep each picture's pass in the cache, so that slow tests share them."""
    from cgs_perception import detector
    from cgs_perception.training.candidate_cache import CandidateCache

    def open_remembering(spec, *words, opened=detector.open_backend, **options):
        backend, reason = opened(spec, *words, **options)
        run = CandidateCache(spec, backend).candidates
        return SimpleNamespace(name=backend.name, run=run, close=backend.close), reason

    monkeypatch.setattr(detector, "open_backend", open_remembering)


@pytest.fixture(scope="session")
def judge(shared_data):
    """What a judge in ../shared/tools makes of `cgs detect`'s lines for a folder of the data."""

    def run(tool, folder, lines):
        return json.loads(subprocess.check_output([sys.executable, SHARED / "tools" / tool, folder, lines]))

    return run


@pytest.fixture(scope="session")
def small_bundle(tmp_path_factory):
    """A bundle over a tiny random D-DETR. It finds known and unknown boxes in any picture."""
    from small_bundles import write_small_bundle

    return write_small_bundle(tmp_path_factory.mktemp("small"))

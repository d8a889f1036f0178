import shutil

import pytest
from mining.fleet import SIZE, cgs, record_fleet
from small_bundles import write_bundle


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CGS_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("mining") / "base", input_size=SIZE)


@pytest.fixture(scope="session")
def fleet(base):
    return record_fleet(base.path.parent / "fleet")


@pytest.fixture(scope="session")
def pristine(base, fleet):
    assert cgs("mine", fleet, "--output", fleet.parent / "mined", "--model", base.path) == 0
    return fleet.parent / "mined"


@pytest.fixture
def mined(pristine, tmp_path):
    """Its groups are the cones, the barrels and the stains."""
    return shutil.copytree(pristine, tmp_path / "mined")

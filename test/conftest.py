from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the labelled data in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def small_bundle(tmp_path_factory):
    """A bundle over a tiny random D-DETR. It finds known and unknown boxes in any picture."""
    from small_bundles import write_small_bundle

    return write_small_bundle(tmp_path_factory.mktemp("small"))

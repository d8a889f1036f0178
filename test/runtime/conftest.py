from functools import cache

import pytest
from small_models import small_spec


@pytest.fixture(scope="session")
def spec_of(tmp_path_factory):
    return cache(lambda variant, context=True: small_spec(tmp_path_factory.mktemp(variant), variant, context))


@pytest.fixture(scope="session")
def kept_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def _own_cache(kept_cache, monkeypatch):
    """One cache for these tests, so that each graph is exported once."""
    monkeypatch.setenv("CGS_CACHE", str(kept_cache))
    monkeypatch.delenv("CGS_CPU_PRECISION", raising=False)

"""A real Ray cluster on loopback, with two GPUs that exist only in its books."""

import os
import re
import tempfile
import time
from functools import partial
from pathlib import Path

import pytest
from mining.fleet import LEFT, BlockNetwork, cgs, picture, record, records_of

from cgs_perception import Bundle, Detector

pytestmark = pytest.mark.slow
FATAL = (1, 2, 3)


class MortalNetwork(BlockNetwork):
    """Dies on its third frame if `notes` holds a file `doomed`, and always on a frame that starts with `FATAL`."""

    def __init__(self, notes):
        self._doom, self._frames = notes / "doomed", 0
        (notes / f"load-{os.getpid()}-{time.time_ns()}").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", ""))

    def run(self, rgb):
        self._frames += 1
        if self._frames == 3 and self._doom.exists():
            self._doom.unlink(missing_ok=True)
            os.kill(os.getpid(), 9)
        if tuple(rgb[0, 0]) == FATAL:
            os.kill(os.getpid(), 9)
        return super().run(rgb)


def listening():
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    return set(re.findall(r"^ *\d+: (\w+):\w+ \w+:\w+ 0A (?:\S+ +){5}(\d+)", tables, re.MULTILINE))


def opened_loopback_only(before):
    return {host[-8:] for host, _ in listening() - before} == {"0100007F"}


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray's switch for loopback only, on any system.
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
        from ray.cluster_utils import Cluster

        # Even with usage reporting off, this server asks the clouds' metadata addresses where it runs.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        node = {"num_cpus": 2, "num_gpus": 2, "node_ip_address": "127.0.0.1", "include_dashboard": False}
        before = listening()
        cluster = Cluster(True, head_node_args=node | {"no_monitor": True}, enable_token_auth=False)
        try:
            assert opened_loopback_only(before)
            yield cluster.address
            assert opened_loopback_only(before)
        finally:
            cluster.shutdown()


@pytest.fixture
def mine(address, base, tmp_path, monkeypatch):
    def load(notes, model, _):
        from mining.test_on_ray import MortalNetwork

        return Detector(Bundle.load(model), MortalNetwork(notes))

    monkeypatch.setattr(Detector, "load", partial(load, tmp_path))
    return lambda *inputs: cgs("mine", *inputs, "--output", tmp_path / "mined", "--model", base.path, "--ray", address)


def test_ray_gives_the_same_records_though_a_worker_is_killed(pristine, mine, fleet, tmp_path):
    (tmp_path / "doomed").touch()
    assert mine(fleet) == 0
    assert not (tmp_path / "doomed").exists()
    assert records_of(tmp_path / "mined") == records_of(pristine)
    assert (tmp_path / "mined/groups.parquet").read_bytes() == (pristine / "groups.parquet").read_bytes()
    assert not list(tmp_path.glob("mined/parts/.*"))


def test_each_worker_loads_one_model_for_its_own_gpu(mine, tmp_path):
    assert mine(*(record(tmp_path / f"bag{n}", [picture(n, cone=LEFT)]) for n in range(20))) == 0
    gpus = [file.read_text() for file in tmp_path.glob("load-*")]
    assert sorted(gpus) in (["0"], ["1"], ["0", "1"])
    assert len(records_of(tmp_path / "mined")) == 20


def test_a_recording_that_kills_every_worker_is_reported_and_the_rest_are_done(mine, fleet, tmp_path, capsys):
    rgb = picture()
    rgb[0, 0] = FATAL
    assert mine(record(tmp_path / "fatal", [rgb]), fleet) == 1
    assert "fatal: its workers kept dying" in capsys.readouterr().err
    assert len(records_of(tmp_path / "mined")) == 14

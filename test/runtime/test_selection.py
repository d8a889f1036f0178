from types import SimpleNamespace

import pytest

from cgs_perception.errors import BackendError, InputError
from cgs_perception.runtime import cpu, selection
from cgs_perception.runtime.gpus import has_nvidia_gpu


@pytest.fixture
def open_on(spec_of, monkeypatch):
    """Opens a back end on a machine with or without a GPU, where the named back ends raise."""

    def open_on(name="auto", *, gpu=True, broken=(), **options):
        def start(cache, name="cpu", gpu_id=None):
            if name in broken:
                raise RuntimeError(f"{name} broke\non two lines")
            return SimpleNamespace(name=name, description=f"device {gpu_id}")

        monkeypatch.setattr(selection, "has_nvidia_gpu", lambda: gpu)
        monkeypatch.setattr(selection, "_open_on_gpu", start)
        monkeypatch.setattr(cpu, "CpuBackend", start)
        return selection.open_backend(spec_of("detr"), name, **options)

    return open_on


@pytest.mark.parametrize(("broken", "taken"), [((), "tensorrt"), (["tensorrt"], "cuda"), (["tensorrt", "cuda"], "cpu")])
def test_auto_takes_the_first_that_passes_and_says_why(open_on, broken, taken):
    backend, reason = open_on(broken=broken)
    assert backend.name == taken
    assert reason.startswith(taken)
    assert all(f"{name} broke on two lines" in reason for name in broken)


def test_without_allow_cpu_a_failed_gpu_stops_but_no_gpu_takes_the_cpu(open_on):
    with pytest.raises(BackendError, match=r"GPU failed.*tensorrt broke.*cuda broke"):
        open_on(broken=["tensorrt", "cuda"], allow_cpu=False)
    backend, reason = open_on(gpu=False, allow_cpu=False)
    assert (backend.name, reason.endswith("no NVIDIA GPU")) == ("cpu", True)


@pytest.mark.parametrize("name", ["tensorrt", "cuda", "cpu"])
def test_a_named_back_end_never_falls_back(open_on, name):
    with pytest.raises(BackendError, match=f"^{name} is unusable"):
        open_on(name, broken=[name])


def test_a_gpu_back_end_needs_a_gpu_and_takes_the_one_asked_for(open_on):
    with pytest.raises(BackendError, match="no NVIDIA GPU"):
        open_on("cuda", gpu=False)
    assert open_on("cuda", gpu_id=2)[0].description == "device 2"


def test_an_unknown_name_lists_the_choices(open_on):
    with pytest.raises(InputError, match="auto, tensorrt, cuda, cpu"):
        open_on("gpu")


@pytest.mark.parametrize(
    ("files", "present"),
    [
        ({}, False),
        ({"dev/nvidia0": ""}, True),
        ({"etc/nv_tegra_release": ""}, True),
        ({"sys/bus/pci/devices/0/vendor": "0x10de\n", "sys/bus/pci/devices/0/class": "0x030200\n"}, True),
        ({"sys/bus/pci/devices/0/vendor": "0x10de\n", "sys/bus/pci/devices/0/class": "0x060400\n"}, False),
        ({"sys/bus/pci/devices/0/vendor": "0x8086\n", "sys/bus/pci/devices/0/class": "0x030000\n"}, False),
    ],
)
def test_a_gpu_counts_with_or_without_its_driver(tmp_path, files, present):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert has_nvidia_gpu(tmp_path) is present

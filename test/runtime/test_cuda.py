import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from cgs_perception.errors import BackendError
from cgs_perception.runtime.cuda_device import CudaDevice
from cgs_perception.runtime.deviation import breaches
from cgs_perception.runtime.photographs import photograph
from cgs_perception.runtime.reference import ReferenceBackend
from cgs_perception.runtime.selection import open_backend


@pytest.mark.slow
def test_the_kernel_and_the_back_end_pass_in_tritons_interpreter():
    pytest.importorskip("triton")
    command = [sys.executable, "-m", "pytest", "-q", "-m", "", Path(__file__).with_name("interpreted.py")]
    done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("capability", [87, 90], ids=["Orin", "H100"])
def test_the_kernel_compiles_to_machine_code(capability, tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from cgs_perception.runtime.triton_sampler import _ROWS, _kernel

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    arguments = ["*fp16", "*i32", "*fp32", "*fp16", "*fp16", "i32"]
    constants = dict(zip(_kernel.arg_names[len(arguments) :], [8, 32, 4, 4, _ROWS, 32, 16], strict=True))
    signature = dict(zip(_kernel.arg_names, arguments + ["constexpr"] * len(constants), strict=True))
    source = triton.compiler.ASTSource(_kernel, signature, constants)
    assert triton.compile(source, target=GPUTarget("cuda", capability, 32)).asm["cubin"].startswith(b"\x7fELF")


def test_a_gpu_that_torch_cannot_use_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(BackendError, match=r"torch \S+ (finds no working GPU|was built without CUDA)"):
        CudaDevice(0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(BackendError, match="no GPU 1: torch sees 1"):
        CudaDevice(1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("variant", ["detr", "two-stage"])
@pytest.mark.parametrize("name", ["cuda", "tensorrt"])
def test_on_a_real_gpu_frames_of_changing_shape_agree_with_fp32(spec_of, name, variant):
    if name == "tensorrt":
        pytest.importorskip("tensorrt")
    backend, reference = open_backend(spec_of(variant), name)[0], ReferenceBackend(spec_of(variant), padded=True)
    for shape in [(720, 1280), (480, 640), (1080, 1920), (700, 1400)]:
        assert breaches(reference.run(photograph(*shape)), backend.run(photograph(*shape))) == []
    backend.close()

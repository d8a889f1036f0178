"""The `cuda` back end's programs: the exported network in FP16 with our attention kernel, under `torch.compile`."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

from cgs_perception.errors import BackendError
from cgs_perception.runtime.cache import EngineCache
from cgs_perception.runtime.cuda_device import CudaDevice
from cgs_perception.runtime.gpu import Launch


class CudaPrograms:
    name = "cuda"

    def __init__(self, cache: EngineCache, device: CudaDevice, compiler: str = "inductor") -> None:
        if not find_spec("triton"):
            raise BackendError("Triton is not installed: pip install triton")
        from cgs_perception.runtime.triton_sampler import sample_by_kernel  # Registers the operator that programs call.

        self._cache, self._device, self._compiler, self._sample = cache, device, compiler, sample_by_kernel
        self.description = f"torch {torch.__version__}, FP16"

    def bind(self, canvas: Tensor, valid_hw: Tensor) -> Launch:
        shape, place = (canvas.shape[0], canvas.shape[1]), self._device.place

        def write(file: Path) -> None:
            from cgs_perception.runtime.export import export_program

            export_program(self._cache.spec, shape, file, self._sample, place)

        file = self._cache.file(f"{shape[0]}x{shape[1]}.pt2", (self.description, str(place), shape), write)
        network = torch.export.load(file).module()
        for weight in network.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.contiguous(memory_format=torch.channels_last)
        return partial(torch.compile(network, backend=self._compiler, fullgraph=True, dynamic=False), canvas, valid_hw)

    def close(self) -> None:
        torch.compiler.reset()  # Its caches would keep the weights on the GPU.

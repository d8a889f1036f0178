"""The network as ONNX graphs and as a PyTorch program. Only a cold start imports this."""

import logging
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from onnxscript import optimizer
from torch import Tensor, nn

from cgs_perception.candidates import Candidates
from cgs_perception.model.deformable_attention import Sampler, Shapes, level_starts, sample_by_gather
from cgs_perception.model.network import Network
from cgs_perception.model.precision import to_half
from cgs_perception.network_spec import NetworkSpec
from cgs_perception.runtime.canvases import Shape
from cgs_perception.stages import run_stages

OPSET = 18
_EXAMPLE = (470, 570)
"""Any canvas of several context windows each way, so that tracing takes no size for a constant."""


class _Stage(nn.Module):
    def __init__(self, network: Network, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, *inputs: Tensor) -> Any:
        return getattr(self.network, self.name)(*inputs)


class StageExporter:
    """Writes the network's stages in FP32, for a canvas of any size."""

    def __init__(self, spec: NetworkSpec) -> None:
        self._network = Network.load(spec)
        self._examples: dict[str, list[Tensor]] = {}
        run_stages(spec, self._record, *_inputs(_EXAMPLE))
        self._examples["road_features"] = self._examples["detector_features"]  # The band is one window high.

    def write(self, stage: str, file: Path) -> None:
        inputs = tuple(self._examples[stage])
        # Maps are (1, C, H, W). The only input of three axes is the canvas.
        sizes = tuple({3: _free(0, 1), 4: _free(2, 3)}.get(tensor.ndim) for tensor in inputs)
        _write(_Stage(self._network, stage).eval(), inputs, file, sizes=(sizes,))

    def _record(self, stage: str, inputs: Sequence[Tensor]) -> Any:
        self._examples[stage] = [tensor.clone(memory_format=torch.contiguous_format) for tensor in inputs]
        return getattr(self._network, stage)(*inputs)


def export_half(spec: NetworkSpec, canvas: Shape, file: Path, plugin: tuple[str, str] | None = None) -> None:
    """The whole network in mixed FP16 for one canvas. `plugin` is the name and version of TensorRT's sampler."""
    network = to_half(Network.load(spec, partial(_sample_by_plugin, *plugin) if plugin else sample_by_gather))
    names = {"input_names": ["canvas", "valid_hw"], "output_names": Candidates._fields}
    _write(network, _inputs(canvas, torch.float16), file, **names)


def export_program(spec: NetworkSpec, canvas: Shape, file: Path, sample: Sampler, device: torch.device) -> None:
    """The same as a PyTorch program for that device, which loads without `transformers`."""
    network: Any = to_half(Network.load(spec, sample))
    inputs = tuple(tensor.to(device) for tensor in _inputs(canvas, torch.float16))
    program = torch.export.export(network.to(device), inputs, strict=False)
    with file.open("wb") as stream:  # Given a path, torch hides a full disk behind its own error.
        torch.export.save(program, stream)


def _sample_by_plugin(
    name: str, version: str, values: Tensor, shapes: Shapes, locations: Tensor, logits: Tensor
) -> Tensor:
    # The plugin takes one float type for all its inputs, and in FP16 it would round the coordinates.
    inputs = (
        values.float()[None],
        torch.tensor(shapes, dtype=torch.int32),
        torch.tensor(level_starts(shapes), dtype=torch.int32),
        locations[None],
        logits.float().softmax(-1).reshape(1, *locations.shape[:-1]),
    )
    shape = (1, len(locations), *values.shape[1:])
    attributes: dict[str, Any] = {"plugin_version": version}
    return torch.onnx.ops.symbolic(f"trt::{name}", inputs, attributes, dtype=torch.float32, shape=shape, version=1)[0]


def _inputs(canvas: Shape, dtype: torch.dtype = torch.uint8) -> tuple[Tensor, Tensor]:
    return torch.zeros(*canvas, 3, dtype=dtype), torch.tensor(canvas, dtype=torch.float32)


def _free(*axes: int) -> dict[int, Any]:
    return dict.fromkeys(axes, torch.export.Dim.DYNAMIC)


def _write(module: nn.Module, inputs: tuple[Any, ...], file: Path, sizes: Any = None, **names: Any) -> None:
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module,
            inputs,
            **names,
            dynamic_shapes=sizes,
            opset_version=OPSET,
            dynamo=True,
            optimize=False,  # Its rewrite rules break the graph where one tensor is clipped twice, as in D-DETR.
            verbose=False,
        )
    assert program is not None
    optimizer.fold_constants(program.model, onnx_shape_inference=True)
    optimizer.remove_unused_nodes(program.model)
    program.save(file, external_data=False)

"""The network as ONNX graphs. Only a cold start imports this."""

import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from onnxscript import optimizer
from torch import Tensor, nn

from cgs_perception.candidates import Candidates
from cgs_perception.model.network import Network
from cgs_perception.network_spec import NetworkSpec

OPSET = 18
_EXAMPLE = (450, 550)
"""Any canvas of several context windows each way, so that tracing takes no size for a constant."""


class _Part(nn.Module):
    def __init__(self, network: Network, call: Callable[..., tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, *inputs: Any) -> tuple[Tensor, ...]:
        return self.call(self.network, *inputs)


def export_features(spec: NetworkSpec, file: Path) -> None:
    """`Network.features` in FP32, for a canvas of any size."""
    part = _Part(Network.load(spec), Network.features).eval()
    _write(part, _inputs(_EXAMPLE), file, sizes=(_free(0, 1), None))


def export_candidates(spec: NetworkSpec, file: Path) -> None:
    """`Network.candidates` in FP32, for a canvas of any size."""
    network, inputs = Network.load(spec), _inputs(_EXAMPLE)
    features = [tensor.contiguous() for tensor in network.features(*inputs)]
    sizes = (_free(0, 1), None, [_free(2, 3) for _ in features])
    _write(_Part(network, Network.candidates).eval(), (*inputs, features), file, Candidates._fields, sizes)


def _inputs(canvas: tuple[int, int]) -> tuple[Tensor, Tensor]:
    return torch.zeros(*canvas, 3, dtype=torch.uint8), torch.tensor(canvas, dtype=torch.float32)


def _free(*axes: int) -> dict[int, Any]:
    return dict.fromkeys(axes, torch.export.Dim.DYNAMIC)


def _write(
    module: nn.Module, inputs: tuple[Any, ...], file: Path, outputs: Sequence[str] | None = None, sizes: Any = None
) -> None:
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module,
            inputs,
            input_names=["canvas", "valid_hw"],
            output_names=outputs,
            dynamic_shapes=sizes and (sizes,),
            opset_version=OPSET,
            dynamo=True,
            optimize=False,  # Its rewrite rules break the graph where one tensor is clipped twice, as in D-DETR.
            verbose=False,
        )
    assert program is not None
    optimizer.fold_constants(program.model, onnx_shape_inference=True)
    optimizer.remove_unused_nodes(program.model)
    program.save(file, external_data=False)

"""Mixed precision that is part of the module, and so of any graph exported from it."""

import re
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor, nn

_EXACT = re.compile(r"bbox_|class_embed|class_labels|reference_points|pyramid\.cells")
"""The layers that give boxes and scores."""

Module = TypeVar("Module", bound=nn.Module)


def to_half(network: Module) -> Module:
    """Run convolutions and matrix products in FP16. Norms, last layers and all that follows from them stay FP32."""
    for name, module in network.named_modules():
        if isinstance(module, nn.Conv2d | nn.Linear | nn.LayerNorm | nn.GroupNorm):
            heavy = isinstance(module, nn.Conv2d | nn.Linear) and not _EXACT.search(name)
            dtype = torch.float16 if heavy else torch.float32
            module.to(dtype).register_forward_pre_hook(partial(_cast, dtype))
    return network


def _cast(dtype: torch.dtype, module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].to(dtype)

"""Small constant tensors inside a forward pass."""

from collections.abc import Sequence

import torch
from torch import Tensor


def constant(values: Sequence[float], device: torch.device) -> Tensor:
    """An FP32 vector that is made on the device: a CUDA graph cannot hold the copy that `torch.tensor` makes."""
    return torch.stack([torch.full((), value, dtype=torch.float32, device=device) for value in values])

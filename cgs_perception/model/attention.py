"""Dense attention for `transformers` models, in the form that each runtime fuses into one kernel."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

_NAME = "cgs_fusable"
_HIDDEN = -30_000.0
"""Added to the logits of padding. It is finite in FP16, so no runtime meets infinity minus infinity."""


def use_fusable_attention(model: Any) -> Any:
    AttentionInterface.register(_NAME, _attend)
    AttentionMaskInterface.register(_NAME, _key_bias)
    model.config._attn_implementation = _NAME
    return model


def _key_bias(*, attention_mask: Tensor | None = None, **_: object) -> Tensor | None:
    """(B, K) flags to (B, 1, 1, K), where the library would make a row for each query."""
    return None if attention_mask is None else (1 - attention_mask[:, None, None].float()) * _HIDDEN


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, *, scaling: float, **_: object
) -> tuple[Tensor, None]:
    bias = None if bias is None else bias.to(query.dtype)
    if torch.onnx.is_in_onnx_export():  # The exporter's own expansion has reshapes that hide the pattern.
        logits = (query * scaling) @ key.transpose(2, 3)
        mixed = (logits if bias is None else logits + bias).softmax(-1) @ value
    else:
        mixed = F.scaled_dot_product_attention(query, key, value, bias, scale=scaling)
    return mixed.transpose(1, 2), None

"""Where and in what precision torch trains."""

import torch

from cgs_perception.runtime.processor import bf16_is_faster


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def training_precision(device: torch.device) -> torch.dtype:
    """bfloat16 where it is faster than FP32."""
    native = torch.cuda.is_bf16_supported(including_emulation=False) if device.type == "cuda" else bf16_is_faster()
    return torch.bfloat16 if native else torch.float32

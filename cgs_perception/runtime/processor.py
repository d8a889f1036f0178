"""What this machine's processor computes quickly."""

from functools import cache
from pathlib import Path


@cache
def _description() -> str:
    return Path("/proc/cpuinfo").read_text()


def has_vnni() -> bool:
    """Without it, sums of byte products saturate at 16 bits."""
    return "vnni" in _description()


def bf16_is_faster() -> bool:
    """Intel's processors without AMX have the instructions, but run them more slowly than FP32."""
    return "amx_bf16" in _description() or ("avx512_bf16" in _description() and "AuthenticAMD" in _description())

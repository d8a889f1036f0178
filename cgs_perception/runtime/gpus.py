"""Whether this machine has an NVIDIA GPU, found out without torch and without a working driver."""

from pathlib import Path

_NVIDIA = "0x10de"
_DISPLAY_CONTROLLER = "0x03"
_DEVICE_FILES = (
    "dev/nvidia[0-9]*",
    "dev/nvhost-gpu",
    "dev/nvgpu",
    "etc/nv_tegra_release",
    "usr/lib/wsl/lib/libcuda.so*",
)
"""A driver's own, Jetson's and WSL's."""


def has_nvidia_gpu(root: Path = Path("/")) -> bool:
    """A card on the bus counts even when its driver is dead: that is a GPU that failed, not a machine with none."""
    return any(any(root.glob(pattern)) for pattern in _DEVICE_FILES) or any(
        vendor.read_text().strip() == _NVIDIA and vendor.with_name("class").read_text().startswith(_DISPLAY_CONTROLLER)
        for vendor in root.glob("sys/bus/pci/devices/*/vendor")
    )

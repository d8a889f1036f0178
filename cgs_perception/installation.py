"""What is installed, and the known ways in which Python, ROS 2 and a GPU's libraries end up not fitting together."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

_MODULES = ("rclpy", "vision_msgs", "cv_bridge", "launch_testing")
_OPENCV_WHEELS = ("opencv-python", "opencv-python-headless", "opencv-contrib-python", "opencv-contrib-python-headless")
_SHOWN = (
    *("numpy", *_OPENCV_WHEELS, "torch", "transformers", "onnx", "onnxscript", "onnxruntime", "openvino"),
    *("tensorrt", "tensorrt-rtx", "triton", "scikit-image", "scikit-learn", "rclpy", "ros-rclpy"),
)


class Package(NamedTuple):
    version: str
    by_pip: bool
    folder: Path

    @property
    def major(self) -> int:
        return int(re.findall(r"\d+", self.version)[0])


@dataclass(frozen=True)
class Installation:
    python: str
    """Such as `3.12`."""
    prefix: Path
    environment: Mapping[str, str]
    packages: Mapping[str, list[Package]]
    """Every copy on the import path, the one that wins first."""
    modules: frozenset[str]
    """Which of the ROS 2 modules that matter here can be found."""
    jetson: bool

    @classmethod
    def here(cls) -> Installation:
        packages: dict[str, list[Package]] = {}
        for found in distributions():
            name = re.sub(r"[-_.]+", "-", found.metadata["Name"] or "").lower()
            by_pip = (found.read_text("INSTALLER") or "").strip() in ("pip", "uv")
            packages.setdefault(name, []).append(Package(found.version, by_pip, Path(str(found.locate_file("")))))
        return cls(
            python=f"{sys.version_info.major}.{sys.version_info.minor}",
            prefix=Path(sys.prefix),
            environment=os.environ,
            packages=packages,
            modules=frozenset(name for name in _MODULES if find_spec(name)),
            jetson=Path("/etc/nv_tegra_release").exists(),
        )

    def versions(self) -> dict[str, str]:
        return {name: self.packages[name][0].version for name in _SHOWN if name in self.packages}

    def traps(self) -> list[str]:
        """Each problem with its cure, in one line."""
        return [*self._ros_traps(), *self._interpreter_traps(), *self._replaced_packages()]

    def _used(self, name: str) -> Package | None:
        return next(iter(self.packages.get(name, ())), None)

    def _ros_traps(self) -> Iterator[str]:
        distro, wheel = self.environment.get("ROS_DISTRO"), self._used("ros-rclpy")
        if distro and "rclpy" not in self.modules:
            yield f"ROS 2 {distro} is named but rclpy is not found: source its setup.bash in this shell"
        if distro and wheel:
            yield f"PyPI's ros-rclpy is mixed with ROS 2 {distro}: make the environment again with that ROS 2 sourced"
        if wheel and not wheel.folder.resolve().is_relative_to(self.prefix.resolve()):
            yield f"PyPI's ROS 2 fails through PYTHONPATH: use the interpreter that {wheel.folder} belongs to"
        messages = self._used("ros-std-msgs")
        if wheel and messages and (wheel.major == 7) != messages.version.startswith("5.3."):
            yield "PyPI's ROS 2 wheels are partly Jazzy's and partly not: pip install -r scripts/ros-wheels.txt"
        if "rclpy" in self.modules and "vision_msgs" not in self.modules:
            cure = f"apt install ros-{distro}-vision-msgs" if distro else "make setup"
            yield f"vision_msgs is missing, so the node cannot publish: {cure}"
        if (bridge := self._used("cv-bridge")) and bridge.by_pip and bridge.major < 2:
            yield "PyPI's cv-bridge is ROS 1's and misreads images in other nodes: pip uninstall cv-bridge"
        if "launch_testing" in self.modules and (pytest := self._used("pytest")) and pytest.major > 8:
            yield f"launch_testing crashes under pytest {pytest.version}: pip install 'pytest<9'"

    def _interpreter_traps(self) -> Iterator[str]:
        settings = self.prefix / "pyvenv.cfg"
        closed = settings.is_file() and re.search(r"system-site-packages\s*=\s*false", settings.read_text("utf-8"))
        if closed and self.environment.get("ROS_DISTRO"):
            yield f"{self.prefix} hides the system's packages, which ROS 2 needs: make it with --system-site-packages"
        for prefix in map(Path, filter(None, self.environment.get("AMENT_PREFIX_PATH", "").split(os.pathsep))):
            found = (path for lib in ("lib", "local/lib") for path in prefix.glob(f"{lib}/python3.*/*-packages/rclpy"))
            built = [path.parents[1].name for path in found]
            if built and f"python{self.python}" not in built:
                yield f"the ROS 2 in {prefix} is built for {built[0]}, but this is Python {self.python}: use that one"
            node = prefix / "lib" / "cgs_perception" / "detector"
            shebang = node.read_text("utf-8", "replace").partition("\n")[0] if node.is_file() else ""
            if settings.is_file() and shebang.startswith("#!") and str(self.prefix) not in shebang:
                yield f"{node} starts {shebang[2:]}, not this environment: launch with python:={self.prefix}/bin/python"

    def _replaced_packages(self) -> Iterator[str]:
        numpy = self.packages.get("numpy", [])
        wheels = [name for name in _OPENCV_WHEELS if name in self.packages]
        if self.environment.get("ROS_DISTRO") and numpy and numpy[0].major != numpy[-1].major:
            yield (
                f"NumPy {numpy[0].version} hides the {numpy[-1].version} that ROS 2 was built with: "
                f"pip install 'numpy=={numpy[-1].major}.*'"
            )
        if len(wheels) > 1:
            yield f"{' and '.join(wheels)} overwrite each other's cv2: uninstall them all, then install one"
        if wheels and "cv_bridge" in self.modules and self.environment.get("ROS_DISTRO"):
            yield f"{wheels[0]} hides the OpenCV that cv_bridge was built with: pip uninstall {wheels[0]}"
        torch = self._used("torch")
        if self.jetson and torch and torch.version.endswith("+cpu"):
            yield f"torch {torch.version} cannot use this Jetson's GPU: install NVIDIA's build for your JetPack"
        if self.jetson and (tensorrt := self._used("tensorrt")) and len(self.packages["tensorrt"]) > 1:
            yield f"TensorRT {tensorrt.version} hides JetPack's own: pip uninstall tensorrt"

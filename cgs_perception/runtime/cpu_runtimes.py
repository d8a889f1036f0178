"""OpenVINO and ONNX Runtime as one kind of call, each imported with its telemetry off."""

import os
import platform
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

from cgs_perception.runtime.processor import bf16_is_faster, has_vnni

Graph = Callable[[Sequence[NDArray[Any]]], list[NDArray[Any]]]
"""Inputs to outputs, both in the ONNX file's order. The outputs last until the next call."""


class CpuRuntime(Protocol):
    description: str
    precisions: tuple[str, ...]
    """What this processor runs natively, fastest first."""

    def compile(self, file: Path, precision: str) -> Graph:
        """With `int8`, what the file leaves in floating point runs in the fastest such precision."""


def import_openvino() -> Any:
    # Importing OpenVINO reports to Google Analytics. Without this module it uses a silent stand-in of its own.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return import_module("openvino")


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return import_module("onnxruntime")


class OpenVino:
    def __init__(self) -> None:
        openvino = import_openvino()
        self._core = openvino.Core()
        processor = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        self.description = f"OpenVINO {openvino.__version__.partition('-')[0]} on {processor}"
        bf16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        floats = ("fp32",) if not bf16 else ("bf16", "fp32") if bf16_is_faster() else ("fp32", "bf16")
        self.precisions: tuple[str, ...] = ("int8", *floats) if has_vnni() else floats
        self._hints = {"fp32": "f32", "bf16": "bf16", "int8": "bf16" if floats[0] == "bf16" else "f32"}

    def compile(self, file: Path, precision: str) -> Graph:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": self._hints[precision],
            "ENABLE_CPU_PINNING": False,  # A vehicle runs other nodes on the same cores.
        }
        request = self._core.compile_model(file, "CPU", settings).create_infer_request()
        return lambda inputs: list(request.infer(list(inputs), share_inputs=True, share_outputs=True).to_tuple())


class OnnxRuntime:
    def __init__(self) -> None:
        self._onnxruntime = import_onnxruntime()
        self.description = f"ONNX Runtime {self._onnxruntime.__version__} on {platform.machine()}"
        self.precisions: tuple[str, ...] = ("fp32",)

    def compile(self, file: Path, precision: str) -> Graph:
        options = self._onnxruntime.SessionOptions()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # The next graph needs the cores.
        session = self._onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
        names = [tensor.name for tensor in session.get_inputs()]
        return lambda inputs: list(session.run(None, dict(zip(names, inputs, strict=True))))


def native_runtime() -> CpuRuntime:
    return OpenVino() if platform.machine().lower() in ("x86_64", "amd64") else OnnxRuntime()

"""A GPU and a TensorRT that run on the CPU, so that everything of ours around them is tested."""

import ctypes
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from transformers.models.deformable_detr.modeling_deformable_detr import MultiScaleDeformableAttention

from cgs_perception.runtime.cpu_runtimes import import_onnxruntime


class HostDevice:
    """As with a CUDA graph, a replay writes into the same tensors each time."""

    place = torch.device("cpu")
    stream_handle = 7
    active = nullcontext

    def __init__(self, description="a stand-in"):
        self.description, self.pinned_buffers, self.released = description, 0, False

    def pinned(self, shape, dtype):
        self.pinned_buffers += 1
        return torch.empty(tuple(shape), dtype=dtype)

    def capture(self, call):
        outputs = [output.clone() for output in call()]

        @torch.no_grad()
        def replay():
            for output, new in zip(outputs, call(), strict=True):
                output.copy_(new)

        return replay, outputs

    def release(self):
        self.released = True


class MultiscaleDeformableAttnPlugin_TRT(OpRun):  # noqa: N801
    """The plugin's contract, computed by the library's own attention."""

    op_domain = "trt"

    def _run(self, value, shapes, starts, locations, weights, plugin_version=None):
        assert (shapes.dtype, starts.dtype) == (np.int32, np.int32)
        assert value.dtype == locations.dtype == weights.dtype == np.float32
        assert (value.ndim, locations.shape) == (4, (*weights.shape, 2))
        assert starts.tolist() == [0, *np.cumsum(shapes.prod(1))[:-1]]
        value, locations, weights = map(torch.tensor, (value, locations, weights))
        output = MultiScaleDeformableAttention()(value, None, shapes.tolist(), None, locations, weights, 64)
        return (output.unflatten(-1, value.shape[2:]).numpy(),)


class StandInTensorRt:
    """Its engines are the ONNX graphs themselves, run on the memory whose addresses were given."""

    NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)
    BuilderFlag = SimpleNamespace(TF32=6)

    class Logger:
        ERROR = 1

        def __init__(self, severity):
            pass

    def __init__(self, version="10.3.0", plugin_versions=()):
        self.__name__, self.__version__ = "tensorrt", version
        self.plugin_versions, self.registered, self.built = plugin_versions, set(), []
        self.tamper = lambda outputs: None
        self.runs = True

    def init_libnvinfer_plugins(self, logger, namespace):
        self.registered = {(MultiscaleDeformableAttnPlugin_TRT.__name__, v, namespace) for v in self.plugin_versions}

    def get_plugin_registry(self):
        return SimpleNamespace(get_creator=lambda *identity: object() if identity in self.registered else None)

    def Builder(self, logger):  # noqa: N802
        def build(network, config):
            self.built.append(onnx.load_from_string(network.graph))
            return network.graph

        return SimpleNamespace(
            create_network=lambda flags: SimpleNamespace(),
            create_builder_config=lambda: SimpleNamespace(clear_flag=lambda flag: None),
            build_serialized_network=build,
        )

    def OnnxParser(self, network, logger):  # noqa: N802
        def parse(file):
            network.graph = Path(file).read_bytes()
            return True

        return SimpleNamespace(parse_from_file=parse)

    def Runtime(self, logger):  # noqa: N802
        return SimpleNamespace(deserialize_cuda_engine=lambda graph: _Engine(self, graph))


class _Engine:
    def __init__(self, trt, graph):
        model = onnx.load_from_string(graph)
        self.trt, self.graph, self.memory = trt, model.graph, {}
        self.types = {tensor.name: tensor.type.tensor_type for tensor in (*self.graph.input, *self.graph.output)}
        if any(node.domain == "trt" for node in self.graph.node):
            self.session = ReferenceEvaluator(model, new_ops=[MultiscaleDeformableAttnPlugin_TRT])
        else:
            self.session = import_onnxruntime().InferenceSession(graph, providers=["CPUExecutionProvider"])

    def create_execution_context(self):
        return self

    def get_tensor_shape(self, name):
        return [side.dim_value for side in self.types[name].shape.dim]

    def set_tensor_address(self, name, address):
        shape, dtype = self.get_tensor_shape(name), onnx.helper.tensor_dtype_to_np_dtype(self.types[name].elem_type)
        memory = (ctypes.c_byte * int(np.prod(shape) * dtype.itemsize)).from_address(address)
        self.memory[name] = np.frombuffer(memory, dtype).reshape(shape)
        return True

    def execute_async_v3(self, stream_handle):
        assert stream_handle == HostDevice.stream_handle
        results = self.session.run(None, {tensor.name: self.memory[tensor.name] for tensor in self.graph.input})
        for tensor, result in zip(self.graph.output, results, strict=True):
            self.memory[tensor.name][...] = result
        self.trt.tamper(self.memory)
        return self.trt.runs

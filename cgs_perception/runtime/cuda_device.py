"""One GPU through torch: its memory, a stream of our own and CUDA graphs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from cgs_perception.errors import BackendError

_WARM_UP_RUNS = 3


class CudaDevice:
    def __init__(self, gpu_id: int) -> None:
        if not torch.cuda.is_available():
            cause = "finds no working GPU and driver" if torch.version.cuda else "was built without CUDA"
            raise BackendError(f"torch {torch.__version__} {cause}")
        if not 0 <= gpu_id < torch.cuda.device_count():
            raise BackendError(f"there is no GPU {gpu_id}: torch sees {torch.cuda.device_count()}")
        self.place = torch.device("cuda", gpu_id)
        major, minor = torch.cuda.get_device_capability(self.place)
        self.description = f"{torch.cuda.get_device_name(self.place)}, compute capability {major}.{minor}"
        self._stream = torch.cuda.Stream(self.place)

    @property
    def stream_handle(self) -> int:
        return int(self._stream.cuda_stream)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Work in the block goes to this GPU and stream, from whichever thread, and has finished when it ends."""
        with torch.cuda.device(self.place), torch.cuda.stream(self._stream):
            try:
                yield
            finally:
                self._stream.synchronize()

    def pinned(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        return torch.empty(tuple(shape), dtype=dtype, pin_memory=True)

    def capture(self, call: Callable[[], Sequence[Tensor]]) -> tuple[Callable[[], None], Sequence[Tensor]]:
        """Record `call` as a CUDA graph. Gives the replay, and the tensors that each replay writes."""
        for _ in range(_WARM_UP_RUNS):  # Compiling, tuning and first allocations cannot be recorded.
            call()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            outputs = call()
        return graph.replay, outputs

    def release(self) -> None:
        """Hand the memory that torch keeps for reuse back to the driver."""
        torch.cuda.empty_cache()

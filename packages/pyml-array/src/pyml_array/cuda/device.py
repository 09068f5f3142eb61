"""The GPU: finding one, its memory, and launching work on it."""

import importlib.util
import itertools
import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array.errors import InputError
from pyml_array.memory import require_memory
from pyml_array.threads import parallel_for

DEVICES, PRECISIONS = ("auto", "cpu", "cuda"), ("exact", "tf32")
Launchable = Callable[[int, tuple[Any, ...]], None]  # takes the number of blocks, and NumPy scalars
_ALWAYS_FITS, _MOST_STAGED = 2**22, 2**24  # bytes
_COPYING_THREADS = 4


class GpuMemoryError(InputError):
    """The GPU has no room for something that must be there."""


class Gpu:
    """CuPy's current device. All work goes to the current stream, in order with the caller's."""

    def __init__(self) -> None:
        import cupy

        from pyml_array.cuda.blas import Blas
        from pyml_array.cuda.code import THREADS

        self._cupy, self._threads, self._capturing = cupy, (THREADS,), threading.Lock()
        self._module = lru_cache(maxsize=256)(lambda source: cupy.RawModule(code=source))
        cupy.cuda.runtime.memGetInfo()  # fails without a driver, and after a fork
        if int(cupy.cuda.Device().compute_capability) < min(cupy.cuda.nvrtc.getSupportedArchs()):
            raise RuntimeError("this card is too old for the installed version of CUDA")
        self._blas = Blas()

    @property
    def name(self) -> str:
        properties = self._cupy.cuda.runtime.getDeviceProperties(self._cupy.cuda.Device().id)
        return str(properties["name"].decode())

    @property
    def is_hopper(self) -> bool:
        return bool(self._cupy.cuda.Device().compute_capability == "90")

    def free_bytes(self) -> int:
        pool, free = self._cupy.get_default_memory_pool(), self._cupy.cuda.runtime.memGetInfo()[0]
        allowed = (pool.get_limit() or math.inf) - pool.used_bytes()
        return int(min(free + pool.free_bytes(), allowed))

    def has_room(self, size: int) -> bool:
        """Return whether so many bytes fit, and leave as many for all else."""
        return size <= _ALWAYS_FITS or 2 * size <= self.free_bytes()

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Any:
        if (array := self._allocated(shape, dtype)) is None:
            size = int(np.prod(shape)) * np.dtype(dtype).itemsize
            raise GpuMemoryError(
                f"the GPU is out of memory: {size / 2**20:,.0f} MiB more are needed, and "
                f"{self.free_bytes() / 2**20:,.0f} MiB are free. Use smaller batches or layers, or "
                'device="cpu"'
            )
        return array

    def room(self, count: int, dtype: DTypeLike) -> Any:
        """Return zeros that kernels can reach: on the GPU if they fit, or else in pinned memory."""
        if self.has_room(size := count * np.dtype(dtype).itemsize):
            return self.zeros(count, dtype)
        require_memory(size, "what doesn't fit on the GPU", "Use smaller batches, or truncate.")
        (values := self._pinned(count, dtype))[:] = 0
        return values

    def array(self, values: Any) -> Any:
        """Return values as a C-ordered array on the GPU, which may be the one given."""
        if not isinstance(values, np.ndarray):
            return self._cupy.asarray(values, order="C")
        if values.nbytes <= _MOST_STAGED:
            with suppress(self._cupy.cuda.memory.OutOfMemoryError):  # `zeros` will explain
                return self._cupy.asarray(values, order="C")  # by a pinned buffer, without waiting
        self.send(np.ascontiguousarray(values), copy := self.zeros(values.shape, values.dtype))
        return copy

    def duplicate(self, array: Any) -> Any:
        """Return a copy on the GPU of a C-ordered array on either side."""
        if not hasattr(array, "__cuda_array_interface__"):
            return self.array(array)
        self.copy(twin := self.zeros(array.shape, array.dtype), self.address(array), array.nbytes)
        return twin

    def send(self, values: NDArray[Any], target: Any) -> None:
        """Copy a C-ordered array into one like it on the GPU."""
        if values.nbytes <= _MOST_STAGED:
            target.set(values)
            return
        import cupyx

        # Several threads fill one pinned buffer while the other is on its way. The driver's own
        # staging takes a single thread, and three times as long.
        source, target, size = (
            values.reshape(-1),
            target.reshape(-1),
            _MOST_STAGED // values.itemsize,
        )
        buffers = itertools.cycle([cupyx.empty_pinned(size, values.dtype) for _ in range(2)])
        for start, buffer in zip(range(0, len(source), size), buffers, strict=False):
            part = source[start : start + size]
            _copy_in_parallel(staged := buffer[: len(part)], part)
            self.wait()
            target[start : start + size].set(staged, self._cupy.cuda.get_current_stream())
        self.wait()

    def fetch(self, array: Any, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Return what `zeros`, `array` or `room` gave as a NumPy array, once it is computed."""
        if not isinstance(array, np.ndarray):
            return np.asarray(self._cupy.asnumpy(array, out=out))
        self.wait()
        return np.asarray(np.positive(array, out=out))

    def address(self, array: Any) -> int:
        return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)

    def copy(self, target: Any, address: int, size: int) -> None:
        """Copy so many bytes on the GPU to the start of an array."""
        runtime, stream = self._cupy.cuda.runtime, self._cupy.cuda.get_current_stream()
        runtime.memcpyAsync(
            target.data.ptr, address, size, runtime.memcpyDeviceToDevice, stream.ptr
        )

    def kernels(self, source: str, names: Sequence[str]) -> list[Launchable]:
        """Compile a module, unless CuPy has it on disk, and return some of its kernels."""

        def launcher(kernel: Any) -> Launchable:
            return lambda blocks, arguments: kernel((blocks,), self._threads, arguments)

        return [launcher(self._module(source).get_function(name)) for name in names]

    def multiply(self, *arguments: Any) -> None:
        """Start a matrix product. The arguments are those of `Blas.multiply` after the first."""
        cuda = self._cupy.cuda
        self._blas.multiply((cuda.Device().id, cuda.get_current_stream().ptr), *arguments)

    def squared_norm(self, vector: Any) -> float:
        """cuBLAS computes it, since CuPy would take seconds to compile a reduction."""
        import cupy.cublas

        return float(cupy.cublas.dot(vector, vector))

    def recorded(self, launch: Callable[[], None]) -> Callable[[], None]:
        """Return a function that repeats the launches of `launch` as one graph.

        Those must have run once before and allocate nothing. Their memory must outlive the result.
        """
        with self._capturing, self._cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            try:
                launch()
            finally:
                graph = stream.end_capture()
        return graph.launch  # type: ignore[no-any-return]

    def wait(self) -> None:
        self._cupy.cuda.get_current_stream().synchronize()

    def _allocated(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Any:
        with suppress(self._cupy.cuda.memory.OutOfMemoryError):
            return self._cupy.zeros(shape, dtype)

    def _pinned(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        # CuPy's pool would round the size up to a power of two, and never give it back.
        memory = self._cupy.cuda.PinnedMemory(count * np.dtype(dtype).itemsize)
        return np.frombuffer(self._cupy.cuda.PinnedMemoryPointer(memory, 0), dtype, count)


def _copy_in_parallel(target: NDArray[Any], source: NDArray[Any]) -> None:
    pairs = [
        *zip(*(np.array_split(each, _COPYING_THREADS) for each in (target, source)), strict=True)
    ]
    parallel_for(len(pairs), lambda index: np.copyto(*pairs[index]))


@cache
def _probe(process: int) -> Gpu | str:
    if importlib.util.find_spec("cupy") is None:
        return "CuPy is not installed"
    try:
        return Gpu()
    except (ImportError, OSError, RuntimeError) as error:
        return str(error).strip().partition("\n")[0]


def find_gpu() -> Gpu | str:
    """Return the GPU, or why there is none."""
    return _probe(os.getpid())


def require_gpu() -> Gpu:
    """Return the GPU, or raise an error that says what to install."""
    if isinstance(found := find_gpu(), str):
        raise InputError(
            f'device="cuda" needs an NVIDIA GPU, its driver and CuPy ({found}). Install CuPy with '
            'pip install "cupy-cuda13x[ctk]", or with "cupy-cuda12x[ctk]" for CUDA 12, or set '
            'device="cpu". A process that was forked after the GPU had been used can\'t use it'
        )
    return found


def cuda_available() -> bool:
    """Return whether there is a GPU that pyml can use."""
    return not isinstance(find_gpu(), str)

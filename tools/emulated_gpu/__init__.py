"""A stand-in for a GPU, so that tests can run the very source that a real one gets.

g++ builds the source for the host. Arrays on this "GPU" are NumPy's, of a class of their own.
"""

import ctypes
import hashlib
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.ctypeslib import as_ctypes_type
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike, NDArray

from pyml_array.cuda.blas import Factor
from pyml_array.cuda.code import THREADS
from pyml_array.cuda.device import Gpu, Launchable

_RUNTIME = Path(__file__).with_name("runtime.h").read_text()
_BUILT = Path(__file__).resolve().parents[2] / ".cache" / "emulated_gpu"


class GpuArray(np.ndarray[Any, Any]):
    __cuda_array_interface__ = None


class EmulatedGpu(Gpu):
    """Attributes: `sources`, all that it has compiled; `memory`, the bytes that it has free."""

    name, is_hopper = "an emulated GPU", False

    def __init__(self) -> None:
        self.sources: list[str] = []
        self.memory = 2**33
        self._recording: list[Callable[[], None]] | None = None

    def free_bytes(self) -> int:
        return self.memory

    def _allocated(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Any:
        assert self._recording is None
        is_too_large = np.prod(shape) * np.dtype(dtype).itemsize > self.memory
        return None if is_too_large else np.zeros(shape, dtype).view(GpuArray)

    def _pinned(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        return np.empty(count, dtype)

    def array(self, values: Any) -> Any:
        if isinstance(values, GpuArray):
            return np.require(values, requirements="C")
        return np.array(values, order="C").view(GpuArray)

    def send(self, values: NDArray[Any], target: Any) -> None:
        assert (values.shape, values.dtype) == (target.shape, target.dtype)
        target[...] = values

    def squared_norm(self, vector: Any) -> float:
        return float(vector @ vector)

    def fetch(self, array: Any, out: NDArray[Any] | None = None) -> NDArray[Any]:
        if out is None:
            return np.array(array)
        assert (out.shape, out.dtype) == (array.shape, array.dtype)
        out[...] = array
        return out

    def copy(self, target: Any, address: int, size: int) -> None:
        ctypes.memmove(target.ctypes.data, address, size)

    def kernels(self, source: str, names: Sequence[str]) -> list[Launchable]:
        self.sources += [source] * (source not in self.sources)

        def launcher(function: Any) -> Launchable:
            def launch(blocks: int, arguments: tuple[Any, ...]) -> None:
                slots = b"".join(each.tobytes().ljust(8, b"\0") for each in arguments)
                self._start(partial(function, blocks, slots))

            return launch

        return [launcher(getattr(_built(source), f"launch_{name}")) for name in names]

    def multiply(self, *arguments: Any) -> None:
        self._start(partial(_multiply, *arguments[:3]))

    def recorded(self, launch: Callable[[], None]) -> Callable[[], None]:
        self._recording = launches = list[Callable[[], None]]()
        launch()
        self._recording = None

        def replay() -> None:
            for each in launches:
                each()

        return replay

    def wait(self) -> None:
        assert self._recording is None

    def _start(self, launch: Callable[[], None]) -> None:
        if self._recording is None:
            launch()
        else:
            self._recording.append(launch)


@cache
def compile_for_cuda(source: str) -> None:
    """Raise unless NVRTC turns the source into machine code, which needs no GPU."""
    from cupy.cuda import nvrtc

    program = nvrtc.createProgram(source, "kernels.cu", [], [])
    try:
        nvrtc.compileProgram(program, ["--gpu-architecture=sm_90"])
    except nvrtc.NVRTCError as error:
        raise AssertionError(nvrtc.getProgramLog(program)) from error
    finally:
        nvrtc.destroyProgram(program)


@cache
def _built(source: str) -> ctypes.PyDLL:
    """Calls keep the GIL, since the emulated threads of a library are shared."""
    names = re.findall(r'^extern "C" .* (\w+)\(', source, re.MULTILINE)
    text = "\n".join(
        [f"#define THREADS {THREADS}", _RUNTIME, source, *map("LAUNCHER({})".format, names)]
    )
    library = _BUILT / f"{hashlib.sha256(text.encode()).hexdigest()}.so"
    if not library.exists():
        _BUILT.mkdir(parents=True, exist_ok=True)
        # A misaligned quad would fault on a GPU, so it must here.
        checks = ["-fsanitize=alignment,integer-divide-by-zero", "-fno-sanitize-recover"]
        command = ["g++", "-std=c++17", "-O0", "-w", "-shared", "-fPIC", *checks, "-x", "c++", "-"]
        with tempfile.TemporaryDirectory(dir=_BUILT) as folder:
            subprocess.run([*command, "-o", f"{folder}/new"], input=text, text=True, check=True)
            Path(folder, "new").replace(library)
    return ctypes.PyDLL(str(library))


def _multiply(factors: Sequence[Factor], shape: tuple[int, int, int], dtype: np.dtype) -> None:
    def matrix(factor: Factor, rows: int, columns: int) -> NDArray[Any]:
        first = np.ctypeslib.as_array((as_ctypes_type(dtype) * 1).from_address(factor.address))
        strides = factor.stride * dtype.itemsize, dtype.itemsize
        return as_strided(first, (rows, columns), strides[:: -1 if factor.transposed else 1])

    (c, a, b), (rows, columns, depth) = factors, shape
    with np.errstate(all="ignore"):
        matrix(c, rows, columns)[:] = matrix(a, rows, depth) @ matrix(b, depth, columns)

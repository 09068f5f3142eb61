"""cuBLAS through ctypes, because CuPy's own products refuse to be recorded in a graph."""

import ctypes
import threading
from ctypes import byref, c_double, c_float, c_size_t, c_void_p
from typing import Any, NamedTuple

import numpy as np

from pyml_array.memory import round_up

WORKSPACE_BYTES = 2**25  # what NVIDIA recommends for Hopper; older cards need less
_TF32_MODE, _WORTH_TURNING = 3, 2048


class Factor(NamedTuple):
    """A row-major matrix on the GPU, which may be read transposed."""

    address: int
    stride: int
    transposed: bool = False


class Workspace(NamedTuple):
    """Memory on the GPU for one caller. Without it, cuBLAS would allocate in each replay.

    Attributes:
        address: That of `WORKSPACE_BYTES`, and then of `spare` more for a transposed left factor.
    """

    address: int
    spare: int = 0


class Blas:
    """A handle for each device, which one thread at a time points to its stream and workspace."""

    def __init__(self) -> None:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        self._library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
        self._handles: dict[int, c_void_p] = {}
        self._lock = threading.Lock()

    def multiply(
        self,
        where: tuple[int, int],
        matrices: tuple[Factor, Factor, Factor],
        shape: tuple[int, int, int],
        dtype: np.dtype,
        workspace: Workspace,
        is_tf32: bool,
    ) -> None:
        """Set C to A·B on a device and stream. `shape` is (rows, columns, depth)."""
        (device, stream), (c, a, b), (rows, columns, depth) = where, matrices, shape
        prefix, number = ("S", c_float) if dtype == np.float32 else ("D", c_double)
        one, zero, room = byref(number(1)), byref(number(0)), c_size_t(WORKSPACE_BYTES)
        with self._lock:
            if device not in self._handles:
                self._call("Create_v2", byref(created := c_void_p()))
                self._handles[device] = created
            handle = self._handles[device]
            self._call("SetStream_v2", handle, c_void_p(stream))  # it discards the workspace
            self._call("SetWorkspace_v2", handle, c_void_p(workspace.address), room)
            self._call("SetMathMode", handle, _TF32_MODE * is_tf32)
            if a.transposed and 0 < spare_bytes(shape) <= workspace.spare:
                turned = Factor(workspace.address + WORKSPACE_BYTES, round_up(depth, 4))
                summands = one, *_passed(a), zero, *_passed(turned)
                self._call(f"{prefix}geam", handle, 1, 0, depth, rows, *summands, *_passed(turned))
                a = turned
            # cuBLAS is column-major, so it computes the transpose: B's times A's.
            sizes = int(b.transposed), int(a.transposed), columns, rows, depth
            terms = one, *_passed(b), *_passed(a), zero, *_passed(c)
            self._call(f"{prefix}gemm_v2", handle, *sizes, *terms)

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, f"cublas{name}")(*arguments):
            raise RuntimeError(f"cublas{name} failed with status {status}")


def spare_bytes(shape: tuple[int, int, int]) -> int:
    """Return the room for a copy of a transposed float32 left factor, if that would pay.

    Hopper's tensor cores take TF32 only along the depth. With neither factor laid out so, as in a
    weight's gradient, a product takes 1.6 times as long.
    """
    rows, _, depth = shape
    return 4 * rows * round_up(depth, 4) * (min(shape) >= _WORTH_TURNING)


def _passed(factor: Factor) -> tuple[c_void_p, int]:
    return c_void_p(factor.address), factor.stride

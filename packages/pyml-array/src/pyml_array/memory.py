"""Refusing a job that can't fit in memory, and aligned arrays for those that can."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array.errors import InputError

ALIGNMENT = 256  # bytes; what cuBLAS wants, and a multiple of every processor's vector
_ALWAYS_FITS = 2**26
_LARGEST_KEPT = 30 * 2**20  # glibc takes no notice of blocks above 32 MiB


def require_memory(size: int, job: str, way_out: str) -> None:
    """Raise `InputError` unless `size` more bytes are available."""
    if size <= _ALWAYS_FITS:
        return
    import psutil

    available = psutil.virtual_memory().available
    if size > available:
        raise InputError(
            f"{job} needs {size / 2**30:,.1f} GiB of memory, and {available / 2**30:,.1f} GiB "
            f"are available. {way_out}"
        )


def keep_freed_memory() -> None:
    """Call this before work that makes and frees many arrays of a few megabytes.

    glibc hands freed memory back to the system unless it has seen a larger block freed. Each array
    would then be paged in anew, which can take longer than its arithmetic.
    """
    np.empty(_LARGEST_KEPT, np.uint8)


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that start on a multiple of `ALIGNMENT`, with as much slack behind them."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `aligned_zeros`, but the values are whatever the memory held."""
    return _aligned(np.empty, shape, dtype)


def _aligned(make: Any, shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    raw: NDArray[Any] = make(size + 2 * ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a C-ordered, read-only array. numba compiles apart for those and for writable ones."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def round_up(value: int, multiple: int) -> int:
    """Return the first multiple of `multiple` that is not below `value`."""
    return -(-value // multiple) * multiple

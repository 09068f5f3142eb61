"""The Cholesky factor of a covariance matrix: building it, extending it and solving with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import pairwise

import numpy as np

from pyml_array import InputError
from pyml_array.memory import keep_freed_memory, require_memory, round_up
from pyml_array.threads import parallel_for, thread_count, without_blas_threads
from pyml_svm._gram.points import Floats
from pyml_svm._processes import blas
from pyml_svm.kernels import Kernel
from pyml_svm.kernels._base import row_blocks

_JITTERS = 10.0 ** np.arange(-14, -3)  # times the mean variance
_SOLVING_BLOCK = 128


@contextmanager
def own_threads() -> Iterator[None]:
    """The block in which all else here must be called."""
    import_module("scipy.linalg")  # only a BLAS that is loaded can be limited
    keep_freed_memory()
    with without_blas_threads():
        yield


def block_size(rows: int) -> int:
    return 128 if rows < 2000 else 256


def require_room(rows: int) -> None:
    require_memory(
        8 * rows * (rows + 2 * block_size(rows) * thread_count()),
        f"a Gaussian process on {rows:,} rows",
        "Use a sample of the rows, or SVR.",
    )


def factorise(
    kernel: Kernel, X: Floats, noise: Floats, out: Floats | None = None
) -> tuple[Floats, float]:
    """Return the lower factor of kernel(X) + diag(noise), and the jitter that it needed.

    `out` is an earlier result, whose memory is used again.
    """
    lower, scale = np.zeros((len(X), len(X)), order="F") if out is None else out, 0.0
    for share in (0.0, *_JITTERS):
        _fill(lower, kernel, X, 0)
        scale = scale or float(np.abs(lower.diagonal()).mean()) or 1.0
        if _eliminate(lower, noise + share * scale):
            return lower, share * scale
    raise InputError(f"{kernel!r} is not a covariance: its matrix is not positive definite")


def extended(known: Floats, kernel: Kernel, X: Floats, noise: Floats) -> Floats | None:
    """Given the factor for the first rows and the noise of the others, return that for all.

    None means that it takes more jitter, which all rows must then share.
    """
    lower = np.zeros((len(X), len(X)), order="F")
    lower[: len(known), : len(known)] = known
    _fill(lower, kernel, X, len(known))
    return lower if _eliminate(lower, noise) else None


def _fill(lower: Floats, kernel: Kernel, X: Floats, first: int) -> None:
    """Write the lower triangle's rows from `first` on."""
    blocks = row_blocks(0, first, max(1, len(X) - first)) + row_blocks(first, len(X), len(X))

    def run(index: int) -> None:
        own = blocks[index]
        top = max(first, own.start)
        lower.T[own, top:] = kernel.values(X[own], X[top:], own.start >= first)
        if own.start >= first:
            lower[own, own] = np.tril(lower[own, own])

    parallel_for(len(blocks), run)


def _eliminate(lower: Floats, noise: Floats) -> bool:
    """Add `noise` to the last rows' diagonal, and finish those rows of the factor."""
    count, first, size = len(lower), len(lower) - len(noise), block_size(len(lower))
    new = np.arange(first, count)
    lower[new, new] += noise
    for left, right in pairwise([*range(0, first, size), *range(first, count, size), count]):
        own, earlier = lower[left:right, left:right], lower[left:right, :left]
        if left >= first:
            blas.subtract_product(own, earlier, earlier, "NT")
            is_definite = blas.cholesky(own)
            own[...] = np.tril(own)
            if not is_definite:
                return False
        tops = range(max(right, first), count, size)
        parallel_for(len(tops), partial(_finish_rows, lower, left, right, tops))
    return True


def _finish_rows(lower: Floats, left: int, right: int, tops: range, index: int) -> None:
    rows = lower[tops[index] : tops[index] + tops.step]
    blas.subtract_product(rows[:, left:right], rows[:, :left], lower[left:right, :left], "NT")
    blas.divide(rows[:, left:right], lower[left:right, left:right], "R", "T")


def whiten(lower: Floats, rows: Floats) -> Floats:
    """Multiply column-ordered `rows` by the inverse of the factor's transpose, in place."""
    _divide(rows, lower, "T")
    return rows


def solve(lower: Floats, rows: Floats) -> Floats:
    """Multiply column-ordered `rows` by the inverse of the covariance matrix, in place."""
    _divide(whiten(lower, rows), lower, "N")
    return rows


def _divide(rows: Floats, lower: Floats, transposed: str) -> None:
    """Halving the triangle leaves most of the work to products, which BLAS does faster."""
    if len(lower) <= _SOLVING_BLOCK:
        blas.divide(rows, lower, "R", transposed)
        return
    middle = round_up(len(lower) // 2, 16)
    head, tail = slice(middle), slice(middle, None)
    first, second = (head, tail) if transposed == "T" else (tail, head)
    _divide(rows[:, first], lower[first, first], transposed)
    blas.subtract_product(rows[:, second], rows[:, first], lower[tail, head], "N" + transposed)
    _divide(rows[:, second], lower[second, second], transposed)


def solve_few(lower: Floats, columns: Floats) -> Floats:
    """Return the inverse of the covariance matrix times a few columns."""
    result = np.array(columns, order="F")
    blas.divide(result, lower, "L", "N")
    blas.divide(result, lower, "L", "T")
    return result

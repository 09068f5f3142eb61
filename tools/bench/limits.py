"""What the hardware allows a training step: its products, plus one pass over Adam's state."""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.memory import aligned_zeros
from pyml_array.products import SCRATCH_BYTES, Matrix, multiply
from pyml_array.threads import parallel_for, thread_count


def step_seconds(sizes: Sequence[int], batch: int) -> float:
    """Return the least time for one step of a network with these layers."""
    layers = [inputs * outputs for inputs, outputs in itertools.pairwise(sizes)]
    per_row = 3 * sum(layers) - layers[0]  # nobody needs the input's gradient
    return seconds(batch * per_row, sum(layers) + sum(sizes[1:]))


def seconds(multiply_adds: int, weights: int) -> float:
    """Return the least time for one step with so much in its products, and so many weights."""
    # Weight, gradient and two moments are read; all but the gradient are written.
    moving = 7 * 4 * weights / _bytes_per_second()
    return 2 * multiply_adds / _flops_per_second() + moving


def _flops_per_second() -> float:
    """Return the better of BLAS's rate on large matrices and pyml's own on cached ones."""
    side, repeats, threads = 192, 200, thread_count()
    squares = aligned_zeros((threads, 3, side, side), np.float32)
    scratch = aligned_zeros((threads, SCRATCH_BYTES // 4), np.float32)

    def square_products(thread: int) -> None:
        _square_products(squares[thread], scratch[thread], repeats)

    ours = _best(lambda: parallel_for(threads, square_products))
    a, b, c = np.ones((3, 2048, 2048), np.float32)
    blas = _best(lambda: np.matmul(a, b, out=c))
    return 2 * max(threads * repeats * side**3 / ours, len(a) ** 3 / blas)


def _bytes_per_second() -> float:
    threads = thread_count()
    state = np.ones((threads, 4, 2**25 // threads + 1024), np.float32)  # far beyond any cache
    return 7 / 4 * state.nbytes / _best(lambda: parallel_for(threads, lambda i: _stream(*state[i])))


def _best(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


@kernel
def _square_products(squares: NDArray[Any], scratch: NDArray[Any], repeats: int) -> None:
    n = squares.shape[1]
    result, left = Matrix(advance(squares[0], 0), n, 1), Matrix(advance(squares[1], 0), n, 1)
    right = Matrix(advance(squares[2], 0), n, 1)
    for _ in range(repeats):
        multiply(result, left, right, (n, n, n), False, advance(scratch, 0), 0, 1)


@kernel
def _stream(read: NDArray[Any], a: NDArray[Any], b: NDArray[Any], c: NDArray[Any]) -> None:
    for i in range(len(read)):
        a[i] += read[i]
        b[i] += read[i]
        c[i] += read[i]

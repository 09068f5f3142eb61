"""Calls of LAPACK that neither depend on the number of threads nor hold up Ctrl-C."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from pyml_array.threads import interruptible, without_blas_threads
from pyml_cluster._algebra.products import Floats

# In rows of a matrix. It varies by release: OpenBLAS 0.3.34 shares an SVD of 33 among threads.
_NEVER_THREADED = 16
_WORTH_A_SUBSET = 64
_QUICK = 1200  # rows of a matrix that is decomposed well within a second


def one_blas_thread(size: int) -> AbstractContextManager[None]:
    """Keep BLAS to one thread, unless matrices of `size` are too small for it to take more."""
    return without_blas_threads() if size > _NEVER_THREADED else nullcontext()


def eigenpairs(matrix: Floats, count: int | None = None) -> tuple[Floats, Floats]:
    """Return the eigenvalues of a symmetric matrix, largest first, and a column for each.

    With `count`, those after so many may be left out.
    """
    size = len(matrix)
    with one_blas_thread(size):
        if size > _QUICK:
            values, vectors = interruptible(lambda: np.linalg.eigh(matrix))
        elif count is not None and size > _WORTH_A_SUBSET and count < size // 5:
            from scipy.linalg import eigh

            wanted = size - count, size - 1
            values, vectors = eigh(matrix.T, subset_by_index=wanted, check_finite=False)
            if len(values) < count:  # bisection can lose eigenvalues that are all equal
                values, vectors = np.linalg.eigh(matrix)
        else:
            values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def gram_schmidt(block: Floats) -> Floats:
    """Return unit columns, each the part of one that is at right angles to those before it."""
    with one_blas_thread(len(block)):
        if block.size * block.shape[1] > _QUICK**3:
            return interruptible(lambda: np.linalg.qr(block).Q)
        return np.linalg.qr(block).Q

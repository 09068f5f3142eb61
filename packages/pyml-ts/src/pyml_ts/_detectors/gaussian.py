"""Normal densities of a few variables, inside kernels. Matrices are flat, row after row."""

import math

from pyml_array.jit import inlined
from pyml_array.machine.pointers import Pointer

_HALF_LOG_TAU = 0.5 * math.log(math.tau)


@inlined
def factorize(covariance: Pointer, stabilizer: float, lower: Pointer, size: int) -> float:
    """Write the Cholesky factor of `covariance + stabilizer * I`; return its log determinant.

    `lower` may be `covariance` itself.
    """
    log_determinant = 0.0
    for i in range(size):
        for j in range(i + 1):
            rest = covariance[i * size + j]
            for k in range(j):
                rest -= lower[i * size + k] * lower[j * size + k]
            if j < i:
                lower[i * size + j] = rest / lower[j * size + j]
            else:
                # Only rounding takes a pivot below the stabilizer.
                pivot = max(rest, 1e-14 * covariance[i * size + i], 0.0) + stabilizer
                lower[i * size + i] = math.sqrt(pivot)
                log_determinant += 0.5 * math.log(pivot)
    return log_determinant


@inlined
def whiten(lower: Pointer, vector: Pointer, size: int) -> float:
    """Divide `vector` by a Cholesky factor in place, and return its squared length."""
    squares = 0.0
    for i in range(size):
        rest = vector[i]
        for k in range(i):
            rest -= lower[i * size + k] * vector[k]
        vector[i] = rest / lower[i * size + i]
        squares += vector[i] * vector[i]
    return squares


@inlined
def log_loss(log_determinant: float, squares: float, size: int) -> float:
    """Return minus the log density, from the results of `factorize` and `whiten`."""
    return size * _HALF_LOG_TAU + log_determinant + 0.5 * squares


@inlined
def blend_product(matrix: Pointer, rate: float, left: Pointer, right: Pointer, size: int) -> None:
    """Move `matrix` towards the outer product of `left` and `right`, by the share `rate`."""
    for i in range(size):
        for j in range(size):
            matrix[i * size + j] += rate * (left[i] * right[j] - matrix[i * size + j])

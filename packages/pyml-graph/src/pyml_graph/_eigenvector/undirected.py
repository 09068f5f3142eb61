"""The leading eigenvector of a symmetric matrix, by Lanczos's method.

It starts from equal values, so where components tie, the result is the one that the power method
tends to. Unlike ARPACK it sets no limit to the basis, which a long, thin graph needs.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np

from pyml_graph._adjacency import Adjacency, Floats
from pyml_graph._components import first_of_weak

_GOAL, _ENOUGH = 1e-13, 1e-10  # residuals, relative to the eigenvalue
_KEPT_BYTES = 2**27  # of the basis; the rest is computed a second time
_NOISE = 1e-9


def leading(rows: Adjacency, report: Callable[[int], object]) -> tuple[Floats, float, bool]:
    """Return the vector, its eigenvalue, and whether they have converged."""
    vector = np.ones(rows.n_nodes)
    for _ in range(3):
        vector = _improved(rows, vector / np.linalg.norm(vector), report)
        vector /= np.copysign(np.linalg.norm(vector), vector.sum())
        _, value, residual = next(_lanczos(rows, vector, vector, 0.0))
        if converged := residual <= _ENOUGH * value:
            break
    if vector.min() < _NOISE:
        firsts = first_of_weak(rows, rows)
        vector[np.bincount(firsts, np.abs(vector))[firsts] < _NOISE] = 0  # weaker components
    return np.maximum(vector, 0), value, converged


def _improved(rows: Adjacency, start: Floats, report: Callable[[int], object]) -> Floats:
    from scipy.linalg import eigh_tridiagonal

    room = 2 + _KEPT_BYTES // (8 * rows.n_nodes)
    basis, diagonal, beside = [], [], []
    next_check, least, best_value = 1.0, np.inf, -np.inf
    for step, (vector, along, rest) in enumerate(_lanczos(rows, start, start, 0.0), 1):
        if step <= room:
            basis.append(vector)
        diagonal.append(along)
        beside.append(rest)
        report(1)
        if step < next_check and rest > 1e-6 * diagonal[0]:
            continue
        top = (step - 1, step - 1)
        (value,), mixes = eigh_tridiagonal(diagonal, beside[:-1], select="i", select_range=top)
        residual, has_grown = rest * abs(mixes[-1, 0]), value > best_value * (1 + 1e-14)
        if has_grown or residual < least:
            mix, least, best_value = mixes[:, 0], residual, value
        # Past convergence, rounding brings a second copy of the eigenvalue, which spoils the first.
        if least <= _GOAL * value or residual > 10 * least or step > 4 * rows.n_nodes + 100:
            break
        digits = max(-np.log(residual / value), 1.0)
        next_check = step + min(step, step * (-np.log(_GOAL) / digits - 1) / 3)
    vectors: Iterable[Floats] = basis
    if len(mix) > room:
        again = islice(_lanczos(rows, basis[-1], basis[-2], beside[room - 2]), 1, None)
        vectors = chain(basis, (vector for vector, _, _ in again))
    result = np.zeros(rows.n_nodes)
    for share, vector in zip(mix, vectors, strict=False):
        result += share * vector
        report(1)
    return result


def _lanczos(
    rows: Adjacency, vector: Floats, previous: Floats, rest: float
) -> Iterator[tuple[Floats, float, float]]:
    """Yield each basis vector with its two entries of the tridiagonal matrix."""
    from scipy.linalg.blas import daxpy

    while True:
        following = daxpy(previous, rows.times(vector), a=-rest)
        along = float(following @ vector)
        following = daxpy(vector, following, a=-along)
        rest = float(np.sqrt(following @ following))
        yield vector, along, rest
        following /= rest
        previous, vector = vector, following

"""The leading eigenvector of a symmetric matrix, by Lanczos's method.

It starts from equal values and never restarts. So where components tie, the result is still the
one that the power method tends to, and a long, thin graph takes no more steps than it has nodes.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from pyml_graph._adjacency import Adjacency, Floats
from pyml_graph._components import first_of_weak

_RESIDUAL = 1e-13  # relative to the eigenvalue
_KEPT_BYTES = 2**27  # of the basis; the rest is computed a second time
_NOISE = 1e-9


def leading(rows: Adjacency) -> tuple[Floats, float, bool]:
    """Return the vector, its eigenvalue, and whether they have converged."""
    from scipy.linalg import eigh_tridiagonal

    most_steps, room = 4 * rows.n_nodes + 100, 2 + _KEPT_BYTES // (8 * rows.n_nodes)
    start = np.full(rows.n_nodes, rows.n_nodes**-0.5)
    basis, diagonal, beside, next_check = [], [], [], 1.0
    for step, (vector, along, rest) in enumerate(_lanczos(rows, start, start, 0.0), 1):
        if step <= room:
            basis.append(vector)
        diagonal.append(along)
        beside.append(rest)
        if step >= next_check or rest <= 1e-6 * diagonal[0]:
            top = (step - 1, step - 1)
            (value,), mixes = eigh_tridiagonal(diagonal, beside[:-1], select="i", select_range=top)
            residual = rest * abs(mixes[-1, 0])
            converged = bool(residual <= _RESIDUAL * value)
            if converged or step >= most_steps:
                break
            # Steps past convergence would let rounding break ties, so look well before it is due.
            digits = max(-np.log(residual / value), 1.0)
            next_check = step + min(step, step * (-np.log(_RESIDUAL) / digits - 1) / 3)
    mix = mixes[:, 0] * np.sign(mixes[0, 0])
    result = np.zeros(rows.n_nodes)
    for share, vector in zip(mix, basis, strict=False):
        result += share * vector
    if step > room:
        again = islice(_lanczos(rows, basis[-1], basis[-2], beside[room - 2]), 1, None)
        for share, (vector, _, _) in zip(mix[room:], again, strict=False):
            result += share * vector
    if result.min() < _NOISE:
        firsts = first_of_weak(rows)
        result[np.bincount(firsts, np.abs(result))[firsts] < _NOISE] = 0  # weaker components
    return np.maximum(result, 0), float(value), converged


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

"""The spectral radius of a reservoir's hidden weights."""

from contextlib import suppress
from typing import Any

import numpy as np

from pyml_array.memory import require_memory
from pyml_array.threads import without_blas_threads
from pyml_reservoir._wiring import Floats, Indices

_FEW_NEURONS = 100
_POWER = 16
_RIVALS = 4  # asked for only the largest eigenvalue, ARPACK may settle on a near one


def spectral_radius(shifts: Indices, weights: Floats, rng: np.random.Generator) -> float:
    """Return the largest modulus of an eigenvalue. The arguments are as in `Wiring`."""
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    count, neurons = weights.shape
    if count == 1:  # a ring's eigenvalues are the roots of its weights' product
        return float(np.exp(np.log(np.abs(weights)).mean()))
    # The eigenvalues fill a disc of about this radius.
    typical = float(np.sqrt(np.square(weights).sum() / neurons))
    sources = (np.arange(neurons)[:, np.newaxis] - shifts) % neurons
    starts = np.arange(0, weights.size + 1, count)
    matrix = csr_array((weights.T.ravel() / typical, sources.ravel(), starts), (neurons, neurons))

    def power(vector: Floats) -> Floats:
        """Many eigenvalues crowd the disc's rim. A power of the matrix spreads them out."""
        for _ in range(_POWER):
            vector = matrix @ vector
        return vector

    start = rng.standard_normal((neurons,))
    with without_blas_threads():
        if neurons > _FEW_NEURONS:
            with suppress(ArpackError):
                operator: Any = LinearOperator(matrix.shape, power, dtype=np.float64)
                values = eigs(
                    operator, _RIVALS, v0=start, ncv=30, tol=1e-9, return_eigenvectors=False
                )
                return typical * float(np.abs(values).max() ** (1 / _POWER))
        require_memory(16 * neurons**2, "finding the spectral radius", "Use fewer neurons.")
        return typical * float(np.abs(np.linalg.eigvals(matrix.toarray())).max())

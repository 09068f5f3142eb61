"""The few directions in which rows spread most, for a start that is already in order."""

import numpy as np

from pyml_cluster._algebra.lapack import one_blas_thread
from pyml_cluster._distances.tiles import Floats

_ROUNDS = 12
_SPARE = 4


def principal_axes(centred: Floats, count: int) -> Floats:
    """Return roughly the first principal axes, each as long as the deviation along it.

    Axes that the rows lack are zero. BLAS's threads would change the last bits, so the products
    are NumPy's own.
    """
    unit = np.abs(centred).max() or 1.0
    centred = centred / unit
    width = min(count + _SPARE, *centred.shape)
    axes = np.random.default_rng(0).normal(size=(width, centred.shape[1]))
    for _ in range(_ROUNDS):
        scores = np.einsum("kj,ij->ki", axes, centred)
        with one_blas_thread(centred.shape[1]):
            _, powers, axes = np.linalg.svd(np.einsum("ki,ij->kj", scores, centred), False)
    signs = np.sign(axes[np.arange(width), np.abs(axes).argmax(axis=1)])
    found = np.zeros((count, centred.shape[1]))
    found[:width] = (axes * (signs * unit * np.sqrt(powers / len(centred)))[:, np.newaxis])[:count]
    return found

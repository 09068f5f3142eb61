"""Sammon's mapping: points in a plane whose distances keep those of the rows."""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.features import Features
from pyml_array.formula import sqrt, where
from pyml_array.jit import kernel
from pyml_array.machine.vector import load, native, splat, total
from pyml_array.memory import require_memory
from pyml_array.parameters import real, whole
from pyml_array.progress import progress
from pyml_array.slices import in_slices
from pyml_array.threads import without_blas_threads
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import distance_block
from pyml_cluster._distances.tiles import LANES, Floats
from pyml_cluster._maps.principal import principal_axes

_NUDGE = 1e-4  # of the mean distance; it parts the rows that start in one place
_COINCIDENT = 1e-12  # of the mean distance; such pairs have no weight that could be trusted


class SammonMap(NamedTuple):
    """Each row's place in the plane, and the stress that is left: 0 if all distances are kept."""

    positions: Floats
    stress: float


def sammon_map(X: Any, *, max_iter: int = 300, tol: float = 1e-7) -> SammonMap:
    """Place rows in a plane, minimising the sum of (D - d)² / D over the sum of D.

    D is a pair's Euclidean distance and d its distance in the plane, so short ones count most.
    Equal rows share a place. It starts from the principal components, stops when a step lowers the
    stress by less than `tol`, and holds all distances in memory.

    >>> round(sammon_map([[0, 0, 0], [3, 0, 0], [0, 0, 4]]).stress, 6)
    0.0
    """
    from scipy.optimize import minimize

    options = {"maxiter": whole(max_iter, "max_iter", 1), "ftol": real(tol, "tol", 0), "gtol": 0}
    given = Features(X).dense(np.float64)
    metric = Metric.of("euclidean").suited_to(given)
    given = metric.prepared(given)
    rows, owners, repeats = np.unique(given, axis=0, return_inverse=True, return_counts=True)
    count, copies = len(rows), repeats.astype(np.float64)
    require_memory(8 * count**2, f"a Sammon map of {count:,} rows", "Map a sample of them.")
    wanted = distance_block(metric, rows, rows)
    mean = np.einsum("i,ij,j", copies, wanted, copies) / len(given) ** 2
    if not mean > 0:
        return SammonMap(np.zeros((len(given), 2)), 0.0)
    wanted /= mean
    centred = (rows - rows.mean(axis=0)) / mean
    axes = principal_axes(centred, 2)
    axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), _COINCIDENT)
    start = np.einsum("kj,ij->ki", axes, centred)
    start += _NUDGE * np.random.default_rng(0).normal(size=start.shape)

    def stress(flat: Floats) -> tuple[float, Floats]:
        terms, places = np.empty((3, count)), flat.reshape(2, count)
        in_slices(count, 32 * count, lambda a, b: _stress(terms, places, wanted, copies, a, b))
        terms *= copies / len(given) ** 2
        return terms[2].sum(), terms[:2].ravel()

    with without_blas_threads(), progress(None, "Sammon map", "step") as advance:
        settings: Any = {"method": "L-BFGS-B", "callback": lambda _: advance(1), "options": options}
        found = minimize(stress, start.ravel(), jac=True, **settings)
    return SammonMap(mean * found.x.reshape(2, count).T[owners.ravel()], float(found.fun))


@kernel
def _stress(
    terms: Floats, places: Floats, wanted: Floats, copies: Floats, start: int, stop: int
) -> None:
    """Write each row's gradient in x and y, then its stress, before they are normalised."""
    kind, count = native(places), len(copies)
    for i in range(start, stop):
        by_x = by_y = stress = splat(kind, 0.0)
        for j in range(0, count, LANES):
            rest = count - j
            across = places[0, i] - load(kind, places, j, rest)
            down = places[1, i] - load(kind, places, count + j, rest)
            goal = load(kind, wanted, i * count + j, rest)
            apart = sqrt(across * across + down * down)
            error = where(
                goal > _COINCIDENT, load(kind, copies, j, rest) * (apart - goal) / goal, 0
            )
            pull = where(apart > 0.0, error / apart, 0.0)
            by_x, by_y = by_x + pull * across, by_y + pull * down
            stress += error * (apart - goal)
        terms[0, i], terms[1, i], terms[2, i] = 4 * total(by_x), 4 * total(by_y), total(stress)

"""From eigenvectors to clusters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_cluster._algebra.krylov import column_norms
from pyml_cluster._algebra.lapack import one_blas_thread
from pyml_cluster._algebra.products import Floats, product
from pyml_cluster._spectral.embedding import embedding
from pyml_cluster._spectral.graph import Graph

Labels = NDArray[np.intp]
_MOST_ROTATIONS = 50


def by_pivots(places: Floats) -> Labels:
    """Give each node to one of the nodes that a pivoted QR picks (Damle, Minden and Ying, 2019)."""
    from scipy.linalg import qr

    with one_blas_thread(len(places)):
        pivots = qr(places.T, mode="r", pivoting=True)[1][: places.shape[1]]
        return np.abs(product(places, _nearest_rotation(places[pivots].T))).argmax(axis=1)  # type: ignore[no-any-return]


def by_rotation(places: Floats, rng: np.random.Generator) -> Labels:
    """Turn the nodes' directions until each lies near an axis (Yu and Shi, 2003)."""
    tiny, count = np.finfo(float).tiny, places.shape[1]
    units = places / np.maximum(column_norms(places), tiny)
    units /= np.maximum(column_norms(units.T), tiny)[:, np.newaxis]
    chosen, overlap = [rng.integers(len(units))], np.where(units.any(axis=1), 0, np.inf)
    while len(chosen) < count:
        overlap += np.abs(np.einsum("ij,j->i", units, units[chosen[-1]]))
        chosen.append(overlap.argmin())
    labels: Labels = product(units, units[chosen].T).argmax(axis=1)
    with one_blas_thread(count):
        for _ in range(_MOST_ROTATIONS):
            sums = np.array([np.bincount(labels, column, count) for column in units.T], float)
            before, labels = labels, product(units, _nearest_rotation(sums)).argmax(axis=1)
            if np.array_equal(before, labels):
                break
    return labels


def by_bisection(
    similarities: Any, count: int, rng: np.random.Generator, tolerance: float
) -> Labels:
    """Halve the loosest cluster until there are `count` (the min-max cut of Ding and others)."""
    labels = np.zeros(similarities.shape[0], np.intp)
    cohesions = [0.0]
    while len(cohesions) < count:
        loosest = int(np.argmin(cohesions))
        nodes = np.flatnonzero(labels == loosest)
        graph = Graph(_among(similarities, nodes), has_loops=True)
        if graph.parts.any():
            side = graph.parts == np.bincount(graph.parts).argmax()
        else:
            fiedler = embedding(graph, 2, rng, tolerance)[:, 1]
            side = (
                fiedler > 0
                if fiedler.min() < 0 < fiedler.max()
                else np.arange(len(nodes)) == np.abs(fiedler).argmax()
            )
        del graph
        moved = side != side[0]
        labels[nodes[moved]] = len(cohesions)
        cohesions[loosest] = _cohesion(similarities, nodes[~moved])
        cohesions.append(_cohesion(similarities, nodes[moved]))
    return labels


def _among(similarities: Any, nodes: Labels) -> Any:
    if len(nodes) == similarities.shape[0]:
        return similarities
    is_dense = isinstance(similarities, np.ndarray)
    return similarities[np.ix_(nodes, nodes)] if is_dense else similarities[nodes][:, nodes]


def _cohesion(similarities: Any, nodes: Labels) -> float:
    """Return the mean similarity of different nodes. One node alone can't be split."""
    if len(nodes) == 1:
        return np.inf
    own = _among(similarities, nodes)
    if isinstance(own, np.ndarray):
        np.fill_diagonal(own, 0)
    else:
        own = own.tocoo()
        own = own.data[own.row != own.col]
    return min(float(own.sum(dtype=float)), np.finfo(float).max) / (len(nodes) * (len(nodes) - 1))


def _nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    return product(left, right)

"""The leading eigenvector of a matrix that is not symmetric.

Where the power method is slow, the eigenvalue may be defective, and then no solver finds it
accurately. Within a strong component it is simple. So the vector then starts in the components with
the largest eigenvalue that lead to no other such, and flows on from them.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from pyml_graph._adjacency import Adjacency, Floats

_TIE = 1 - 1e-10
_SMALL = 100  # nodes, up to which factoring is cheap whatever the edges
_MOST_POWERS, _MOST_RESTARTS, _MOST_SOLVES, _MOST_STEPS = 200, 300, 1000, 100_000


def leading(rows: Adjacency) -> tuple[Floats, float, bool]:
    """Return the vector, its eigenvalue, and whether they have converged."""
    return _by_powers(rows) or _by_components(rows)


def _by_powers(rows: Adjacency) -> tuple[Floats, float, bool] | None:
    """Multiply again and again, which is fastest for as long as it gains quickly."""
    vector, earlier = np.ones(rows.n_nodes), np.inf
    for step in range(1, _MOST_POWERS):
        following = rows.times(vector)
        value = float(following.max())
        if not value:
            return None
        following /= value
        if not step % 4:
            change = np.abs(following - vector).max()
            # If no node outgrows it, no component has a larger eigenvalue.
            if change < 1e-13 and np.all(following * _TIE <= vector):
                return np.where(following < 0.999 * vector, 0, following), value, True
            if step > 20 and change > earlier / 2:
                return None
            earlier = change
        vector = following
    return None


def _by_components(rows: Adjacency) -> tuple[Floats, float, bool]:
    from scipy.sparse import csgraph, csr_array

    matrix = rows.matrix().copy()  # row v holds what flows into v
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    count, labels = csgraph.connected_components(matrix, connection="strong")
    inner = matrix
    if count > 1:
        cells = matrix.tocoo()
        within = labels[cells.row] == labels[cells.col]
        inner = csr_array((cells.data[within], (cells.row[within], cells.col[within])), cells.shape)
    vector, values, converged = _of_each_component(inner, labels, count)
    value = float(values.max())
    if count == 1:
        return vector, value, converged
    is_strongest = values[labels] >= value * _TIE
    feeders = np.unique(cells.col[~within & is_strongest[cells.row]])
    if len(feeders):
        hops = csgraph.dijkstra(matrix, indices=feeders, min_only=True, unweighted=True)
        is_strongest &= np.isinf(hops)
    # As in an undirected graph, components that tie get their projection of equal values.
    vector *= is_strongest * (np.bincount(labels, vector) / np.bincount(labels, vector**2))[labels]
    return vector, value, (not value or _flow_on(matrix, value, vector, is_strongest)) and converged


def _of_each_component(inner: Any, labels: Any, count: int) -> tuple[Floats, Floats, bool]:
    """Return vectors and eigenvalues, or a lower bound where a component can't be the strongest."""
    from scipy.sparse.linalg import ArpackError, eigs

    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    firsts = np.cumsum(sizes) - sizes
    inflows = inner.sum(axis=1)[order]
    values, ceilings = np.minimum.reduceat(inflows, firsts), np.maximum.reduceat(inflows, firsts)
    vector, is_open = np.ones(len(labels)), values < ceilings
    for label in sorted(np.flatnonzero(is_open & (sizes > _SMALL)), key=lambda at: -sizes[at]):
        if ceilings[label] >= values.max() * _TIE:
            nodes = order[firsts[label] : firsts[label] + sizes[label]]
            block = inner[nodes][:, nodes] if count > 1 else inner
            with suppress(ArpackError):
                found = eigs(
                    block, 1, which="LR", v0=vector[nodes], maxiter=_MOST_RESTARTS, tol=1e-14
                )
                own, value = np.abs(found[1][:, 0]), found[0][0].real
                if np.linalg.norm(block @ own - value * own) <= 1e-11 * value:
                    vector[nodes], values[label], is_open[label] = own, value, False
    is_open &= ceilings >= values.max() * _TIE
    nodes, converged = order[is_open[labels[order]]], True
    if len(nodes):
        vector[nodes], values[is_open], converged = _noda(inner[nodes][:, nodes], sizes[is_open])
    return vector, values, converged


def _noda(blocks: Any, sizes: Any) -> tuple[Floats, Floats, bool]:
    """Iterate inversely on all diagonal blocks at once, each shifted by a bound on its eigenvalue.

    This also serves a long cycle, whose eigenvalues lie too close together for ARPACK.
    """
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import spsolve

    firsts, vector = np.cumsum(sizes) - sizes, np.ones(blocks.shape[0])
    earlier = np.inf
    for _ in range(_MOST_SOLVES):
        product = blocks @ vector
        ratios = np.divide(product, vector, out=np.zeros(len(vector)), where=vector > 1e-250)
        values = np.maximum.reduceat(ratios, firsts)
        shifts = np.repeat(values, sizes)
        residual = np.abs(product / shifts - vector).max()
        if residual <= 1e-14 or earlier <= residual <= 1e-10:
            return vector, values, True
        earlier = residual
        vector = np.abs(spsolve((diags_array(shifts * (1 + 1e-14)) - blocks).tocsc(), vector))
        vector /= np.repeat(np.maximum.reduceat(vector, firsts), sizes)
    return vector, values, False


def _flow_on(matrix: Any, value: float, vector: Floats, is_origin: Any) -> bool:
    """Fill in `vector` downstream of its origins, and return whether it has come to rest."""
    others = np.flatnonzero(~is_origin)
    inflows = matrix[others]
    for _ in range(_MOST_STEPS):
        new = inflows @ vector / value
        if np.all(np.abs(new - vector[others]) <= 1e-14 * new + 1e-300):
            return True
        vector[others] = new
        if (largest := new.max()) > 1e50:
            vector /= largest
    return False

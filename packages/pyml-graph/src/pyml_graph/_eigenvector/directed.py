"""The leading eigenvector of a matrix that is not symmetric.

Where the power method is slow, the eigenvalue may be defective, and then no solver finds it
accurately. Within a strong component it is simple. So the vector then starts in the components with
the largest eigenvalue that lead to no other such, and flows on from them.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from pyml_graph._adjacency import UNWEIGHTED, Adjacency, Floats, compress
from pyml_graph._eigenvector import inverse, undirected
from pyml_graph._eigenvector.inverse import TIE
from pyml_graph._paths.shortest import distances_from

Report = Callable[[int], object]
_SMALL = 100  # nodes, up to which factoring is cheap whatever the edges
_MOST_POWERS, _MOST_RESTARTS, _MOST_STEPS = 200, 300, 100_000


def leading(rows: Adjacency, report: Report) -> tuple[Floats, float, bool]:
    """Return the vector, its eigenvalue, and whether they have converged."""
    if found := _by_powers(rows, report):
        return found
    matrix = rows.matrix().copy()  # row v holds what flows into v
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not (matrix != matrix.T).nnz:
        return undirected.leading(rows, report)
    return _by_components(matrix, report)


def _by_powers(rows: Adjacency, report: Report) -> tuple[Floats, float, bool] | None:
    """Multiply again and again, which is fastest for as long as it gains quickly."""
    vector, earlier = np.ones(rows.n_nodes), np.inf
    for step in range(1, _MOST_POWERS):
        following = rows.times(vector)
        value = float(following.max())
        report(1)
        if not value:
            return None
        following /= value
        if not step % 4:
            change = np.abs(following - vector).max()
            # If no node outgrows it, no component has a larger eigenvalue.
            if change < 1e-13 and np.all(following * TIE <= vector):
                return np.where(following < 0.999 * vector, 0, following), value, True
            if step > 20 and change > earlier / 2:
                return None
            earlier = change
        vector = following
    return None


def _by_components(matrix: Any, report: Report) -> tuple[Floats, float, bool]:
    from scipy.sparse import csgraph, csr_array

    count, labels = csgraph.connected_components(matrix, connection="strong")
    inner = matrix
    if count > 1:
        cells = matrix.tocoo()
        within = labels[cells.row] == labels[cells.col]
        inner = csr_array((cells.data[within], (cells.row[within], cells.col[within])), cells.shape)
    vector, values, converged = _of_each_component(inner, labels, count, report)
    value = float(values.max())
    if count == 1:
        return vector, value, converged
    is_strongest = values[labels] >= value * TIE
    feeders = np.unique(cells.col[~within & is_strongest[cells.row]])
    if len(feeders):
        extra = len(labels)
        tails = np.append(
            cells.row, np.full(len(feeders), extra)
        )  # one more node leads to them all
        is_strongest &= np.isinf(_hops(extra, tails, np.append(cells.col, feeders), False)[:extra])
    # As in an undirected graph, components that tie get their projection of equal values.
    vector *= is_strongest * (np.bincount(labels, vector) / np.bincount(labels, vector**2))[labels]
    has_settled = not value or _flow_on(matrix, value, vector, is_strongest, report)
    return vector, value, has_settled and converged


def _of_each_component(
    inner: Any, labels: Any, count: int, report: Report
) -> tuple[Floats, Floats, bool]:
    """Return vectors and eigenvalues, or a bound where a component can't be the strongest."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    firsts = np.cumsum(sizes) - sizes
    inflows = inner.sum(axis=1)[order]
    values, ceilings = np.minimum.reduceat(inflows, firsts), np.maximum.reduceat(inflows, firsts)
    vector, is_open = np.ones(len(labels)), values < ceilings
    for label in sorted(np.flatnonzero(is_open & (sizes > _SMALL)), key=lambda at: -sizes[at]):
        if ceilings[label] >= values.max() * TIE:
            nodes = order[firsts[label] : firsts[label] + sizes[label]]
            block = inner[nodes][:, nodes] if count > 1 else inner
            if not _is_narrow(block) and (found := _by_arnoldi(block, report)):
                (vector[nodes], values[label]), is_open[label] = found, False
    is_open &= ceilings >= values.max() * TIE
    nodes, converged = order[is_open[labels[order]]], True
    if len(nodes):
        blocks = inner[nodes][:, nodes] if count > 1 else inner
        vector[nodes], values[is_open], converged = inverse.of_blocks(
            blocks, sizes[is_open], report
        )
    return vector, values, converged


def _is_narrow(block: Any) -> bool:
    """Whether few nodes cut it in two, as on a map. Then factoring is quick, and ARPACK slow."""
    cells = block.tocoo()
    hops = _hops(block.shape[0] - 1, cells.row, cells.col, True)
    return bool(float(np.bincount(hops.astype(np.intp)).max()) ** 3 < 4000 * block.nnz)


def _hops(last: int, tails: Any, heads: Any, both_ways: bool) -> Floats:
    """Return the distances from the `last` node. SciPy's search would be deaf to Ctrl-C."""
    ends = tails.astype(np.uint32), heads.astype(np.uint32)
    return distances_from(compress(last + 1, *ends, UNWEIGHTED, both_ways), last)


def _by_arnoldi(block: Any, report: Report) -> tuple[Floats, float] | None:
    """Return ARPACK's answer, if it has one that can be trusted."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    def solve(matrix: Any) -> tuple[Floats, float]:
        def times(vector: Floats) -> Any:
            report(1)
            return matrix @ vector

        operator, start = LinearOperator(matrix.shape, times, dtype=float), np.ones(block.shape[0])
        found = eigs(operator, 1, which="LR", v0=start, maxiter=_MOST_RESTARTS, tol=1e-14)
        return np.abs(found[1][:, 0]), found[0][0].real

    with suppress(ArpackError):
        vector, value = solve(block)
        errors = np.abs(block @ vector - value * vector)
        # A small residual pins the eigenvalue if it is small beside every entry, or if the left
        # eigenvector overlaps the right one.
        if np.linalg.norm(errors) <= 1e-11 * value and (
            np.all(errors <= 1e-10 * value * vector) or solve(block.T)[0] @ vector > 1e-6
        ):
            return vector, value
    return None


def _flow_on(matrix: Any, value: float, vector: Floats, is_origin: Any, report: Report) -> bool:
    """Fill in `vector` downstream of its origins, and return whether it has come to rest."""
    others = np.flatnonzero(~is_origin)
    inflows = matrix[others]
    for _ in range(_MOST_STEPS):
        new = inflows @ vector / value
        if np.all(np.abs(new - vector[others]) <= 1e-14 * new + 1e-300):
            return True
        vector[others] = new
        report(1)
        if (largest := new.max()) > 1e50:
            vector /= largest
    return False

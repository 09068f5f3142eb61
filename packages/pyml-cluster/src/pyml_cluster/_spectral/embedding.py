"""Each node's place along the slowest modes of a random walk on its graph.

Products with the graph usually find them. Where the eigenvalues lie too close for that, as in a
long thin graph, the Laplacian is factorised, since its inverse pulls them apart.
"""

import warnings
from typing import Any

import numpy as np

from pyml_array.errors import ConvergenceWarning, also_sklearn
from pyml_array.memory import require_memory
from pyml_array.threads import interruptible
from pyml_cluster._algebra.krylov import Eigenpairs, Operator, leading_eigenpairs, without
from pyml_cluster._algebra.lapack import eigenpairs, one_blas_thread
from pyml_cluster._algebra.products import Floats, product
from pyml_cluster._spectral.chebyshev import block_width, filtered_eigenpairs
from pyml_cluster._spectral.graph import Graph

TOLERANCE = 1e-5
_FEW_NODES = 250
_SHIFT = 1e-8  # makes the Laplacian invertible
_MARGIN = 1e-4  # errors are judged beside the Laplacian's eigenvalues, plus this
_FAINT = 1e-4  # the root of a degree, beside the largest
_POLISHES = 5
_WAY_OUT = "Lower gamma or raise n_neighbors, so that the graph is better connected."


def embedding(graph: Graph, count: int, rng: np.random.Generator, tolerance: float) -> Floats:
    """Return the `count` leading eigenvectors of D⁻¹W as columns.

    The first are constant on a connected component each, from the largest down. A node with no
    edges lies at 0.
    """
    volumes = np.bincount(graph.parts, graph.roots**2)
    largest = np.argsort(-np.bincount(graph.parts) * (volumes > 0), kind="stable")
    largest = largest[: min(count, np.count_nonzero(volumes))]
    require_memory(
        32 * graph.size * count, f"An embedding in {count:,} dimensions", "Ask for fewer."
    )
    places = (graph.parts[:, np.newaxis] == largest) / np.sqrt(volumes[largest])
    if len(largest) in (0, count):
        return np.pad(places, ((0, 0), (0, count - len(largest))))
    roots = graph.roots[:, np.newaxis]
    # Dividing by the roots will magnify the errors at weakly joined nodes.
    tolerance *= max(roots[roots > 0].min() / roots.max(), _FAINT)
    with one_blas_thread(graph.size):
        values, vectors, converged = _eigenpairs(
            graph, places * roots, count - len(largest), rng, tolerance
        )
    if not converged:
        message = f"the graph's eigenvectors did not converge, so clusters may be off. {_WAY_OUT}"
        warnings.warn(message, also_sklearn(ConvergenceWarning), stacklevel=4)
    vectors = without(vectors, places * roots)
    faint, slow = np.flatnonzero(graph.roots < _FAINT * graph.roots.max()), values > 0.1
    if len(faint) and slow.any():  # such a node's entry follows from its neighbours' entries
        rows = graph.matrix[faint]
        for _ in range(_POLISHES):
            vectors[np.ix_(faint, slow)] = product(rows, vectors[:, slow]) / values[slow]
    return np.hstack([places, vectors / np.where(roots > 0, roots, np.inf)])


def _eigenpairs(
    graph: Graph, known: Floats, count: int, rng: np.random.Generator, tolerance: float
) -> Eigenpairs:
    """Return the largest eigenpairs after the `known` ones, whose eigenvalues are 1."""
    matrix, size = graph.matrix, graph.size
    if size <= max(_FEW_NODES, 6 * block_width(count) + known.shape[1]):
        require_memory(48 * size**2, f"Finding {count:,} eigenvectors", "Ask for fewer clusters.")
        whole = matrix if graph.is_dense else matrix.toarray()
        values, vectors = eigenpairs(whole - 3 * product(known, known.T), count)
        return Eigenpairs(values[:count], vectors[:, :count])
    if not graph.is_dense:
        return _sparse_eigenpairs(matrix, known, count, rng, tolerance)

    def shifted(block: Floats) -> Floats:
        mapped = product(matrix, block) - (1 + _MARGIN) * block
        return mapped - 2 * product(known, product(known.T, block))

    passes = max(20, size // 100)  # as long as factorising would take
    values, vectors, converged = leading_eigenpairs(
        shifted, (size, count), rng, tolerance, passes, block_width(count)
    )
    if converged:
        return Eigenpairs(values + 1 + _MARGIN, vectors)
    return _by_inverse(_dense_inverse(matrix), known, count, rng, tolerance)


def _sparse_eigenpairs(
    matrix: Any, known: Floats, count: int, rng: np.random.Generator, tolerance: float
) -> Eigenpairs:
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    # In this order neighbours lie close in memory, and the band shows how thin the graph is.
    order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
    places = np.argsort(order).astype(matrix.indices.dtype)
    matrix, known = matrix[order], known[order]
    matrix.indices, matrix.has_sorted_indices = places[matrix.indices], False
    band = int(np.max(np.repeat(np.arange(len(order)), np.diff(matrix.indptr)) - matrix.indices))
    budget = (band**3 + 4000 * matrix.nnz) / (matrix.nnz * block_width(count))  # in products
    found = filtered_eigenpairs(matrix, known, count, rng, tolerance, budget)
    if not found.converged:
        require_memory(100 * (band**2 + 2 * matrix.nnz), "Factorising the graph", _WAY_OUT)
        found = _by_inverse(_sparse_inverse(matrix), known, count, rng, tolerance)
    return found._replace(vectors=found.vectors[places])


def _by_inverse(
    solve: Operator, known: Floats, count: int, rng: np.random.Generator, tolerance: float
) -> Eigenpairs:
    def apply(block: Floats) -> Floats:
        return without(solve(without(block, known)), known)

    # Rounding in the factors, magnified by the small shift, sets a floor.
    found = leading_eigenpairs(
        apply, (len(known), count), rng, max(tolerance, 1e-7), 100, count + 3
    )
    return found._replace(values=1 + _SHIFT - 1 / found.values)


def _dense_inverse(matrix: Floats) -> Operator:
    from scipy.linalg import cho_solve

    require_memory(3 * matrix.nbytes, "Factorising the graph", _WAY_OUT)
    laplacian = -matrix
    laplacian[np.diag_indices_from(matrix)] += 1 + _SHIFT
    lower = interruptible(lambda: np.linalg.cholesky(laplacian))
    return lambda block: cho_solve((lower.T, False), block, check_finite=False)


def _sparse_inverse(matrix: Any) -> Operator:
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    laplacian = ((1 + _SHIFT) * eye_array(matrix.shape[0]) - matrix).tocsc()
    options = {"SymmetricMode": True}
    factors = interruptible(lambda: splu(laplacian, "MMD_AT_PLUS_A", 0.0, options=options))
    return lambda block: interruptible(lambda: factors.solve(block))

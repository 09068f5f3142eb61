"""The public function."""

import warnings
from typing import Literal, overload

import numpy as np

from pyml_array.errors import ConvergenceWarning, also_sklearn
from pyml_array.parameters import flag
from pyml_array.progress import progress
from pyml_array.threads import without_blas_threads
from pyml_graph._adjacency import Floats
from pyml_graph._eigenvector import directed, undirected
from pyml_graph._graph import Graph, adjacency


@overload
def eigenvector_centrality(
    g: Graph, *, mode: str = ..., weighted: bool = ..., return_eigenvalue: Literal[False] = ...
) -> Floats: ...
@overload
def eigenvector_centrality(
    g: Graph, *, mode: str = ..., weighted: bool = ..., return_eigenvalue: Literal[True]
) -> tuple[Floats, float]: ...
def eigenvector_centrality(
    g: Graph, *, mode: str = "in", weighted: bool = True, return_eigenvalue: bool = False
) -> Floats | tuple[Floats, float]:
    """Return the leading eigenvector of the adjacency matrix, of unit length and not negative.

    Args:
        g: The graph.
        mode: In a directed graph, a node gains from the edges that come "in", or that go "out".
        weighted: Whether the graph's weights, if any, are the matrix's entries.
        return_eigenvalue: Return the vector and its eigenvalue.

    >>> eigenvector_centrality(Graph.from_edges([("a", "b"), ("b", "c")])).round(3)
    array([0.5  , 0.707, 0.5  ])
    """
    rows, with_value = adjacency(g, mode, weighted), flag(return_eigenvalue, "return_eigenvalue")
    scale = float(rows.weights.max(initial=0)) or 1.0
    rows = rows._replace(weights=rows.weights / scale)
    vector, value, converged = np.zeros(0), 0.0, True
    if g.n_nodes:
        with without_blas_threads(), progress(None, "eigenvector", "step") as report:
            vector, value, converged = (directed if g.directed else undirected).leading(
                rows, report
            )
            vector /= np.linalg.norm(vector)
    if not converged:
        residual = np.linalg.norm(rows.times(vector) / value - vector)
        message = (
            "the eigenvector has not converged, so it and its eigenvalue may be far off (the "
            f"relative residual is {residual:.1g}). PageRank is better conditioned"
        )
        warnings.warn(message, also_sklearn(ConvergenceWarning), stacklevel=2)
    return (vector, value * scale) if with_value else vector

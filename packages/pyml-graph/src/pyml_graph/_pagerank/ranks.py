"""The public function: its arguments, and the choice of a solver."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from pyml_array.checks import as_array
from pyml_array.errors import ConvergenceWarning, InputError, also_sklearn
from pyml_array.parameters import choice, real, whole
from pyml_graph._adjacency import Floats
from pyml_graph._edge_lists import checked_weights
from pyml_graph._graph import Graph, adjacency
from pyml_graph._pagerank import acyclic, undirected

_ROUNDING = 2e-15  # no residual gets reliably below this
_WIDEST_RANGE = 1e12  # of the nodes' strengths, for dividing ranks by them
_FAINTEST = 1e-100


def pagerank(
    g: Graph,
    damping: float = 0.85,
    personalization: Any = None,
    *,
    weighted: bool = True,
    norm: str = "l1",
    tol: float = 1e-10,
    max_iter: int = 100_000,
) -> Floats:
    """Return the share of its time that a random walk spends at each node.

    Args:
        g: The graph.
        damping: The chance of following an edge. Otherwise the walk restarts, as it also does at
            a node that no edge leaves.
        personalization: Where it restarts: a dict or pandas series from nodes to weights, or a
            weight for each of `g.nodes`. By default all nodes are alike.
        weighted: Whether an edge is taken in proportion to its weight, if it has one.
        norm: "l1" makes the ranks add up to 1, and "l2" gives the vector unit length.
        tol: A bound on the sum of the ranks' errors.
        max_iter: The most passes over the edges. Reaching it gives a `ConvergenceWarning`.

    >>> pagerank(Graph.from_edges([("a", "b"), ("b", "c")], directed=True)).round(4)
    array([0.1844, 0.3412, 0.4744])
    """
    rows = adjacency(g, "in", weighted)
    damping, max_iter = real(damping, "damping", 0, 1), whole(max_iter, "max_iter", 1, 10**12)
    goal = max(real(tol, "tol", 0, 1) * (1 - damping) / 2, _ROUNDING)
    norm = choice(norm, "norm", ("l1", "l2"))
    restart = _restart(g, personalization)
    if not g.n_nodes:
        return restart
    outgoing, is_symmetric = adjacency(g, "out", weighted), not g.directed
    strengths = outgoing.strengths()
    if len(rows.weights) and _are_extreme(strengths):
        chances = rows.weights / np.where(strengths > 0, strengths, 1)[rows.ends]
        rows, strengths, is_symmetric = rows._replace(weights=chances), np.sign(strengths), False
    solve = undirected.solve if is_symmetric else partial(acyclic.solve, outgoing)
    ranks, converged = solve(rows, strengths, restart, damping, goal, max_iter)
    if not converged:
        message = f"PageRank is not within tol after {max_iter:,} passes. Raise max_iter"
        warnings.warn(message, also_sklearn(ConvergenceWarning), stacklevel=2)
    ranks /= ranks.sum() if norm == "l1" else np.sqrt(np.square(ranks).sum())
    return ranks


def _are_extreme(strengths: Floats) -> bool:
    weakest = strengths.min(where=strengths > 0, initial=np.inf)
    return bool(weakest < max(_FAINTEST, strengths.max() / _WIDEST_RANGE))


def _restart(g: Graph, personalization: Any) -> Floats:
    if personalization is None:
        return np.full(g.n_nodes, 1 / max(g.n_nodes, 1))
    if hasattr(personalization, "items"):
        given = list(personalization.items())
        values = checked_weights([value for _, value in given], len(given), "personalization")
        weights = np.zeros(g.n_nodes)
        np.add.at(weights, [g.index(node) for node, _ in given], values)
    elif as_array(personalization, "personalization").shape != (g.n_nodes,):
        raise InputError(
            "personalization must be a dict such as {node: 1}, or have a weight for each of the "
            f"{g.n_nodes:,} nodes; got {personalization!r:.60}"
        )
    else:
        weights = checked_weights(personalization, g.n_nodes, "personalization")
    if not weights.any():
        raise InputError("personalization must give some node a weight above 0")
    weights /= weights.sum()
    return weights

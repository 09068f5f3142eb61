"""pyml-graph's simpler measures and its other ways to build, beside igraph and SciPy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import igraph
import networkx
import numpy as np
from scipy.sparse import csgraph, csr_matrix

import pyml_graph as pg
from bench.calls import at_two_sizes
from bench.harness import Comparison

_COUNT = "components", lambda labels, *_: float(np.max(labels)) + 1
_EDGES = "edges", lambda g, *_: g.n_edges if isinstance(g, pg.Graph) else g.ecount()


def _graphs(degree: float, directed: bool, weighted: bool, size: int) -> tuple[Any, Any, Any]:
    """Random edges as pyml, igraph and SciPy hold them."""
    rng = np.random.default_rng(0)
    pairs = np.unique(rng.integers(size, size=(int(degree * size), 2)), axis=0)
    pairs = pairs if directed else np.unique(np.sort(pairs), axis=0)
    weights = rng.uniform(1, 10, len(pairs)) if weighted else None
    ours = pg.Graph.from_edges(pairs, weights, directed, nodes=range(size))
    return ours, igraph.Graph(size, pairs, directed=directed), ours.to_matrix()


def _finite_sum(values: Any, *_: Any) -> float:
    return float(np.sum(values, where=np.isfinite(values)))


def _in_networkx(size: int) -> tuple[Any]:
    return (networkx.gnm_random_graph(size, 5 * size, seed=0),)


def comparisons() -> Iterator[Comparison]:
    plain, total = partial(_graphs, 5, False, False), ("sum", _finite_sum)
    calls: dict[str, Any] = {
        "pyml": lambda g, *_: pg.degree_centrality(g, normalized=False),
        "igraph": lambda _, g, __: g.degree(),
    }
    yield from at_two_sizes("degree_centrality, {:,} nodes", 10_000, plain, calls, total)
    for kind in "weak", "strong":
        calls = {
            "pyml": lambda g, *_, kind=kind: pg.connected_components(g, kind),
            "igraph": lambda _, g, __, kind=kind: g.connected_components(kind).membership,
            "SciPy": lambda *held, kind=kind: csgraph.connected_components(held[2], True, kind)[1],
        }
        title = f"connected_components, {kind}, {{:,}} nodes"
        yield from at_two_sizes(title, 10_000, partial(_graphs, 3, True, False), calls, _COUNT)
    calls = {
        "pyml": lambda g, *_: pg.shortest_path_lengths(g, range(10)),
        "SciPy": lambda *held: csgraph.dijkstra(held[2], indices=range(10)),
    }
    title = "shortest_path_lengths from 10 nodes, weighted, {:,} nodes"
    yield from at_two_sizes(title, 5000, partial(_graphs, 5, False, True), calls, total)
    for title, degree, directed in ("fragments", 0.4, False), ("directed fragments", 0.8, True):
        calls = {
            "pyml": lambda g, *_: pg.closeness(g, wf_improved=False),
            "igraph": lambda _, g, __: g.closeness(mode="in"),
        }
        data = partial(_graphs, degree, directed, False)
        yield from at_two_sizes(f"closeness, {title}, {{:,}} nodes", 10_000, data, calls, total)
    calls = {
        "pyml": lambda *held: pg.Graph.from_matrix(held[2]),
        "igraph": lambda *held: igraph.Graph.Weighted_Adjacency(csr_matrix(held[2]), "upper"),
    }
    yield from at_two_sizes("Graph.from_matrix, {:,} nodes", 5000, plain, calls, _EDGES)
    calls = {"pyml": pg.Graph.from_networkx, "igraph": igraph.Graph.from_networkx}
    yield from at_two_sizes("Graph.from_networkx, {:,} nodes", 2000, _in_networkx, calls, _EDGES)

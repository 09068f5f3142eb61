"""Building graphs and their centralities, against networkit, igraph and rustworkx.

All get the same edges and threads. Building is timed apart, and pyml keeps nothing from one call
to the next. The quality of PageRank and of the eigenvector is the L1 distance from igraph's.
networkit's PageRank stops at a tolerance that brings it within 1e-8, and all else at its default.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench.harness import Comparison, Job

_ITERATED = "PageRank", "eigenvector"


class Edges(NamedTuple):
    size: int
    pairs: Any
    weights: Any
    directed: bool


def generated(shape: str, size: int, traits: str) -> Edges:
    """Barabási's hubs, a grid with three in four of its streets, or random links to hubs.

    Replies form a tree, citations have no cycle, and sparse links have mostly tiny components.
    """
    import igraph

    random.seed(0)
    rng = np.random.default_rng(0)
    if shape == "roads":
        graph = igraph.Graph.Lattice([round(size**0.5)] * 2, circular=False)
        graph.delete_edges(np.flatnonzero(rng.random(graph.ecount()) < 0.25))
        graph = graph.connected_components().giant()
    elif shape == "ring":
        graph = igraph.Graph.Ring(size)
    elif shape in ("replies", "citations"):
        graph = igraph.Graph.Barabasi(size, 1 if shape == "replies" else 5, directed=True)
    elif shape == "sparse links":
        graph = igraph.Graph.Erdos_Renyi(size, m=13 * size // 10, directed=True)
    elif shape == "links":
        graph = igraph.Graph.Static_Power_Law(size, 8 * size, 2.7, 2.2)
    else:
        graph = igraph.Graph.Barabasi(size, 5 if size >= 100_000 else 4)
    pairs = np.array(graph.get_edgelist())
    weights = rng.uniform(1, 10, len(pairs)) if "weighted" in traits else None
    return Edges(graph.vcount(), pairs, weights, graph.is_directed() or shape == "links")


def build(library: str, edges: Edges) -> Any:
    size, pairs, weights, directed = edges
    if library == "pyml":
        from pyml_graph import Graph

        return Graph.from_edges(pairs, weights, directed, nodes=range(size))
    if library == "igraph":
        import igraph

        attributes = {} if weights is None else {"weight": weights.tolist()}
        return igraph.Graph(size, pairs, directed=directed, edge_attrs=attributes)
    if library == "networkit":
        import networkit

        ends = tuple(np.ascontiguousarray(pairs.T))
        cells = ends if weights is None else (weights, ends)
        return networkit.GraphFromCoo(cells, size, weights is not None, directed)
    import rustworkx

    graph = rustworkx.PyDiGraph() if directed else rustworkx.PyGraph()
    graph.add_nodes_from(range(size))
    lengths = [1.0] * len(pairs) if weights is None else weights.tolist()
    graph.add_edges_from(list(zip(*pairs.T.tolist(), lengths, strict=True)))
    return graph


def measures(library: str, g: Any, edges: Edges) -> dict[str, Callable[[], Any]]:
    weighted = edges.weights is not None
    if library == "pyml":
        import pyml_graph

        return {
            "PageRank": lambda: pyml_graph.pagerank(g),
            "closeness": lambda: pyml_graph.closeness(g),
            "eccentricity": lambda: pyml_graph.eccentricity(g),
            "betweenness": lambda: pyml_graph.betweenness(g),
            "eigenvector": lambda: pyml_graph.eigenvector_centrality(g),
        }
    if library == "igraph":
        weights = "weight" if weighted else None
        return {
            "PageRank": lambda: g.pagerank(weights=weights),
            "closeness": lambda: g.closeness(weights=weights),
            "eccentricity": lambda: (
                np.max(g.distances(weights=weights), axis=1) if weighted else g.eccentricity()
            ),
            "betweenness": lambda: g.betweenness(weights=weights),
            "eigenvector": lambda: g.eigenvector_centrality(weights=weights),
        }
    if library == "networkit":
        from networkit import centrality, distance

        def ranks() -> Any:
            return centrality.PageRank(g, 0.85, tol=1e-8 / edges.size**0.5).run().scores()

        def betweenness() -> Any:
            return np.divide(centrality.Betweenness(g).run().scores(), 1 if edges.directed else 2)

        return {
            "PageRank": ranks,
            "closeness": lambda: centrality.Closeness(g, True, False).run().scores(),
            "eccentricity": lambda: distance.APSP(g).run().getDistances(asarray=True).max(axis=1),
            "betweenness": betweenness,
            "eigenvector": lambda: centrality.EigenvectorCentrality(g).run().scores(),
        }
    import rustworkx as rx

    return {
        "closeness": lambda: list(rx.closeness_centrality(g).values()),
        "eccentricity": lambda: rx.distance_matrix(g).max(axis=1),
        "betweenness": lambda: list(rx.betweenness_centrality(g, normalized=False).values()),
    }


def measuring(library: str, measure: str, graph: tuple[str, int, str]) -> Job:
    edges = generated(*graph)
    run = measures(library, build(library, edges), edges)[measure]
    small = generated(graph[0], 100, graph[2])
    warm_up = (
        None if library == "pyml" else measures(library, build(library, small), small)[measure]
    )

    def quality(values: Any) -> float:
        if measure not in _ITERATED:
            return float(np.sum(values))
        exact = measures("igraph", build("igraph", edges), edges)[measure]()
        return float(np.abs(values / np.sum(values) - exact / np.sum(exact)).sum())

    return Job(run, quality, warm_up)


def building(library: str, graph: tuple[str, int, str]) -> Job:
    edges = generated(*graph)
    return Job(lambda: build(library, edges), lambda _: len(edges.pairs))


def building_from_names(library: str) -> Job:
    import igraph
    import networkx
    import pandas as pd

    from pyml_graph import Graph

    pairs = generated("hubs", 100_000, "").pairs
    frame = "user" + pd.DataFrame(pairs, columns=["source", "target"]).astype(str)
    runs: dict[str, Callable[[], Any]] = {
        "pyml": lambda: Graph.from_frame(frame).n_edges,
        "igraph": lambda: igraph.Graph.DataFrame(frame, False, use_vids=False).ecount(),
        "networkx": lambda: networkx.from_pandas_edgelist(frame).number_of_edges(),
    }
    return Job(runs[library], float)


def routing(library: str) -> Job:
    import networkit

    from pyml_graph import shortest_path

    edges = generated("roads", 100_000, "weighted")
    g, trips = build(library, edges), np.random.default_rng(0).integers(edges.size, size=(50, 2))

    def by_networkit(source: int, target: int) -> int:
        return len(networkit.distance.BidirectionalDijkstra(g, source, target).run().getPath()) + 2

    stops: dict[str, Callable[[int, int], int]] = {
        "pyml": lambda source, target: len(shortest_path(g, source, target)),
        "igraph": lambda source, target: len(g.get_shortest_path(source, target, "weight")),
        "networkit": by_networkit,
    }
    return Job(lambda: sum(stops[library](*trip) for trip in trips.tolist()), float)


def ranking_ten_million(library: str) -> Job:
    pairs = np.random.default_rng(0).integers(1_000_000, size=(10_000_000, 2))
    edges = Edges(1_000_000, pairs, None, True)

    def run() -> Any:
        return measures(library, build(library, edges), edges)["PageRank"]()

    return Job(run, lambda ranks: 1e6 * float(np.max(ranks)), None if library == "pyml" else int)


def comparisons() -> Iterator[Comparison]:
    def compare(measure: str, graph: tuple[str, int, str], *others: str) -> Comparison:
        shape, size, traits = graph
        set_up = building if measure == "building" else partial(measuring, measure=measure)
        contenders: dict[str, Callable[[], Job]] = {
            library: partial(set_up, library, graph=graph)
            for library in ("pyml", "networkit", "igraph", *others)
        }
        title = f"{measure}, {traits} {shape}, {size:,} nodes".replace("  ", " ")
        quality = (
            "L1 error" if measure in _ITERATED else "edges" if measure == "building" else "sum"
        )
        return Comparison(title, quality, contenders, rounds=1 if 2000 < size < 10_000 else 2)

    small = "hubs", 200, ""
    large = [("hubs", 100_000, ""), ("links", 100_000, "weighted"), ("roads", 100_000, "")]
    for graph in large[:2]:
        yield compare("building", graph, "rustworkx")
    named: dict[str, Callable[[], Job]] = {
        name: partial(building_from_names, name) for name in ("pyml", "igraph", "networkx")
    }
    yield Comparison("building, a frame of 500,000 pairs of names", "edges", named, rounds=1)
    for graph in small, *large:
        yield compare("PageRank", graph)
    for shape in "replies", "citations", "sparse links":
        yield compare("PageRank", (shape, 100_000, ""))
    huge: dict[str, Callable[[], Job]] = {
        name: partial(ranking_ten_million, name) for name in ("pyml", "networkit")
    }
    yield Comparison("building and PageRank, 10,000,000 links", "top rank, ppm", huge, rounds=1)
    yield compare("eigenvector", large[0])
    routes: dict[str, Callable[[], Job]] = {
        name: partial(routing, name) for name in ("pyml", "networkit", "igraph")
    }
    yield Comparison("50 routes, weighted roads, 100,000 nodes", "stops", routes, rounds=1)
    yield compare("betweenness", ("ring", 5000, ""))
    for measure in "closeness", "eccentricity", "betweenness":
        hubs = "hubs", 4000 if measure == "betweenness" else 8000, ""
        for graph in small, hubs, ("roads", 6000, ""):
            yield compare(measure, graph, "rustworkx")
        for shape in "hubs", "roads":
            yield compare(measure, (shape, 3000, "weighted"))

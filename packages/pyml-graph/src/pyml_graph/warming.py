"""Small runs that between them compile every kernel, for `pyml warm`."""

import numpy as np

import pyml_graph as graph
from pyml_graph import Graph


def _ring(size: int, *, weighted: bool = False) -> Graph:
    nodes = np.arange(size)
    return Graph.from_edges(np.c_[nodes, np.roll(nodes, 1)], 1.0 + nodes % 2 if weighted else None)


def ranks() -> None:
    cycle_and_tail = [(0, 1), (1, 0), *((node, node + 1) for node in range(1, 9))]
    for directed in False, True:
        g = Graph.from_edges(10**9 * np.array(cycle_and_tail), directed=directed)  # hashed names
        graph.pagerank(g)
        graph.eigenvector_centrality(g)
        graph.connected_components(g, "strong")
        g.to_saved()


def paths() -> None:
    g = _ring(8)
    graph.shortest_path(g, 0, 3)
    graph.shortest_path_lengths(g, 0)
    graph.shortest_path_lengths(g)


def betweenness() -> None:
    for size in 8, 600:  # the larger counts as a lattice
        graph.betweenness(_ring(size), k=1, random_state=0)


def closeness() -> None:
    graph.closeness(_ring(8))
    graph.closeness(_ring(40, weighted=True))
    graph.closeness(Graph.from_edges(np.arange(5000).reshape(-1, 2)))  # all searches are short

    # A hub orders a chain's nodes at random, so sweeps along that order give up.
    rng, nodes = np.random.default_rng(0), np.arange(1, 1500)
    edges = np.r_[np.c_[0 * nodes, nodes], np.c_[nodes[:-1], nodes[1:]]]
    lengths = np.r_[rng.random(len(nodes)) / 1000, np.ones(len(nodes) - 1)]
    graph.closeness(Graph.from_edges(edges, lengths, directed=True))


JOBS = ranks, paths, betweenness, closeness

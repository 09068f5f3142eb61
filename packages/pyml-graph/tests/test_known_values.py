"""Published values, and graphs whose answers follow from their shape."""

import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph

import pyml_graph as pg
from pyml_array import ConvergenceWarning, InputError
from pyml_graph import Graph

MEASURES = [
    pg.degree_centrality,
    pg.closeness,
    pg.eccentricity,
    pg.betweenness,
    pg.eigenvector_centrality,
    pg.pagerank,
]


def path(size, weights=None, directed=False):
    steps = np.arange(size - 1)
    return Graph.from_edges(np.column_stack([steps, steps + 1]), weights, directed)


def test_the_example_of_clml(shared_data):
    frame = pd.read_csv(shared_data / "clml" / "graph6.csv")
    g = Graph.from_frame(frame)
    assert g.nodes.tolist() == [1, 2, 3, 4, 5, 6]
    assert_allclose(pg.eccentricity(g, reciprocal=True), 1 / np.array([3, 2, 3, 3, 2, 3]))
    assert_array_equal(pg.degree_centrality(g, normalized=False), [1, 3, 1, 2, 3, 2])
    assert_allclose(pg.degree_centrality(g), np.array([1, 3, 1, 2, 3, 2]) / 5)
    sums = np.array([11, 7, 11, 10, 7, 10])
    assert_allclose(pg.closeness(g, normalized=False), 1 / sums)
    assert_allclose(pg.closeness(g), 5 / sums)
    vector, value = pg.eigenvector_centrality(g, return_eigenvalue=True)
    expected = [0.1830731422, 0.4171163388, 0.1830731422, 0.456986107, 0.5842172585, 0.456986107]
    assert_allclose([*vector, value], [*expected, 2.2784136095], atol=1e-10, rtol=0)
    expected = [0.097812541, 0.2569854388, 0.097812541, 0.1577462941, 0.231896891, 0.1577462941]
    assert_allclose(pg.pagerank(g), expected, 1e-8)
    assert_allclose(pg.pagerank(g, norm="l2")[:2], [0.22515702990803205, 0.5915609362243119])
    expected = [0.0334695357, 0.0619186411, 0.0597849582, 0.2724023932, 0.2913269924, 0.2810974793]
    assert_allclose(pg.pagerank(Graph.from_frame(frame, directed=True)), expected, 1e-8)


@pytest.mark.parametrize("restart", [{"b": 1}, [0, 7, 0], pd.Series({"c": 0, "b": 3})])
def test_a_dangling_node_follows_the_restart_weights(restart):
    g = Graph.from_edges([("a", "b"), ("b", "c")], directed=True)
    assert_allclose(pg.pagerank(g), [0.1844, 0.3412, 0.4744], atol=5e-5)
    assert_allclose(pg.pagerank(g, personalization=restart), [0, 0.5405, 0.4595], atol=5e-5)


@pytest.mark.parametrize("directed", [False, True])
def test_graphs_without_edges(directed):
    empty, lone = (
        Graph.from_edges([], directed=directed, nodes=nodes) for nodes in ([], [*"abcd"])
    )
    for measure, value in zip(MEASURES, [0, 0, 0, 0, 0.5, 0.25], strict=True):
        assert measure(empty).shape == (0,)
        assert_allclose(measure(lone), [value] * 4)
    assert pg.connected_components(empty, "strong").shape == (0,)
    assert pg.shortest_path_lengths(empty).shape == (0, 0)
    assert_array_equal(pg.eccentricity(lone, reciprocal=True), 0)
    assert pg.shortest_path(lone, "a", "a") == ["a"]


@pytest.mark.parametrize("directed", [False, True])
def test_the_eigenvector_of_a_bipartite_graph_does_not_swing(directed):
    star = nx.star_graph(4).to_directed() if directed else nx.star_graph(4)
    vector, value = pg.eigenvector_centrality(Graph.from_networkx(star), return_eigenvalue=True)
    assert_allclose([*vector, value], [0.5**0.5, *[0.125**0.5] * 4, 2])


def test_weaker_components_get_no_eigenvector_centrality():
    graph = nx.disjoint_union_all([nx.path_graph(30), nx.star_graph(5), nx.star_graph(5)])
    vector = pg.eigenvector_centrality(Graph.from_networkx(graph))
    assert_array_equal(vector[:30], 0)
    assert_allclose(vector[30:36], vector[36:])


def test_the_eigenvector_of_a_long_path_with_a_basis_that_is_not_all_kept(monkeypatch):
    monkeypatch.setattr("pyml_graph._eigenvector.undirected._KEPT_BYTES", 10**5)
    sines = np.sin(np.arange(1, 1001) * np.pi / 1001)
    assert_allclose(pg.eigenvector_centrality(path(1000)), sines / np.linalg.norm(sines), 1e-7)


def test_the_eigenvector_of_a_long_weighted_cycle():
    weights = np.random.default_rng(0).uniform(0.5, 2, 500)
    g = Graph.from_edges([(node, (node + 1) % 500) for node in range(500)], weights, True)
    vector, value = pg.eigenvector_centrality(g, return_eigenvalue=True)
    assert_allclose(value, np.exp(np.log(weights).mean()), 1e-12)
    assert_allclose(np.roll(vector, -1) / vector, weights / value, 1e-8)


def test_the_eigenvector_of_directed_graphs_that_are_not_strongly_connected():
    assert_array_equal(pg.eigenvector_centrality(path(3, directed=True)), [0, 0, 1])
    assert_array_equal(pg.eigenvector_centrality(path(3, directed=True), mode="out"), [1, 0, 0])
    two_cycles = Graph.from_edges([(0, 1), (1, 0), (1, 2), (2, 3), (3, 2), (3, 4)], directed=True)
    assert_allclose(pg.eigenvector_centrality(two_cycles), np.array([0, 0, 1, 1, 1]) / 3**0.5)


def test_more_shortest_paths_than_a_float_can_count():
    diamonds = 1100
    corners = 3 * np.arange(diamonds)[:, np.newaxis, np.newaxis]
    edges = (corners + np.array([(0, 1), (0, 2), (1, 3), (2, 3)])).reshape(-1, 2)
    assert diamonds * math.log(2) > math.log(np.finfo(float).max)
    values = pg.betweenness(Graph.from_edges(edges, directed=True))
    before = 3 * np.arange(diamonds)
    assert_allclose(values[:-1:3], before * (3 * diamonds - before), 1e-9)
    assert_allclose(values[1::3], (before + 1) * (3 * diamonds - before - 2) / 2, 1e-9)


def test_lengths_that_differ_only_by_rounding_tie_and_no_others():
    rounded = Graph.from_edges([(0, 1, 0.1), (1, 2, 0.2), (0, 2, 0.3)])
    assert_array_equal(pg.betweenness(rounded), [0, 0.5, 0])
    large = Graph.from_edges([(0, 1, 1e11), (1, 2, 1e11), (0, 2, 2e11 + 1)])
    assert_array_equal(pg.betweenness(large), [0, 1, 0])


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1e9, 1e140])
def test_the_unit_of_the_weights_does_not_matter(scale, directed):
    rng = np.random.default_rng(0)
    edges = rng.integers(80, size=(300, 2))
    for weights in rng.uniform(1, 2, 300), np.ones(300):
        plain, scaled = (Graph.from_edges(edges, weights * by, directed) for by in (1, scale))
        for measure, power in zip(MEASURES, [0, -1, 1, 0, 0, 0], strict=True):
            assert_allclose(measure(scaled) / scale**power, measure(plain), 1e-8, 1e-12)


def test_pagerank_with_weights_of_all_sizes():
    edges = [(0, 1, 1e100), (1, 2, 1e100), (2, 3, 1.0), (3, 4, 1e-320), (5, 6, 1e-320), (7, 0, 0)]
    matrix = Graph.from_edges(edges).to_matrix().toarray()
    matrix[7] = 1
    chances = matrix / matrix.sum(axis=1, keepdims=True)
    expected = np.linalg.solve(np.eye(8) - 0.85 * chances.T, np.full(8, 0.15 / 8))
    assert_allclose(pg.pagerank(Graph.from_edges(edges)), expected, 1e-9)


def test_edges_of_no_length():
    g = Graph.from_edges([("a", "b", 0), ("b", "c", 0), ("a", "c", 0), ("c", "d", 2)])
    assert_array_equal(pg.shortest_path_lengths(g, ["a", "d"]), [[0, 0, 0, 2], [2, 2, 2, 0]])
    assert_allclose(pg.closeness(g, normalized=False), [1 / 2, 1 / 2, 1 / 2, 1 / 6])
    assert pg.shortest_path(g, "d", "c") == ["d", "c"]
    with pytest.raises(InputError, match="from 'a' to 'b' has the weight 0"):
        pg.betweenness(g)


def test_paths_that_zigzag_against_the_order_of_the_sweeps():
    rng, size = np.random.default_rng(0), 2000
    steps = np.column_stack([np.arange(size - 1), np.arange(1, size), rng.random(size - 1)])
    spokes = np.column_stack([np.full(size, -1), np.arange(size), rng.random(size) / 1e3])
    g = Graph.from_edges(np.concatenate([steps, spokes]), directed=True)
    distances = csgraph.dijkstra(g.to_matrix())
    sums = np.where(np.isinf(distances), 0, distances).sum(axis=0)
    assert_allclose(pg.closeness(g, normalized=False)[1:], 1 / sums[1:], 1e-12)


def test_closeness_along_a_chain():
    before, after = np.arange(1500), np.arange(1500)[::-1]
    sums = (before * (before + 1) + after * (after + 1)) / 2
    assert_allclose(pg.closeness(path(1500), normalized=False), 1 / sums, 1e-14)


def test_twin_components_share_the_eigenvector():
    rng = np.random.default_rng(0)
    for size in range(20, 260, 2):
        edges, twins = rng.integers(size, size=(size, 2)), size + rng.permutation(size)
        g = Graph.from_edges(np.concatenate([edges, twins[edges[::-1]]]), nodes=range(2 * size))
        vector, value = pg.eigenvector_centrality(g, return_eigenvalue=True)
        assert_allclose(g.to_matrix() @ vector, value * vector, atol=1e-10)
        assert_allclose(vector[twins], vector[:size], atol=1e-7)


def test_sampled_betweenness_is_unbiased_and_seeded():
    g = Graph.from_networkx(nx.karate_club_graph())
    exact, samples = (
        pg.betweenness(g),
        [pg.betweenness(g, k=10, random_state=s) for s in range(400)],
    )
    assert_allclose(np.mean(samples, axis=0), exact, rtol=0.1, atol=0.5)
    assert_array_equal(pg.betweenness(g, k=10, random_state=0), samples[0])
    assert not np.allclose(samples[0], exact)


@pytest.mark.parametrize("directed", [False, True])
def test_pagerank_warns_at_its_limit_of_passes(directed):
    g = Graph.from_edges(np.random.default_rng(0).integers(50, size=(200, 2)), directed=directed)
    with pytest.warns(ConvergenceWarning, match="after 2 passes"):
        assert_allclose(pg.pagerank(g, max_iter=2).sum(), 1)


def test_an_ill_conditioned_eigenvalue():
    weights = np.repeat([10.0, 1], 100)
    ring = Graph.from_edges([(node, (node + 1) % 200) for node in range(200)], weights, True)
    vector, value = pg.eigenvector_centrality(ring, return_eigenvalue=True)
    assert_allclose(value, 10**0.5, 1e-11)
    assert_allclose(np.roll(vector, -1) / vector, weights / value, 1e-8)


@pytest.mark.parametrize("size", [30, 150, 1000])
def test_the_eigenvector_of_a_chain_with_a_drift(size):
    steps = [edge for at in range(size - 1) for edge in [(at, at + 1, 0.9), (at + 1, at, 0.1)]]
    g, places = Graph.from_edges(steps, directed=True), np.arange(1, size + 1)
    vector, value = pg.eigenvector_centrality(g, return_eigenvalue=True)
    expected = 3.0 ** (places - size) * np.sin(places * np.pi / (size + 1))
    assert_allclose(value, 0.6 * np.cos(np.pi / (size + 1)), 1e-11)
    assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-10)


def test_a_drifting_chain_does_not_mislead_arpack():
    """Scaling the nodes one by one makes this matrix symmetric, with the same eigenvalues."""
    crowd = np.random.default_rng(0).integers(600, size=(3000, 2))
    chain = np.column_stack([np.arange(599, 699), np.arange(600, 700)])
    edges = np.concatenate([crowd, crowd[:, ::-1], chain, chain[:, ::-1]])
    g = Graph.from_edges(edges, np.repeat([0.01, 0.9, 0.1], [6000, 100, 100]), True)
    matrix = g.to_matrix().toarray()
    expected = np.linalg.eigvalsh(np.sqrt(matrix * matrix.T))[-1]
    assert_allclose(pg.eigenvector_centrality(g, return_eigenvalue=True)[1], expected, 1e-10)


def test_an_eigenvector_that_has_not_converged_says_so(monkeypatch):
    monkeypatch.setattr("pyml_graph._eigenvector.inverse._MOST_FACTORINGS", 1)
    with pytest.warns(ConvergenceWarning, match="far off.*residual is 0.5"):
        pg.eigenvector_centrality(Graph.from_edges([(0, 1, 1), (1, 0, 0.25)], directed=True))

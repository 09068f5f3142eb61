"""Every measure against networkx and igraph, on random graphs of every kind."""

import igraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pyml_graph as pg
from pyml_array import set_threads
from pyml_array.threads import without_blas_threads

quick = settings(max_examples=60)
each_kind = pytest.mark.parametrize(
    ("directed", "weighted"), [(False, False), (False, True), (True, False), (True, True)]
)


@st.composite
def multigraphs(draw):
    """With loops, repeats, lone nodes, several components and ties among the paths."""
    size = draw(st.integers(1, 12))
    node, weight = st.integers(0, size - 1), st.integers(1, draw(st.sampled_from([1, 3])))
    graph = draw(st.sampled_from([nx.MultiGraph, nx.MultiDiGraph]))()
    graph.add_nodes_from(draw(st.permutations(range(size))))
    graph.add_weighted_edges_from(draw(st.lists(st.tuples(node, node, weight), max_size=30)))
    return graph


def assert_same(values, by_node, graph, atol=1e-12):
    assert_allclose(values, [by_node[node] for node in graph], rtol=1e-12, atol=atol)


@quick
@given(multigraphs(), st.booleans())
def test_path_measures_match_networkx(graph, weighted):
    g, weight = pg.Graph.from_networkx(graph), "weight" if weighted else None
    for improved in True, False:
        expected = nx.closeness_centrality(graph, distance=weight, wf_improved=improved)
        assert_same(pg.closeness(g, weighted=weighted, wf_improved=improved), expected, graph)
    for normalized in True, False:
        expected = nx.betweenness_centrality(graph, normalized=normalized, weight=weight)
        assert_same(pg.betweenness(g, normalized, weighted=weighted), expected, graph)
    distances = nx.floyd_warshall_numpy(graph, weight=weight)
    for mode, expected in ("out", distances), ("in", distances.T):
        assert_array_equal(pg.shortest_path_lengths(g, mode=mode, weighted=weighted), expected)
        finite = np.where(np.isinf(expected), 0, expected)
        assert_array_equal(pg.eccentricity(g, mode=mode, weighted=weighted), finite.max(axis=1))
        sums = pg.closeness(g, False, mode=mode, weighted=weighted) * finite.sum(axis=1)
        assert_allclose(sums, finite.any(axis=1))
    for target, distance in zip(graph, distances[0], strict=True):
        path = pg.shortest_path(g, g.nodes[0], target, weighted=weighted)
        if np.isinf(distance):
            assert path == []
        else:
            assert (path[0], path[-1]) == (g.nodes[0], target)
            assert (nx.path_weight(graph, path, weight) if weight else len(path) - 1) == distance


@quick
@given(multigraphs(), st.sampled_from([0, 0.5, 0.85, 0.99]))
def test_pagerank_matches_networkx(graph, damping):
    g = pg.Graph.from_networkx(graph)
    for restart, weight in (None, "weight"), ({0: 2, len(graph) - 1: 1}, None):
        expected = nx.pagerank(graph, damping, restart, 10**5, 1e-14, weight=weight)
        ranks = pg.pagerank(g, damping, restart, weighted=bool(weight))
        assert_same(ranks, expected, graph, atol=1e-10)


@quick
@given(multigraphs())
def test_degrees_and_components_match_networkx(graph):
    g = pg.Graph.from_networkx(graph)
    assert_same(pg.degree_centrality(g), nx.degree_centrality(graph), graph)
    strengths = pg.degree_centrality(g, normalized=False, weighted=True)
    assert_same(strengths, graph.degree(weight="weight"), graph)
    expected = {"weak": nx.connected_components(graph.to_undirected())}
    if g.directed:
        assert_same(pg.degree_centrality(g, "in"), nx.in_degree_centrality(graph), graph)
        assert_same(pg.degree_centrality(g, "out"), nx.out_degree_centrality(graph), graph)
        expected["strong"] = nx.strongly_connected_components(graph)
    for connection, components in expected.items():
        labels = pg.connected_components(g, connection)
        found = [frozenset(g.nodes[labels == label]) for label in range(labels.max() + 1)]
        assert set(found) == set(map(frozenset, components))
        assert sorted(found, key=len, reverse=True) == found


@settings(quick, max_examples=200)
@given(multigraphs())
def test_the_eigenvector_is_the_leading_one(graph):
    g, matrix = pg.Graph.from_networkx(graph), nx.to_numpy_array(graph).T
    vector, value = pg.eigenvector_centrality(g, return_eigenvalue=True)
    assert vector.min() >= 0
    assert_allclose(np.linalg.norm(vector), 1)
    assert_allclose(matrix @ vector, value * vector, atol=1e-11)
    parts = nx.strongly_connected_components(graph.to_directed())
    blocks = (matrix[np.ix_(*[[*map(g.index, part)]] * 2)] for part in parts)
    assert_allclose(value, max(abs(np.linalg.eigvals(b)).max() for b in blocks), atol=1e-11)
    if not g.directed:
        values, vectors = np.linalg.eigh(matrix)
        top = vectors[:, values > value - 1e-9]
        projection = top @ top.sum(axis=0)
        assert_allclose(vector, projection / np.linalg.norm(projection), atol=1e-10)


def both(edges, size, directed, weighted):
    """Return a graph without loops or repeats in pyml's and igraph's form, and its weights."""
    theirs = igraph.Graph(size, edges, directed=directed).simplify()
    weights = (
        np.random.default_rng(0).uniform(0.1, 1, theirs.ecount()).tolist() if weighted else None
    )
    ours = pg.Graph.from_edges(theirs.get_edgelist(), weights, directed, nodes=range(size))
    return ours, theirs, weights


def random_edges(size, count):
    return np.random.default_rng(1).integers(size, size=(count, 2))


def streets(side):
    """A grid in which a quarter of the ways are closed."""
    edges = np.array(igraph.Graph.Lattice([side, side], circular=False).get_edgelist())
    edges = np.concatenate([edges, edges[:, ::-1]])
    return edges[np.random.default_rng(2).random(len(edges)) < 0.6]


@each_kind
@pytest.mark.parametrize("shape", ["random", "streets"])
def test_path_measures_match_igraph(shape, directed, weighted):
    side = 25 if weighted else 47  # enough for several batches, and for bounds on eccentricity
    edges = streets(side) if shape == "streets" else random_edges(side**2, 3 * side**2 // 2)
    g, theirs, weights = both(edges, side**2, directed, weighted)
    expected = np.nan_to_num(theirs.closeness(mode="in", weights=weights))
    assert_allclose(pg.closeness(g, wf_improved=False), expected, rtol=1e-12)
    assert_allclose(pg.betweenness(g), theirs.betweenness(weights=weights), rtol=1e-11)
    distances = np.array(theirs.distances(weights=weights))
    assert_allclose(pg.shortest_path_lengths(g), distances, rtol=1e-13)
    distances[np.isinf(distances)] = 0
    assert_allclose(pg.eccentricity(g), distances.max(axis=1), rtol=1e-13)
    assert_allclose(pg.eccentricity(g, mode="in"), distances.max(axis=0), rtol=1e-13)


@each_kind
@pytest.mark.filterwarnings("ignore:.*eigenvector centralit")
def test_spectral_measures_match_igraph_on_a_graph_for_a_team(directed, weighted):
    g, theirs, weights = both(random_edges(40_000, 140_000), 40_000, directed, weighted)
    assert abs(pg.pagerank(g) - theirs.pagerank(weights=weights)).sum() < 2e-10
    expected = theirs.personalized_pagerank(reset_vertices=[5], weights=weights)
    assert abs(pg.pagerank(g, personalization={5: 1}) - expected).sum() < 2e-10
    vector = pg.eigenvector_centrality(g)
    assert_allclose(
        vector / vector.max(), theirs.eigenvector_centrality(weights=weights), atol=1e-9
    )


@each_kind
def test_threads_change_no_bit(directed, weighted):
    small = both(random_edges(700, 2000), 700, directed, weighted)[0]
    large = both(random_edges(40_000, 140_000), 40_000, directed, weighted)[0]
    results = []
    try:
        for threads in 1, 3:
            set_threads(threads)
            values = [measure(small) for measure in (pg.closeness, pg.eccentricity, pg.betweenness)]
            results.append(np.concatenate([*values, pg.pagerank(large)]))
    finally:
        set_threads(None)
    assert_array_equal(*results)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", ["two-way", "one-way", "bipartite"])
def test_the_directed_eigenvector_where_powers_are_slow(shape, weighted):
    edges = random_edges(300, 4000) * 2 + [0, 1] if shape == "bipartite" else streets(24)
    if shape != "one-way":
        edges = np.concatenate([edges, edges[:, ::-1]])
    g = both(edges, 600, True, weighted)[0]
    matrix = g.to_matrix().toarray().T
    vector, value = pg.eigenvector_centrality(g, return_eigenvalue=True)
    with without_blas_threads():
        assert_allclose(value, np.linalg.eigvals(matrix).real.max(), 1e-10)
    assert_allclose(matrix @ vector, value * vector, atol=1e-11)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("acyclic", [False, True])
def test_pagerank_with_few_or_no_cycles_matches_igraph(acyclic, weighted):
    edges = random_edges(5000, 6500)
    g, theirs, weights = both(np.sort(edges) if acyclic else edges, 5000, True, weighted)
    ranks = pg.pagerank(g, max_iter=1 if acyclic else 200)
    assert abs(ranks - theirs.pagerank(weights=weights)).sum() < 2e-10
    for node in range(8):
        expected = theirs.personalized_pagerank(reset_vertices=[node], weights=weights)
        assert abs(pg.pagerank(g, personalization={node: 1}) - expected).sum() < 2e-10


@each_kind
def test_fragments_beside_one_larger_component_match_igraph(directed, weighted):
    edges = np.concatenate([random_edges(5000, 1500) + 200, random_edges(200, 900)])
    g, theirs, weights = both(edges, 5200, directed, weighted)
    expected = np.nan_to_num(theirs.closeness(mode="in", weights=weights))
    assert_allclose(pg.closeness(g, wf_improved=False), expected, rtol=1e-12)
    distances = np.array(theirs.distances(range(400), weights=weights))
    assert_allclose(pg.eccentricity(g)[:400], np.nan_to_num(distances, posinf=0).max(axis=1))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("parts", [1, 5])
def test_components_that_hang_on_a_node_s_last_edge(directed, parts):
    cores = [random_edges(900, 9000) + 900 * part + 300 for part in range(parts)]
    outside = np.arange(200)
    ties = np.c_[outside + 500, outside]
    edges = np.concatenate([*cores, ties[:100], ties[100:, ::-1], random_edges(300, 60)])
    g = pg.Graph.from_edges(edges, directed=directed, nodes=range(300 + 900 * parts))
    theirs = igraph.Graph(g.n_nodes, edges).connected_components().membership
    ours = pg.connected_components(g)
    assert len(set(zip(ours, theirs, strict=True))) == max(theirs) + 1 == ours.max() + 1


@each_kind
def test_one_route_after_another(directed, weighted):
    edges, rng = streets(40), np.random.default_rng(0)
    weights = rng.integers(3, size=len(edges)) if weighted else None
    g = pg.Graph.from_edges(edges, weights, directed, nodes=range(1600), repeated="min")
    matrix = g.to_matrix()
    graph = nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph)
    for source, target in rng.integers(1600, size=(200, 2)).tolist():
        path = pg.shortest_path(g, source, target)
        length = nx.path_weight(graph, path, "weight") if path else np.inf
        assert length == pg.shortest_path_lengths(g, source)[target]
        assert not path or (path[0], path[-1], len(set(path))) == (source, target, len(path))


@pytest.mark.parametrize("sides", [[1200], [42, 42]])
def test_betweenness_on_a_lattice_matches_igraph(sides):
    theirs = igraph.Graph.Lattice(sides, circular=len(sides) == 1)
    g = pg.Graph.from_edges(theirs.get_edgelist())
    assert_allclose(pg.betweenness(g), theirs.betweenness(), rtol=1e-11)
